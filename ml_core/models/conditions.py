"""What a model tells apart, as a value. Shared code takes its words from here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Condition:
    name: str  # under which a user's prior is kept
    title: str  # "Autism"
    noun: str  # "the chance of autism"
    group: str  # "the autistic group"
    predicate: str  # "2% of people are autistic"
    class_titles: Mapping[str, str] = field(hash=False)  # the unaffected class first
    prior: float  # the usual share of people who have it; 0 where that is unknown
    column: str = "diagnosis"  # of a cohort table
    class_notes: Mapping[str, str] = field(default_factory=dict, hash=False)
    graded: bool = False  # its classes are bands of a score, so there is no inconclusive zone
    follows_prior: bool = False  # shown probabilities hold for the prior, not the training cohort

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.class_titles)

    @property
    def unaffected(self) -> str:
        return self.classes[0]

    def class_title(self, name: str) -> str:
        return self.class_titles.get(name, name)


AUTISM = Condition(
    name="autism",
    title="Autism",
    noun="autism",
    group="autistic",
    predicate="are autistic",
    class_titles={"control": "Comparison", "asd": "Autism"},
    prior=0.02,
)
AUTISM_SUBTYPES = replace(
    AUTISM,
    class_titles={"control": "Comparison", "autism": "Autism", "asperger": "Asperger"},
    column="subtype",
    class_notes={
        "asperger": (
            "Asperger is a DSM-IV label. DSM-5 retired it and counts it as autism spectrum "
            "disorder."
        )
    },
)
ADHD = Condition(
    name="adhd",
    title="ADHD",
    noun="ADHD",
    group="ADHD",
    predicate="have ADHD",
    class_titles={"control": "Comparison", "adhd": "ADHD"},
    prior=0.05,
)
IMPAIRMENT = Condition(
    name="impairment",
    title="Cognitive impairment",
    noun="cognitive impairment",
    group="impaired",
    predicate="score under 25 on the MMSE",
    class_titles={
        "low": "Low or none",
        "mild": "Mild",
        "moderate_or_worse": "Moderate or worse",
        "moderate": "Moderate",
        "severe": "Severe",
    },
    prior=0.5,
    column="mmse",
    class_notes={"low": "“Low or none” includes healthy people."},
    graded=True,
    follows_prior=True,
)
CONDITIONS = {each.name: each for each in (AUTISM, ADHD, IMPAIRMENT)}

_LONGEST_ACRONYM = 4


def condition_between(unaffected: str, affected: str) -> Condition:
    """For any two labels of a cohort's `diagnosis`."""
    for known in CONDITIONS.values():
        if known.classes == (unaffected, affected):
            return known
    title = label_title(affected)
    noun = title if title.isupper() else title.lower()
    # Against another diagnosis, a prior for the general population would mean nothing.
    name = affected if unaffected == AUTISM.unaffected else f"{affected} against {unaffected}"
    titles = {unaffected: label_title(unaffected), affected: title}
    return Condition(name, title, noun, noun, f"have {noun}", titles, prior=0.0)


def label_title(label: str) -> str:
    """A cohort's label as people write it: `asd` is Autism, and `ocd` is OCD."""
    for known in (AUTISM, AUTISM_SUBTYPES, *CONDITIONS.values()):
        if label in known.class_titles:
            return known.class_titles[label]
    words = label.replace("_", " ")
    return words.upper() if len(words) <= _LONGEST_ACRONYM else words.capitalize()
