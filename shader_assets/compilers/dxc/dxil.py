"""Compiles HLSL to DXIL with DXC. `Compiled.spirv` then holds the DXIL container."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial

from msgspec import structs

from shader_assets.compilers import source_facts
from shader_assets.compilers.dxc import dxil_refusals, program
from shader_assets.compilers.programs import read_and_keep
from shader_assets.compilers.unit import Compiled, Unit
from shader_assets.errors import ShaderError
from shader_assets.layout.dxil.reflect import reflect
from shader_assets.layout.model import Layout
from shader_assets.source import raw_types
from shader_assets.source.directives import parse
from shader_assets.source.text import Read, clean

_FOR_SPIRV = re.compile(r"-(fvk-|fspv-|vkbr|Oconfig=|Wno-vk-)")


def _without_spirv_arguments(dxc_arguments: Sequence[str]) -> Iterator[str]:
    """Yields DXC's arguments but those that only go with `-spirv`, such as `-fvk-t-shift 4 0`."""
    is_kept = True
    for word in dxc_arguments:
        if word.startswith(("-", "/")):  # Otherwise it is a value of the last flag.
            is_kept = not _FOR_SPIRV.match(word)
        if is_kept:
            yield word


def arguments(unit: Unit) -> list[str]:
    """Returns DXC's arguments for compiling a unit to DXIL, without those that name the outputs."""
    words = ["-Wno-ignored-attributes"]  # Or each [[vk::...]] is a warning.
    if unit.options.debug:
        # With `-Zss` the PDB's name follows the source too, so that no later PDB replaces a shipped one's.
        words.append("-Zss" if unit.pdb else "-Qembed_debug")
    if (unit.entry or unit.exports) and program.profile(unit) == "lib":
        words += ["-exports", unit.entry or ";".join(unit.exports)]
    given = unit.options.compiler_args
    return program.arguments(unit, words, [*_without_spirv_arguments(given.dxc), *given.dxil])


def code_digest(unit: Unit, read: Read) -> str | None:
    """Returns a hash that variants with the same DXIL share, or None if their code alone cannot tell."""
    return program.code_digest(unit, arguments(unit), read)


def whole_code(unit: Unit, read: Read) -> bytes:
    """Returns a unit's source as DXC preprocesses it for DXIL, with all its includes. Raises ShaderError."""
    unit = program.with_any_profile(unit)
    return program.preprocessed(unit, arguments(unit), read)


def compile_unit(unit: Unit, _text: bytes, read: Read) -> Compiled:
    """Compiles a unit to a signed DXIL container, with its PDB and any reflection that was stripped from it.

    Raises ShaderError.
    """
    words, further, files = arguments(unit), dict[str, bytes](), dict[str, bytes]()
    asked = {program.PDB: unit.pdb, program.REFLECTION: any(word[1:] == "Qstrip_reflect" for word in words)}
    outputs = [word for output, is_asked in asked.items() if is_asked for word in output]
    container, warnings = program.run(unit, [*words, *outputs], partial(read_and_keep, read, files), further)
    dxil_refusals.require_signature(container, unit)
    for flag, _ in (output for output, is_asked in asked.items() if is_asked and output[0] not in further):
        raise ShaderError(f"this DXC wrote nothing for {flag}; name a newer one with `[tools] dxc`")
    sources = {path: parse(clean(text, unit.path)) for path, text in files.items()}
    reflection, pdb = further.get(program.REFLECTION[0]), further.get(program.PDB[0])
    facts, is_library = source_facts.spelled_in(sources.values()), program.profile(unit) == "lib"
    written = "\n".join(source.code for source in sources.values())
    may_have_types, may_have_constants = raw_types.may_have_any_for_dxil(written), "constant_id" in written
    if is_library or may_have_types or may_have_constants:
        layout = reflect(container, reflection)
        expanded = cache(lambda: program.expanded(unit, words, read, list(sources.values())))
        if may_have_constants:
            dxil_refusals.refuse_specialization(layout, expanded, sources)
        if not unit.options.library:
            dxil_refusals.require_registers(layout, sources)
        # Preprocessing takes time, and shared headers offer much that a module never uses.
        if may_have_types and (is_library or _reaches_untyped_buffers(layout)):
            names = [entry.name for entry in layout.entry_points] + [export.name for export in layout.exports]
            rooted = structs.replace(unit, entry=" ".join([unit.entry or "", *unit.exports, *names]))
            facts = source_facts.with_resource_facts(facts, rooted, expanded(), for_dxil=True)
    return Compiled(container, warnings, reflection, facts=facts, pdb=pdb)


def _reaches_untyped_buffers(layout: Layout) -> bool:
    """Returns whether a module uses a raw buffer or the descriptor heap."""
    has_raw = any("ByteAddress" in (descriptor.hlsl_type or "") for descriptor in layout.descriptors)
    return has_raw or "D3D_SHADER_REQUIRES_RESOURCE_DESCRIPTOR_HEAP_INDEXING" in layout.features
