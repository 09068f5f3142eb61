"""What a sibling package needs to add lumps and kinds of networks. It may change in any release."""

from pyml_bp._engine import Engine
from pyml_bp._feeds import Course, Feed, Feeds, Lazy, Results, unscaled, whole_feed
from pyml_bp._graph.initial import initialise
from pyml_bp._graph.inputs import Reader
from pyml_bp._graph.structure import Ends, Structure
from pyml_bp._mlp.perceptron import ACTIVATIONS
from pyml_bp._placement import Demand
from pyml_bp._trainer import ONE_EPOCH, VECTORS_FOR_TRAINING, Trainer
from pyml_bp.lumps._activations import Activation
from pyml_bp.lumps._base import MAX_SIZE, Composite, ancestry, owned, rows_text, shapes, time_axis
from pyml_bp.lumps._batch_norm import batch_norm_weights

__all__ = [
    "ACTIVATIONS",
    "MAX_SIZE",
    "ONE_EPOCH",
    "VECTORS_FOR_TRAINING",
    "Activation",
    "Composite",
    "Course",
    "Demand",
    "Ends",
    "Engine",
    "Feed",
    "Feeds",
    "Lazy",
    "Reader",
    "Results",
    "Structure",
    "Trainer",
    "ancestry",
    "batch_norm_weights",
    "initialise",
    "owned",
    "rows_text",
    "shapes",
    "time_axis",
    "unscaled",
    "whole_feed",
]
