"""Model files: one uncompressed zip of a JSON header and named arrays, with no pickle."""

import hashlib
import io
import json
import math
import os
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pyml_array._saved_values import PLAIN_KINDS, Arrays, decode, encode
from pyml_array.errors import InputError
from pyml_array.files import replacing
from pyml_array.registry import name_of

FORMAT_VERSION = 1
_HEADER = "pyml"


def save(model: object, path: str | os.PathLike[str]) -> None:
    """Write `model` to `path`. If anything fails, a file that was there stays as it was."""
    name_of(type(model))
    arrays: Arrays = {}
    body = encode(model, "", arrays)
    header = {"format": FORMAT_VERSION, "model": body, "sha256": _checksum(body, arrays)}
    members: dict[str, Any] = {_HEADER: np.frombuffer(json.dumps(header).encode(), np.uint8)}
    members |= arrays
    with replacing(path) as file:
        np.savez(file, **members)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. Nothing in the file is run as code.

    Raises `InputError` if the file is missing, damaged, altered, of a newer format or no model.
    """
    try:
        with Path(path).open("rb") as file:
            return _read_model(file)
    except InputError as error:
        raise InputError(f"can't load {path}: {error}") from None
    except Exception as error:
        # zipfile, json, NumPy and the classes each fail in their own way on a damaged file.
        cause = error.strerror if isinstance(error, OSError) and error.filename else None
        raise InputError(
            f"can't load {path}: {cause or f'the file is cut off or damaged ({error})'}"
        ) from error


def _read_model(file: BinaryIO) -> Any:
    if file.read(2) != b"PK":
        raise InputError("it is not a pyml model file")
    size = file.seek(0, os.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        if f"{_HEADER}.npy" not in archive.namelist():
            raise InputError("it is a zip file, but not a pyml model file")
        if sum(member.file_size for member in archive.infolist()) > size:
            raise InputError("it claims more data than it holds, so it was altered after saving")
        header = json.loads(_read_array(archive, f"{_HEADER}.npy").tobytes())
        if header["format"] > FORMAT_VERSION:
            raise InputError(
                f"it has format {header['format']}, and this pyml reads up to {FORMAT_VERSION}. "
                "Upgrade pyml to open this newer file"
            )
        arrays = {
            name.removesuffix(".npy"): _read_array(archive, name)
            for name in archive.namelist()
            if name != f"{_HEADER}.npy"
        }
    if header["format"] < 1 or header["sha256"] != _checksum(header["model"], arrays):
        raise InputError("its checksum does not match, so it was altered after saving")
    model = decode(header["model"], arrays)
    name_of(type(model))
    return model


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    """Read a member; unlike `numpy.load`, allocate no more than the file really holds."""
    with archive.open(name) as member:
        stream = io.BytesIO(member.read(archive.getinfo(name).file_size))
    np.lib.format.read_magic(stream)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in PLAIN_KINDS:
        raise InputError(f"{name} holds Python objects, which a model file never does")
    values = np.frombuffer(stream.getbuffer(), dtype, math.prod(shape), stream.tell())
    return values.reshape(shape, order="F" if fortran_order else "C")


def _checksum(body: Any, arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(body).encode())
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.str, array.shape]).encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
