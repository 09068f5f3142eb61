"""The documented ways to install, each into a fresh environment outside the checkout."""

import email
import os
import shutil
import subprocess
import sys
import venv
import zipfile
from string import Template

import pytest
from packaging.requirements import Requirement

from distributions import ROOT, distributions, is_ours

UV = [sys.executable, "-m", "uv"]
VARIABLES = {
    name: value for name, value in os.environ.items() if name not in ("PYML_RANGES", "PYTHONPATH")
}
OURS = """
from importlib.metadata import distributions
ours = [each for each in distributions() if each.name.startswith("pyml")]
assert all(each.read_text("direct_url.json") for each in ours), "one came from an index"
print(*(each.name for each in ours))
"""
EVERYTHING = {each.name for each in distributions()}


def run(*command, cwd, **variables):
    done = subprocess.run(
        command, cwd=cwd, env=VARIABLES | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository that holds the working tree as it is now."""
    folder = tmp_path_factory.mktemp("clone") / "pyml"
    shutil.copytree(
        ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist", "site")
    )
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "tree"]):
        run("git", *arguments, cwd=folder)
    return folder


@pytest.fixture
def python(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    return tmp_path / "env/bin/python"


def pip_install(python, *arguments):
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "--no-compile", *arguments, cwd=python.parent)
    return set(run(python, "-c", OURS, cwd=python.parent).split())


def test_everything_from_a_clone_runs_the_main_job(clone, python, tmp_path):
    assert pip_install(python, clone) == EVERYTHING | {"pyml-workspace"}
    rows = "".join(f"{size},{3 * size + 10}\n" for size in list(range(20)) * 3)
    (tmp_path / "flats.csv").write_text(f"size,price\n{rows}")
    (tmp_path / "new.csv").write_text("size\n10\n")
    # Nothing can be cached here, which makes this pitfall 1 for the whole job.
    for folder in [path.parent for path in tmp_path.glob("env/lib/*/*/pyml*/**/__init__.py")]:
        shutil.rmtree(folder / "__pycache__", ignore_errors=True)
        (folder / "__pycache__").touch()
    homeless = dict.fromkeys(
        ["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "new.csv")
    )
    pyml = python.with_name("pyml")
    run(pyml, "fit", "flats.csv", "--target", "price", "-o", "m.pyml", cwd=tmp_path, **homeless)
    answer = run(pyml, "predict", "m.pyml", "new.csv", cwd=tmp_path, **homeless).split()
    assert answer[0] == "prediction,lower,upper"
    assert float(answer[1].split(",")[0]) == pytest.approx(40, abs=2)


def test_everything_from_a_git_url(clone, python):
    assert pip_install(python, f"git+{clone.as_uri()}") == EVERYTHING | {"pyml-workspace"}
    assert "predict" in run(python.with_name("pyml"), "--help", cwd=python.parent)


def test_one_component_brings_only_what_it_needs(clone, python):
    assert pip_install(python, clone / "packages/pyml-bp") == {"pyml-array", "pyml-bp", "pyml-opt"}
    code = (
        "from pyml_bp import MLPClassifier\n"
        "print(*MLPClassifier(random_state=0).fit([[0], [1]], ['no', 'yes']).predict([[1], [0]]))"
    )
    assert run(python, "-c", code, cwd=python.parent) == "yes no\n"


@pytest.fixture(scope="module")
def dist(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(*UV, "build", "--all-packages", "--wheel", "-o", folder, cwd=clone, PYML_RANGES="1")
    return folder


def test_wheels_carry_ranges_and_install_together(dist, python, tmp_path):
    wheels = [path for path in dist.glob("*.whl") if "workspace" not in path.name]
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            assert any(name.endswith("/py.typed") for name in archive.namelist())
            (metadata,) = (name for name in archive.namelist() if name.endswith("/METADATA"))
            requirements = email.message_from_bytes(archive.read(metadata)).get_all("Requires-Dist")
        assert all(each.specifier and not each.url for each in map(Requirement, requirements))
    assert pip_install(python, *wheels) == EVERYTHING
    assert (
        run(python, "-c", "import pyml; print(pyml.MLPRegressor())", cwd=tmp_path)
        == "MLPRegressor()\n"
    )


def test_a_downstream_package_pins_two_components(dist, python, tmp_path):
    project = shutil.copytree(ROOT / "tests-integration/downstream", tmp_path / "project")
    template = Template((project / "pyproject.toml.in").read_text())
    versions = {each.module: each.version for each in distributions()}
    (project / "pyproject.toml").write_text(template.substitute(versions))
    run(*UV, "build", "--wheel", cwd=project)

    needed = [each for each in distributions() if each.name[5:] in ("array", "graph", "nlp")]
    others = [line for each in needed for line in each.requirements() if not is_ours(line)]
    install = [*UV, "pip", "install", "--python", python]
    run(*install, *others, cwd=tmp_path)
    run(*install, "--no-index", "--find-links", dist, *project.glob("dist/*.whl"), cwd=tmp_path)

    installed = run(*UV, "pip", "freeze", "--python", python, cwd=tmp_path).splitlines()
    assert {line for line in installed if line.startswith("pyml")} == {
        f"{each.name}=={each.version}" for each in needed
    }
    text = "Green tea, black tea and tea cakes"
    assert run(python.with_name("central-word"), text, cwd=tmp_path) == "tea\n"


def resolve(wanted, python):
    command = [*UV, "pip", "compile", "--no-sources", "--python", python, "-"]
    return subprocess.check_output(
        command, input=wanted, env=VARIABLES, text=True, cwd=python.parent
    )


def test_an_extra_brings_dask(clone, python):
    assert "distributed==" in resolve(f"{clone}[dask]", python)


@pytest.mark.parametrize("version", [12, 13])
def test_an_extra_brings_the_matching_cupy(clone, python, version):
    resolved = resolve(f"{clone}[cuda{version}]", python)
    assert f"cupy-cuda{version}x==" in resolved
    assert "nvidia-cublas" in resolved
