"""What goes into a report, the work that it needs, and what it may say of the input."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from app.state.layers import Layer
from ml_core.cohort.ratings import Grade
from ml_core.files import cache_folder
from ml_core.findings import Finding, Level, Topic
from ml_core.models.registry import MODELS, folder_of, model_title, read_manifest
from ml_core.models.result import Result, Status
from ml_core.models.severity.measures import is_child, why_not_graded
from ml_core.regions import AAL
from ml_core.report import Draft, Section
from ml_core.subject import Need, Subject
from ml_core.values import Modality
from ml_core.workflow.preparing import any_reads

OLDEST_STATED_AGE = 89  # above it, an age alone can single a person out
QUALITY_ONLY = (Section.QUALITY, Section.TECHNICAL)
TITLES = {
    Section.NETWORK: "Resting-state networks",
    Section.AUTISM: "Autism models",
    Section.VOLUMES: "Brain volumes",
    Section.SEVERITY: "Dementia severity",
    Section.SIGNALS: "Default mode signals",
    Section.QUALITY: "Data quality",
    Section.TECHNICAL: "Technical appendix",
}
RESTS_ON = {
    Section.NETWORK: (Topic.RUN, Topic.AGE),
    Section.AUTISM: (Topic.RUN, Topic.AGE),
    Section.VOLUMES: (Topic.ANATOMY, Topic.AGE),
    Section.SEVERITY: (Topic.ANATOMY, Topic.AGE),
    Section.SIGNALS: (Topic.RUN,),
    Section.QUALITY: (Topic.RUN,),
    Section.TECHNICAL: (),
}
# These say that a file was not used, and then quote the error that its reader raised.
_QUOTES_AN_ERROR = re.compile(r"(_not_used|_unreadable|_left_out|_not_searched)$")
_OF_THIS_COMPUTER = ("t1_not_cached", "labels_not_shown")
_FOLDERS = re.compile(r"(?<![\w.])(?:[A-Za-z]:|~|\.\.?)?[\\/](?:[^\s\\/]+[\\/])+")


@dataclass(frozen=True, eq=False)
class Contents:
    """Any message may quote a file, so an anonymous report prints none: only our own codes."""

    subject: Subject
    results: Mapping[str, Result]  # by the model's name or folder, at the user's priors
    draft: Draft = field(default_factory=Draft)
    note: str = ""
    grade: Grade | None = None
    anonymous: bool = False
    radiological: bool = False
    regions: tuple[int, ...] = AAL.default_mode
    map_layers: tuple[Layer, ...] = ()  # the network's map as it was last on the screen

    @cached_property
    def sections(self) -> tuple[Section, ...]:
        chosen = self.draft.sections
        return default_sections(self.subject) if chosen is None else chosen

    @property
    def is_about_quality(self) -> bool:
        return Section.QUALITY in self.sections and set(self.sections) <= set(QUALITY_ONLY)

    @property
    def has_every_check(self) -> bool:
        """Whether the quality section lists the checks that passed too, with their pictures."""
        is_asked_for = self.is_about_quality or Section.TECHNICAL in self.sections
        return self.shows(Section.QUALITY) and is_asked_for

    @property
    def needs(self) -> set[Need]:
        wanted = {
            Need.MNI: self.rests_on(Topic.RUN),
            Need.VISITS: self.shows(Section.VOLUMES),
        }
        return {need for need, is_wanted in wanted.items() if is_wanted}

    def shows(self, section: Section) -> bool:
        return section in self.sections and not why_not(section, self.subject)

    def rests_on(self, topic: Topic) -> bool:
        return any(topic in RESTS_ON[section] for section in Section if self.shows(section))

    def wanted(self, models: Iterable[str]) -> list[str]:
        """Return those of the models whose section is shown."""
        return [model for model in models if self.shows(section_of(model))]

    def answers(self, section: Section) -> dict[str, Result]:
        """Return a section's results, without the models that do not read this input."""
        shown = self.wanted(model for model in self.results if section_of(model) is section)
        return {model: self.results[model] for model in shown if self.results[model].applies}

    def title_of(self, section: Section) -> str:
        """Return a section's heading. A user's model may know another condition than autism."""
        results = self.answers(section).values() if section is Section.AUTISM else ()
        conditions = dict.fromkeys(each.condition.title for each in results if each.condition)
        return f"{' and '.join(conditions)} models" if conditions else TITLES[section]

    def doubts(self, others: Sequence[Finding] = ()) -> list[Finding]:
        """Return the errors, then the warnings, that bear on a section that is shown."""
        subject = self.subject
        results = (*self.answers(Section.AUTISM).values(), *self.answers(Section.SEVERITY).values())
        topics = set(filter(self.rests_on, Topic))
        own = (
            each
            for each in (*subject.failures, *subject.findings)
            if not (each.bears_on and topics) or topics & set(each.bears_on)
        )
        found = (*own, *others, *(each for result in results for each in result.findings))
        return [
            each
            for level in (Level.ERROR, Level.WARNING)
            for each in dict.fromkeys(found)
            if each.level is level and each.code not in _OF_THIS_COMPUTER
        ]

    def reason(self, sentence: str) -> str:
        """Return why something is missing, without any folder or any error of a reader."""
        if self.anonymous:
            return "The reason is left out, since it may quote a file."
        for finding in self.subject.findings:
            if _QUOTES_AN_ERROR.search(finding.code) and ": " in finding.message:
                sentence = sentence.replace(finding.message, finding.message.split(": ")[0] + ".")
        for folder in self._folders:
            sentence = re.sub(rf"(?<![\w/\\]){re.escape(folder)}[\\/]", "", sentence)
        return _FOLDERS.sub("", sentence)

    def why_no_answer(self, result: Result) -> str:
        if result.status is Status.FAILED:
            return "The model could not run on this computer."
        return self.reason(result.reason)

    def finding(self, finding: Finding) -> str:
        if self.anonymous:
            return f"{finding.code.replace('_', ' ').capitalize()} (details left out)."
        return self.reason(finding.message)

    def model_title(self, model: str) -> str:
        if model in MODELS:
            return MODELS[model].spelled_out
        return "Own model" if self.anonymous else model_title(model)

    @cached_property
    def _folders(self) -> list[str]:
        """The folders that a message may name, longest first. Their names may hold spaces."""
        own = (Path(model) for model in self.results if model not in MODELS)
        paths = (*self.subject.inputs.files, *self.subject.withheld.values(), *own, cache_folder())
        parents = {each for path in paths for each in (*path.parents, *path.absolute().parents)}
        return sorted((str(each) for each in parents if each.name), key=len, reverse=True)


