"""A prebuilt module, which is taken as it is."""

from shader_assets.compilers.unit import Compiled, Unit
from shader_assets.source.text import Read
from shader_assets.spirv.module import little_endian


def compile_unit(_unit: Unit, text: bytes, _read: Read) -> Compiled:
    return Compiled(little_endian(text))
