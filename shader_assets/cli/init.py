"""`shader-assets init`"""

import os
import sys
from collections import Counter
from pathlib import Path

import click

from shader_assets.adopt import config, trials
from shader_assets.adopt.guess import Draft
from shader_assets.cli import options, workspace
from shader_assets.cli.progress import plural
from shader_assets.compilers import LANGUAGES
from shader_assets.compilers.unit import USUAL_SHIFTS
from shader_assets.errors import printable
from shader_assets.project.model import CONFIG
from shader_assets.spirv.target import TARGETS


@click.command("init")
@click.argument("folder", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--target", type=options.VULKAN_TARGET, default="vulkan1.0", help="The lowest target to consider."
)
@click.option("--force", is_flag=True, help="Replace files that exist.")
@options.cache
@options.jobs
def command(folder: Path, target: str, force: bool, cache: Path | None, jobs: int | None) -> None:
    """Writes a shaders.toml that fits the shaders it finds, and a workspace.yaml."""

    def fitted() -> str:
        root, own_cache = Path(os.path.abspath(folder)), cache and cache.absolute()
        draft = trials.settle(root, TARGETS[target].vulkan, cache=own_cache, jobs=jobs, on_trial=_announce)
        _report(draft)
        return config.render(draft)

    for path, text in ((folder / CONFIG, fitted), (folder / "workspace.yaml", workspace.text)):
        if os.path.lexists(path) and not force:
            click.echo(f"kept {path}, which exists; --force replaces it")
            continue
        data = text().encode()
        with path.open("wb" if force else "xb") as file:
            file.write(data)
        click.echo(f"wrote {path}")


def _announce(draft: Draft) -> None:
    if sys.stderr.isatty():
        click.echo(f"trying settings on {plural(len(draft.shaders), 'shader')}", err=True)


def _report(draft: Draft) -> None:
    lines = [f"skipped {folder}/, which another tool fills" for folder in draft.foreign]
    lines += [f"took {path} for an include" for path in draft.disguised]
    lines += [f"passed over {path}, which does not compile to SPIR-V" for path in draft.unfit_dxcs]
    if draft.dxc:
        lines.append(f"found a DXC for the HLSL, and added [tools] dxc = {draft.dxc}")
    if draft.clashing:
        lines.append(
            f"added [hlsl] {USUAL_SHIFTS}, since registers share a binding in "
            f"{plural(len(draft.clashing), 'shader')}, such as {draft.clashing[0]}; "
            "this moves the bindings of all HLSL, so the host must add the same numbers"
        )
    for each in draft.left_out:
        lines.append(f"left out {each.path}: {each.reason}" + (f" ({each.place})" if each.place else ""))
    for line in lines:
        click.echo(printable(line))
    built = Counter(shader.language for shader in draft.shaders)
    found = built + Counter(each.language for each in draft.left_out)
    for language, total in sorted(found.items()):
        click.echo(f"{LANGUAGES[language].title}: {built[language]} of {plural(total, 'shader')} built")
    if not found:
        click.echo("found no shaders; any that you add will be built")
