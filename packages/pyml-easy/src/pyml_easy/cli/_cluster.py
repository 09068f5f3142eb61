"""`--scheduler`: handing the work to a Dask cluster."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from typing import Annotated, Any

from pyml_array import InputError
from pyml_array.errors import counted, quoted
from pyml_array.registry import PACKAGES
from pyml_easy._ensembles.base import Ensemble
from pyml_easy._learners.kinds import AUTO
from pyml_easy.cli._options import option

Scheduler = Annotated[
    str | None, option(metavar="ADDRESS", help="Train on this Dask cluster: tcp://HOST:8786.")
]
_CONNECTING_SECONDS, _JOINING_SECONDS = 5, 10


def require_shareable(model: object) -> None:
    """Refuse a model, or its name, that would leave the cluster idle."""
    is_forest = type(model).__name__.startswith("RandomForest")
    if not (model in (AUTO, "forest") or is_forest or isinstance(model, Ensemble)):
        raise InputError(
            "--scheduler shares out automatic choice, a forest's trees or the members of an "
            "ensemble from --config. Other models train on one machine, so leave it out"
        )


@contextmanager
def on_cluster(address: str | None, say: Callable[[str], None]) -> Iterator[None]:
    """Send this block's folds, members and trees to the scheduler at `address`, if one is given."""
    if address is None:
        yield
        return
    if not find_spec("distributed"):
        raise InputError(
            "--scheduler needs Dask, which is not installed. Install pyml with its extra [dask], "
            "or run: pip install distributed"
        )
    from distributed import KilledWorker
    from joblib import parallel_config

    with _without_logs(), _connected(address) as client:
        threads = _threads_of_workers(client, address)
        workers, total = counted(len(threads), "worker"), counted(sum(threads), "thread")
        say(f"Connected to {address}, which has {workers} with {total}.")
        try:
            with parallel_config(backend="dask", client=client):
                yield
        except KilledWorker:
            raise InputError(
                f"the workers of {address} kept dying on one job, probably for lack of memory. "
                "Each needs room for several copies of the table"
            ) from None
        except Exception as error:
            if isinstance(error, CancelledError) or client.status != "running":
                raise InputError(f"lost the connection to the scheduler at {address}") from None
            raise


def _connected(address: str) -> Any:
    import asyncio

    dask: Any = import_module("distributed")  # which has no types

    async def greet() -> None:
        """A client would wait for ever on a port that takes the call and then says nothing."""
        secured = dask.Security().get_connection_args("client")
        calling = dask.comm.connect(address, _CONNECTING_SECONDS, **secured)
        await (await asyncio.wait_for(calling, _CONNECTING_SECONDS)).close()

    # Given no host, Dask would pick one or start a cluster of its own.
    host, _, port = address.rpartition("://")[2].rpartition(":")
    try:
        if not (host and port.isdecimal() and int(port) < 2**16):
            raise ValueError(address)
        asyncio.run(greet())
        return dask.Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
    except ValueError:
        raise InputError(
            f"--scheduler takes an address such as tcp://HOST:8786, got {address!r}"
        ) from None
    except Exception as error:  # something else may listen there, and answer anything
        cause = "" if isinstance(error, OSError) else f" ({error!s:.200})"
        raise InputError(
            f"no Dask scheduler answers at {address}{cause}. Check the address, and that "
            "`dask scheduler` is running there"
        ) from None


def _threads_of_workers(client: Any, address: str) -> list[int]:
    """Refuse a cluster that can't run pyml."""
    try:
        client.wait_for_workers(1, timeout=_JOINING_SECONDS)
    except TimeoutError:
        raise InputError(
            f"the scheduler at {address} has no workers. Start some with: dask worker {address}"
        ) from None
    # A worker that leaves meanwhile gives an error, which is no reason to stop.
    has_pyml = client.run(lambda: find_spec("pyml_easy") is not None, on_error="ignore")
    if lacking := sorted(worker for worker, has in has_pyml.items() if not has):
        raise InputError(
            f"pyml is not installed on {len(lacking)} of {counted(len(has_pyml), 'worker')}: "
            f"{quoted(lacking, limit=3)}. Install the same version as here, and restart them"
        )
    _require_same_versions(client)
    return list(client.nthreads().values())


def _require_same_versions(client: Any) -> None:
    """Jobs name pyml's private functions, and another version may train another model."""

    def versions() -> dict[str, str]:  # as a local function, it is sent whole
        found = {}
        for name in sorted(PACKAGES):
            with suppress(PackageNotFoundError):
                found[f"pyml-{name}"] = version(f"pyml-{name}")
        return found

    ours = versions()
    for worker, theirs in sorted(client.run(versions, on_error="ignore").items()):
        for name, own in ours.items():
            if theirs.get(name, own) != own:
                raise InputError(
                    f"the worker {worker!r} has {name} {theirs[name]}, and this machine has {own}. "
                    "Install the same version on all, and restart the workers"
                )


@contextmanager
def _without_logs() -> Iterator[None]:
    """Dask logs a traceback for troubles that it mends, and for those that get a message here."""
    logs = map(logging.getLogger, ("distributed", "distributed.client", "tornado.application"))
    handlers = {log: log.handlers for log in logs}
    try:
        for log in handlers:
            log.handlers = [logging.NullHandler()]
        yield
    finally:
        for log, own in handlers.items():
            log.handlers = own
