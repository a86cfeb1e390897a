"""One target's report as files."""

from collections.abc import Callable, Iterable
from pathlib import Path

from shader_assets.builder import Plan
from shader_assets.engine.files import Digest, replace_files
from shader_assets.engine.step import Outcome
from shader_assets.report import formats, page
from shader_assets.report.collect import collect
from shader_assets.report.tallies import Report


def write(
    planned: Plan, target: str, outcomes: Iterable[Outcome], load: Callable[[Digest], bytes], folder: Path
) -> tuple[Report, int]:
    """Writes `<target>.html`, `.csv` and `.json`, whatever has failed. Gives the number of failures too."""
    report = collect(planned, (each for each in outcomes if each.step.partition == target), load)
    texts = {
        "csv": formats.to_csv(report),
        "json": formats.to_json(report),
        "html": page.to_html(report, f"{planned.project.root.name}, {target}"),
    }
    replace_files(
        {str(folder.absolute() / f"{target}.{kind}"): text.encode() for kind, text in texts.items()}
    )
    return report, report.totals.failures
