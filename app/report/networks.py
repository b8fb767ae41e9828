"""What the report says about the resting-state networks, in the window's words."""

from app import wording
from app.report import figures
from app.report.contents import Contents
from app.report.markup import Part, joined, lines, paragraph, styled, table
from ml_core.workflow.networks import NetworkResult, measure_networks

HEADINGS = ("Network", "Compared with the norms", "Measured in this run")


def networks(contents: Contents) -> Part:
    found, picture = measure_networks(contents.subject), figures.network_map(contents)
    if (main := found.by_name.get("default_mode")) is None:
        sentence = f"Default mode network: not measured. {contents.reason(found.reason)}"
        return Part(paragraph(sentence), [sentence], picture)
    verdict = wording.network_verdict(main).lower()
    sentence = f"{main.network.title}: {verdict}. {_percentile(contents, main)}"
    rows = [_row(contents, each) for each in found.by_name.values()]
    body = table(rows, (4.4, 6, 8), headings=HEADINGS), paragraph(wording.NETWORK_NOTE, "small")
    return Part(joined(body), [sentence], picture)


def _row(contents: Contents, result: NetworkResult) -> list[str]:
    verdict = styled(wording.network_verdict(result), "strong" if result.is_unusual else "")
    return [
        result.network.title,
        lines(verdict, styled(_percentile(contents, result), "small")),
        lines(wording.network_strength(result), styled(wording.network_sides(result), "small")),
    ]


def _percentile(contents: Contents, result: NetworkResult) -> str:
    words = wording.network_percentile(result)
    return words if result.percentile else contents.reason(words)
