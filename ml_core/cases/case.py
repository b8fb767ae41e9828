"""What is stored of a case. It holds no name, ID or birth date that a header gave."""

from dataclasses import dataclass, field, replace

from ml_core.decisions import Decisions
from ml_core.formats import Format
from ml_core.report import Report
from ml_core.values import Inputs


@dataclass(frozen=True)
class Digest:
    """The SHA-256 of a source, with a digest of its sizes and times that spares hashing it."""

    sha256: str = ""
    stamp: str = ""


@dataclass(frozen=True)
class HeaderPlace:
    """Leads to one DICOM file without its name, which may hold the patient's."""

    folder: str  # relative to the input
    position: int  # among the folder's entries, sorted by name
    check: str  # a digest of the study and its patient


@dataclass(frozen=True)
class Case:
    """One input of one person.

    Attributes
    ----------
    key : str
        A digest of the input's content, which names the case in the store.
    decisions : Decisions
        Its `inputs` say where the files were last seen.
    added : float
        When it joined the worklist, in seconds since 1970.
    digest : Digest
        Of an input that is a file, once it has been opened.
    sha256 : str
        Of all the input's files. The cache marks its entries with it.
    attached : dict of str to Digest
        Of each companion that the user named, by its name, and each visit, by its path.
    models : tuple of str
        The models that were asked for. They are run in the background, and on opening.
    is_ready : bool
        Whether they have all answered, under the present decisions.
    summary, contents, age, sex
        For its row in the worklist. The age is in whole years.
    workspace : str
        The one that it was left in.
    """

    key: str
    decisions: Decisions
    added: float = 0.0
    digest: Digest = Digest()
    sha256: str = ""
    attached: dict[str, Digest] = field(default_factory=dict)
    models: tuple[str, ...] = ()
    is_ready: bool = False
    summary: str = ""
    contents: str = ""
    age: int | None = None
    sex: str = ""
    workspace: str = ""
    header: HeaderPlace | None = None  # for DICOM
    size: int | None = None  # of an input that is one file
    report_status: str = ""
    report_file: str = ""  # a report holds pictures, so it lies apart and is read only on opening

    def without_report(self) -> "Case":
        """Return what the worklist needs, which is small."""
        return replace(self, decisions=replace(self.decisions, report=Report()))

    def placed(self, stored: "Case") -> "Case":
        """Return the stored case, with its files where this one has found them."""
        return replace(
            stored,
            decisions=replace(stored.decisions, inputs=self.inputs),
            attached=self.attached,
            header=self.header,
            is_ready=stored.is_ready and self.is_ready,
        )

    @property
    def inputs(self) -> Inputs:
        assert self.decisions.inputs is not None
        return self.decisions.inputs


CASE = Format("case", Case)
REPORT = Format("report", Report)
