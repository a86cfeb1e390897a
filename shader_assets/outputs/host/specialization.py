"""Builds the host struct of a module's specialization constants, with its defaults and map entries."""

import struct
from collections.abc import Sequence

from shader_assets.layout.model import SpecConstant
from shader_assets.outputs.host.names import Sanitize, Scope
from shader_assets.outputs.host.rows import MAP_ENTRY
from shader_assets.outputs.host.structs import Structs, host_scalar
from shader_assets.outputs.host.tree import Constant, Field, Item, Namespace, Table
from shader_assets.spirv.type_names import parse_type, round_up


def declare(constants: Sequence[SpecConstant], structs: Structs, sanitize: Sanitize) -> list[Item]:
    """Adds the struct `Specialization` to `structs`, and returns `spec_ids` and `specialization_entries`.

    Constants without an id are left out, and so is any of the three declarations that would be empty.
    """
    settable = [(constant.id, constant) for constant in constants if constant.id is not None]
    names = Scope(sanitize).claim_all([constant.name for _, constant in settable])
    ids = tuple(Constant(name, id) for name, (id, _) in zip(names, settable, strict=True))
    fields: dict[int, Field] = {}  # Constants may share an id, and Vulkan takes each id once.
    end = 0
    for name, (id, constant) in zip(names, settable, strict=True):
        type, default = host_scalar(parse_type(constant.type)), _default(constant)
        if type and default is not None and id not in fields:
            fields[id] = Field(name, type, round_up(end, type.size), constant.type, default)
            end = fields[id].offset + type.size
    items: list[Item] = [Namespace("spec_ids", ids)] if ids else []
    if fields:
        structs.add("Specialization", list(fields.values()))
        entries = tuple((id, field.offset, field.type.size) for id, field in fields.items())
        items.append(Table("specialization_entries", MAP_ENTRY, entries))
    return items


def _default(constant: SpecConstant) -> int | float | None:
    """Returns a specialization constant's default as its host field holds it: a 16-bit float as its bits.

    None means that the constant gets no field, so the shader keeps its own default.
    """
    value = constant.default
    if value is None or isinstance(value, tuple):
        return None
    if constant.type in ("float32", "float64"):
        return float(value)
    if constant.type == "float16":
        return int.from_bytes(struct.pack("<e", float(value)), "little")
    if constant.type == "bfloat16":
        return int.from_bytes(struct.pack("<f", float(value))[2:], "little")
    return int(value) if isinstance(value, int) else None
