"""Compiles HLSL to DXIL with DXC. `Compiled.spirv` then holds the DXIL container."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from msgspec import structs

from shader_assets.compilers import source_facts
from shader_assets.compilers.dxc import program
from shader_assets.compilers.programs import read_and_keep
from shader_assets.compilers.unit import Compiled, Unit
from shader_assets.dxil.container import is_signed
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.layout.dxil.reflect import reflect
from shader_assets.layout.model import NO_REGISTER, Layout
from shader_assets.source import raw_types
from shader_assets.source.directives import Source, parse
from shader_assets.source.text import Read, clean

_FOR_SPIRV = re.compile(r"-(fvk-|fspv-|vkbr|Oconfig=|Wno-vk-)")
_SKIP_VALIDATION = ("Vd", "fcgl", "validator-version")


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
    if not is_signed(container):
        raise ShaderError(f"Direct3D refuses DXIL that is not signed, and {_why_unsigned(unit)}")
    for flag, _ in (output for output, is_asked in asked.items() if is_asked and output[0] not in further):
        raise ShaderError(f"this DXC wrote nothing for {flag}; name a newer one with `[tools] dxc`")
    sources = {path: parse(clean(text, unit.path)) for path, text in files.items()}
    reflection, pdb = further.get(program.REFLECTION[0]), further.get(program.PDB[0])
    facts, is_library = source_facts.spelled_in(sources.values()), program.profile(unit) == "lib"
    may_have_types = raw_types.may_have_any_for_dxil("\n".join(source.code for source in sources.values()))
    if is_library or may_have_types:
        layout = reflect(container, reflection)
        if not unit.options.library:
            _require_registers(layout, sources)
        # Preprocessing takes time, and shared headers offer much that a module never uses.
        if may_have_types and (is_library or _reaches_untyped_buffers(layout)):
            code = program.expanded(unit, words, read, list(sources.values()))
            names = [entry.name for entry in layout.entry_points] + [export.name for export in layout.exports]
            rooted = structs.replace(unit, entry=" ".join([unit.entry or "", *unit.exports, *names]))
            facts = source_facts.with_resource_facts(facts, rooted, code, for_dxil=True)
    return Compiled(container, warnings, reflection, facts=facts, pdb=pdb)


def _reaches_untyped_buffers(layout: Layout) -> bool:
    """Returns whether a module uses a raw buffer or the descriptor heap."""
    has_raw = any("ByteAddress" in (descriptor.hlsl_type or "") for descriptor in layout.descriptors)
    return has_raw or "D3D_SHADER_REQUIRES_RESOURCE_DESCRIPTOR_HEAP_INDEXING" in layout.features


def _require_registers(layout: Layout, sources: Mapping[str, Source]) -> None:
    """Raises ShaderError for each resource that DXC has left without a register, as it does in a library.

    No root signature can bind one, so Direct3D would refuse the state object.
    """
    errors = []
    for found in (found for found in layout.descriptors if found.used and found.binding == NO_REGISTER):
        fix = "put its variables in a `cbuffer`" if found.name == "$Globals" else "declare it"
        text = (
            f"`{found.name}` has no register, and DXC chooses none in a ray tracing library; {fix} with one"
        )
        place = _declaration(found.name, sources)
        errors.append(Diagnostic(f"{text}, such as `: register({found.register}0)`", *place))
    if errors:
        raise ShaderError(errors)


def _declaration(name: str, sources: Mapping[str, Source]) -> tuple[str | None, int | None]:
    """Returns the file and the line that seem to declare a resource, or twice None."""
    for path, source in sources.items():
        if found := re.search(rf"[\w>,]\s*\b({re.escape(name)})\s*(?:\[[^\]]*\]\s*)*[;:,{{]", source.body):
            return path, source.body.count("\n", 0, found.start(1)) + 1
    return None, None


def _why_unsigned(unit: Unit) -> str:
    """Returns the end of the error for an unsigned container: its cause, and what to do."""
    given = unit.options.compiler_args
    for name, words in (("dxc", given.dxc), ("dxil", given.dxil)):
        for word in (word for word in words if word[1:] in _SKIP_VALIDATION):
            return (
                f"{word} in `compiler_args.{name}` keeps DXC from signing it; "
                "remove it, or move it to `compiler_args.spirv`"
            )
    return (
        f"this DXC does not sign it for shader model {unit.options.hlsl.shader_model}; use a DXC of 2025 or "
        "later in which that model is no preview, or put an older one's dxil.dll or libdxil.so beside it"
    )
