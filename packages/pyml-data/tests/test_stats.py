import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import t as student

from pyml_array import InputError
from pyml_data import stats

HEIGHT = [148, 160, 159, 153, 151, 140, 156, 137, 149, 160, 151, 157, 157, 144]
WEIGHT = [41, 49, 45, 43, 42, 29, 49, 31, 47, 47, 42, 39, 48, 36]
RANKINGS = [3, 2, 1, 5, 4, 6], [2, 6, 3, 5, 1, 4]
SAMPLE = [133, 134, 134, 134, 135, 135, 139, 140, 140, 140]
SAMPLE += [141, 142, 142, 144, 144, 147, 147, 149, 150, 164]


@pytest.mark.parametrize(
    ("function", "arguments", "expected"),
    [
        (stats.mean, [HEIGHT], 151.5714286),
        (stats.median, [HEIGHT], 152),
        (stats.value_range, [HEIGHT], 23),
        (stats.mean_deviation, [HEIGHT], 5.8571429),
        (stats.variance, [HEIGHT, 0], 50.1020408),
        (stats.variance, [np.add(HEIGHT, 1e9)], 53.956044),
        (stats.standard_deviation, [HEIGHT], 7.3454778),
        (stats.five_number_summary, [HEIGHT, "midpoint"], [137, 148.5, 152, 157, 160]),
        (stats.quantile, [HEIGHT, [0.25, 0.75]], [148.25, 157]),
        (stats.interquartile_range, [HEIGHT, "midpoint"], 8.5),
        (stats.linear_regression, [HEIGHT, WEIGHT], [-70.1505092, 0.7399185]),
        (stats.covariance, [HEIGHT, WEIGHT], 39.9230769),
        (stats.correlation, [HEIGHT, WEIGHT], 0.8512119),
        (stats.spearman, RANKINGS, 1 / 35),
        (stats.kendall, RANKINGS, -1 / 15),
        (stats.spearman, [HEIGHT, WEIGHT], 0.7433628),
        (stats.kendall, [HEIGHT, WEIGHT], 0.6136364),
    ],
)
def test_the_manual_s_summaries(function, arguments, expected):
    assert_allclose(function(*arguments), expected, rtol=1e-7)


def test_the_manual_s_distributions():
    assert_allclose(stats.t(5).ppf(0.05), -2.0150483733, rtol=1e-10)
    assert_allclose(stats.t(10).pdf(1), 0.2303619892, rtol=1e-9)
    assert_allclose(stats.normal().ppf(0.025), -1.9599639845401, atol=1e-12, rtol=0)
    assert (stats.uniform().pdf(1.5), stats.uniform().cdf(0.3)) == (0, 0.3)


@pytest.mark.parametrize(
    ("distribution", "mean", "variance"),
    [
        (stats.beta(2, 3), 0.4, 0.04),
        (stats.binomial(10, 0.2), 2, 1.6),
        (stats.chi_square(10), 10, 20),
        (stats.exponential(hazard=4), 1 / 4, 1 / 16),
        (stats.exponential(scale=4), 4, 16),
        (stats.f(2, 6), 1.5, 6.75),
        (stats.gamma(scale=2, shape=1.5), 3, 6),
        (stats.erlang(scale=2, shape=3), 6, 12),
        (stats.geometric(0.25), 4, 12),
        (stats.hypergeometric(10, 4, 5), 2, 2 / 3),
        (stats.logistic(1, 3), 1, 3 * math.pi**2),
        (stats.log_normal(1, 2), math.e**3, (math.e**4 - 1) * math.e**6),
        (stats.negative_binomial(3, 0.25), 9, 36),
        (stats.negative_binomial(3, 0.25, failures=False), 12, 36),
        (stats.normal(1, 3), 1, 9),
        (stats.poisson(2.5), 2.5, 2.5),
        (stats.t(4), 0, 2),
        (stats.uniform(2, 8), 5, 3),
        (stats.weibull(scale=3, shape=0.5), 6, 180),
    ],
)
def test_parameters_have_their_textbook_meaning(distribution, mean, variance):
    assert_allclose([distribution.mean(), distribution.var()], [mean, variance])


