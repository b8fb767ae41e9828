"""Shares work on volumes among threads: scipy's filters and interpolation release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from ml_core.progress import Progress

T = TypeVar("T")

THREADS = min(os.cpu_count() or 1, 4)  # more would only wait for the GIL


def map_volumes(
    function: Callable[[int], T], count: int, progress: Progress, message: str
) -> Iterator[T]:
    """Yield `function` of each index, in order. Few are begun ahead, so memory does not grow."""
    with ThreadPoolExecutor(THREADS, "boldscope-volumes") as pool:
        begun: deque[Future[T]] = deque()
        for index in progress.each(range(count), message):
            begun.append(pool.submit(function, index))
            if len(begun) > THREADS + 1:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
