"""Runs that compile the update rules for `minimize`. `pyml warm` calls them."""

from typing import Any

import numpy as np

import pyml_opt as opt


def _descend(optimizer: Any, dtype: str = "float64", **options: Any) -> None:
    bowl = opt.DiffFunction(lambda x, rows: float(x @ x), lambda x, rows: 2 * x)
    opt.minimize(bowl, np.ones(3, dtype), optimizer, np.ones(4), steps=1, batch_size=2, **options)


def usual_rules() -> None:
    for dtype in ("float64", "float32"):
        for rule in opt.SGD(), opt.SGD(momentum=0.9), opt.Adam():
            _descend(rule, dtype)
    _descend(opt.SGD(momentum=0.9, nesterov=True))
    for kind in opt.SGD, opt.Adam:
        _descend(kind(l2=0.1))
        _descend(kind(clip_norm=1.0))
        _descend(kind(), mixins=[opt.L1()])
        _descend(kind(), mixins=[opt.L2()])


def other_rules() -> None:
    kinds = opt.AdaBelief, opt.Adadelta, opt.Adagrad, opt.Adamax, opt.Padam, opt.RMSProp, opt.RProp
    for kind in kinds:
        _descend(kind())


JOBS = usual_rules, other_rules
