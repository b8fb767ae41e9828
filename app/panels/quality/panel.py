"""Whether the scan can be trusted, and the controls for checking it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QWidget

from app import theme, wording
from app.commands import Command, Tool
from app.marks import MARKS
from app.panels.base import (
    Column,
    Notes,
    Panel,
    button,
    enlarged,
    line,
    note,
    section,
    set_text_or_hide,
    text,
)
from app.panels.quality.checks import CheckList
from app.state.presets import CheckPictures
from app.state.session import Session
from app.views.results.bars import Bar, Bars
from app.views.results.scales import AmongOthers, Group
from ml_core.arrays import Floats
from ml_core.findings import Finding, Level
from ml_core.quality.assessment import Quality
from ml_core.quality.motion import abide_quantiles
from ml_core.quality.verdict import CheckResult
from ml_core.regions import AAL
from ml_core.subject import Need, Subject

if TYPE_CHECKING:
    from ml_core.preprocess.derivatives import Derivatives

HINT = "Open a scan to see whether it can be trusted."
WELL_COVERED = 0.9
LISTED_REGIONS = 8


class QualityPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Quality")
        self._hint = text(role="muted")
        self.verdict = enlarged(text(), 1.15)
        self.next_flagged = button("Next flagged", partial(self._go_to_flagged, 1), small=True)
        self._headline = line(self.verdict, self.next_flagged)
        self._doubts, self._rest = Notes(), Column()
        self.checks = CheckList()
        self._pictures = CheckPictures(session, self)
        self._pictures.left.connect(self.checks.start_over)
        self.checks.chosen.connect(self._show_check)
        self.preprocess = button("Preprocess with settings…", self._ask_to_preprocess, small=True)
        self.body.add(self._hint, self._headline, self._doubts, self.checks)
        self.body.add(self.preprocess, self._rest)
        session.jobs.changed.connect(self._follow_jobs)

    def commands(self) -> Sequence[Command]:
        flagged = [
            Command(
                "Quality",
                title,
                partial(self._go_to_flagged, step),
                (key,),
                enabled=lambda: bool(self._flagged),
                group="flagged",
            )
            for title, step, key in (
                ("&Next flagged volume", 1, "F"),
                ("P&revious flagged volume", -1, "Shift+F"),
            )
        ]
        preprocess = Command(
            "Quality",
            "&Preprocess with settings…",
            self._ask_to_preprocess,
            ("Ctrl+Shift+P",),
            enabled=lambda: self._has_run and not self.session.busy,
        )
        checks = [
            Command(
                "Quality",
                title,
                partial(self._step_check, step),
                (key,),
                enabled=lambda: bool(self.session.subject and self.session.subject.quality),
                group="checks",
            )
            for title, step, key in (("Next &check", 1, "Q"), ("Previous chec&k", -1, "Shift+Q"))
        ]
        session = self.session
        tool = Tool(
            "Check this run",
            "run",
            place="main",
            is_next_step=lambda: True,
            is_shown=lambda: session.workspace.value == "quality",
        )
        check = Command(
            "Quality",
            "Check &this run",
            partial(session.prepare, Need.MNI),
            enabled=lambda: self._is_raw and not session.busy,
            tool=tool,
        )
        return [*checks, *flagged, check, preprocess]

    def refresh(self) -> None:
        loading = self.session.previewing.value
        subject = None if loading else self.session.subject
        quality = subject.quality if subject else None
        set_text_or_hide(self._hint, "Loading…" if loading else "" if subject else HINT)
        self._headline.setVisible(quality is not None)
        if quality is not None:
            role = "" if quality.is_partial_pass else MARKS[quality.verdict].role
            theme.set_role(self.verdict, role).setText(quality.headline)
        self.checks.show_checks(quality.checks if quality else ())
        self.next_flagged.setVisible(bool(self._flagged))
        self._doubts.show_findings(e for e in _findings(subject) if e.level is not Level.INFO)
        is_ours = subject is not None and (subject.needs_preprocessing or subject.derivatives)
        self.preprocess.setVisible(bool(is_ours))
        self._rest.fill(self._further_sections(subject) if subject else ())
        self._follow_jobs()

    @property
    def _flagged(self) -> list[int]:
        quality = self.session.subject.quality if self.session.subject else None
        return [] if quality is None else np.flatnonzero(quality.flagged).tolist()

    @property
    def _is_raw(self) -> bool:
        return self.session.subject is not None and self.session.subject.needs_preprocessing

    @property
    def _has_run(self) -> bool:
        subject = self.session.subject
        if subject is None or subject.scan is None or subject.synthetic:
            return False
        return subject.scan.volume_count > 1 and subject.scan.sides_known

    def _further_sections(self, subject: Subject) -> Iterator[QWidget]:
        quality = subject.quality
        if quality is not None:
            yield from _motion_sections(quality)
        if notes := [each for each in _findings(subject) if each.level is Level.INFO]:
            yield section("What was done to the input", Notes(notes))
        elif quality is None and not subject.findings:
            yield text("No time series to check, and nothing was repaired or guessed.", "muted")
        if quality is not None and quality.coverage is not None:
            yield from self._coverage_sections(quality.coverage)
        if subject.derivatives is not None:
            yield _derivatives_section(subject.derivatives)

    def _coverage_sections(self, coverage: Floats) -> Iterator[QWidget]:
        poor = [int(i) for i in np.argsort(coverage, kind="stable") if coverage[i] < WELL_COVERED]
        bars = [
            Bar(
                AAL.titles[index],
                coverage[index],
                wording.number(coverage[index], ".0%"),
                partial(self.session.go_to_region, index),
            )
            for index in poor[:LISTED_REGIONS]
        ]
        if bars:
            count = note(f"{len(poor)} of {len(coverage)} are under {WELL_COVERED:.0%} covered.")
            yield section("Least covered regions", count, Bars(bars))

    def _show_check(self, check: CheckResult) -> None:
        self._pictures.show(check)
        if row := self.checks.chosen_row:
            self.scroller.ensureWidgetVisible(row, 0, 60)

    def _step_check(self, step: int) -> None:
        self.session.workspace.set("quality")
        self.session.messages.panel_requested.emit("Quality")
        self.checks.step(step)

    def _follow_jobs(self) -> None:
        self.preprocess.setEnabled(not self.session.busy)

    def _go_to_flagged(self, step: int) -> None:
        """Go to the next or previous flagged volume, wrapping round at the ends."""
        cursor = self.session.cursor
        count, now = cursor.volume_count.value, cursor.volume.value
        if flagged := self._flagged:
            cursor.go_to_volume(min(flagged, key=lambda each: ((each - now) * step - 1) % count))

    def _ask_to_preprocess(self) -> None:
        from app.panels.quality.preprocess_dialog import PreprocessDialog
        from ml_core.preprocess.settings import Settings

        subject = self.session.subject
        if subject is None or (scan := subject.original or subject.scan) is None:
            return
        settings = (
            subject.derivatives.settings if subject.derivatives else Settings.of(subject.inputs)
        )
        dialog = PreprocessDialog(scan, settings, self.window())
        dialog.accepted.connect(lambda: self.session.preprocess(dialog.settings))
        self.session.subject_changed.connect(dialog.reject)
        dialog.open()


def _findings(subject: Subject | None) -> list[Finding]:
    """Return the findings that no check states already."""
    if subject is None:
        return []
    quality = subject.quality
    said = [each.message for each in quality.reasons] if quality else []
    said += [each.message for each in quality.checks] if quality else []
    return [each for each in (*subject.failures, *subject.findings) if each.message not in said]


def _motion_sections(quality: Quality) -> Iterator[QWidget]:
    if quality.jenkinson_fd is None or quality.motion_percentile is None:
        return
    percentiles, millimetres = abide_quantiles()
    # On a log scale, since a few people move ten times as much as most.
    quantiles = np.log(np.interp((5, 25, 50, 75, 95), percentiles, millimetres))
    value = float(np.log(max(quality.jenkinson_fd, millimetres[0])))
    less = round(quality.motion_percentile)
    yield section(
        "Head motion",
        AmongOthers(value, [Group("ABIDE", quantiles)], ("still", "restless")),
        note(f"Of 100 people in the ABIDE study, {less} moved less than this person.", ""),
    )


def _derivatives_section(derivatives: Derivatives) -> QWidget:
    lines = []
    if derivatives.psnr:
        low, median, high = (
            wording.number(value, ".1f") for value in np.percentile(derivatives.psnr, (0, 50, 100))
        )
        lines.append(f"QMFT denoising: median PSNR {median} dB ({low}–{high}).")
    places = {
        "Open the output folder": derivatives.record.parent,
        "Read the methods paragraph": derivatives.methods,
    }
    buttons = (
        button(title, partial(QDesktopServices.openUrl, QUrl.fromLocalFile(path)), small=True)
        for title, path in places.items()
        if path
    )
    return section("Preprocessed here", *(note(each, "") for each in lines), *buttons)
