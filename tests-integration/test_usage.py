"""Help and usage errors come from typer and click, and break with some pairs of versions."""

import pytest
from typer.main import get_command

from pyml_easy.cli import app, main


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(list(arguments))
    return ended.value.code, "".join(capsys.readouterr())


@pytest.mark.parametrize("command", get_command(app).commands)
def test_each_command_has_help(capsys, command):
    status, text = run(capsys, command, "--help")
    assert status == 0
    assert text.startswith(f"Usage: pyml {command}")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict", "Missing argument"),
        ("forecast sales.csv --steps 3", "--target"),
        ("fit cars.csv --target price --seed many", "Invalid value"),
        ("describe cars.csv --colour", "No such option"),
    ],
)
def test_a_wrong_use_is_explained(capsys, arguments, message):
    status, text = run(capsys, *arguments.split())
    assert status == 2
    assert message in text
