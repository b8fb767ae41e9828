"""A line of the benchmark's table."""

from dataclasses import dataclass

HEADER = "| work | boldscope | peer | target | met |\n|---|---|---|---|---|"


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    peer: str
    target: str
    met: bool | None  # None: the peer is not installed, so the target cannot be judged

    def markdown(self) -> str:
        verdict = {True: "yes", False: "**no**", None: "not judged"}[self.met]
        return f"| {self.work} | {self.ours} | {self.peer} | {self.target} | {verdict} |"
