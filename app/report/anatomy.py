"""What the report says about brain volumes and the severity grade."""

from markupsafe import Markup

from app import wording
from app.report.contents import Contents
from app.report.markup import paragraph, section
from ml_core.models import summary
from ml_core.models.result import Result


def impression(contents: Contents, result: Result | None) -> list[str]:
    if result is None:
        return []
    return [f"Cognitive impairment, estimated from anatomy: {summary.reading_title(result)}."]


def anatomy_page(contents: Contents) -> Markup:
    return Markup()


def severity_section(contents: Contents, result: Result) -> Markup:
    if result.mmse is None:
        return section("Severity", paragraph(contents.reason(result.reason)))
    lines = summary.probabilities_line(result), summary.mmse_line(result.mmse)
    return section("Severity", *map(paragraph, (*lines, wording.SEVERITY_NOTE)))
