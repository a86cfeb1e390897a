"""Repairs or refuses the code for which Slang 2026.12 writes HLSL with another meaning.

A repair changes the text, and keeps each line where it is, for the sake of `#line`.
"""

import re
from collections.abc import Sequence
from functools import partial

from msgspec import structs

from shader_assets.compilers.slang import compiler as slang
from shader_assets.compilers.slang import derivatives, precompiled, refusals
from shader_assets.compilers.slang.attempt import Attempt
from shader_assets.compilers.slang.repairs import BIT_FIELDS, may_leave_bits_unset
from shader_assets.compilers.slang.second_compile import HIDE_NAMES
from shader_assets.compilers.slang_to_dxil import constants
from shader_assets.compilers.slang_to_dxil.names import spelling
from shader_assets.errors import ShaderError
from shader_assets.layout.dxil.members import RESOURCE_TYPE
from shader_assets.source.calls import without_uncalled
from shader_assets.source.qualified import Qualified, qualified
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Module

_ELEMENT = r"(?:<(?:[^<>]|<[^<>]*>)*>)?"
_WRITABLE = rf"(?=RW|RasterizerOrdered)(?:{RESOURCE_TYPE})\b{_ELEMENT}"
_WRITABLE_VARIABLE = re.compile(rf"(?:globallycoherent\s+)?\b(?P<declaration>{_WRITABLE}\s+\w)")
_FROM_HEAP = rf"{_WRITABLE} ?\((?=ResourceDescriptorHeap\[)"
_NON_UNIFORM = "NonUniformResourceIndex"
_RESOURCE_ARRAY = re.compile(rf"\b(?:{RESOURCE_TYPE})\b{_ELEMENT}\s+(?P<name>\w+)\[")
_SPECIALIZED = (Op.SpecConstant, Op.SpecConstantTrue, Op.SpecConstantFalse)
_PACKED_STRUCT = re.compile(rf"\bstruct (\w+)\s*\{{[^{{}}]*{BIT_FIELDS[1:]}")


def mended(attempt: Attempt, hlsl: str, entries: Sequence[str]) -> tuple[str, bool]:
    """Returns Slang's HLSL with its faults repaired, and whether DXC must keep all arithmetic precise.

    `entries` are the entry points in it. Raises ShaderError for a fault that has no repair.
    """
    refusals.refuse_written_chains(attempt)
    constants.refuse_others(attempt)
    _refuse_by_spirv(attempt, hlsl)
    in_use = partial(_in_use, attempt, hlsl, entries)
    if volatile := in_use("volatile"):
        raise attempt.error(
            "for Direct3D, Slang drops `volatile`, and with it reads of such memory and loops that wait for "
            "it; read with an atomic operation, such as `InterlockedOr(value, 0, result)`",
            rf"\bvolatile\b[^;]*\b{volatile[0].name}\b|\bvolatile\b(?![\s\S]*\bvolatile\b)",
        )
    if any(_loses_coherence(found.items) for found in in_use("globallycoherent", "coherent")):
        hlsl = _all_coherent(attempt, hlsl)
    if "-obfuscate" in attempt.words and may_leave_bits_unset(attempt):
        raise ShaderError("Slang leaves bit fields unset, and with -obfuscate that cannot be repaired")
    # Slang keeps `precise` on a local or global variable, and loses it on a member, parameter or function.
    is_precise = bool(in_use("precise")) or any(map(precompiled.may_have_precise, attempt.precompiled))
    return _with_marked_indexes(_with_cleared_bit_fields(hlsl)), is_precise


def _in_use(attempt: Attempt, hlsl: str, entries: Sequence[str], *qualifiers: str) -> list[Qualified]:
    """Returns what the source declares with any of `qualifiers`, but for what `entries` cannot be using."""
    if not attempt.mentions(*qualifiers):
        return []
    live = without_uncalled(attempt.tokens, [*entries, *re.findall(r'patchconstantfunc\("(\w+)_', hlsl)])
    return [
        found
        for found in qualified(live, *qualifiers)
        if live.count(found.name) > 1
        or re.search(rf"(?:\b|_){spelling(found.name)}(?:_\d+)?\b", hlsl)
        or "-obfuscate" in attempt.words
    ]


