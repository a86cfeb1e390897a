"""Compiles HLSL to SPIR-V with DXC."""

import contextlib
import re
from collections.abc import Iterable
from functools import partial

from msgspec import structs

from shader_assets.compilers import programs, source_facts
from shader_assets.compilers.capabilities import without_surplus
from shader_assets.compilers.dxc import modules, optimizer_faults, program, unused
from shader_assets.compilers.unit import Compiled, Unit
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.layout.facts import SourceFacts
from shader_assets.source.declarations import members
from shader_assets.source.directives import parse
from shader_assets.source.text import Read, clean
from shader_assets.spirv.target import TARGETS

_STAGE_VARIABLE = re.compile(rb"(in|out)\.var\.(\w+)\0")
_KEEP_DECLARED = ("-fspv-preserve-bindings", "-fspv-preserve-interface")
# With these DXC may keep some of what is unused, or writes its command line into the module.
_NEEDS_OWN_RUN = re.compile(r"[-/](O[d0]|Oconfig=.*|fcgl|Zi|fspv-debug=.*|fspv-preserve-.*)")


def arguments(unit: Unit) -> list[str]:
    """Returns DXC's arguments for compiling a unit to SPIR-V, without the one that names the output."""
    options = unit.options
    words = ["-spirv", f"-fspv-target-env=vulkan1.{min(TARGETS[unit.target].vulkan, 3)}"]
    if program.profile(unit) == "lib":
        # DXC's validator refuses exports, and a file with no entry point. The edited module is validated.
        words.append("-Vd")
    if options.library:
        words.append("-Od")  # The optimiser would inline the functions that edits are to work on.
    if options.hlsl_packing != "vulkan":
        words.append(f"-fvk-use-{options.hlsl_packing}-layout")
    words += options.hlsl.shifts.arguments(with_zeros=False)
    return program.arguments(unit, words, options.compiler_args.dxc_for_spirv)


def code_digest(unit: Unit, read: Read) -> str | None:
    """Returns a hash that variants with the same SPIR-V share, or None if their code alone cannot tell."""
    return program.code_digest(unit, arguments(unit), read)


def whole_code(unit: Unit, read: Read) -> bytes:
    """Returns a unit's source as DXC preprocesses it, with all its includes. Raises ShaderError."""
    unit = program.with_any_profile(unit)
    return program.preprocessed(unit, arguments(unit), read)


def compile_unit(unit: Unit, _text: bytes, read: Read) -> Compiled:
    """Compiles a unit to SPIR-V, and adds the bit fields and semantics that only its source states.

    Raises ShaderError.
    """
    words, files = arguments(unit), dict[str, bytes]()
    compiled = _compile(unit, words, partial(programs.read_and_keep, read, files))
    code = _code(unit, words, read, files.values())
    found = members(code)
    if compiled.declared and unused.may_lack_any(compiled.declared, unit, code, found):
        whole = program.run(unit, [*words, *unused.UNOPTIMIZED], read)[0]
        compiled = structs.replace(compiled, declared=unused.completed(compiled.declared, whole))
    module = compiled.declared or compiled.spirv
    # DXC names each input and output after its direction and its semantic.
    variables = [(direction.decode(), text.decode()) for direction, text in _STAGE_VARIABLE.findall(module)]
    # It wants a `vk::location` on all the variables of a direction, or on none.
    located = {direction for direction, _ in source_facts.located(found, unit.entry)}
    semantics = {
        f"{direction}put {direction}.var.{text}": source_facts.semantic(text, f"{direction}put" in located)
        for direction, text in variables
    }
    facts = SourceFacts(source_facts.bit_fields(found, by_dxc=True), semantics)
    facts = source_facts.with_resource_facts(facts, unit, code)
    spirv = optimizer_faults.repaired(compiled.spirv, unit, words, files.values(), read)
    spirv = without_surplus(spirv) if unit.entry else spirv
    return structs.replace(compiled, spirv=spirv, facts=facts)


def _code(unit: Unit, dxc_arguments: list[str], read: Read, files: Iterable[bytes]) -> str:
    """Returns a unit's preprocessed code, or nothing if it can declare nothing that DXC's module leaves out.

    That is its `SourceFacts` and unused declarations. `files` are the texts that the compile read.
    Preprocessing takes time, so it is done only where it may matter.
    """
    sources = [parse(clean(text, unit.path)) for text in files]
    code = "\n".join(source.code for source in sources)
    if not (
        unused.may_declare_any(unit, code)
        or source_facts.may_have_bit_fields(code)
        or source_facts.may_have_resource_facts(code)
        or (unit.stage != "compute" and source_facts.may_have_locations(code))
    ):
        return ""
    return program.expanded(unit, dxc_arguments, read, sources)


def _compile(unit: Unit, dxc_arguments: list[str], read: Read) -> Compiled:
    """Returns a unit's module, and a second that keeps the unused declarations.

    One run of DXC usually gives both, since SPIRV-Tools can remove from the second what DXC would have.
    """
    if not unit.entry:
        return Compiled(*program.run(unit, dxc_arguments, read))
    # Validating takes DXC a quarter of its time, and the edit step does it anyway. Also, Vulkan forbids
    # some declarations that do no harm while they are unused, such as `Texture2D maps[2][3]`.
    declared, messages = _run(unit, [*dxc_arguments, *_KEEP_DECLARED, "-Vd"], read)
    if not any(map(_NEEDS_OWN_RUN.fullmatch, dxc_arguments)):
        with contextlib.suppress(ShaderError):  # The module may be newer than our SPIRV-Tools.
            return Compiled(modules.without_unused(declared, unit), messages, declared)
    return Compiled(*_run(unit, dxc_arguments, read, trim=True), declared)


def _run(
    unit: Unit, dxc_arguments: list[str], read: Read, *, trim: bool = False
) -> tuple[bytes, tuple[Diagnostic, ...]]:
    """Runs DXC, and returns the module with only the unit's entry point, and the warnings.

    With `trim`, what only the file's other entry points used is removed too.
    """
    whole, messages = program.run(unit, dxc_arguments, read)
    return modules.with_one_entry_point(whole, unit, trim=trim), messages
