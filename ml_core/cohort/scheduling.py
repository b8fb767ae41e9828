"""Feeds items to Dask's workers a few at a time, and finds the item that kills a worker."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

from distributed import Client, Future, KilledWorker

from ml_core.findings import InputError

Task = TypeVar("Task")
Value = TypeVar("Value")

LARGEST_CHUNK = 32
CHUNK_SECONDS = 1.0  # a worker then hands back what it has, so a kill loses little
CHUNKS_A_THREAD = 2  # one running, one waiting
POLL_SECONDS = 0.2


class Feeder(Generic[Task, Value]):
    """Applies `work` to `task_at(0)` … `task_at(count - 1)`, making each task only when due."""

    def __init__(
        self,
        client: Client,
        work: Callable[[Task], Value],
        task_at: Callable[[int], Task],
        count: int,
    ) -> None:
        self._client = client
        self._work = work
        self._task_at = task_at
        self._waiting = deque(range(count))
        self._suspects: deque[int] = deque()
        self._running: dict[Future[list[Value]], list[int]] = {}
        self._ended: SimpleQueue[Future[list[Value]]] = SimpleQueue()
        self._isolating = False
        self.threads = 0

    def __iter__(self) -> Iterator[list[tuple[int, Value | None]]]:
        """What has ended, by index, several times a second. None: it kills its worker."""
        while self._waiting or self._suspects or self._running:
            try:
                self._submit_more()
                ended = self._collect(self._ended.get(timeout=POLL_SECONDS))
            except Empty:
                ended = []
            except (OSError, CancelledError) as error:
                raise InputError(
                    "The connection to the Dask scheduler was lost: run the batch again to resume."
                ) from error
            yield ended

    def _submit_more(self) -> None:
        self.threads = sum(self._client.nthreads().values())
        limit = CHUNKS_A_THREAD * max(1, self.threads)
        while self._waiting and len(self._running) < limit:
            size = max(1, min(LARGEST_CHUNK, len(self._waiting) // limit))
            self._submit([self._waiting.popleft() for _ in range(size)])
        # A death is charged to all that the worker held, so only a task run alone can be blamed.
        if self._suspects and not self._running:
            self._isolating = True
            self._submit([self._suspects.popleft()])

    def _submit(self, indices: list[int]) -> None:
        chunk = _Chunk(self._work, [self._task_at(index) for index in indices])
        future = self._client.submit(chunk.run, pure=False)
        self._running[future] = indices
        future.add_done_callback(self._ended.put)

    def _collect(self, future: Future[list[Value]]) -> list[tuple[int, Value | None]]:
        indices = self._running.pop(future)
        try:
            values = future.result()
        except KilledWorker:
            if self._isolating:
                return [(indices[0], None)]
            self._suspects.extend(indices)
            return []
        except (ImportError, AttributeError, RuntimeError) as error:  # unpacking the task failed
            raise InputError(
                "The cluster could not load boldscope: its scheduler and workers need the same "
                f"version as this command ({error!r})."
            ) from error
        self._waiting.extendleft(reversed(indices[len(values) :]))
        return list(zip(indices, values, strict=False))


class _Chunk(Generic[Task, Value]):
    """Opaque to Dask, which would otherwise take apart and rebuild every argument."""

    def __init__(self, work: Callable[[Task], Value], tasks: Sequence[Task]) -> None:
        self._work = work
        self._tasks = tasks

    def run(self) -> list[Value]:
        deadline = time.monotonic() + CHUNK_SECONDS
        values = []
        for task in self._tasks:
            values.append(self._work(task))
            if time.monotonic() > deadline:
                break
        return values
