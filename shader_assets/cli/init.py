"""`shader-assets init`, which writes a first shaders.toml for a folder of shaders."""

import json
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import click

from shader_assets.adopt import config, gitignore, listed, shadermake, trials
from shader_assets.adopt.guess import Draft, LeftOut
from shader_assets.base import paths
from shader_assets.base.grouping import grouped
from shader_assets.cli import options, workspace_file
from shader_assets.cli.one_off import publish
from shader_assets.cli.progress import plural
from shader_assets.compilers.languages import LANGUAGES
from shader_assets.compilers.unit import USUAL_SHIFTS
from shader_assets.errors import first_few, printable
from shader_assets.project import schema
from shader_assets.project.model import CONFIG

_NAMED_FIRST = 3
"""How many files are named before the error that they share, which a longer list would hide."""
_PURPOSES = {
    CONFIG: " (your settings)",
    config.SCHEMA: " (help and completion for those settings in your editor)",
    "workspace.yaml": " (only for Dagster's own commands)",
    "dagster.yaml": " (turns Dagster's telemetry off)",
}


@click.command("init", epilog=options.examples("init", "init shaders --target vulkan1.2 -D USE_VULKAN"))
@click.argument("folder", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--target",
    "targets",
    multiple=True,
    type=click.Choice([*options.VULKAN_TARGET.choices, "d3d12"], case_sensitive=False),
    help="The API that your program uses. Give it twice for both d3d12 and a version of Vulkan. Shaders that "
    "need a later Vulkan get that. By default it is d3d12 for a folder that is only for Direct3D, or else "
    "the version of its .spv files, or else vulkan1.3.",
)
@options.define_option(
    help="A macro that your build script passes to every shader. It is written to the `defines` setting, and "
    "decides the conditions in a ShaderMake list. VALUE is 1 by default. Repeatable."
)
@click.option(
    "-I",
    "--include",
    metavar="FOLDER",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="An include folder that `init` cannot find by itself, such as another repository's. It is written "
    "to the `include` setting. Repeatable.",
)
@click.option(
    "--force",
    is_flag=True,
    help="Replace the files that an earlier `init` wrote, even if you have edited them.",
)
@options.cache
@options.jobs
def command(
    folder: Path,
    targets: tuple[str, ...],
    defines: dict[str, object],
    include: tuple[Path, ...],
    force: bool,
    cache: Path | None,
    jobs: int | None,
) -> None:
    """Write a shaders.toml for a folder of shaders.

    It looks at the shaders in FOLDER, which is the current folder by default, and finds settings that work
    by building them. It also writes a schema for your editor and two small files for Dagster, and has git
    ignore the output folder. Your shaders are not changed.
    """
    if len(set(targets) - {"d3d12"}) > 1:
        raise click.UsageError(f"--target takes one version of Vulkan; add others to `targets` in {CONFIG}")
    listed.check_build_settings({"defines": defines})
    macros = {name: str(value) for name, value in defines.items()}

    def fitted() -> Draft:
        """Finds settings by trial builds, prints the report, and returns the settings."""
        root, own_cache = Path(os.path.abspath(folder)), cache and cache.absolute()
        # Where the project is reached through a link, `..` starts from its real place.
        folders = [paths.relative(given.resolve(), root.resolve()) for given in include]
        draft = trials.working_draft(
            root, targets, defines=macros, include=folders, cache=own_cache, jobs=jobs, on_trial=_announce
        )
        _report(draft)
        return draft

    files = {}
    if not any(folder.glob("[dD]agster.y*ml")):  # One that exists may say where a team keeps its history.
        files[folder / "dagster.yaml"] = workspace_file.SETTINGS.encode()
    if workspace := _place(folder / "workspace.yaml", force):
        files[workspace] = workspace_file.text().encode()
    if settings := _place(folder / CONFIG, force):
        if schema_file := _place(folder / config.SCHEMA, force):
            files[schema_file] = schema.text()
        draft = fitted()
        if ignores := gitignore.with_output_folders(folder, draft.out):
            files[folder / gitignore.NAME], ignored = ignores
        # It comes last, since an `init` that finds it takes the work for done.
        files[settings] = config.render(draft).encode()
    publish(files)
    for path in reversed(files):
        if path.name != (usual := path.with_name(path.name.lower())).name:
            path.rename(usual)
        is_ignores = path.name == gitignore.NAME
        click.echo(
            f"added {', '.join(ignored)} to {usual}"
            if is_ignores
            else f"wrote {usual}{_PURPOSES[usual.name]}"
        )


def _place(path: Path, force: bool) -> Path | None:
    """Returns where to write a file. If it exists and `force` is off, it says so and returns None.

    A name in another letter case is the same file on Windows and macOS, so it counts as existing here too.
    """
    present = sorted(file for file in path.parent.iterdir() if file.name.lower() == path.name)
    if present and not force:
        click.echo(f"kept {present[-1]}, which exists; --force replaces it")
        return None
    return present[-1] if present else path


