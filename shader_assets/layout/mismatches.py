"""Finds where two stages disagree on an input, a payload, an image or a block, and words the messages.

Each message is about the later stage ("here"). A parameter `other` is the name of the earlier stage's module.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import Literal

from msgspec import structs

from shader_assets.errors import Diagnostic
from shader_assets.layout.model import Descriptor, Image, Member, Payload, PushBlock, Variable
from shader_assets.layout.reflection.varyings import locations_taken
from shader_assets.layout.stages import Stage
from shader_assets.spirv.type_names import TypeName, parse_type

# The names that Slang and DXC give a block's type. Both store a matrix's transpose in SPIR-V.
_TRANSPOSING = re.compile(r"^type\.|_(std140|std430|natural|scalar|c)$")

_Mismatch = tuple[str, Literal["error", "warning"]] | None
"""The end of a message that starts with an input's name, and its level. None if the input is right."""


def input_mismatches(producer: Stage, consumer: Stage) -> Iterator[Diagnostic]:
    """Yields an error or warning for each way in which an input of `consumer` misses its output.

    `producer` is the stage before. Vulkan joins the two by location and component alone, so besides types
    this checks semantics, and the names of variables that `auto_bind` numbered.
    """
    return _mismatches(producer, consumer, _semantic_mismatch, _auto_bind_mismatch, _type_mismatch)


def auto_bind_mismatches(producer: Stage, consumer: Stage) -> Iterator[Diagnostic]:
    """Yields those of the `input_mismatches` that come from the locations which `auto_bind` chose."""
    return _mismatches(producer, consumer, _auto_bind_mismatch)


def _mismatches(
    producer: Stage, consumer: Stage, *checks: Callable[[Variable, Variable | None, Stage], _Mismatch]
) -> Iterator[Diagnostic]:
    """Yields what each of `checks` says of each input of `consumer`, and of the output at its location."""
    outputs = {(output.location, output.component): output for output in producer.entry.outputs}
    for check in checks:
        for wanted in consumer.entry.inputs:
            if found := check(wanted, outputs.get((wanted.location, wanted.component)), producer):
                text = f"{_place(wanted)}: input `{wanted.name}` {found[0]}"
                yield Diagnostic(text, consumer.module, level=found[1])


def _type_mismatch(wanted: Variable, given: Variable | None, producer: Stage) -> _Mismatch:
    """Returns an error if the input `wanted` has no output at its location, or one of another type.

    `given` is the output of `producer` at that location and component, if there is one.
    """
    if given is None:
        near = next((output for output in producer.entry.outputs if _covers(output, wanted.location)), None)
        hint = f" (`{near.name}` is {_per_vertex(near)} at {_place(near)})" if near else ""
        return f"has no matching output in {producer.module}{hint}", "error"
    here, there = _interface_type(wanted), _interface_type(given)
    if here != there:
        return f"is {here}, but output `{given.name}` is {there} in {producer.module}", "error"
    return None


def _semantic_mismatch(wanted: Variable, given: Variable | None, producer: Stage) -> _Mismatch:
    """Returns a mismatch if the input `wanted` has another semantic than `given`, the output that feeds it.

    Compilers number locations in order of declaration, whatever the semantics. It is an error if `producer`
    writes the wanted semantic elsewhere, and a warning if it lacks it. Where both variables have a
    `vk::location`, the first is only a warning and the second is accepted.
    """
    if not (given and given.semantic and wanted.semantic) or given.semantic == wanted.semantic:
        return None
    text = f"is {wanted.semantic}, but output `{given.name}` is {given.semantic} in {producer.module}"
    is_explicit = wanted.located and given.located
    meant = next((output for output in producer.entry.outputs if output.semantic == wanted.semantic), None)
    if meant is None:
        return None if is_explicit else (f"{text}, which has no {wanted.semantic}", "warning")
    text += f", whose {meant.semantic} is at {_place(meant)}"
    advice = "declare the same members in both stages, or use `vk::location`"
    return (text, "warning") if is_explicit else (f"{text}; {advice}", "error")


