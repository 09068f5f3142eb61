"""pyml-data's statistics count inside pyml-opt's training loop."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import pyml


def test_statistics_monitor_training_and_are_reported_with_the_counters(capsys):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(90, 3)), rng.integers(3, size=90)

    def chances(weights, X):
        odds = np.exp(X * weights)
        return odds / odds.sum(axis=1, keepdims=True)

    def output(batch):
        return chances(batch["weights"], batch["X"])

    loss = pyml.DiffFunction(lambda w, X, y: -np.log(chances(w, X)[np.arange(len(y)), y]))
    counts, errors = pyml.ConfusionMatrix(data="training"), pyml.CategoricalErrors(data="training")
    truths, outputs = pyml.counters.Concatenation(), pyml.counters.Concatenation()
    monitors = [pyml.Monitor(counter, "y", output) for counter in (counts, errors)]
    monitors += [pyml.Monitor(truths, "y"), pyml.Monitor(outputs, output)]
    data = {"X": X, "y": y}
    run = pyml.minimize(
        loss, np.ones(3), pyml.SGD(), data, batch_size=20, epochs=2, monitors=monitors
    )

    decided = outputs.value.argmax(axis=1)
    assert_array_equal(counts.matrix, metrics.confusion_matrix(truths.value, decided))
    assert_allclose(errors.cross_entropy, metrics.log_loss(truths.value, outputs.value))
    line = f"training confusion: {np.mean(truths.value == decided):.2%} right (180)"
    run.report()
    assert line in capsys.readouterr().out
    assert counts.count == errors.count == 0
