"""Takes a prebuilt SPIR-V module as a source."""

from shader_assets.compilers.unit import Compiled, Unit
from shader_assets.source.text import Read
from shader_assets.spirv.module import little_endian


def compile_unit(_unit: Unit, text: bytes, _read: Read) -> Compiled:
    """Returns a prebuilt module as it is, but with little-endian words."""
    return Compiled(little_endian(text))