def _announce(draft: Draft) -> None:
    """Tells a user at a terminal that a trial build of the draft settings is starting."""
    if sys.stderr.isatty():
        click.echo(f"trying settings on {plural(len(draft.shaders), 'shader')}", err=True)


def _by_cause(files: Iterable[LeftOut], line: Callable[[str, bool, str], str]) -> Iterator[str]:
    """Yields the report's lines about some files. Those with one error at one place share a line.

    `line` makes that from their first names, whether they are several, and the error.
    """
    for (reason, place), alike in grouped(files, lambda file: (file.reason, file.place)).items():
        names = [file.path for file in alike]
        yield line(first_few(names, _NAMED_FIRST), len(names) > 1, f"{reason} ({place})" if place else reason)
        if others := names[_NAMED_FIRST:]:
            yield f"  the others: {', '.join(others)}"


def _as_include(names: str, are_several: bool, error: str) -> str:
    """Returns the report's line about include files that look like shaders, with their error, if any."""
    kind = "include files" if are_several else "an include file"
    return f"treated {names} as {kind}{error and f', which cannot be built alone: {error}'}"


def _as_left_out(where: str, names: str, _are_several: bool, error: str) -> str:
    """Returns the report's line about shaders that fail. `where` names the API, if only one fails."""
    return f"left out {names}{where}: {error}"


def _report(draft: Draft) -> None:
    """Prints what `init` decided and why, which shaders it left out, and how many of each language build."""
    lines = [f"skipped {folder}/, which holds another tool's files" for folder in draft.foreign]
    lines += _by_cause(draft.shader_like_includes, _as_include)
    lines += [f"skipped {path}, a DXC that cannot compile to SPIR-V" for path in draft.unfit_dxcs]
    if draft.hlsl_compiler:
        any_dxc = "a" if draft.hlsl_compiler == "dxc" else "no"
        lines.append(f'found {any_dxc} DXC for the HLSL, and added [hlsl] compiler = "{draft.hlsl_compiler}"')
    if draft.clashing:
        lines.append(
            f"added [hlsl] {USUAL_SHIFTS}, since registers share a binding in "
            f"{plural(len(draft.clashing), 'shader')}, such as {draft.clashing[0]}; "
            "this moves the bindings of all HLSL, so your program must add the same numbers"
        )
    if unnumbered := [shader.path for shader in draft.shaders if shader.auto_bind]:
        lines.append(
            f"added auto_bind for {first_few(unnumbered)}, to number missing bindings and locations; "
            "your program must read the numbers from the .json file beside each module"
        )
    tuned = [(name, value, shader.path) for shader in draft.shaders for name, value in shader.hlsl.items()]
    for (name, value), alike in grouped(tuned, lambda option: option[:2]).items():
        names = first_few([path for _, _, path in alike])
        lines.append(f"added hlsl.{name} = {json.dumps(value)} for {names}, which cannot be built without it")
    if draft.lists:
        modules = sum(shader.listed.count for shader in draft.shaders if shader.listed)
        lines.append(f"carried over {plural(modules, 'permutation')} from {', '.join(draft.lists)}")
        shifts = f"[hlsl] {shadermake.SHIFTS} and " if draft.for_vulkan else ""
        lines.append(
            f"assumed ShaderMake's defaults, {shifts}shader model {shadermake.SHADER_MODEL}; carry over what "
            f"your build script passes, such as {'--tRegShift' if draft.for_vulkan else '--shaderModel'}"
        )
    if draft.pipelines:
        lines.append(f"added {plural(len(draft.pipelines), 'pipeline')} for stages that share a name")
    lines += [*draft.passed_over.values(), *draft.notes]
    for is_dxil, api in ((False, "Vulkan"), (True, "d3d12")):
        lacking = (
            LeftOut(shader.path, shader.language, shader.lack.reason, shader.lack.place)
            for shader in draft.shaders
            if shader.lack and shader.lack.is_dxil == is_dxil
        )
        lines += _by_cause(lacking, partial(_as_left_out, f" from the build for {api}"))
    lines += _by_cause(draft.left_out, partial(_as_left_out, ""))
    for shader in draft.left_out:
        if shader.tried and (from_list := shader.tried.listed):
            lines += [f"{at}: not carried over: {shader.path} is left out" for at in from_list.places]
    for line in lines:
        click.echo(printable(line))
    built = Counter(shader.language for shader in draft.shaders)
    found = built + Counter(shader.language for shader in draft.left_out)
    for language, total in sorted(found.items()):
        click.echo(f"{LANGUAGES[language].title}: {built[language]} of {plural(total, 'shader')} built")
    if not found:
        click.echo("found no shaders; any that you add will be built")
    advice = f"if your program uses another Vulkan, edit `targets` in {CONFIG}"
    reason = f", {draft.target_note}; {advice if draft.for_vulkan else 'for Vulkan, pass --target'}"
    first, *second = draft.targets
    start = f"the targets are {second[0]} and {first}" if second else f"the target is {first}"
    click.echo(printable(f"{start}{reason if draft.target_note else ''}"))