def _refuse_by_spirv(attempt: Attempt, hlsl: str) -> None:
    """Raises ShaderError for the faults that HLSL text does not show, by compiling to SPIR-V as well.

    Those are a wrong derivative, an `Atomic` whose `load` or `store` is a plain one, and a specialization
    constant of a precompiled module. A shader that can have none of them is not compiled again.
    """
    has_derivatives = "DiffPair_" in hlsl or attempt.mentions("fwd_diff", "bwd_diff")
    access = r"\.\s*(?:load|store)\s*\("
    may_be_atomic = attempt.mentions("Atomic") and re.search(access, " ".join(attempt.tokens))
    if not (has_derivatives or may_be_atomic or (attempt.precompiled and "globalParams" in hlsl)):
        return
    words = slang.arguments(structs.replace(attempt.unit, target="vulkan1.3"))
    spirv = attempt.run([*(word for word in words if word not in HIDE_NAMES), "-O0"], attempt.read)[0]
    editor = Editor(Module.parse(spirv)) if spirv else None
    operations = (i.op for i in editor.module.instructions()) if editor else [Op.AtomicLoad]
    if may_be_atomic and not {Op.AtomicLoad, Op.AtomicStore}.isdisjoint(operations):
        raise attempt.error(
            "for Direct3D, Slang makes `load` and `store` of an `Atomic` plain accesses; "
            "use `or(0)` and `exchange`",
            access,
        )
    if editor:
        if any(i.op in _SPECIALIZED for i in editor.module.globals):
            raise attempt.error(constants.NOT_FIXED, r"\bimport\b")
        derivatives.refuse_wrong_ones(editor, attempt)
        if derivatives.mend_checkpoints(editor):
            raise attempt.error(derivatives.OUT_OF_RANGE, r"\bMaxIters\b")
    elif "DiffPair_" in hlsl:
        raise attempt.error(
            "Slang gets some derivatives wrong, and these cannot be checked, since that takes SPIR-V and the "
            "shader does not compile to it; move what only Direct3D has to another entry point",
            r"\b(?:fwd|bwd)_diff\b",
        )


def _loses_coherence(declaration: Sequence[str]) -> bool:
    """Returns whether Slang drops `globallycoherent` from a declaration: it keeps it only on a resource."""
    return "Handle" in " ".join(declaration) or not any(re.match(_WRITABLE, item) for item in declaration)


def _all_coherent(attempt: Attempt, hlsl: str) -> str:
    """Returns HLSL in which every writable resource is `globallycoherent`. Raises ShaderError."""
    # To DXC a cast of one of the heap's descriptors is not coherent, whatever variable takes it.
    hlsl = re.sub(rf"= {_FROM_HEAP}(?=[^;]*\]\);)", "= (", hlsl)
    if re.search(_FROM_HEAP, hlsl):
        raise attempt.error(
            "for Direct3D, Slang loses `globallycoherent` on this descriptor; make it a global resource",
            r"coherent\b",
        )
    return _WRITABLE_VARIABLE.sub(r"globallycoherent \g<declaration>", hlsl)


def _with_cleared_bit_fields(hlsl: str) -> str:
    """Returns HLSL in which each struct with bit fields starts at zero. Slang leaves them unset."""
    for struct in _PACKED_STRUCT.findall(hlsl):
        hlsl = re.sub(rf"(?m)^(\s+{struct} _S\d+);", rf"\1 = ({struct})0;", hlsl)
    return hlsl


def _with_marked_indexes(hlsl: str) -> str:
    """Returns HLSL in which every index of a descriptor is marked as non-uniform, if a mark could be lost.

    DXC heeds the mark only if it is the whole index, and not after arithmetic, a branch or a loop.
    """
    direct = re.findall(rf"\[{_NON_UNIFORM}\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\]", hlsl)
    if len(direct) == hlsl.count(_NON_UNIFORM):
        return hlsl
    declared = {match.start("name"): match["name"] for match in _RESOURCE_ARRAY.finditer(hlsl)}
    arrays = "|".join({*declared.values(), "ResourceDescriptorHeap", "SamplerDescriptorHeap"})
    pieces, depth, marked = [], 0, list[int]()
    for token in re.finditer(rf"\b(?:{arrays})\[|[\[\]]|\w+|[^\w\[\]]+", hlsl):
        text = token[0]
        if text.endswith("["):
            depth += 1
            if text != "[" and token.start() not in declared:
                marked.append(depth)
                text += f"{_NON_UNIFORM}("
        elif text == "]":
            if marked[-1:] == [depth]:
                text = ")]"
                marked.pop()
            depth -= 1
        pieces.append(text)
    return "".join(pieces)