def test_estimators_in_closed_form():
    x = np.array([1, 2, 2, 3, 7])  # mean 3, variance 4.4 over n and 5.5 over n - 1
    for fitted, mean, variance in [
        (stats.fit_beta(x / 10), 0.3, 0.044),
        (stats.fit_gamma(x), 3, 4.4),
        (stats.fit_erlang(x), 2 * 4.4 / 3, 2 * (4.4 / 3) ** 2),
        (stats.fit_uniform(x, "moments"), 3, 4.4),
        (stats.fit_uniform(x), 4, 3),
        (stats.fit_normal(x), 3, 5.5),
        (stats.fit_normal(x, "likelihood"), 3, 4.4),
        (stats.fit_exponential(x), 3, 9),
        (stats.fit_poisson(x), 3, 3),
        (stats.fit_geometric(x), 3, 6),
        (stats.fit_binomial(x, 10), 3, 2.1),
    ]:
        assert_allclose([fitted.mean(), fitted.var()], [mean, variance])
    assert_allclose(np.log(stats.fit_log_normal(np.exp(x)).ppf(0.5)), 3)
    assert_allclose(stats.fit_log_normal(np.exp(x), "likelihood").kwds["s"] ** 2, 4.4)
    assert stats.fit_negative_binomial(3, 11).kwds["p"] == 3 / 11
    assert stats.fit_negative_binomial(3, 11, "unbiased").kwds["p"] == 0.2
    assert stats.fit_hypergeometric(3, 7, elements=20, method="unbiased").kwds["n"] == 9
    assert stats.fit_hypergeometric(2, 7, elements=23).kwds["n"] == 6
    assert stats.fit_hypergeometric(7, 7, elements=23).kwds["n"] == 23
    assert stats.fit_hypergeometric(3, 7, successes=10).kwds["M"] == 23


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_searched_estimators_solve_the_likelihood_equations(unit):
    x = unit * np.random.default_rng(0).gamma(2, size=300)

    def standardised(fitted):
        return (x - fitted.kwds["loc"]) / fitted.kwds["scale"]

    z = standardised(stats.fit_cauchy(x))
    assert_allclose([np.mean(z / (1 + z**2)), np.mean(1 / (1 + z**2))], [0, 0.5], atol=1e-6)
    z = standardised(stats.fit_logistic(x))
    assert_allclose([expit(z).mean(), np.mean(z * np.tanh(z / 2))], [0.5, 1], atol=1e-6)
    weibull = stats.fit_weibull(x).kwds
    z = (x / weibull["scale"]) ** weibull["c"]
    assert_allclose([z.mean(), np.mean((z - 1) * np.log(z))], [1, 1])


def test_the_manual_s_fit_tests():
    normal = stats.normal_test([4, 19, 86, 177, 105, 33, 2], 40, 5, 0.1)
    poisson = stats.poisson_test([27, 61, 77, 71, 54, 35, 20, 11, 6, 2, 1])
    binomial = stats.binomial_test([2, 14, 20, 34, 22, 8], [0, 1, 2, 3, 4, 5], 5)
    for test, expected in [
        (normal, [6.000195, 4, 0.199134, 426, 57.931221, 26.352934**0.5]),
        (poisson, [14.143749, 8, 0.078095, 365, 1092 / 365]),
        (binomial, [4.007575, 4, 0.404982, 100, 0.568]),
    ]:
        found = [test.statistic, test.df, test.p_value, test.total, *test.parameters.values()]
        assert_allclose(found, expected, atol=1e-6)
        assert_allclose(test.probabilities.sum(), 1)
    assert_allclose(normal.expected[[1, 7]], [2.340301, 3.898785], atol=1e-6)
    assert_allclose(normal.values[[0, -1]], [37.45, 77.45])
    assert str(binomial).splitlines()[2].split() == ["0", "2", "1.50"]
    gapped = stats.binomial_test([8, 20, 5], [3, 2, 0], 4)
    assert gapped.statistic == stats.binomial_test([5, 0, 20, 8, 0]).statistic


def test_the_manual_s_grubbs_test():
    largest, smallest = stats.smirnov_grubbs(SAMPLE), stats.smirnov_grubbs(SAMPLE, side="min")
    assert (largest.value, largest.df, largest.is_outlier, smallest.is_outlier) == (164, 18, 1, 0)
    found = [largest.statistic, smallest.statistic, largest.critical, largest.p_value]
    assert_allclose(found, [3.0052064, 1.1724348, 2.5565813, 0.004864], atol=5e-7)
    assert stats.smirnov_grubbs(SAMPLE, recursive=True).kept.tolist() == SAMPLE[:-1]


