"""Compiles HLSL to DXIL with DXC. `Compiled.spirv` then holds the DXIL container."""

import re
from collections.abc import Iterator, Sequence

from shader_assets.compilers.dxc import program
from shader_assets.compilers.unit import Compiled, Unit
from shader_assets.source.text import Read

_FOR_SPIRV = re.compile(r"-(fvk-|fspv-|vkbr|Oconfig=|Wno-vk-)")


def _without_spirv_arguments(dxc_arguments: Sequence[str]) -> Iterator[str]:
    """Yields DXC's arguments but those that only go with `-spirv`, such as `-fvk-t-shift 4 0`."""
    is_kept = True
    for word in dxc_arguments:
        if word.startswith(("-", "/")):  # Otherwise it is a value of the last flag.
            is_kept = not _FOR_SPIRV.match(word)
        if is_kept:
            yield word


def _arguments(unit: Unit) -> list[str]:
    """Returns DXC's arguments for compiling a unit to DXIL, without the one that names the output."""
    words = ["-Wno-ignored-attributes"]  # Or each [[vk::...]] is a warning.
    if unit.options.debug:
        words.append("-Qembed_debug")
    if unit.entry and program.profile(unit) == "lib":
        words += ["-exports", unit.entry]
    given = unit.options.compiler_args
    return program.arguments(unit, words, [*_without_spirv_arguments(given.dxc), *given.dxil])


def code_digest(unit: Unit, read: Read) -> str | None:
    """Returns a hash that variants with the same DXIL share, or None if their code alone cannot tell."""
    return program.code_digest(unit, _arguments(unit), read)


def compile_unit(unit: Unit, _text: bytes, read: Read) -> Compiled:
    """Compiles a unit, and returns its DXIL container and DXC's warnings. Raises ShaderError."""
    return Compiled(*program.run(unit, _arguments(unit), read))
