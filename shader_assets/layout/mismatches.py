"""How two stages can disagree on a location, payload or block. Each sentence is about the later stage."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from msgspec import structs

from shader_assets.layout.model import Descriptor, EntryPoint, Image, Member, Payload, PushBlock, Variable
from shader_assets.layout.reflection.varyings import locations_taken
from shader_assets.spirv.type_names import TypeName, parse_type

# The names that Slang and DXC give a block's type. Both store a matrix's transpose in SPIR-V.
_TRANSPOSING = re.compile(r"^type\.|_(std140|std430|natural|scalar|c)$")


def wiring_mismatches(producer: EntryPoint, other: str, consumer: EntryPoint) -> Iterator[str]:
    """Each input of `consumer` that no output of `producer`, in the file `other`, matches."""
    outputs = {(output.location, output.component): output for output in producer.outputs}
    for wanted in consumer.inputs:
        given = outputs.get((wanted.location, wanted.component))
        here = f"{_place(wanted)}: input `{wanted.name}`"
        if given is None:
            near = next((output for output in producer.outputs if _covers(output, wanted.location)), None)
            hint = f" (`{near.name}` is {_per_vertex(near)} at {_place(near)})" if near else ""
            yield f"{here} has no matching output in {other}{hint}"
        elif _describe(given) != _describe(wanted):
            yield f"{here} is {_describe(wanted)}, but output `{given.name}` is {_describe(given)} in {other}"


def semantic_mismatches(producer: EntryPoint, other: str, consumer: EntryPoint) -> Iterator[tuple[str, bool]]:
    """Each input that reads another semantic than its own, and whether that is certain to be a fault.

    Vulkan joins stages by location alone, and compilers number those in order of declaration.
    """
    outputs = {(output.location, output.component): output for output in producer.outputs}
    for wanted in consumer.inputs:
        given = outputs.get((wanted.location, wanted.component))
        if not (given and given.semantic and wanted.semantic) or given.semantic == wanted.semantic:
            continue
        text = (
            f"{_place(wanted)}: input `{wanted.name}` is {wanted.semantic}, "
            f"but output `{given.name}` is {given.semantic} in {other}"
        )
        is_chosen = wanted.located and given.located
        if meant := next((output for output in producer.outputs if output.semantic == wanted.semantic), None):
            advice = "" if is_chosen else "; declare the same members in both stages, or use `vk::location`"
            yield f"{text}, whose {meant.semantic} is at {_place(meant)}{advice}", not is_chosen
        elif not is_chosen:
            yield f"{text}, which has no {wanted.semantic}", False


def assignment_mismatches(
    producer: EntryPoint, other: str, consumer: EntryPoint
) -> Iterator[tuple[str, bool]]:
    """Each input that `auto_bind` has joined to an output of another name, and whether it is surely wrong."""
    outputs = {(output.location, output.component): output for output in producer.outputs}
    for wanted in consumer.inputs:
        given = outputs.get((wanted.location, wanted.component))
        if not (given and (given.assigned_as or wanted.assigned_as)) or _are_namesakes(wanted, given):
            continue
        meant = next((output for output in producer.outputs if _are_namesakes(wanted, output)), None)
        where = f"whose `{meant.name}` is at {_place(meant)}" if meant else "which has none of its name"
        text = f"{_place(wanted)}: input `{wanted.name}` reads output `{given.name}` of {other}, {where}"
        yield f"{text}; `auto_bind` numbers each stage alone, so write their locations", meant is not None


def _are_namesakes(a: Variable, b: Variable) -> bool:
    if a.assigned_as and b.assigned_as:
        return a.assigned_as == b.assigned_as
    return a.name.rpartition(".")[2] == b.name.rpartition(".")[2]


def payload_mismatch(own: Payload, sent: Payload, other: str) -> str:
    """How a payload differs from the one that `other` sends. Empty if they agree.

    Names matter only where both sides have the same ones in another order.
    """
    is_reordered = own.parts != sent.parts and sorted(own.parts) == sorted(sent.parts)
    for here, there in zip_longest(own.parts, sent.parts):
        if not (here and there) or here[1] != there[1] or (is_reordered and here != there):
            name = f" `{own.type_name}`" if own.type_name else ""
            return f"its {own.kind} payload{name} has {_part(here)} where {other} sends {_part(there)}"
    return ""


def _part(part: tuple[str, str] | None) -> str:
    if part is None:
        return "nothing"
    return f"{part[1]} `{part[0]}`" if part[0] else part[1]


def _place(variable: Variable) -> str:
    return f"location {variable.location}" + (
        f", component {variable.component}" if variable.component else ""
    )


def _per_vertex(variable: Variable) -> TypeName:
    declared = parse_type(variable.type)
    return structs.replace(declared, lengths=declared.lengths[1:]) if variable.arrayed else declared


def _describe(variable: Variable) -> str:
    """All that has to match. Interpolation need not: the fragment stage decides it."""
    rate = " per patch" if variable.patch else " per primitive" if variable.per_primitive else ""
    return f"{_per_vertex(variable)}{rate}"


def _covers(variable: Variable, location: int) -> bool:
    own = _per_vertex(variable)
    return 0 <= location - variable.location < locations_taken(own.bits, own.rows, own.columns, own.lengths)


def view_mismatches(own: Descriptor, theirs: Descriptor, other: str) -> Iterator[str]:
    """How two descriptors disagree, if they have one set and binding and types that can share it."""
    # An array of images may hold several kinds, and a storage buffer may be read as another block.
    if own.image and theirs.image and own.count == theirs.count == 1:
        here, there = _view_type(own.image), _view_type(theirs.image)
        if here != there:
            yield f"`{own.name}` is a {here} image here, but `{theirs.name}` is a {there} image in {other}"
    if own.type == "uniform_buffer" or (own.type_name and own.type_name == theirs.type_name):
        yield from block_mismatches(own, theirs, other)


def _view_type(image: Image) -> str:
    marks = {"array": image.arrayed, "multisampled": image.multisampled}
    return " ".join([image.dim, *(mark for mark, has in marks.items() if has), image.sampled_type])


def block_mismatches(
    own: Descriptor | PushBlock, theirs: Descriptor | PushBlock, other: str
) -> Iterator[str]:
    """Each stage may declare a part of a block, under its own names, if the parts agree where they meet."""
    flip = _transposes(own) != _transposes(theirs)
    yield from _member_mismatches(own.members or (), theirs.members or (), own.name, theirs.name, other, flip)


def _transposes(block: Descriptor | PushBlock) -> bool:
    return bool(_TRANSPOSING.search(block.type_name or ""))


def _member_mismatches(
    own: Sequence[Member], theirs: Sequence[Member], path: str, their_path: str, other: str, flip: bool
) -> Iterator[str]:
    if _is_wrapped(own) and not _starts_with_struct(theirs):
        own, path = own[0].members or (), f"{path}.{own[0].name}"
    elif _is_wrapped(theirs) and not _starts_with_struct(own):
        theirs, their_path = theirs[0].members or (), f"{their_path}.{theirs[0].name}"
    by_name = {member.name: member for member in theirs}
    by_offset = {member.offset: member for member in theirs}
    for member in own:
        rival = by_offset.get(member.offset) or next((m for m in theirs if _overlap(member, m)), None)
        namesake = by_name.get(member.name)
        # Two stages may each have their own `scale`, but not a `scale` where the other has something else.
        if rival and namesake and not re.fullmatch(r"member\d+", member.name):
            rival = namesake
        if rival is None:
            continue
        name, their_name = f"{path}.{member.name}", f"{their_path}.{rival.name}"
        if member.offset != rival.offset or _storage(member, flip) != _storage(rival, False):
            yield f"`{name}` is {_spelled(member)} here, but `{their_name}` is {_spelled(rival)} in {other}"
        elif member.members and rival.members:
            yield from _member_mismatches(member.members, rival.members, name, their_name, other, flip)


def _is_wrapped(members: Sequence[Member]) -> bool:
    """Whether they are one struct, as in a block whose members come from a header that the host shares."""
    return len(members) == 1 and _starts_with_struct(members)


def _starts_with_struct(members: Sequence[Member]) -> bool:
    return any(member.type == "struct" and member.offset == 0 for member in members)


def _overlap(a: Member, b: Member) -> bool:
    return a.offset < b.offset + b.size and b.offset < a.offset + a.size


def _storage(member: Member, flip: bool) -> object:
    """What decides a member's bytes. Its outermost length does not: a stage may see fewer elements."""
    kind = parse_type(member.type)
    rows, columns, by_rows = kind.rows, kind.columns, member.matrix_layout == "row-major"
    if flip and member.matrix_layout:
        rows, columns, by_rows = columns, rows, not by_rows
    return kind.scalar, rows, columns, by_rows, member.matrix_stride, kind.lengths[1:], member.strides


def _spelled(member: Member) -> str:
    order = f"{member.matrix_layout} " if member.matrix_layout else ""
    stride = member.array_stride or member.matrix_stride
    return f"{order}{member.type} at offset {member.offset}" + (f" with stride {stride}" if stride else "")
