"""Import every module of one installed package, and run its warming jobs.

The matrix runs this before it installs the test tools, which could hide a missing dependency.
"""

import importlib
import pkgutil
import sys

import pyml_array


def main(name: str) -> None:
    package = importlib.import_module(name)
    modules = [each.name for each in pkgutil.walk_packages(package.__path__, f"{name}.")]
    for module in modules:
        if not module.endswith(".__main__"):
            importlib.import_module(module)
    print(f"Imported {len(modules)} modules from {package.__path__[0]}", flush=True)
    if package is not pyml_array:
        pyml_array.warm(name.removeprefix("pyml_"))


if __name__ == "__main__":
    main(sys.argv[1])
