"""A study's methods paragraph, from what was really done to its runs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

import ml_core
from ml_core.cohort.checks import COMPARED, as_words
from ml_core.cohort.export_run import RunRecord
from ml_core.cohort.inclusion import Decision
from ml_core.cohort.limits import CHECK_BY_ID, LabLimits, is_adjustable, limits_of
from ml_core.cohort.study import StudyRun
from ml_core.quality.motion import JERK_MM
from ml_core.regions import AAL, Atlas
from ml_core.signals.cleaning import MIN_COVERAGE, Strategy

_NUMBER = re.compile(r"(?<![\w.])(\d+(?:\.\d+)?)(?![\w]|\.\d)")
_MOST_LISTED = 3
_SUPERSEDED = ("Confounds were computed", "Of ")  # by what is said of the denoising
_REGRESSORS = {
    "motion": "the six motion parameters",
    "tissues": "the mean signals of white matter and CSF",
    "global_signal": "the global signal",
    "acompcor": "aCompCor components of white matter and CSF (Behzadi et al., 2007)",
    "steps": "lasting steps in the signal",
}
# Each is listed if the paragraph holds its key.
_REFERENCES = {
    "Behzadi": "Behzadi Y, Restom K, Liau J, Liu TT (2007). A component based noise correction "
    "method (CompCor) for BOLD and perfusion based fMRI. NeuroImage 37:90–101. "
    "doi:10.1016/j.neuroimage.2007.04.042",
    "ICBM 2009": "Fonov V, Evans AC, Botteron K, Almli CR, McKinstry RC, Collins DL (2011). "
    "Unbiased average age-appropriate atlases for pediatric studies. NeuroImage 54:313–327. "
    "doi:10.1016/j.neuroimage.2010.07.033",
    "Power et al": "Power JD, Barnes KA, Snyder AZ, Schlaggar BL, Petersen SE (2012). Spurious but "
    "systematic correlations in functional connectivity MRI networks arise from subject motion. "
    "NeuroImage 59:2142–2154. doi:10.1016/j.neuroimage.2011.10.018",
    "N4": "Tustison NJ, Avants BB, Cook PA, et al. (2010). N4ITK: improved N3 bias correction. "
    "IEEE Transactions on Medical Imaging 29:1310–1320. doi:10.1109/TMI.2010.2046908",
    "Tzourio": "Tzourio-Mazoyer N, Landeau B, Papathanassiou D, et al. (2002). Automated "
    "anatomical labeling of activations in SPM using a macroscopic anatomical parcellation of the "
    "MNI MRI single-subject brain. NeuroImage 15:273–289. doi:10.1006/nimg.2001.0978",
}


def methods_text(
    runs: Sequence[tuple[StudyRun, RunRecord, Decision]],
    absent: int,
    atlas: Atlas,
    strategy: Strategy,
    lab: LabLimits,
) -> str:
    """Return Markdown: one paragraph about the included runs, and its references."""
    kept = [record for _, record, decision in runs if decision.included]
    sentences = _exclusions(runs, absent, lab)
    if kept:
        steps = (_acquisition(kept), *_preprocessing(kept), *_denoising(kept, atlas, strategy))
        sentences = [*steps, *sentences, _what_is_left(kept)]
    paragraph = " ".join(filter(None, sentences))
    references = "".join(f"- {each}\n" for key, each in _REFERENCES.items() if key in paragraph)
    return f"# Methods\n\n{paragraph}\n" + (
        f"\n## References\n\n{references}" if references else ""
    )


def _acquisition(records: Sequence[RunRecord]) -> str:
    protocols = [record.measures.traits.protocol for record in records]
    facts = []
    for field, (name, unit, _) in COMPARED.items():
        if values := sorted({value for each in protocols if (value := getattr(each, field))}):
            facts.append(f"{name} {_span([as_words(value) for value in values])}{unit}")
    scanners = sorted({each.scanner for each in protocols if each.scanner})
    where = f" on a {_listed(scanners, 'or')} scanner" if scanners else ""
    return f"BOLD runs were acquired{where} ({'; '.join(facts)})."


def _preprocessing(records: Sequence[RunRecord]) -> Iterator[str]:
    """Merge the runs' own sentences. Numbers that differ between runs become ranges."""
    numbers = defaultdict(list)
    places: dict[tuple[str, ...], int] = {}
    for record in records:
        text = record.methods or "The run had been taken to MNI space by another program."
        for place, sentence in enumerate(re.split(r"(?<=\.) (?=[A-Z])", text)):
            if sentence.startswith(_SUPERSEDED):
                continue
            parts = _NUMBER.split(sentence.replace("The run ", "Each run "))
            numbers[words := tuple(parts[::2])].append(parts[1::2])
            places.setdefault(words, place)
    for words in sorted(numbers, key=places.__getitem__):
        columns = (sorted(set(each), key=float) for each in zip(*numbers[words], strict=True))
        spans = [*map(_span, columns), ""]
        sentence = "".join(word + span for word, span in zip(words, spans, strict=True))
        yield sentence.removesuffix(".") + _in_some(len(numbers[words]), len(records)) + "."


