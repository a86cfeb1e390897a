"""Works out `SourceFacts` from a source's declarations: what the manifest needs and SPIR-V does not state.

That is bit fields, semantics, explicit locations, the types in raw buffers, the views of a descriptor heap,
and the alignment of buffer references.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import structs

from shader_assets.base import memo
from shader_assets.compilers.unit import Unit
from shader_assets.layout.facts import DeclaredBits, DeclaredStruct, Semantic, SourceFacts
from shader_assets.source import raw_types
from shader_assets.source.declarations import Member, Members, glsl_globals
from shader_assets.source.directives import Source
from shader_assets.source.integers import value_of

# A width starts with a digit or a bracket, or with a macro, which looks like an unusual semantic.
_MAY_BE_A_WIDTH = re.compile(
    r"(?:\b(?!(?:float|half|min16float|struct|class|enum|cbuffer|case|return)\d*\b)\w++\s++|,\s*+)"
    r"[\w#]++\s*+:\s*+(?!(?i:sv_|(?:texcoord|blendindices|color)\d*\b)|register\b|packoffset\b)[\w(]"
)
_MAY_BE_LOCATED = re.compile(r"\bvk(?:\s*::\s*|_)location\b")
_BOUND_ARRAY = re.compile(r"\bvk(?:\s*::\s*|_)binding\b[^;{]*?(\w+)\s*\[\s*\]\s*[;:]")
_DERIVED = re.compile(r"(?:struct|class)\s+(\w+)\s*(?:<[^;{]*>\s*|final\s*)?:(?!:)")
_NUMBERED = re.compile(r":\s*(\w*[A-Za-z_])0\b")
_MESH_OUTPUTS = ("OutputVertices", "OutputPrimitives")
_SIGNED = re.compile(r"int(\d+_t)?|min1[26]int")


def may_have_bit_fields(code: str) -> bool:
    """Returns whether HLSL or Slang code may declare a bit field. This quick search errs towards yes."""
    return bool(_MAY_BE_A_WIDTH.search(code))


def may_have_locations(code: str) -> bool:
    """Returns whether HLSL or Slang code mentions the attribute `vk::location`."""
    return bool(_MAY_BE_LOCATED.search(code))


def may_have_resource_facts(code: str) -> bool:
    """Returns whether `with_resource_facts` may find any in HLSL or Slang code that is not preprocessed."""
    return raw_types.may_have_any(code) or len(_BOUND_ARRAY.findall(code)) > 1


def with_resource_facts(facts: SourceFacts, unit: Unit, code: str, for_dxil: bool = False) -> SourceFacts:
    """Returns `facts` with the types in raw buffers, and the unbounded arrays that have a `vk::binding`.

    `code` is the unit's preprocessed HLSL or Slang. `for_dxil` is as in `raw_types.raw_types`.
    """
    hlsl, arguments = unit.options.hlsl, unit.options.compiler_args
    by_rows = (
        hlsl.matrices == "row-major"
        if unit.language == "hlsl"
        else "-matrix-layout-row-major" in arguments.slang
    )
    is_narrow = unit.language == "hlsl" and hlsl.types_16bit
    types = raw_types.raw_types(
        code, "row_major" if by_rows else "column_major", is_narrow, unit.entry, for_dxil
    )
    return structs.replace(facts, raw_types=types, unbounded=tuple(_BOUND_ARRAY.findall(code)))


def spelled_in(sources: Iterable[Source]) -> SourceFacts:
    """Returns the bases and semantics that DXIL does not tell from others. They need no preprocessing."""
    found = [_spelled_in(source.code) for source in sources]
    derived = sorted({name for names, _ in found for name in names})
    numbered = sorted({name for _, names in found for name in names})
    return SourceFacts(derived=tuple(derived), numbered=tuple(numbered))


@memo.by_text
def _spelled_in(code: str) -> tuple[list[str], list[str]]:
    """Returns one file's structs that have a base, and its semantics that end in 0."""
    return _DERIVED.findall(code), _NUMBERED.findall(code)


