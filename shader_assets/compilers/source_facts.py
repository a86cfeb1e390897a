"""Finds a layout's `SourceFacts` in source text."""

import re
from collections.abc import Iterable, Iterator, Sequence

from shader_assets.layout.facts import DeclaredBits, DeclaredStruct, Semantic
from shader_assets.source.declarations import Member, Members, glsl_globals
from shader_assets.source.integers import value_of

# A width starts with a digit or a bracket, or with a macro, which looks like an unusual semantic.
_MAY_BE_A_WIDTH = re.compile(
    r"(?:\b(?!(?:float|half|min16float|struct|class|enum|cbuffer|case|return)\d*\b)\w++\s++|,\s*+)"
    r"[\w#]++\s*+:\s*+(?!(?i:sv_|(?:texcoord|blendindices|color)\d*\b)|register\b|packoffset\b)[\w(]"
)
_MAY_BE_LOCATED = re.compile(r"\bvk(?:\s*::\s*|_)location\b")
_MESH_OUTPUTS = ("OutputVertices", "OutputPrimitives")
_SIGNED = re.compile(r"int(\d+_t)?|min1[26]int")


def may_have_bit_fields(code: str) -> bool:
    return bool(_MAY_BE_A_WIDTH.search(code))


def may_have_locations(code: str) -> bool:
    return bool(_MAY_BE_LOCATED.search(code))


def bit_fields(found: Members, *, by_dxc: bool) -> dict[str, list[DeclaredStruct]]:
    """For `SourceFacts`."""
    by_name: dict[str, list[DeclaredStruct]] = {}
    for path, members in found.structs:
        struct = DeclaredStruct(path, [each.name for each in members], _runs(members, found, by_dxc))
        by_name.setdefault(path.rpartition(".")[2], []).append(struct)
    return {name: structs for name, structs in by_name.items() if any(each.runs != [] for each in structs)}


def _runs(members: Iterable[Member], found: Members, by_dxc: bool) -> list[list[DeclaredBits]] | None:
    runs: list[list[DeclaredBits]] = [[]]
    for each in members:
        # Both compilers take a name for a semantic, even that of a constant.
        has_width = bool(each.after_colon) and (
            each.after_colon[0][0].isdigit() or each.after_colon[0] == "("
        )
        width = value_of(each.after_colon, found.constants) if has_width else 0
        if width is None:
            return None
        if width:
            is_signed = any(map(_SIGNED.fullmatch, _with_aliases(each.words, found)))
            runs[-1].append(DeclaredBits(each.name, width, is_signed))
        elif not (by_dxc and (has_width or "static" in each.words)):  # Only Slang ends a run at these.
            runs.append([])
    return [run for run in runs if run]


def _with_aliases(words: Sequence[str], found: Members) -> list[str]:
    for word in (seen := list(words)):
        seen += [each for each in found.aliases.get(word, ()) if each not in seen]
    return seen


def located(found: Members, entry: str | None) -> Iterator[tuple[str, str]]:
    """The direction and own name of each of an entry point's variables that has a `vk::location`."""
    structs: dict[str, list[Member]] = {}
    for path, members in found.structs:
        structs.setdefault(path.rpartition(".")[2], []).extend(members)
    for parameter in found.functions.get(entry or "", ()):
        words = _with_aliases(parameter.words, found)
        is_stream = any(word.endswith("Stream") or word in _MESH_OUTPUTS for word in words)
        directions = ["input"] * (not is_stream and ("out" not in words or "in" in words))
        directions += ["output"] * (is_stream or "out" in words or "inout" in words)
        unvisited = dict(structs)
        for each in (reached := [parameter]):
            reached += [m for word in _with_aliases(each.words, found) for m in unvisited.pop(word, ())]
            if each.is_located:
                yield from ((direction, each.name) for direction in directions)


def semantic(text: str, is_located: bool) -> Semantic:
    """`texcoord` is `TEXCOORD0`."""
    name = text.rstrip("0123456789")
    return Semantic(f"{name.upper()}{int(text.removeprefix(name) or 0)}", is_located)


def alignments(code: str) -> dict[str, int]:
    """`code` is preprocessed GLSL. Without a word on it, a buffer reference is aligned to 16 bytes."""
    return {
        found.block: int(match[1])
        if (match := re.search(r"buffer_reference_align = (\d+)", found.text))
        else 16
        for found in glsl_globals(code)
        if found.block and "buffer_reference" in found.text.split()
    }
