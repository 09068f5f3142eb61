"""Write the `pyml` package's re-exports from each component's `__all__`."""

import importlib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
META = ROOT / "meta" / "src" / "pyml"

ALIAS = '''"""`pyml_{name}`, under the name `pyml.{name}`. Written by tools/write_meta.py."""

from pyml_{name} import *  # noqa: F403
from pyml_{name} import __all__ as __all__
'''

INIT = '''"""A machine-learning toolbox. Each component is imported on first use."""

# Written by tools/write_meta.py.
import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
{imports}
else:
    # mypy must not see `__getattr__`, or it would let misspelt names pass.
    _HOMES = {{
{homes}
    }}
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'pyml' has no attribute {{name!r}}")
        component = importlib.import_module(f"pyml.{{_HOMES[name]}}")
        globals()[name] = component if name == _HOMES[name] else getattr(component, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
'''


def sources() -> dict[Path, str]:
    """Return what each of the meta-package's files must hold."""
    components = sorted(f.name.removeprefix("pyml_") for f in ROOT.glob("packages/*/src/pyml_*"))
    homes = {name: name for name in components}
    imports = [f"from pyml import {name} as {name}" for name in components]
    for component in components:
        # Constants, classes, then the rest: the order that ruff wants.
        exported = importlib.import_module(f"pyml_{component}").__all__
        for name in sorted(exported, key=lambda n: (not n.isupper(), n[0].islower(), n.lower())):
            if name in homes:
                raise ValueError(f"{name} is exported by both {homes[name]} and {component}")
            homes[name] = component
            imports.append(f"from pyml_{component} import {name} as {name}")
    init = INIT.format(
        imports="\n".join(f"    {line}" for line in imports),
        homes="\n".join(f'        "{name}": "{home}",' for name, home in homes.items()),
    )
    aliases = {META / f"{name}.py": ALIAS.format(name=name) for name in components}
    return {META / "__init__.py": init, **aliases}


if __name__ == "__main__":
    for path, text in sources().items():
        path.write_text(text)
