"""Compiles HLSL to SPIR-V with Slang, with DXC's meaning or not at all.

The preprocessed source is scanned for declarations, and its code is rewritten with DXC's types. Slang then
compiles it behind a prelude, and passes give the module what DXC would make of those declarations.
docs/reference/hlsl.md lists what that takes.
"""

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence

from msgspec import structs

from shader_assets.compilers import source_facts
from shader_assets.compilers.hlsl_by_slang import names, prelude, structured_buffers
from shader_assets.compilers.hlsl_by_slang.arguments import arguments
from shader_assets.compilers.hlsl_by_slang.combined_samplers import combine_samplers
from shader_assets.compilers.hlsl_by_slang.declarations import Declarations, Refusal
from shader_assets.compilers.hlsl_by_slang.descriptors import fix_descriptors
from shader_assets.compilers.hlsl_by_slang.features import fix_capabilities, refuse_widths, trimmed
from shader_assets.compilers.hlsl_by_slang.instructions import fix_instructions
from shader_assets.compilers.hlsl_by_slang.modes import fix_modes
from shader_assets.compilers.hlsl_by_slang.raw_buffers import merge_views
from shader_assets.compilers.hlsl_by_slang.refusals import refuse_declarations, refuse_words
from shader_assets.compilers.hlsl_by_slang.resources import refuse_unsure_counters, resources
from shader_assets.compilers.hlsl_by_slang.scanner import Scanner, Unreadable
from shader_assets.compilers.hlsl_by_slang.signature import Signature, signature
from shader_assets.compilers.hlsl_by_slang.source import GENERATED, Source
from shader_assets.compilers.hlsl_by_slang.stage_variables import add_unwritten_outputs, fix_stage_variables
from shader_assets.compilers.hlsl_by_slang.statements import rewrite_code
from shader_assets.compilers.hlsl_by_slang.wrappers import unwrap
from shader_assets.compilers.slang import compiler as slang
from shader_assets.compilers.unit import Compiled, HlslOptions, Unit
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.layout.facts import DeclaredStruct, SourceFacts
from shader_assets.source.declarations import members
from shader_assets.source.text import Read
from shader_assets.spirv.changes import rename_entry_point
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.module import Module
from shader_assets.spirv.target import TARGETS

_ONLY_SLANG = re.compile(r"(import|__include) [\w\"].*|ParameterBlock <")
_HANDLED_HERE = re.compile(r"E31000: unknown attribute '(vk_|(?i:rootsignature)')")


def compile_unit(unit: Unit, text: bytes, read: Read) -> Compiled:
    """Compiles an HLSL entry point.

    Raises ShaderError, also for a construct that cannot be given DXC's meaning.
    """
    slang.refuse_library(unit)
    source = Source(unit, read)
    try:
        if _is_slang(source):
            return _compile_as_slang(unit, text, read)
        compiled = _compile(source)
    except Refusal as refusal:
        problem = f"Slang cannot compile {refusal.construct} with DXC's meaning"
        raise ShaderError([source.diagnostic(problem, refusal.position)]) from None
    except ShaderError as error:
        raise ShaderError(map(source.in_project, _worth_showing(error.diagnostics))) from None
    return structs.replace(compiled, warnings=_worth_showing([*source.warnings, *compiled.warnings]))


def whole_code(unit: Unit, read: Read) -> bytes:
    """Returns a unit's HLSL preprocessed with DXC's macros, with all its includes. Raises ShaderError."""
    source = Source(unit, read)
    return slang.whole_code(unit, read) if _is_slang(source) else " ".join(source.tokens).encode()


def _is_slang(source: Source) -> bool:
    """Returns whether a file that is named as HLSL has Slang's `import`, `__include` or `ParameterBlock`."""
    if {"import", "__include", "ParameterBlock"}.isdisjoint(source.tokens):
        return False
    return any(_ONLY_SLANG.fullmatch(f"{a} {b}") for a, b in itertools.pairwise(source.tokens))


def _compile_as_slang(unit: Unit, text: bytes, read: Read) -> Compiled:
    """Compiles as plain Slang, with a warning, a file that is named as HLSL but that no DXC could compile."""
    problem = "this file has an `import` or a `ParameterBlock`, so it is Slang and not HLSL"
    if unit.options.hlsl != HlslOptions():
        raise ShaderError(f'{problem}, and [hlsl] cannot apply; give it language = "slang"')
    compiled = slang.compile_unit(unit, text, read)
    warning = Diagnostic(f'{problem}; language = "slang" says so', level="warning")
    return structs.replace(compiled, warnings=(warning, *compiled.warnings))


def _worth_showing(found: Sequence[Diagnostic]) -> tuple[Diagnostic, ...]:
    """Returns Slang's diagnostics, without repeats and without the warnings that do not apply.

    Those are about the prelude, or about attributes that Slang does not know and that are handled here.
    """
    kept = (
        diagnostic
        for diagnostic in found
        if diagnostic.level == "error"
        or not (diagnostic.path == GENERATED or _HANDLED_HERE.match(diagnostic.text))
    )
    return tuple(dict.fromkeys(kept))


