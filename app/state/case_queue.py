"""Works through the worklist's cases in the background, one at a time."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from app.jobs import Job, Jobs, State
from ml_core.models.result import Result
from ml_core.progress import Progress
from ml_core.subject import Need, Subject

if TYPE_CHECKING:
    from ml_core.cases.case import Case

KEPT_BYTES = 2**30  # of cases that are ready in memory


@dataclass(frozen=True, eq=False)
class Ready:
    """A case in memory, with the answers that its inputs gave."""

    case: Case
    subject: Subject
    results: Mapping[str, Result]

    @property
    def size(self) -> int:
        subject, labelled = self.subject, self.subject.segmentation
        scans = {
            subject.scan,
            subject.original,
            *((labelled.t1, labelled.labels) if labelled else ()),
        }
        return sum(scan.stored.nbytes for scan in scans if scan is not None)


class ReadyCases:
    """The cases that were used last, so that they open at once."""

    def __init__(self) -> None:
        self._by_key: OrderedDict[str, Ready] = OrderedDict()

    def get(self, case: Case) -> Ready | None:
        ready = self._by_key.get(case.key)
        return ready if ready and ready.case.inputs == case.inputs else None

    def put(self, ready: Ready, *, is_ahead: bool = False) -> None:
        """One that is read ahead gives way to the others, which come sooner in the list."""
        self._by_key[ready.case.key] = ready
        self._by_key.move_to_end(ready.case.key, last=not is_ahead)
        while sum(each.size for each in self._by_key.values()) > KEPT_BYTES:
            self._by_key.popitem(last=False)

    def drop(self, key: str | None = None) -> None:
        for each in [key] if key else list(self._by_key):
            self._by_key.pop(each, None)


class CaseQueue:
    """`next_key` names the case to work on, if any. `read` gives that case, within the job."""

    def __init__(
        self,
        jobs: Jobs,
        read: Callable[[str], Case],
        note_opened: Callable[[str, Subject], None],
        next_key: Callable[[], str | None],
        on_ready: Callable[[Ready], None],
        on_failed: Callable[[str, Exception], None],
    ) -> None:
        self._jobs, self._next_key = jobs, next_key
        self._read, self._note_opened = read, note_opened
        self._on_ready, self._on_failed = on_ready, on_failed
        self._running: list[tuple[str, Job]] = []

    @property
    def running(self) -> dict[str, Job]:
        return {key: job for key, job in self._running if job.state is State.RUNNING}

    def watch(self, key: str, job: Job) -> None:
        self._running = [(k, each) for k, each in self._running if each.state is State.RUNNING]
        self._running.append((key, job))

    def stop(self, key: str) -> None:
        for job in [job for each, job in self._running if each == key]:
            self._jobs.cancel(job)

    def start_next(self) -> None:
        if not self.running and (key := self._next_key()):
            work, failed = partial(self._process, key), partial(self._on_failed, key)
            self.watch(
                key, self._jobs.start("Opening", work, self._on_ready, on_failed=failed, quiet=True)
            )

    def _process(self, key: str, progress: Progress) -> Ready:
        from ml_core.cases.recalling import usable_inputs
        from ml_core.workflow.analysis import analyse
        from ml_core.workflow.opening import open_subject
        from ml_core.workflow.preparing import raise_failures

        case = self._read(key)
        inputs, findings = usable_inputs(case)
        subject = open_subject(inputs, progress.part(0, 0.05)).with_findings(findings)
        self._jobs.post(progress, partial(self._note_opened, key, subject))
        needs = [Need.VISITS] if case.inputs.visits else []
        subject, results = analyse(subject, case.models, progress.part(0.05, 1), needs=needs)
        return Ready(case.without_report(), raise_failures(subject), results)
