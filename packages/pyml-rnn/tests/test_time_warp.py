"""Long sequences in constant memory, and streams."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from pyml_array import InputError
from pyml_bp import lumps as L
from pyml_rnn import GRU, LSTM, RNN, lag, steps

RNG = np.random.default_rng(0)


def network():
    x = steps.Input(2)
    cell = LSTM(L.Concat(x, lag(x, 700, initial=1), lag(x, 3)), 5, initial=L.Input(5, "start"))
    varying = steps.Switch([cell, -cell, 2 * cell, lag(cell, 2)], warp_start=1)
    return RNN(
        {"each": varying, "last": GRU(varying, 3).final},
        varying**2,
        dtype="float64",
        random_state=0,
    )


def test_warped_and_unfolded_predictions_agree(monkeypatch):
    lengths = [9000, 5, 2049, 20_000, 2048, 3000]
    data = {"x": [RNG.normal(size=(n, 2)) for n in lengths], "start": RNG.normal(size=(6, 5))}
    warped, cost = network().predict(data), network().evaluate(data)
    monkeypatch.setattr("pyml_rnn._reader.why_whole", lambda lumps: "it is to be unfolded")
    unfolded = network().predict(data)
    assert_allclose(np.concatenate(warped["each"]), np.concatenate(unfolded["each"]), atol=1e-12)
    assert_allclose(warped["last"], unfolded["last"], atol=1e-12)
    assert cost == pytest.approx((np.concatenate(unfolded["each"]) ** 2).sum(1).mean())


@pytest.mark.parametrize("count", [None, 1, 9])
def test_a_stream_gives_what_predict_does_however_it_is_cut(count):
    net, x, start = (
        network(),
        RNG.normal(size=(count or 1, 1500, 2)),
        RNG.normal(size=(count or 1, 5)),
    )
    whole = net.predict({"x": x, "start": start})
    own = slice(None) if count else 0
    stream = net.stream(count, {"start": start[own]})
    for _ in range(2):
        for first, last in [(0, 1), (1, 3), (3, 4), (4, 5), (5, 1400), (1400, 1401), (1401, 1500)]:
            given, expected = x[own, first:last], whole["each"][own, first:last]
            if last - first == 1:
                result, expected = stream.step(given[..., 0, :]), expected[..., 0, :]
            else:
                result = stream.feed(given)
            assert result["each"].shape == expected.shape
            assert_allclose(result["each"], expected, atol=1e-12)
        assert_allclose(result["last"], whole["last"][own], atol=1e-12)
        assert_array_equal(stream.time, 1500)
        stream.reset()


def running_sum(dtype="float32"):
    before = lag(1)
    before.follows(total := steps.Input(1) + 0.5 * before)
    return total, RNN(total, dtype=dtype)


def test_sequences_of_a_stream_can_advance_and_restart_on_their_own():
    stream = running_sum()[1].stream(2)
    assert [each.ravel().tolist() for each in stream.feed([[4], [4, 0, 0]])] == [[4], [4, 2, 1]]
    stream.reset(0)
    assert stream.step([8, 8]).tolist() == [[8], [8.5]]
    assert stream.time.tolist() == [1, 4]


def test_a_bad_step_is_named_and_changes_nothing():
    stream = RNN(GRU(L.Embedding(steps.Input(1), 5, 3), 2), random_state=0).stream()
    expected = [stream.step(3), stream.step(np.array([4.0]))]
    stream.reset()
    stream.step(3)
    for wrong, message in [
        (5, "whole numbers"),
        (0.5, "whole"),
        (np.nan, "NaN"),
        ([1, 2], "use feed"),
        ("a", "numbers"),
    ]:
        with pytest.raises(InputError, match=message):
            stream.step(wrong)
    assert_array_equal(stream.step(4), expected[1])
    with pytest.raises(InputError, match="not finite"):
        RNN(steps.Input(1) * 1e30).stream().step(1e30)
    with pytest.raises(InputError, match="can't be streamed: it takes a sum"):
        RNN(steps.Mean(steps.Input(1))).stream()
    with pytest.raises(InputError, match="'start'"):
        network().stream()


@pytest.mark.cpu
def test_ten_million_steps_take_no_more_memory_than_ten_thousand(peak_bytes):
    total, _ = running_sum()
    net, x = RNN(steps.Last(total)), RNG.integers(9, size=(1, 10_000_000), dtype=np.int8)
    result = net.predict(x)  # compiles, and fills Python's own lists of spare objects
    few = peak_bytes(lambda: net.predict(x[:, :10_000]))
    assert peak_bytes(lambda: net.predict(x)) < 1.5 * few
    assert result == pytest.approx(signal.lfilter([1], [1, -0.5], x[0, -99:])[-1])


@pytest.mark.parametrize(("truncate", "growth"), [(None, (3, 4.4)), (32, (0, 1.3))])
@pytest.mark.cpu
def test_training_memory_is_linear_in_length_or_bounded_by_the_window(truncate, growth, peak_bytes):
    def peak(length):
        cell, x = LSTM(steps.Input(1), 32), np.zeros((8, length), np.float32)
        return peak_bytes(lambda: RNN(cell, cell**2).fit(x, truncate=truncate))

    peak(16)
    assert growth[0] < peak(2048) / peak(512) < growth[1]


def test_a_head_never_sees_the_zeros_of_a_sequence_that_has_ended(use_stripes):
    use_stripes(2)
    head = L.Normalized(steps.Last(L.Sigmoid(GRU(steps.Input(1), 3))))
    net, x = RNN(head, head**2), [RNG.normal(size=n) for n in (2500, 2100, 3, 5)]
    assert net.evaluate(x) == pytest.approx((net.predict(x) ** 2).sum(1).mean())
    assert np.isfinite(net.fit(x, truncate=300, shuffle=False).run_.cost)


def test_noise_is_the_same_in_pieces_and_differs_between_sequences():
    x, data = steps.Input(1), np.zeros((3, 2100))
    net = RNN(L.Concat(L.SampleBinary(x + 0.5), steps.Repeat(L.SampleBinary(L.Input(20, "p")))))
    data = {"x": data, "p": np.full((3, 20), 0.5)}
    warped = net.predict(data, seed=1)
    assert_array_equal(warped[:, :2000], net.predict(data | {"x": data["x"][:, :2000]}, seed=1))
    assert (warped[0] == warped[1]).mean(axis=0)[0] == pytest.approx(0.5, abs=0.05)


def test_a_window_may_be_longer_than_any_sequence():
    cell = GRU(steps.Input(1), 2)
    assert RNN(cell, cell**2).fit([[1, 2, 3], [4]], truncate=10**9).run_.steps == 1


def test_reset_takes_only_the_stream_s_own_sequences():
    stream = RNN(running_sum()[0]).stream(3)
    stream.step([1, 1, 1])
    stream.reset([0, 2])
    assert stream.time.tolist() == [0, 1, 0]
    for wrong in (3, "a", 1.5):
        with pytest.raises(InputError, match="each of sequences"):
            stream.reset(wrong)
    stream.reset(None)
    assert stream.step([1, 2, 3]).ravel().tolist() == [1, 2, 3]


def test_a_step_s_columns_go_by_name():
    pl = pytest.importorskip("polars")
    x = steps.Input(2, columns=["a", "b"])
    stream, row = RNN(x[:, 0] - x[:, 1]).stream(), {"b": 1.0, "a": 5.0}
    for given in (row, {"x": row}, pd.Series(row), pd.DataFrame([row]), pl.DataFrame([row])):
        assert stream.step(given) == 4
    with pytest.raises(InputError, match="column 'a' is missing"):
        stream.step(pd.Series({"b": 1.0}))