def why_not(section: Section, subject: Subject) -> str:
    """Return why this input cannot fill a section, or nothing if it can."""
    if Topic.RUN in RESTS_ON[section] and subject.modality is not Modality.BOLD:
        return "This needs a resting-state run."
    if Topic.ANATOMY in RESTS_ON[section] and not (subject.has_t1 or subject.brain_measures):
        return "This needs a T1 scan or brain measures."
    return ""


def default_sections(subject: Subject) -> tuple[Section, ...]:
    """Return the sections that suit this person. An unknown age rules none out."""
    youngest, oldest = _autism_ages()
    suits = {
        Section.NETWORK: True,
        Section.AUTISM: subject.age is None or youngest <= subject.age <= oldest,
        # The norms are of adults, so a child's run is not held up for its T1.
        Section.VOLUMES: not (is_child(subject) and subject.modality is Modality.BOLD),
        Section.SEVERITY: not why_not_graded(subject.age),
        Section.QUALITY: True,
    }
    chosen = tuple(each for each in suits if suits[each] and not why_not(each, subject))
    return chosen or (Section.TECHNICAL,)


@cache
def section_of(model: str) -> Section:
    return Section.SEVERITY if any_reads([model], Topic.ANATOMY) else Section.AUTISM


def stated_age(age: float) -> str:
    return f"over {OLDEST_STATED_AGE}" if age >= OLDEST_STATED_AGE + 1 else str(int(age))


@cache
def _autism_ages() -> tuple[float, float]:
    trained = read_manifest(folder_of("consensus"))["training_range"]
    assert trained is not None
    return trained["youngest"], trained["oldest"]
