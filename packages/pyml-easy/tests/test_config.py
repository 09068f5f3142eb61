import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.linear_model import Lasso

from pyml_array import InputError, load
from pyml_data import ForwardFolds, LogisticRegression, RidgeCV
from pyml_easy import (
    BHSModel,
    CompositeModel,
    CrossValModel,
    NetworkModel,
    RVFLModel,
    build,
    read_config,
    write_config,
)
from pyml_svm import SVR, GaussianProcessRegressor, OneClassSVM, kernels
from pyml_trees import RandomForestClassifier

STACK = """
# Two members, and the default meta-learner
class = "StackingModel"
fold_ratio = 0.25

[[members]]
class = "NetworkModel"
hidden = [16]
learning_rate = 0.01

[[members]]
class = "Ridge"
"""


@pytest.mark.parametrize(
    "model",
    [
        NetworkModel((8, 4), max_norm=[3.0, None, None], optimizer_settings={"amsgrad": True}),
        CrossValModel(RVFLModel(([5, {"size": 3, "activation": "sine"}], 4)), random_state=1),
        BHSModel([RandomForestClassifier(max_features=None)], LogisticRegression(C=np.inf)),
        CompositeModel([LogisticRegression(class_weight={0: 1.0, 1: 5.0})]),
        LogisticRegression(class_weight={"class": 2.0, 'é "x"': 1.0}),
        GaussianProcessRegressor(2.0 * kernels.RBF(3.0) + kernels.WhiteKernel()),
        RidgeCV(cv=ForwardFolds(3, gap=2)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_what_is_written_is_read(model, tmp_path):
    write_config(model, tmp_path / "model.toml")
    assert repr(read_config(tmp_path / "model.toml")) == repr(model)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_notepad_is_read(encoding, tmp_path):
    (tmp_path / "model.toml").write_text(STACK, encoding, newline="\r\n")
    assert read_config(tmp_path / "model.toml").members[0].hidden == (16,)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "hidden",
            "hiden",
            r"in members\[0\]: NetworkModel has no key 'hiden'. Did you mean 'hidden'",
        ),
        ("0.01", '"fast"', r"in members\[0\]: learning_rate must be a number"),
        ("0.25", "25", "fold_ratio must be"),
        ('"Ridge"', '"Rigde"', r"in members\[1\]: class = 'Rigde' .* Did you mean 'Ridge'"),
        ('"Ridge"', '"os.system"', "not a registered class"),
        ('"Ridge"', '"Cleaner"', r"members\[1\] must be an estimator with fit and predict"),
        ('class = "Ridge"', "alpha = 1", r"in members\[1\]: the key 'class'"),
        ('class = "StackingModel"', "", "the key 'class'"),
        ("[16]", "[16", "not a valid TOML file.*line 9"),
        ("learning_rate = 0.01", "optimizer_settings.beta_1 = 2", "beta_1 must be"),
    ],
)
def test_a_mistake_names_the_key(old, new, message, tmp_path):
    (tmp_path / "model.toml").write_text(STACK.replace(old, new))
    with pytest.raises(InputError, match=f"model.toml.*{message}"):
        read_config(tmp_path / "model.toml")


@pytest.mark.parametrize(
    ("member", "message"), [(Lasso(), "in member: a Lasso"), (SVR(kernel=max), "in member.kernel")]
)
def test_what_toml_cannot_hold_is_refused_and_the_file_kept(member, message, tmp_path):
    (tmp_path / "model.toml").write_text(STACK)
    with pytest.raises(InputError, match=message):
        write_config(CrossValModel(member), tmp_path / "model.toml")
    assert (tmp_path / "model.toml").read_text() == STACK


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (STACK, "--target kind", "the StackingModel is for regression, but .*'kind'"),
        ('class = "SVC"', "--target price", "the SVC is for classification, but .*too many"),
        ('class = "Ridge"', "--target rooms --task classification", "the Ridge is for regression"),
        ('class = "Ridge"\nalpha = -1', "--target price", "alpha must be"),
    ],
)
def test_a_model_that_does_not_suit_the_table_names_its_file(pyml, homes, text, options, message):
    homes.to_csv("homes.csv", index=False)
    Path("my.toml").write_text(text)
    outcome = pyml(f"fit homes.csv --config my.toml {options}")
    assert outcome.status == 2
    assert re.search(f"Error: my.toml: {message}", outcome.err)


@pytest.mark.parametrize("model", [OneClassSVM(), KMeans(2)])
def test_a_model_that_ignores_the_target_is_refused(homes, model):
    with pytest.raises(InputError, match=r"in members\[1\]: \w+ does not learn from a target"):
        CompositeModel([SVR(), model]).fit(homes[["area"]], homes.price)
    with pytest.raises(InputError, match="does not learn from a target"):
        build(homes, "kind", model)


def test_the_command_fits_a_configuration(pyml, homes):
    homes.to_csv("homes.csv", index=False)
    Path("stack.toml").write_text(STACK)
    fit = "fit homes.csv --target price --config"
    assert pyml(f"{fit} stack.toml -o model --json").json["metrics"]["r2"] > 0.98
    anew = f"import sys; sys.path = {sys.path}; import pyml_array; pyml_array.load('model')"
    subprocess.run([sys.executable, "-c", anew], check=True)
    assert [name for name, _ in load("model").estimator.parts()] == ["NetworkModel", "Ridge"]
    assert (
        pyml("fit homes.csv --target rooms --config stack.toml --json").json["task"] == "regression"
    )
    for rest, message in [
        ("absent.toml", "can't read absent.toml"),
        ("stack.toml --model forest", "leave out --model"),
        ("stack.toml -o stack.toml", "overwrite an input"),
    ]:
        outcome = pyml(f"{fit} {rest}")
        assert outcome.status == 2
        assert message in outcome.err
