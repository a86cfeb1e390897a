"""Renders a report in a format that is chosen by name, and writes one target's report files."""

from collections.abc import Callable, Iterable
from pathlib import Path

from shader_assets.builder import Plan
from shader_assets.engine.files import Digest, replace_files
from shader_assets.engine.step import Outcome
from shader_assets.report import formats, page
from shader_assets.report.collect import collect
from shader_assets.report.tallies import Report


def render(report: Report, form: str, title: str) -> bytes:
    """Returns a report as UTF-8 text in the format `table`, `csv`, `json` or `html`. `title` is for HTML."""
    writers = {"table": formats.to_text, "csv": formats.to_csv, "json": formats.to_json}
    return (page.to_html(report, title) if form == "html" else writers[form](report)).encode()


def write(
    planned: Plan, target: str, outcomes: Iterable[Outcome], load: Callable[[Digest], bytes], folder: Path
) -> Report:
    """Writes one target's report to `folder` as `<target>.html`, `.csv` and `.json`, and returns the report.

    The files are written whatever has failed. `load` reads data from the cache by its digest.
    """
    report = collect(planned, (outcome for outcome in outcomes if outcome.step.partition == target), load)
    start, title = folder.absolute() / target, f"{planned.project.root.name}, {target}"
    replace_files({f"{start}.{form}": render(report, form, title) for form in ("csv", "json", "html")})
    return report
