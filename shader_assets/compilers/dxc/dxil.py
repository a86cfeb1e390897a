"""HLSL to DXIL, by a DXC that the user names. The container stands where other compilers put SPIR-V."""

import re
from collections.abc import Iterator, Sequence

from shader_assets.compilers.dxc import program
from shader_assets.compilers.unit import Compiled, Unit
from shader_assets.source.text import Read

_FOR_SPIRV = re.compile(r"-(fvk-|fspv-|vkbr|Oconfig=|Wno-vk-)")


def _without_spirv_arguments(words: Sequence[str]) -> Iterator[str]:
    is_kept = True
    for word in words:
        if word.startswith(("-", "/")):  # Otherwise it is a value of the last flag.
            is_kept = not _FOR_SPIRV.match(word)
        if is_kept:
            yield word


def _arguments(unit: Unit) -> list[str]:
    words = ["-Wno-ignored-attributes"]  # Or each [[vk::...]] is a warning.
    if unit.options.debug:
        words.append("-Qembed_debug")
    if unit.entry and program.profile(unit) == "lib":
        words += ["-exports", unit.entry]
    given = unit.options.compiler_args
    return program.arguments(unit, words, [*_without_spirv_arguments(given.dxc), *given.dxil])


def code_digest(unit: Unit, read: Read, *, exact: bool) -> str | None:
    return program.code_digest(unit, _arguments(unit), read, exact=exact)


def compile_unit(unit: Unit, _text: bytes, read: Read) -> Compiled:
    return Compiled(*program.run(unit, _arguments(unit), read))