def _compile(source: Source) -> Compiled:
    """Scans and compiles HLSL, and gives its modules DXC's meaning. Raises Refusal or ShaderError."""
    unit, tokens = source.unit, source.tokens
    words = arguments(unit.options, tokens)
    refuse_words(tokens)
    scanner = Scanner(tokens)
    with _explained_by_slang(source, tokens, words):
        found = scanner.scan()
    refuse_declarations(found)
    bit_fields = _bit_fields(tokens)
    entry = signature(found, unit.entry, unit.stage)
    for leaf in entry.leaves:
        flag = "-fvk-use-dx-position-w" if entry.stage == "fragment" else "-fvk-invert-y"
        if leaf.semantic == "sv_position" and flag in words:  # Slang does not get to see the position.
            raise Refusal(
                f"`{leaf.variable.name}` as SV_Position, together with {flag},", leaf.variable.position
            )
    code = prelude.renamed(scanner, unit.options.hlsl, entry.renamed)
    with _explained_by_slang(source, list(code), words):
        helpers = rewrite_code(scanner, code, unit.entry, unit.options)
    compiled = source.compiled(prelude.code(tokens) + helpers, code, words, declared=unit.declared)
    declared = compiled.declared or _bare_declarations(source, scanner, code, words)

    module = _with_dxcs_interface(compiled.spirv, source, found, entry)
    fix_instructions(module)
    refuse_widths(module, tokens)
    with_unused = _with_dxcs_interface(declared, source, found, entry)
    add_unwritten_outputs(module, with_unused, entry.stage or "")
    fix_capabilities(module)
    spirv = trimmed(module.finish(), TARGETS[unit.target].source_env)
    facts = source_facts.with_resource_facts(SourceFacts(bit_fields, entry.semantics), unit, " ".join(tokens))
    return Compiled(spirv, compiled.warnings, with_unused.finish(), facts=facts)


def _bare_declarations(source: Source, scanner: Scanner, code: list[str], words: list[str]) -> bytes:
    """Returns a module of all declarations, made from `code` without its functions' bodies.

    That is for a source whose unused declarations Slang fails to keep, as with any array of raw buffers. If
    this fails too, it raises ShaderError. `words` are the further arguments for Slang.
    """
    bare = [re.sub(r"^(\w*)ByteAddressBuffer$", r"\1StructuredBuffer<uint>", word) for word in code]
    for function in itertools.chain.from_iterable(scanner.found.functions.values()):
        if (start := function.body) is not None:
            end = scanner.closers[start]
            bare[start : end + 1] = ["{ for (;;); }", *[""] * (end - start)]
    with contextlib.suppress(ShaderError):
        if declared := source.compiled("", bare, words, declared=True).declared:
            return declared
    raise ShaderError(slang.CANNOT_LIST)


@contextlib.contextmanager
def _explained_by_slang(source: Source, code: list[str], words: list[str]) -> Iterator[None]:
    """Replaces an Unreadable by Slang's errors for `code`, as far as they are syntax errors or on that line.

    Those say more. `words` are the further arguments for Slang.
    """
    try:
        yield
    except Unreadable as refusal:
        place = source.diagnostic("", refusal.position)
        try:
            source.compiled("", code, words)
        except ShaderError as error:
            errors = [
                found
                for found in error.diagnostics
                if found.level == "error"
                and (found.text.startswith("E2") or (found.path, found.line) == (place.path, place.line))
            ]
            if errors:
                raise ShaderError(errors) from None
        raise


def _bit_fields(tokens: list[str]) -> dict[str, list[DeclaredStruct]]:
    """Returns the source's structs with bit fields, for `SourceFacts`.

    Raises Refusal if DXC would pack one otherwise.
    """
    if not source_facts.may_have_bit_fields(code := " ".join(tokens)):
        return {}
    found = members(code)
    slangs = source_facts.bit_fields(found, by_dxc=False)
    for name, dxcs in source_facts.bit_fields(found, by_dxc=True).items():
        if dxcs != slangs.get(name):
            construct = f"`{name or 'struct'}`, with a `static` or a width of 0 among its bit fields,"
            raise Refusal(construct, tokens.index(name or "struct"))
    return slangs


def _with_dxcs_interface(spirv: bytes, source: Source, found: Declarations, entry: Signature) -> Editor:
    """Returns an editor for Slang's module, with DXC's descriptors, inputs, outputs, modes and names."""
    unwrap(module := Module.parse(spirv))
    unit, editor = source.unit, Editor(module)
    new_names = names.of_other_structs(editor, found)
    counted = structured_buffers.counted_buffers(editor)
    refuse_unsure_counters(found, counted, source.tokens)
    bound = resources(found, unit.options.hlsl.shifts, counted)
    merge_views(editor, bound)
    strides = structured_buffers.strides_assumed_by_slang(editor)
    new_names |= fix_descriptors(editor, found, bound, unit.options)
    if strides != structured_buffers.strides_assumed_by_slang(editor):
        raise Refusal("`GetDimensions` on a structured buffer that is not called by its own name")
    combine_samplers(editor, bound)
    new_names |= structured_buffers.fix_counters(editor, bound)
    structured_buffers.replace_get_dimensions(editor)
    new_names |= fix_stage_variables(editor, found, entry)
    fix_modes(editor, entry)
    names.rename(editor, new_names)
    if unit.entry and unit.options.entry_name != "main":
        rename_entry_point(module.entry_points[0], unit.entry)
    return editor
