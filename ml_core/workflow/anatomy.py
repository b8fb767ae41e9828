"""A person's brain volumes, for scripts and the `volumes` command."""

from ml_core.progress import SILENT, Progress
from ml_core.subject import Need, Subject
from ml_core.workflow.preparing import prepare, raise_failures


def measure_volumes(subject: Subject, progress: Progress = SILENT) -> Subject:
    """Do all that `Subject.anatomy` needs: segment the T1, and read or segment the other visits.

    Parameters
    ----------
    subject : Subject
        With a T1, or with morphometry.
    progress : Progress, optional

    Returns
    -------
    Subject
        Its `anatomy` is None if nothing could be measured; its `findings` then say why.

    Raises
    ------
    MachineError
        If the disk, the memory or a drive is the cause.
    """
    return raise_failures(prepare(subject, progress=progress, needs=[Need.VISITS]))
