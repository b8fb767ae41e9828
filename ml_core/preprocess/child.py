"""Runs native code that holds the GIL, cannot be interrupted or may crash, in its own process.

A plain subprocess, because multiprocessing would run the caller's script again and cannot start
children from a Dask worker.
"""

import ctypes
import gc
import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import IO, Any, TypeVar, cast

from ml_core.findings import MachineError
from ml_core.processes import start_program
from ml_core.progress import SILENT, Progress
from ml_core.scratch import scratch_folder

T = TypeVar("T")
Call = tuple[Callable[..., object], tuple[object, ...], bool]  # the last: whether to answer
Messages = SimpleQueue[tuple[str, Any]]

CHILD_FLAG = "--serve-child"  # a frozen build's entry point answers this by calling `serve`
POLL_SECONDS = 0.1
_PR_SET_PDEATHSIG = 1


class Child:
    """A process that makes one call. It starts on first use.

    Leaving its block kills it, and so does the caller's death. Its temporary files lie in a
    private folder, which is removed however it ends.
    """

    def __init__(self) -> None:
        self._calls: SimpleQueue[Call | None] = SimpleQueue()
        self._messages: Messages = SimpleQueue()
        self._ending: ExitStack | None = None

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._ending:
            self._ending.close()

    def warm_up(self, function: Callable[..., object], *args: object) -> None:
        """Call a module-level function there, to fill its caches while the caller goes on."""
        self._send((function, args, False))

    def run(self, function: Callable[..., T], *args: object, progress: Progress = SILENT) -> T:
        """Return `function(*args, progress=...)`, which is a module-level function."""
        self._send((function, args, True))
        return cast(T, _await_result(self._messages, progress))

    def _send(self, call: Call) -> None:
        if self._ending is None:
            self._ending = ExitStack()
            try:
                self._ending.enter_context(_running(self._calls, self._messages))
            except OSError as error:  # reported by `run`, if it comes to that
                self._messages.put(("error", _machine_error(error)))
        self._calls.put(call)


@contextmanager
def _running(calls: SimpleQueue[Call | None], messages: Messages) -> Iterator[None]:
    with scratch_folder() as scratch, _start(scratch) as process:
        courier = Thread(target=_exchange, args=(process, calls, messages), daemon=True)
        courier.start()
        try:
            yield
        finally:
            process.kill()
            calls.put(None)  # the courier may still be waiting for the call
            courier.join()
            with suppress(OSError):  # what it had not read can no longer be sent
                cast(IO[bytes], process.stdin).close()


def serve() -> None:
    """In the child, read calls from standard input, and answer the last on standard output."""
    gc.disable()  # one call leaves too little garbage to look for
    sys.modules["pydicom"] = None  # type: ignore[assignment]  # nibabel would load it for nothing
    with os.fdopen(os.dup(1), "wb") as answers, os.fdopen(os.dup(0), "rb") as requests:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # native code prints there

        def send(kind: str, content: object) -> None:
            pickle.dump((kind, content), answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()

        try:
            function, args, is_last = pickle.load(requests)
            while not is_last:
                function(*args)
                function, args, is_last = pickle.load(requests)
            _end_with_parent()
            progress = Progress(lambda fraction, message: send("progress", (fraction, message)))
            send("result", function(*args, progress=progress))
        except MemoryError:
            send("error", MachineError("Image processing needs more memory than is free."))
        except (OSError, ImportError) as error:  # a library fails to load where memory is short
            send("error", _machine_error(error))
        except Exception as error:
            error.add_note(traceback.format_exc())
            send("error", error)


def _machine_error(error: Exception) -> MachineError:
    return MachineError(f"Image processing failed: {getattr(error, 'strerror', None) or error}.")


def _end_with_parent() -> None:
    """Exit when the parent does, which holds our standard input open for as long as it lives."""

    def watch() -> None:
        os.read(0, 1)
        os._exit(1)

    if sys.platform == "linux":  # this also ends native code, which the thread has to wait for
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    Thread(target=watch, daemon=True).start()


def _start(scratch: Path) -> "subprocess.Popen[bytes]":
    frozen = vars(sys).get("frozen", False)
    environment = {
        "TMPDIR": str(scratch),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
    }
    return start_program(
        [sys.executable, CHILD_FLAG] if frozen else [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        environment=environment,
    )


def _exchange(
    child: "subprocess.Popen[bytes]", calls: SimpleQueue[Call | None], messages: Messages
) -> None:
    assert child.stdin is not None and child.stdout is not None
    try:
        with suppress(OSError, EOFError, pickle.UnpicklingError):  # all mean that it has ended
            _send_calls(calls, child.stdin)
            while True:
                messages.put(pickle.load(child.stdout))
    finally:
        messages.put(("ended", None))


def _send_calls(calls: SimpleQueue[Call | None], requests: IO[bytes]) -> None:
    with suppress(OSError):  # a child that failed while warming up has left its reason
        for function, args, is_last in iter(calls.get, None):
            pickle.dump((function, args, is_last), requests, pickle.HIGHEST_PROTOCOL)
            requests.flush()
            if is_last:
                return


def _await_result(messages: Messages, progress: Progress) -> object:
    while True:
        progress.check()
        try:
            kind, content = messages.get(timeout=POLL_SECONDS)
        except Empty:
            continue
        if kind == "progress":
            progress(*content)
        elif kind == "result":
            return content
        elif kind == "error":
            raise content
        else:
            raise MachineError(
                "Image processing stopped without an answer: it crashed or ran out of memory."
            )


if __name__ == "__main__":
    serve()
