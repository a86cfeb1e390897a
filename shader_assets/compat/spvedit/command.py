"""The command `shader-assets compat spvedit`, which replaces CultMath's script for editing a SPIR-V
library.
"""

from pathlib import Path

import click

from shader_assets.cli import options
from shader_assets.cli.one_off import publish, run_recipe
from shader_assets.cli.progress import plural
from shader_assets.engine.step import Work


@click.command("spvedit", epilog=options.examples("compat spvedit in.spv out.spv wrappers.tsv capacity.tsv"))
@click.argument("module", metavar="IN.spv", type=options.EXISTING_FILE)
@click.argument("output", metavar="OUT.spv", type=options.FILE)
@click.argument("wrappers", metavar="WRAPPERS.tsv", type=options.EXISTING_FILE)
@click.argument("capacity", metavar="CAPACITY.tsv", type=options.EXISTING_FILE)
@options.cache
def command(module: str, output: Path, wrappers: str, capacity: str, cache: Path | None) -> None:
    """Edit a SPIR-V library as CultMath's script does.

    It exports the functions that WRAPPERS.tsv lists in place of their wrappers, and passes their parameters
    by value. Their arrays are then sized by a specialization constant, whose default is the first number in
    CAPACITY.tsv.
    """
    # The other drop-ins load with this file, and need none of these.
    from shader_assets.compat.spvedit import wrapped_library
    from shader_assets.layout.files import read_bytes
    from shader_assets.spirv.module import Module
    from shader_assets.steps.edit_file import EditFile

    rows = wrapped_library.read_wrappers(read_bytes(wrappers), wrappers)
    default, spirv = wrapped_library.read_capacity(read_bytes(capacity), capacity), read_bytes(module)

    async def make(work: Work) -> bytes:
        """Validates and edits the library, and returns the edited module."""
        # Validation comes first, since the checks rely on a well-formed module.
        (blob,) = await work.run([EditFile(work.store(spirv), ())])
        edits = wrapped_library.edits(Module.parse(spirv), rows, default)
        (blob,) = await work.run([EditFile(blob, tuple(edits))])
        # What by-value says of the pointers that it left is for shaders.toml. Here they are errors.
        work.diagnostics[:] = [
            message for message in work.diagnostics if not message.text.startswith("by-value:")
        ]
        wrapped_library.refuse_pointers(Module.parse(work.load(blob)))
        return work.load(blob)

    edited = run_recipe(make, module, cache)
    publish({output: edited})
    arrays = sum(len(row.capacities) for row in rows)
    sized = f"{plural(arrays, 'array')} sized by {wrapped_library.CONSTANT} = {default}"
    removed = f"{plural(len(rows), 'wrapper')} removed"
    click.echo(f"{removed}, parameters by value, {sized if arrays else 'no capacity arrays'}")