def _denoising(records: Sequence[RunRecord], atlas: Atlas, strategy: Strategy) -> Iterator[str]:
    name = "AAL atlas (Tzourio-Mazoyer et al., 2002)" if atlas is AAL else f"atlas {atlas.name}"
    yield (
        f"Mean signals of the {atlas.count} regions of the {name} were denoised with boldscope "
        f"{ml_core.__version__}; a region with under {MIN_COVERAGE:.0%} in view was left out."
    )
    if strategy.censor:
        limit, traced = strategy.fd_limit_mm, sum(_has_trace(record) for record in records)
        moved = (
            f"a framewise displacement (Power et al., 2012) over {limit:g} mm, with one volume "
            f"before and two after a movement over {max(JERK_MM, limit):g} mm"
            f"{_in_some(traced, len(records))}, and for "
        )
        yield (
            f"Volumes were censored for {moved if traced else ''}outlying DVARS, a spoilt slice or "
            "a signal that was not yet steady; they were interpolated for filtering only."
        )
    used = Counter(kind for record in records for kind in record.regressors)
    terms = ["linear and quadratic trends"]
    for kind, words in _REGRESSORS.items():
        if kind == "acompcor":
            words = f"{strategy.compcor} {words}"
        elif strategy.expanded and kind != "steps":
            words += " with derivatives and squares"
        if used[kind]:
            terms.append(words + _in_some(used[kind], len(records)))
    yield f"Nuisance regression removed {_listed(terms)}."
    if (band := strategy.band_hz) and (
        timed := sum(bool(r.measures.traits.protocol.tr) for r in records)
    ):
        yield (
            f"Signals and regressors were first band-passed to {band[0]:g}–{band[1]:g} Hz in the "
            f"cosine basis{_in_some(timed, len(records))}."
        )
    if count := sum(record.is_uncensored for record in records):
        yield f"In {_count(count, 'run')}, most volumes were flagged, and none was censored."
    yield "Connectivity is Pearson's correlation over the volumes that were not censored."


def _exclusions(
    runs: Sequence[tuple[StudyRun, RunRecord, Decision]], absent: int, lab: LabLimits
) -> list[str]:
    limits = []
    for check in filter(is_adjustable, CHECK_BY_ID.values()):
        was_made = any(record.measures.checks.get(check.id) is not None for _, record, _ in runs)
        if was_made and (limit := limits_of(check, lab).fail) is not None:
            side = "over" if check.higher_is_worse else "under"
            limits.append(
                f"{check.title[0].lower()}{check.title[1:]} {side} {limit:g} {check.unit}"
            )
    limits = [limit.strip().replace(" %", "%") for limit in limits]
    causes = Counter(decision.cause for *_, decision in runs if not decision.included)
    why = _listed([f"{count} for {cause}" for cause, count in causes.most_common()])
    kept = [run for run, _, decision in runs if decision.included]
    groups = Counter({run.subject: run.group for run in kept}.values())
    sizes = "; ".join(f"{group}: {count}" for group, count in sorted(groups.items()) if group)
    excluded = f"{causes.total()} {'was' if causes.total() == 1 else 'were'} excluded ({why})"
    return [
        f"A run failed quality control for {_listed([*limits, 'a damaged file'], 'or')}; a rating "
        "on visual inspection, where there was one, outranked that verdict.",
        f"{_count(absent, 'participant')} had no run." if absent else "",
        f"Of {_count(len(runs), 'run')}, {excluded if causes else 'none was excluded'}, leaving "
        f"{_count(len(kept), 'run')} of {_count(groups.total(), 'participant')}"
        + (f" ({sizes})." if sizes else "."),
    ]


def _what_is_left(records: Sequence[RunRecord]) -> str:
    def median(name: str) -> str:
        values = [record.denoised[name] for record in records]
        return f"{np.median(values):.3g} (range {min(values):.3g}–{max(values):.3g})"

    return (
        f"In these, the median percentage of volumes censored was {median('censored_percent')}, "
        f"and the median degrees of freedom left were {median('degrees_of_freedom')}."
    )


def _span(values: Sequence[str]) -> str:
    """List a few sorted values, or give the ends of many."""
    return _listed(values, "or") if len(values) <= _MOST_LISTED else f"{values[0]} to {values[-1]}"


def _listed(items: Iterable[str], last: str = "and") -> str:
    *others, final = [*items] or [""]
    return f"{', '.join(others)} {last} {final}" if others else final


def _in_some(count: int, total: int) -> str:
    return "" if count == total else f" (in {count} of {total} runs)"


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def _has_trace(record: RunRecord) -> bool:
    return record.measures.checks.get("fd_max") is not None