def bit_fields(found: Members, *, by_dxc: bool) -> dict[str, list[DeclaredStruct]]:
    """Returns the structs that have bit fields, by unqualified name, each among all structs of that name.

    `by_dxc` chooses DXC's rule for which fields are adjacent, in place of Slang's.
    """
    by_name: dict[str, list[DeclaredStruct]] = {}
    for path, members in found.structs:
        struct = DeclaredStruct(path, [member.name for member in members], _runs(members, found, by_dxc))
        by_name.setdefault(path.rpartition(".")[2], []).append(struct)
    return {
        name: structs for name, structs in by_name.items() if any(namesake.runs != [] for namesake in structs)
    }


def _runs(members: Iterable[Member], found: Members, by_dxc: bool) -> list[list[DeclaredBits]] | None:
    """Returns a struct's bit fields, in runs of adjacent ones, or None if a width is no plain integer.

    `found` has the source's constants and type aliases. With `by_dxc`, a static member or a field of width 0
    does not end a run, as it does for Slang.
    """
    runs: list[list[DeclaredBits]] = [[]]
    for member in members:
        # Both compilers take a name for a semantic, even that of a constant.
        has_width = bool(member.after_colon) and (
            member.after_colon[0][0].isdigit() or member.after_colon[0] == "("
        )
        width = value_of(member.after_colon, found.constants) if has_width else 0
        if width is None:
            return None
        if width:
            is_signed = any(map(_SIGNED.fullmatch, with_aliases(member.words, found)))
            runs[-1].append(DeclaredBits(member.name, width, is_signed))
        elif not (by_dxc and (has_width or "static" in member.words)):  # Only Slang ends a run at these.
            runs.append([])
    return [run for run in runs if run]


def with_aliases(words: Sequence[str], found: Members) -> list[str]:
    """Returns the words of a type, and those of every typedef that they lead to."""
    for word in (seen := list(words)):
        seen += [alias for alias in found.aliases.get(word, ()) if alias not in seen]
    return seen


def located(found: Members, entry: str | None) -> Iterator[tuple[str, str]]:
    """Yields `input` or `output` and the name for each variable of an entry point that has a `vk::location`.

    The variables are its parameters and result, and the members of their structs at any depth.
    """
    structs: dict[str, list[Member]] = {}
    for path, members in found.structs:
        structs.setdefault(path.rpartition(".")[2], []).extend(members)
    for parameter in found.functions.get(entry or "", ()):
        words = with_aliases(parameter.words, found)
        is_stream = any(word.endswith("Stream") or word in _MESH_OUTPUTS for word in words)
        directions = ["input"] * (not is_stream and ("out" not in words or "in" in words))
        directions += ["output"] * (is_stream or "out" in words or "inout" in words)
        unvisited = dict(structs)
        for variable in (reached := [parameter]):
            reached += [m for word in with_aliases(variable.words, found) for m in unvisited.pop(word, ())]
            if variable.is_located:
                yield from ((direction, variable.name) for direction in directions)


def semantic(text: str, is_located: bool) -> Semantic:
    """Returns a semantic in its standard form, upper case with an index: `texcoord` gives `TEXCOORD0`.

    `is_located` says whether its input or output has a `vk::location`.
    """
    name = text.rstrip("0123456789")
    return Semantic(f"{name.upper()}{int(text.removeprefix(name) or 0)}", is_located)


def alignments(code: str) -> dict[str, int]:
    """Returns the alignment in bytes of each buffer reference in preprocessed GLSL, by its block's name.

    It is 16 unless `buffer_reference_align` says otherwise.
    """
    return {
        found.block: int(match[1])
        if (match := re.search(r"buffer_reference_align = (\d+)", found.text))
        else 16
        for found in glsl_globals(code)
        if found.block and "buffer_reference" in found.text.split()
    }