def _auto_bind_mismatch(wanted: Variable, given: Variable | None, producer: Stage) -> _Mismatch:
    """Returns a mismatch if `auto_bind` has joined the input `wanted` to an output `given` of another name.

    It is an error if `producer` has an output of the input's name elsewhere, and otherwise a warning.
    """
    meant = next((output for output in producer.entry.outputs if _have_same_name(wanted, output)), None)
    other = given or meant
    if not (other and (other.assigned_as or wanted.assigned_as)) or (
        given and _have_same_name(wanted, given)
    ):
        return None
    where = f"whose `{meant.name}` is at {_place(meant)}" if meant else "which has none of its name"
    advice = "`auto_bind` numbers each stage alone, so write their locations"
    text = (
        f"reads {f'output `{given.name}`' if given else 'no output'} of {producer.module}, {where}; {advice}"
    )
    return text, "error" if meant else "warning"


def _have_same_name(a: Variable, b: Variable) -> bool:
    """Returns whether GLSL would match an input and an output by name, ignoring a block's instance name."""
    if a.assigned_as and b.assigned_as:
        return a.assigned_as == b.assigned_as
    return a.name.rpartition(".")[2] == b.name.rpartition(".")[2]


def payload_mismatch(own: Payload, sent: Payload, other: str) -> str:
    """Returns a message on how the incoming payload `own` differs from `sent`, or "" if they agree.

    `other` names the module that sends. The members' types must agree in order. Their names matter only where
    both sides have the same ones in another order.
    """
    is_reordered = own.parts != sent.parts and sorted(own.parts) == sorted(sent.parts)
    for here, there in zip_longest(own.parts, sent.parts):
        if not (here and there) or here[1] != there[1] or (is_reordered and here != there):
            payload = f"{own.kind} payload" + (f" `{own.type_name}`" if own.type_name else "")
            return f"its {payload} has {_part_text(here)} where {other} sends {_part_text(there)}"
    return ""


def _part_text(part: tuple[str, str] | None) -> str:
    """Returns a payload member's type and path for a message. None, a missing member, gives "nothing"."""
    if part is None:
        return "nothing"
    return f"{part[1]} `{part[0]}`" if part[0] else part[1]


def _place(variable: Variable) -> str:
    """Returns a variable's location for a message, with its component if that is not 0."""
    component = f", component {variable.component}" if variable.component else ""
    return f"location {variable.location}{component}"


def _per_vertex(variable: Variable) -> TypeName:
    """Returns an input's or output's type for one vertex or primitive, without the array around that."""
    declared = parse_type(variable.type)
    return structs.replace(declared, lengths=declared.lengths[1:]) if variable.arrayed else declared


def _interface_type(variable: Variable) -> str:
    """Returns the text that must be equal for an output and its input, such as `float32x3 per patch`.

    Interpolation is left out, since the fragment stage alone decides it.
    """
    rate = " per patch" if variable.patch else " per primitive" if variable.per_primitive else ""
    return f"{_per_vertex(variable)}{rate}"


def _covers(variable: Variable, location: int) -> bool:
    """Returns whether `location` is among those that a variable takes. An array or a matrix takes several."""
    kind = _per_vertex(variable)
    count = locations_taken(kind.bits, kind.rows, kind.columns, kind.lengths)
    return variable.location <= location < variable.location + count


def descriptor_mismatches(own: Descriptor, theirs: Descriptor, other: str) -> Iterator[str]:
    """Yields a message for each way in which two stages' descriptors at one binding disagree.

    `theirs` is in the module `other`. The two must have types that can share a binding. It compares image
    view types, and the members of uniform blocks and of storage blocks that have one type name.
    """
    # An array of images may hold several kinds, and a storage buffer may be read as another block.
    if own.image and theirs.image and own.count == theirs.count == 1:
        here, there = _view_type(own.image), _view_type(theirs.image)
        if here != there:
            yield f"`{own.name}` is a {here} image here, but `{theirs.name}` is a {there} image in {other}"
    if own.type == "uniform_buffer" or (own.type_name and own.type_name == theirs.type_name):
        yield from block_mismatches(own, theirs, other)


