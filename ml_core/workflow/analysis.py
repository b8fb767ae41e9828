"""The one path from a subject to its answers, for the window, the commands, reports and batches."""

from collections.abc import Callable, Collection, Mapping, Sequence

from ml_core.findings import Topic
from ml_core.models.result import Result
from ml_core.progress import SILENT, Progress
from ml_core.subject import Need, Subject
from ml_core.values import Inputs
from ml_core.workflow.classifying import classify
from ml_core.workflow.preparing import any_reads, prepare

_PREPARING_SHARE = 0.8


def analyse(
    given: Subject | Inputs,
    models: Sequence[str],
    progress: Progress = SILENT,
    *,
    needs: Collection[Need] = (),
    known: Mapping[str, Result] | None = None,
    priors: Mapping[str, float] | None = None,
    explain: bool = True,
    on_prepared: Callable[[Subject], object] = lambda subject: None,
    on_result: Callable[[str, Result], object] = lambda model, result: None,
) -> tuple[Subject, dict[str, Result]]:
    """Prepare a subject and run the models. Return it with the results, by name or folder.

    Results in `known` are of this same subject, and are kept if they are final. Models that read
    a T1 come after the others, so that the network and the other answers do not wait for it.
    """
    results = {model: result for model, result in (known or {}).items() if result.is_final}
    missing = [model for model in models if model not in results]
    late = [model for model in missing if any_reads([model], Topic.ANATOMY)]
    stages: list[tuple[list[str], set[Need]]] = [
        ([model for model in missing if model not in late], {*needs} & {Need.MNI}),
        (late, set()),
        ([], {*needs} - {Need.MNI}),
    ]
    subject = given
    for index, ((group, wanted), part) in enumerate(
        progress.parts([stage for stage in stages if any(stage)] or stages[:1])
    ):
        before, preparing = subject, part.part(0, _PREPARING_SHARE)
        subject = prepare(subject, group, preparing, needs=wanted, retry=index == 0)
        if subject is not before:
            on_prepared(subject)
            part = part.part(_PREPARING_SHARE, 1)
        for model, share in part.parts(group):
            [results[model]] = classify(subject, [model], share, priors=priors, explain=explain)
            on_result(model, results[model])
    assert isinstance(subject, Subject)
    return subject, {model: results[model].given(priors or {}) for model in models}
