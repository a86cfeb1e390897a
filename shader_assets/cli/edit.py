"""The command `shader-assets edit`, which applies passes to one SPIR-V file outside any project."""

from collections.abc import Sequence
from pathlib import Path

import click

from shader_assets.base import documents
from shader_assets.cli import options
from shader_assets.cli.one_off import publish, run_recipe
from shader_assets.edits import spec
from shader_assets.edits.parameters import PASSES
from shader_assets.engine.step import Work
from shader_assets.errors import ShaderError
from shader_assets.layout.files import read_bytes
from shader_assets.spirv.module import Module
from shader_assets.steps.edit_file import EditFile


class _Command(click.Command):
    """A command whose `--pass` option takes several passes, as in `--pass robust-access strip`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parses the arguments, after repeating `--pass` before each further pass that follows one."""
        expanded: list[str] = []
        for word in args:
            if expanded[-2:-1] == ["--pass"] and spec.is_pass(spec.split_argument(word)[0]):
                expanded.append("--pass")
            expanded.append(word)
        return super().parse_args(ctx, expanded)


@click.command(
    "edit",
    cls=_Command,
    epilog="\n  ".join(["\b\nPasses:", *PASSES, "module:function (your own, in Python)\n\n"])
    + options.examples(
        "edit lit.frag.spv -o small.spv --pass robust-access strip",
        "edit lit.frag.spv -o moved.spv --pass remap-bindings:sets.0=2",
        "edit lit.frag.spv --get scene",
    ),
)
@click.argument("module", metavar="IN.spv", type=options.EXISTING_FILE)
@click.option(
    "-o",
    "--output",
    metavar="OUT.spv",
    type=options.FILE,
    help="Write the result to this file, which may be IN.spv.",
)
@click.option(
    "--pass",
    "passes",
    multiple=True,
    metavar="NAME[:KEY=VALUE]...",
    help="Run these passes, in the order given. Repeatable.",
)
@click.option(
    "--get",
    multiple=True,
    metavar="NAME",
    help="Print the decorations of the variable or member NAME as JSON, as they are after the passes. "
    "Repeatable.",
)
@click.option(
    "--target",
    type=options.SPIRV_TARGET,
    help="Validate for this target. By default the result must obey the strictest rules that IN.spv does.",
)
@click.option("--scalar-layout", is_flag=True, help="Accept scalar block layout when validating.")
@click.option(
    "--validate/--no-validate",
    default=True,
    help="Validate the module after each pass. This is on by default.",
)
@options.cache
def command(
    module: str,
    output: Path | None,
    passes: tuple[str, ...],
    get: tuple[str, ...],
    target: str | None,
    scalar_layout: bool,
    validate: bool,
    cache: Path | None,
) -> None:
    """Change a SPIR-V file by running passes on it.

    A pass is one transformation, such as stripping names or moving bindings. The file may come from any
    compiler, and no project is needed. Give -o to write the result, or --get to read from it.
    """
    if not output and not get:
        raise click.UsageError("give -o OUT.spv, or --get NAME to only read")
    edits, spirv = tuple(map(spec.parse_argument, passes)), read_bytes(module)

    async def make(work: Work) -> tuple[bytes, bytes]:
        """Runs the passes. Returns the edited module, and the JSON that `--get` asks for."""
        (blob,) = await work.run([EditFile(work.store(spirv), edits, target, scalar_layout, validate)])
        edited = work.load(blob)
        return edited, _decorations(edited, get) if get else b""

    edited, decorations = run_recipe(make, module, cache)
    if output:
        publish({output: edited})
    click.echo(decorations, nl=False)


def _decorations(spirv: bytes, names: Sequence[str]) -> bytes:
    """Returns JSON with the decorations of each of `names` in a module, for `--get`.

    Raises ShaderError if the module lacks a name or is malformed.
    """
    from shader_assets.edits import groups
    from shader_assets.edits.passes import decorate

    module = Module.parse(spirv)
    try:
        groups.flatten(module)
        return documents.indented({name: decorate.get(module, name) for name in names})
    except LookupError:
        raise ShaderError("the module is malformed; validate it to see how") from None