@settings(max_examples=60)
@given(st.integers(0, 9999), st.integers(3, 40), st.sampled_from([1, -1]))
def test_repeated_grubbs_equals_testing_one_by_one(seed, size, sign):
    def is_rejected(values):
        n = len(values)
        t = student(n - 2).isf(0.05 / n)
        critical = (n - 1) / n**0.5 * (t**2 / (n - 2 + t**2)) ** 0.5
        return (max(values) - np.mean(values)) / np.std(values, ddof=1) >= critical

    x = np.random.default_rng(seed).standard_cauchy(size) ** 3
    kept = sorted(sign * x)
    while len(kept) > 2 and is_rejected(kept):
        kept.pop()
    test = stats.smirnov_grubbs(x, side="max" if sign > 0 else "min", recursive=True)
    assert sorted(sign * test.kept) == kept
    margin = 1e-6 * (sign * test.limit - np.mean(kept))
    assert is_rejected([*kept, sign * test.limit + margin]) or len(kept) == 2
    assert not is_rejected([*kept, sign * test.limit - margin])


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        (stats.mean, [[]], "at least 1 number"),
        (stats.median, [[1, None]], "NaN .* at row 1"),
        (stats.variance, [[1]], "at least 2 numbers"),
        (stats.quantile, [[1, 2], 25], "from 0 to 1"),
        (stats.covariance, [[1, 2], [1, 2, 3]], "x has 2 values, but y has 3"),
        (stats.spearman, [[1, 2], [3, 3]], "y must vary"),
        (stats.linear_regression, [[0.1] * 3, [1, 2, 3]], "x must vary"),
        (stats.normal, [0, -1], "deviation must"),
        (stats.exponential, [], "either hazard or scale"),
        (stats.hypergeometric, [5, 6, 1], "successes must be at most 5"),
        (stats.uniform, [2, 1], "high must"),
        (stats.fit_beta, [[0, 1, 1]], "only 0 and 1"),
        (stats.fit_cauchy, [[1, 1, 1, 5]], "half of x"),
        (stats.fit_poisson, [[1, 2.5]], "row 1 is 2.5"),
        (stats.fit_weibull, [[1, 0]], "above 0"),
        (stats.poisson_test, [[9, 1]], "needs 3 classes"),
        (stats.normal_test, [[0, 9, 0], 0, 1], "one class"),
        (stats.binomial_test, [[1, 2], [0, 9], 5], "size must"),
        (stats.smirnov_grubbs, [[1, 2]], "at least 3"),
    ],
)
def test_bad_input_is_named(function, arguments, cause):
    with pytest.raises(InputError, match=cause):
        function(*arguments)


def test_counts_from_pandas_keep_their_values():
    events = np.random.default_rng(0).poisson(10, 300)
    fitted = stats.poisson_test(pd.Series(events).value_counts())
    assert fitted.parameters["rate"] == pytest.approx(events.mean())


@pytest.mark.parametrize(("shift", "unit"), [(0, 1), (1e9, 1), (0, 1e-140), (0, 1e140)])
def test_long_samples_are_summed_accurately(shift, unit):
    pairs = np.random.default_rng(0).weibull(2, (20_001, 2)).cumsum(axis=1) * unit + shift
    x, y = pairs.T
    assert_allclose(stats.mean(x), math.fsum(x) / len(x), 1e-15)
    assert_allclose(stats.variance(x), np.var(x - shift, ddof=1), 1e-14)
    assert_allclose(stats.correlation(x, y), np.corrcoef((pairs.T - shift) / unit)[0, 1], 1e-14)


@pytest.mark.parametrize("size", [5, 20_001])
def test_samples_of_any_length_are_checked(size):
    x = np.arange(float(size))
    with pytest.raises(InputError, match="y must vary"):
        stats.correlation(x, np.full(size, 0.1))
    for row in (1, size - 1):
        for bad in (np.nan, np.inf, 1e200):
            with pytest.raises(InputError, match=f"row {row}"):
                stats.mean(np.where(x == row, bad, x))