def _view_type(image: Image) -> str:
    """Returns what an image view must match in a shader's image, such as `2D array float32`."""
    flags = {"array": image.arrayed, "multisampled": image.multisampled}
    return " ".join([image.dim, *(flag for flag, has in flags.items() if has), image.sampled_type])


def block_mismatches(
    own: Descriptor | PushBlock, theirs: Descriptor | PushBlock, other: str
) -> Iterator[str]:
    """Yields a message for each member of block `own` that disagrees with `theirs`, in the module `other`.

    Each stage may declare only a part of a block, under its own names, if the parts agree where they overlap.
    """
    flip = _stores_transposed(own) != _stores_transposed(theirs)
    return _member_mismatches(own.members or (), theirs.members or (), own.name, theirs.name, other, flip)


def _stores_transposed(block: Descriptor | PushBlock) -> bool:
    """Returns whether a block comes from Slang or DXC, whose SPIR-V has each matrix transposed.

    The block's type name tells.
    """
    return bool(_TRANSPOSING.search(block.type_name or ""))


def _member_mismatches(
    own: Sequence[Member], theirs: Sequence[Member], path: str, their_path: str, other: str, flip: bool
) -> Iterator[str]:
    """Yields a message for each of the members `own` that overlaps one of `theirs` and is laid out otherwise.

    It descends into structs. `path` and `their_path` name the two enclosing blocks or structs, and `other`
    the module of `theirs`. `flip` says that only one side stores its matrices transposed.
    """
    if _is_one_struct(own) and not _starts_with_struct(theirs):
        own, path = own[0].members or (), f"{path}.{own[0].name}"
    elif _is_one_struct(theirs) and not _starts_with_struct(own):
        theirs, their_path = theirs[0].members or (), f"{their_path}.{theirs[0].name}"
    by_name = {member.name: member for member in theirs}
    by_offset = {member.offset: member for member in theirs}
    for member in own:
        match = by_offset.get(member.offset) or next((m for m in theirs if _overlap(member, m)), None)
        same_name = by_name.get(member.name)
        # Two stages may each have their own `scale`, but not a `scale` where the other has something else.
        if match and same_name and not re.fullmatch(r"member\d+", member.name):
            match = same_name
        if match is None:
            continue
        name, their_name = f"{path}.{member.name}", f"{their_path}.{match.name}"
        if member.offset != match.offset or _memory_format(member, flip) != _memory_format(match, False):
            here, there = _member_text(member), _member_text(match)
            yield f"`{name}` is {here} here, but `{their_name}` is {there} in {other}"
        elif member.members and match.members:
            yield from _member_mismatches(member.members, match.members, name, their_name, other, flip)


def _is_one_struct(members: Sequence[Member]) -> bool:
    """Returns whether a block's only member is a struct, as when it comes from a shared header."""
    return len(members) == 1 and _starts_with_struct(members)


def _starts_with_struct(members: Sequence[Member]) -> bool:
    """Returns whether the member at offset 0 is a struct."""
    return any(member.type == "struct" and member.offset == 0 for member in members)


def _overlap(a: Member, b: Member) -> bool:
    """Returns whether two members share any byte."""
    return a.offset < b.offset + b.size and b.offset < a.offset + a.size


def _memory_format(member: Member, flip: bool) -> object:
    """Returns how a member is stored, as a tuple to compare with another member's.

    It has the scalar type, rows, columns, matrix order, array lengths and strides. The outermost array's
    length is left out, since a stage may see fewer elements. With `flip`, a matrix counts as its transpose.
    """
    kind = parse_type(member.type)
    rows, columns, by_rows = kind.rows, kind.columns, member.matrix_layout == "row-major"
    if flip and member.matrix_layout:
        rows, columns, by_rows = columns, rows, not by_rows
    return kind.scalar, rows, columns, by_rows, member.matrix_stride, kind.lengths[1:], member.strides


def _member_text(member: Member) -> str:
    """Returns a member's type and place for a message, as in `float32[4] at offset 16 with stride 16`."""
    order = f"{member.matrix_layout} " if member.matrix_layout else ""
    stride = member.array_stride or member.matrix_stride
    return f"{order}{member.type} at offset {member.offset}" + (f" with stride {stride}" if stride else "")
