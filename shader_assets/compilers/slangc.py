"""Running a slangc that the user names, as `toolchain.slang_api` runs the library."""

from collections.abc import Sequence

from shader_assets.compilers import programs
from shader_assets.compilers.unit import Unit
from shader_assets.sources import Read


def run(unit: Unit, arguments: Sequence[str], read: Read) -> tuple[bytes | None, str]:
    """Gives the module, or None on an error, and the log."""
    return programs.run(unit, "-o", arguments, read)
