"""`shader-assets compat generate-spirv`"""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import click
from msgspec import structs

from shader_assets.builder import Builder
from shader_assets.cli import options
from shader_assets.cli.compat import programs
from shader_assets.cli.publish import publish
from shader_assets.emit import gpuav
from shader_assets.emit.model import Embedded, ModuleName
from shader_assets.engine.step import Done, Work
from shader_assets.errors import ShaderError
from shader_assets.project.model import Program
from shader_assets.spirv.target import STAGES, TARGETS
from shader_assets.steps.compile import Compile
from shader_assets.steps.refine import Refine, Treatment
from shader_assets.toolchain.unit import Unit

T = TypeVar("T")
_SHADERS = "layers/gpuav/shaders"
_LIBRARIES = "instrumentation"
_FOLDERS = ("validation_cmd", _LIBRARIES, "setup")
_STAGES = {stage.extension: stage.name for stage in STAGES.values()}
_RAY_TRACING = ("rgen", "rint", "rahit", "rchit", "rmiss", "rcall")
_PASSES = (
    "--eliminate-dead-const",
    "--eliminate-local-single-block",
    "--eliminate-local-single-store",
    "--vector-dce",
    "--simplify-instructions",
    "--eliminate-dead-code-aggressive",
    "--scalar-block-layout",
)


@click.command("generate-spirv")
@click.option("--api", type=click.Choice(["vulkan"]), default="vulkan")
@click.option("--glslang", metavar="PATH", callback=programs.find, help="In place of the built-in one.")
@click.option("--spirv-opt", metavar="PATH", callback=programs.find, help="In place of the built-in one.")
@click.option("--outdir", metavar="DIR", type=options.FOLDER, default=".", help="The root to write under.")
@click.option(
    "--targetenv",
    type=click.Choice([name for name in TARGETS if name.startswith("vulkan")], case_sensitive=False),
    help="One target for all shaders.",
)
@click.option("--single-thread", is_flag=True, help="Use one worker.")
@options.cache
def command(
    api: str,
    glslang: Program | None,
    spirv_opt: Program | None,
    outdir: Path,
    targetenv: str | None,
    single_thread: bool,
    cache: Path | None,
) -> None:
    """Embeds the Vulkan Validation Layers' GPU-AV shaders as C++. Run it from the repository's root."""
    units = list(_units(targetenv))
    if not units:
        raise ShaderError(
            f"no shaders in {_SHADERS}/{{{','.join(_FOLDERS)}}}; run this from the repository's root"
        )

    async def make(work: Work) -> dict[str, bytes]:
        compiled = _placed(await work.attempt([Compile(unit, "glsl", glslang) for unit in units]), units)
        good = [(unit, each.value) for unit, each in zip(units, compiled, strict=True) if each.value]
        jobs = [
            Refine(binary, Treatment(unit.target, optimize=_PASSES, spirv_opt=spirv_opt))
            for unit, binary in good
        ]
        refined = _placed(await work.attempt(jobs), [unit for unit, _ in good])
        # The optimiser's errors are shown even when another shader did not compile.
        work.diagnostics += (message for each in refined for message in each.diagnostics)
        work.report(compiled)
        modules = [
            Embedded(ModuleName(unit.path), each.spirv, each.size, each.function_offsets)
            for unit, each in zip(units, work.report(refined), strict=True)
        ]
        return gpuav.files(modules, work.load)

    with Builder(cache=cache, jobs=1 if single_thread else None) as builder:
        rendered, messages = builder.perform(make, _SHADERS)
    for message in messages:
        click.echo(message, err=True)
    files = {outdir / "layers" / api / "generated" / name: data for name, data in rendered.items()}
    # An untouched header spares the C++ build.
    publish({path: data for path, data in files.items() if not path.is_file() or path.read_bytes() != data})


def _units(target: str | None) -> Iterator[Unit]:
    for folder in _FOLDERS:
        for path in sorted(Path(_SHADERS, folder).glob("*")):
            extension, library = path.suffix[1:].lower(), folder == _LIBRARIES
            if extension in _STAGES and path.is_file():
                usual = "vulkan1.2" if extension in _RAY_TRACING else "vulkan1.1" if library else "vulkan1.0"
                yield Unit(path.as_posix(), _STAGES[extension], target or usual, (_SHADERS,), library=library)


def _placed(done: list[Done[T]], units: list[Unit]) -> list[Done[T]]:
    return [
        structs.replace(each, diagnostics=tuple(message.at(unit.path) for message in each.diagnostics))
        for each, unit in zip(done, units, strict=True)
    ]
