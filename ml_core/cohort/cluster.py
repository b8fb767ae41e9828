"""A connection to Dask: the user's scheduler, or a cluster on this machine's loopback."""

import asyncio
import logging
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import dask.config
import psutil
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, Nanny, Security
from distributed.comm.core import connect
from distributed.core import Status
from distributed.system import memory_limit
from distributed.utils import silence_logging_cmgr

from ml_core.findings import InputError
from ml_core.processes import ONE_THREAD
from ml_core.scratch import scratch_folder

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 10

_SPAWN_SECONDS = 10.0
_LOCAL_SETTINGS = {
    "distributed.nanny.pre-spawn-environ": ONE_THREAD,
    "distributed.scheduler.allowed-failures": 1,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    # Histories for the dashboard, which would grow with the batch.
    "distributed.admin.low-level-log-length": 10,
    "distributed.admin.system-monitor.log-length": 10,
}


def local_worker_count(run_count: int, memory_each: int) -> int:
    """One worker a core, as far as the free memory and the work go."""
    free = min(psutil.virtual_memory().available, memory_limit())
    fitting = free // memory_each
    return max(1, min(CPU_COUNT, int(fitting), run_count))


@contextmanager
def remote_client(address: str) -> Iterator[Client]:
    with silence_logging_cmgr(logging.CRITICAL):  # it logs a traceback for a lost connection
        try:
            with ThreadPoolExecutor(1) as thread:  # a notebook's own thread has a loop already
                thread.submit(asyncio.run, _knock(address)).result()
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}.") from error
        except (TypeError, RuntimeError) as error:
            raise InputError(f"Dask's TLS settings do not fit the address {address}.") from error
        with Client(address, set_as_default=False) as client:
            yield client


async def _knock(address: str) -> None:
    """A `Client` that fails to connect holds up the program's exit."""
    comm = await connect(address, CONNECT_SECONDS, **Security().get_connection_args("client"))
    await comm.close()


@contextmanager
def local_client(workers: int) -> Iterator[Client]:
    """Workers end with this process, however it ends."""
    with ExitStack() as stack:
        # The cluster's own silence ends before its last connections to stopped workers do.
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        stack.enter_context(local_settings())
        scratch = stack.enter_context(scratch_folder())
        stack.enter_context(dask.config.set({"temporary-directory": str(scratch)}))
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=LOOPBACK,
            # Keys of its own, or any user of this machine could run code in the workers.
            security=True,
            dashboard_address=None,
            # The scheduler always opens an HTTP port. It gets no routes.
            scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
            # Dask would pause for ever a worker whose memory is models, which it cannot spill.
            memory_limit=0,
            local_directory=str(scratch),
            # A stopped worker cannot remove its temporary files.
            env=dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(scratch)),
            silence_logs=logging.CRITICAL,
        )
        stack.enter_context(cluster)
        stack.callback(_stop_workers, cluster)
        yield stack.enter_context(Client(cluster, set_as_default=False))


def _stop_workers(cluster: LocalCluster) -> None:
    """At once: left to close by itself, a worker first waits for the subject in hand."""
    for nanny in cluster.workers.values():
        nanny.close_gracefully()
        _await_process(nanny)
        if (pid := nanny.pid) is not None:
            with suppress(psutil.NoSuchProcess):
                worker = psutil.Process(pid)
                for process in (worker, *worker.children(recursive=True)):
                    process.kill()


def _await_process(nanny: Nanny) -> None:
    """Wait for a dead worker's replacement to exist, since Dask cannot close it before that."""
    deadline = time.monotonic() + _SPAWN_SECONDS
    while nanny.process and nanny.process.status == Status.starting and nanny.pid is None:
        if time.monotonic() > deadline:
            return
        time.sleep(0.02)


@contextmanager
def local_settings() -> Iterator[None]:
    # Dask hands workers their variables through ours, which would leave us one thread too.
    before = {name: os.environ.get(name) for name in ONE_THREAD}
    try:
        with dask.config.set(_LOCAL_SETTINGS):
            yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
