"""`shader-assets cmake`, which says where the CMake package is, and the commands that the package runs."""

import os
from pathlib import Path
from typing import Any

import click

from shader_assets.builder import Builder
from shader_assets.buildsystems import cmake_library
from shader_assets.cli import messages, options, progress


@click.group(
    "cmake",
    invoke_without_command=True,
    subcommand_metavar="[watch FOLDER]",
    epilog=options.examples("cmake", "cmake --module"),
)
@click.option(
    "--module", is_flag=True, help="Print the path of the package's file instead, for CMake's include()."
)
@click.pass_context
def command(context: click.Context, module: bool) -> None:
    """Print the folder that holds the CMake package.

    Give that folder to CMake as ShaderAssets_DIR, so that find_package(ShaderAssets) finds it.
    """
    if context.invoked_subcommand is None:
        folder = cmake_library.MODULE_FOLDER
        click.echo((folder / "ShaderAssetsConfig.cmake" if module else folder).as_posix())


@command.command(hidden=True)
@click.argument("folder", type=options.FOLDER)
@options.project
@options.target
@options.out
@options.cache
@options.jobs
@options.gpus
@click.option("--profile", default="")
@click.option("--defines", default="")
def configure(folder: Path, project: Path, out: Path | None, cache: Path | None, **given: Any) -> None:
    """For the CMake module: lists the library's headers and sources in FOLDER, and compiles nothing."""
    places = os.path.abspath(project), os.path.abspath(out or folder / "out")
    library = cmake_library.Library(*places, cache=os.path.abspath(cache) if cache else None, **given)
    cmake_library.configure(folder, library)


@command.command(hidden=True)
@click.argument("folder", type=options.FOLDER)
@click.argument("evaluated", type=options.FILE, required=False)
@click.option("--no-depfile", "depfile", flag_value=False, default=True)
@messages.option
def build(folder: Path, evaluated: Path | None, diagnostics: str, depfile: bool) -> None:
    """For the CMake module: builds the library that was configured in FOLDER."""
    messages.choose(diagnostics, folder)  # The library gives its messages whole paths.
    projects, _ = progress.given()
    result = cmake_library.build(
        folder.absolute(), projects, evaluated and evaluated.absolute(), depfile=depfile
    )
    progress.show_diagnostics(result)
    messages.say(progress.summary(result))
    if not result.ok:
        raise SystemExit(1)


@command.command(epilog=options.examples("cmake watch build/shaders.shaders --config Debug"))
@click.argument("folder", type=options.FOLDER)
@click.option(
    "--config",
    default="Debug",
    metavar="NAME",
    help="The configuration, under a multi-configuration generator. The default is Debug.",
)
@messages.option
def watch(folder: Path, config: str, diagnostics: str) -> None:
    """Rebuild a CMake library's shaders on every save.

    FOLDER is NAME.shaders in CMake's build folder. The shaders are built with the library's settings, into
    the library's output folder.
    """
    from shader_assets.cli.watch import keep_building

    def current() -> dict[str, Any]:
        """Returns the library's settings as CMake last configured them."""
        return cmake_library.settings(folder.absolute(), config)

    def follow(settings: dict[str, Any]) -> None:
        """Watches until CMake has other settings. To go on with these would undo CMake's builds."""
        with Builder(progress=progress.Terminal(), **settings) as builder:
            messages.choose(diagnostics, builder.root)
            keep_building(builder, (), False, None, is_outdated=lambda: current() != settings)

    while True:
        follow(current())
