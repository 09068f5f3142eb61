import io
import json
import os
import pickle
import stat
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_equal

from pyml_array import Estimator, InputError, load, register, save


@register("tests.Box")
class Box(Estimator):
    def __init__(self, contents=None):
        self.contents = contents


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.fixture
def path(tmp_path):
    save(Box(np.arange(5.0)), tmp_path / "box.pyml")
    return tmp_path / "box.pyml"


def rewrite(path, header=lambda header: None, **changed):
    with np.load(path) as file:
        members = dict(file)
    content = json.loads(members["pyml"].tobytes())
    header(content)
    members["pyml"] = np.frombuffer(json.dumps(content).encode(), np.uint8)
    with path.open("wb") as file:
        np.savez(file, **members | changed)


def test_every_kind_of_value_comes_back(path):
    contents = {
        "numbers": [1, 2**70, -0.1, np.inf, np.nan, True, None, np.float32(0.5)],
        (1, "key"): ("größe", {"array": "no tag"}),
        "../text": np.array(["a", "bc"]),
        "objects": np.array(["a", 1], dtype=object),
        "fortran": np.asfortranarray(np.arange(6).reshape(2, 3)),
        "days": np.array(["2024-01-31"], "datetime64[D]"),
        "empty": np.empty((0, 3), np.float32),
    }
    save(Box(Box(contents)), path)
    assert_equal(load(path).contents.contents, contents)
    assert [file.name for file in path.parent.iterdir()] == ["box.pyml"]


def test_a_file_cut_off_anywhere_is_refused(path):
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"cut off|not a pyml model"):
            load(path)


def test_a_changed_byte_is_refused_or_changes_nothing(path):
    whole, refused = path.read_bytes(), 0
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x11]) + whole[place + 1 :])
        try:
            assert_equal(load(path).contents, np.arange(5.0))
        except InputError:
            refused += 1
    assert refused > len(whole) / 2


def test_an_edited_array_is_refused(path):
    with np.load(path) as file:
        (name,) = set(file) - {"pyml"}
    rewrite(path, **{name: np.zeros(5)})
    with pytest.raises(InputError, match="altered"):
        load(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    rewrite(path, lambda header: header.update(format=2))
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        load(path)


def test_pickles_are_never_run(path, tmp_path):
    trap = Trap(tmp_path / "sprung")
    rewrite(path, extra=np.array([trap]))
    with pytest.raises(InputError, match="Python objects"):
        load(path)
    path.write_bytes(pickle.dumps(trap))
    with pytest.raises(InputError, match="not a pyml model"):
        load(path)
    assert not trap.path.exists()


def test_only_registered_classes_are_built(path):
    @register("os.system")
    class Gone(Box):
        pass

    save(Gone(), path)
    from pyml_array import registry

    del registry._classes["os.system"]
    with pytest.raises(InputError, match="not a registered class"):
        load(path)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_sizes_that_the_file_only_claims_are_not_allocated(path, compression):
    member = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (2**45,)}
    np.lib.format.write_array_header_1_0(member, header)
    with zipfile.ZipFile(path, "a", compression) as archive:
        archive.writestr("huge.npy", member.getvalue() + bytes(10**6))
    with pytest.raises(InputError, match=r"smaller than requested|claims more data"):
        load(path)


def test_other_files_are_named_for_what_they_are(tmp_path):
    np.savez(tmp_path / "arrays.npz", a=np.ones(2))
    for name, cause in [("arrays.npz", "a zip file"), ("gone", "No such file"), ("", "directory")]:
        with pytest.raises(InputError, match=cause):
            load(tmp_path / name)


def test_a_failed_save_leaves_the_old_file_whole(path, monkeypatch):
    def fill_the_disk(file, **arrays):
        file.write(b"PK half")
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    with pytest.raises(InputError, match=r"can't save a function.*register"):
        save(Box(fill_the_disk), path)
    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        save(Box(), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_keeps_permissions_and_links(path):
    path.chmod(0o600)
    link = path.with_name("latest.pyml")
    link.symlink_to(path)
    save(Box(7), link)
    assert (link.is_symlink(), load(path).contents) == (True, 7)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_duration_is_refused_and_not_saved_as_a_bare_number(path):
    with pytest.raises(InputError, match="can't save a timedelta64"):
        save(Box(np.timedelta64(5, "ns")), path)
