"""The Pythons on this machine."""

import json
import os
import subprocess
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version


def interpreters(uv: str, allowed: str) -> dict[str, str]:
    """Return the path of the newest CPython of each allowed version, such as "3.12".

    They are those on PATH, and those that uv or pyenv has installed. None is downloaded.
    """
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    folders = [*os.get_exec_path(), *map(str, pyenv.glob("versions/3.*/bin"))]
    # pyenv's shims are slow, and mean another Python in each folder.
    path = os.pathsep.join(folder for folder in folders if Path(folder) != pyenv / "shims")
    command = [uv, "python", "list", "--only-installed", "--output-format=json"]
    listed = json.loads(subprocess.check_output(command, env=os.environ | {"PATH": path}))
    found = {
        Version(each["version"]): each["path"]
        for each in listed
        if (each["implementation"], each["variant"]) == ("cpython", "default")
    }
    versions = sorted(SpecifierSet(allowed).filter(found, prereleases=False))
    return {f"{version.major}.{version.minor}": found[version] for version in versions}
