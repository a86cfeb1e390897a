"""The command `shader-assets compat generate-spirv`, which replaces the Validation Layers' script."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import click
from msgspec import structs

from shader_assets.cli import options
from shader_assets.cli.one_off import publish, run_recipe
from shader_assets.compat.generate_spirv import gpuav
from shader_assets.compilers.languages import GLSLANG
from shader_assets.compilers.unit import CompileOptions, Unit
from shader_assets.engine.step import FinishedJob, Work
from shader_assets.errors import ShaderError
from shader_assets.outputs.host.model import Embedded
from shader_assets.project.model import EditOptions
from shader_assets.project.module_name import ModuleName
from shader_assets.spirv.target import STAGES
from shader_assets.steps.compile import Compile
from shader_assets.steps.edit_module import EditModule, ModuleEditor
from shader_assets.toolchain.install import Program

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


@click.command("generate-spirv", epilog=options.examples("compat generate-spirv"))
@click.option(
    "--api", type=click.Choice(["vulkan"]), default="vulkan", help="The folder under layers/ to write to."
)
@click.option(
    "--glslang",
    metavar="PATH",
    callback=options.find_program,
    help="Run this glslang instead of the built-in one.",
)
@click.option(
    "--spirv-opt",
    metavar="PATH",
    callback=options.find_program,
    help="Run this spirv-opt instead of the built-in one.",
)
@click.option(
    "--outdir",
    metavar="DIR",
    type=options.FOLDER,
    default=".",
    help="Write under this folder instead of the current one.",
)
@click.option(
    "--targetenv",
    type=options.VULKAN_TARGET,
    help="Compile every shader for this target. By default each gets the one that the script gives it.",
)
@click.option("--single-thread", is_flag=True, help="Use only one worker process.")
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
    """Build the Vulkan Validation Layers' shaders.

    It replaces their generate_spirv.py, which embeds the GPU-AV shaders in C++. Run it from the root of
    that repository.
    """
    units = list(_units(targetenv, glslang))
    if not units:
        raise ShaderError(
            f"no shaders in {_SHADERS}/{{{','.join(_FOLDERS)}}}; run this from the repository's root"
        )

    async def make(work: Work) -> dict[str, bytes]:
        """Compiles and optimises every shader, and returns the two C++ files by name."""
        compiled = _with_paths(await work.attempt([Compile(unit, GLSLANG) for unit in units]), units)
        good = [(unit, result.value) for unit, result in zip(units, compiled, strict=True) if result.value]
        jobs = [
            EditModule(binary, ModuleEditor(unit.target, EditOptions(optimize=_PASSES), spirv_opt))
            for unit, binary in good
        ]
        edited = _with_paths(await work.attempt(jobs), [unit for unit, _ in good])
        # The optimiser's errors are shown even when another shader did not compile.
        work.diagnostics += (message for result in edited for message in result.diagnostics)
        work.report(compiled)
        modules = [
            Embedded.of(ModuleName(unit.path), binary)
            for unit, binary in zip(units, work.report(edited), strict=True)
        ]
        return gpuav.files(modules, work.load)

    rendered = run_recipe(make, _SHADERS, cache, jobs=1 if single_thread else None)
    files = {outdir / "layers" / api / "generated" / name: data for name, data in rendered.items()}
    # An untouched header spares the C++ build.
    publish({path: data for path, data in files.items() if not path.is_file() or path.read_bytes() != data})


def _units(target: str | None, glslang: Program | None) -> Iterator[Unit]:
    """Yields what to compile for each GPU-AV shader under the working folder.

    Without `target`, each gets the Vulkan version that the script chooses for its stage and folder.
    """
    for folder in _FOLDERS:
        for path in sorted(Path(_SHADERS, folder).glob("*")):
            extension, library = path.suffix[1:].lower(), folder == _LIBRARIES
            if extension in _STAGES and path.is_file():
                usual = "vulkan1.2" if extension in _RAY_TRACING else "vulkan1.1" if library else "vulkan1.0"
                given = CompileOptions(include=(_SHADERS,), library=library)
                yield Unit(path.as_posix(), _STAGES[extension], target or usual, given, program=glslang)


def _with_paths(finished: list[FinishedJob[T]], units: list[Unit]) -> list[FinishedJob[T]]:
    """Returns the jobs' results with each message attributed to the shader at the same index of `units`."""
    return [
        structs.replace(result, diagnostics=tuple(message.at(unit.path) for message in result.diagnostics))
        for result, unit in zip(finished, units, strict=True)
    ]
