"""Beside the map: whether the network is of usual strength, and a typical map to compare with."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from app import theme, wording
from app.chrome.controls import help_button
from app.jobs import Latest
from app.panels.base import Column, Notes, Panel, enlarged, line, note, set_text_or_hide, text
from app.panels.results.row import SYNTHETIC
from app.state.layers import Layer
from app.state.session import Session
from app.state.sources import WEAKEST_TYPICAL, typical_layers
from app.views.results.networks import PercentileScale, TypicalMap
from ml_core.findings import Finding, Level
from ml_core.progress import Progress
from ml_core.signals.networks import NETWORKS, Network, network_at
from ml_core.subject import Subject

if TYPE_CHECKING:
    from ml_core.workflow.networks import Networks

MAP_ONLY = "It has only a map: the atlas is too coarse to give it a strength."


class NetworkPanel(Panel):
    """Shows the network whose seed is on the slices, or else the default mode network."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Network")
        self.setMinimumWidth(0)
        self.body.box.setSpacing(4)
        self._measuring = Latest(session.jobs)
        self._asked: Subject | None = None
        self._networks: Networks | None = None
        self._typical: dict[str, list[Layer]] = {}
        self._shown: Network | None = None
        self.title, self.verdict = text(role="muted"), enlarged(text(), 1.15)
        self.scale, self.typical = PercentileScale(), TypicalMap()
        self.percentile, self.strength, self._doubts = text(), note(role=""), Notes()
        self.strength.setToolTip(theme.plain_tip(wording.NETWORK_NOTE))
        caption = note(f"A typical map: regions, r > {WEAKEST_TYPICAL}")
        self._comparison = Column(caption, self.typical, spacing=1)
        self.body.add(line(self.title, help_button(session, "networks")), self.verdict, self.scale)
        self.body.add(self.percentile, self.strength, self._doubts, self._comparison)
        session.layers.changed.connect(self._follow_seed)
        for source in (session.radiological, session.results):
            source.changed.connect(self.invalidate)

    def refresh(self) -> None:
        if self._asked is not self.session.subject:
            self._measure(self.session.subject)
        self._shown = network = self._network
        networks = self._networks
        result = networks.by_name.get(network.name) if networks else None
        self.title.setText(network.title)
        reason = (networks.reason or MAP_ONLY) if networks else ""
        set_text_or_hide(self.verdict, wording.network_verdict(result) if result else "")
        role = "caution" if result and result.is_unusual else ""
        theme.set_role(self.verdict, role if result and result.percentile else "muted")
        self.scale.show_percentile(result.percentile if result else None)
        set_text_or_hide(self.percentile, wording.network_percentile(result) if result else reason)
        theme.set_role(self.percentile, "" if result and result.percentile else "muted")
        figures = (wording.network_strength, wording.network_sides) if result else ()
        set_text_or_hide(self.strength, "\n".join(each(result) for each in figures if result))
        self._doubts.show_findings(self._unsaid(networks.findings) if networks and result else ())
        layers = self._typical.get(network.name, [])
        self._comparison.setVisible(bool(layers))
        self.typical.show_map(layers, network.seed_mm, radiological=self.session.radiological.value)

    @property
    def _network(self) -> Network:
        return network_at(self.session.layers.seed) or NETWORKS["default_mode"]

    def _unsaid(self, findings: Iterable[Finding]) -> list[Finding]:
        """The warnings that neither the banner nor a model's answer shows already."""
        results = self.session.results.by_model.values()
        said = {finding for result in results for finding in result.findings}
        warnings = (each for each in findings if each.level is Level.WARNING)
        return [each for each in warnings if each not in said and each.code != SYNTHETIC]

    def _follow_seed(self) -> None:
        if self._network is not self._shown:
            self.invalidate()

    def _measure(self, subject: Subject | None) -> None:
        self._asked, self._networks = subject, None
        self._measuring.cancel_all()
        if subject is not None and subject.series is not None:
            task = partial(_measured, subject)
            take = partial(self._take, subject)
            self._measuring[None] = self.session.jobs.start("Networks", task, take, quiet=True)

    def _take(self, subject: Subject, found: tuple[Networks, dict[str, list[Layer]]]) -> None:
        if subject is self._asked:
            self._networks, self._typical = found
            self.invalidate()


def _measured(subject: Subject, progress: Progress) -> tuple[Networks, dict[str, list[Layer]]]:
    from ml_core.workflow.networks import measure_networks

    return measure_networks(subject), {name: typical_layers(name) for name in NETWORKS}
