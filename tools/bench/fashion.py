"""Fashion-MNIST (Zalando Research, MIT licence), from Debian's package of it."""

import gzip
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.harness import CACHE

FOLDER = CACHE / "usr/share/datasets/fashion-mnist"
HOW_TO_FETCH = (
    "apt-get download dataset-fashion-mnist && dpkg -x dataset-fashion-mnist_*.deb .cache"
)


def read(part: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the pixels and the labels of "train" or "t10k"."""
    images, labels = (
        np.frombuffer(gzip.decompress((FOLDER / name).read_bytes()), np.uint8, offset=header)
        for name, header in (
            (f"{part}-images-idx3-ubyte.gz", 16),
            (f"{part}-labels-idx1-ubyte.gz", 8),
        )
    )
    return images.reshape(len(labels), -1), labels.astype(np.int64)
