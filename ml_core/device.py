"""Where networks are trained and run."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import torch


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def convolution_type(where: torch.device) -> torch.dtype:
    """Return bfloat16 for a processor that convolves it twice as fast, and float32 otherwise."""
    is_faster = where.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    return torch.bfloat16 if is_faster else torch.float32


class _FullPrecision:
    """cuDNN's flags belong to the process: the first job sets them and the last restores them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs = 0
        self._flags = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._jobs:
                self._flags.enter_context(
                    torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
                )
            self._jobs += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._jobs -= 1
            if not self._jobs:
                self._flags.close()


_FULL_PRECISION = _FullPrecision()


def full_precision() -> _FullPrecision:
    """Keep a GPU from rounding convolutions to ten bits, so that it answers as a CPU does."""
    return _FULL_PRECISION


@contextmanager
def torch_threads(most: int = 8) -> Iterator[ThreadPoolExecutor]:
    """Give a pool with torch's number of threads, each of which runs its operations alone.

    Threads that share one small operation all wait for the slowest, which on a busy machine may
    not be running at all. Threads with a task each never wait for one another.
    """
    pool = ThreadPoolExecutor(min(torch.get_num_threads(), most), "boldscope-torch", _work_alone)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _work_alone() -> None:
    from threadpoolctl import threadpool_limits

    torch.get_num_threads()  # torch sets up a new thread on first use, which would undo the limit
    threadpool_limits(1, "openmp")  # unlike torch's own setting, this holds for this thread only
