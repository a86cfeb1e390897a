"""A set's host structs and binding numbers for C++: `<set>_layout.h`."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from shader_assets.emit import cpp_syntax as syntax
from shader_assets.emit.cpp import array_name
from shader_assets.emit.host import declarations, tree
from shader_assets.emit.model import Generated, Reflected, SetName
from shader_assets.kinds import CPP_LAYOUT

_INCLUDES = "".join(f"#include <{name}>\n" for name in ("array", "cstddef", "cstdint", "limits"))

_TO_VULKAN = """\
// to_vulkan<VkDescriptorSetLayoutBinding>(table) and its like copy a table into Vulkan's own structs,
// so that this header need not include vulkan.h.
template <class Vk, std::size_t N>
constexpr std::array<Vk, N> to_vulkan(const std::array<SpecializationMapEntry, N>& rows) {
    std::array<Vk, N> result{};
    std::size_t n = 0;
    for (const auto& row : rows) result[n++] = Vk{row.id, row.offset, row.size};
    return result;
}

template <class Vk, std::size_t N>
constexpr std::array<Vk, N> to_vulkan(const std::array<PushConstantRange, N>& rows) {
    std::array<Vk, N> result{};
    std::size_t n = 0;
    for (const auto& row : rows) result[n++] = Vk{row.stage_flags, row.offset, row.size};
    return result;
}

template <class Vk, std::size_t N>
constexpr std::array<Vk, N> to_vulkan(
    const std::array<DescriptorSetLayoutBinding, N>& rows, std::uint32_t unbounded_count = 0) {
    std::array<Vk, N> result{};
    std::size_t n = 0;
    for (const auto& row : rows) {
        const auto type = static_cast<decltype(Vk::descriptorType)>(row.descriptor_type);
        const auto count = row.unbounded ? unbounded_count : row.count;
        result[n++] = Vk{row.binding, type, count, row.stage_flags, nullptr};
    }
    return result;
}
"""

_SCALARS = {
    tree.Scalar("float", 32): "float",
    tree.Scalar("float", 64): "double",
    tree.BOOL: "bool",
    tree.SIZE: "std::size_t",
    tree.TEXT: "const char*",
}


def file(set: SetName, modules: Sequence[Reflected], pipelines: declarations.Pipelines) -> Generated:
    syntax.namespace(set)
    declarations.check(modules, pipelines, array_name, "C++")
    return Generated(
        set.name + CPP_LAYOUT.suffixes[0],
        (set, modules, pipelines),
        partial(_render, set, modules, pipelines),
    )


def _render(set: SetName, modules: Sequence[Reflected], pipelines: declarations.Pipelines) -> bytes:
    lines = []
    for group in declarations.of_set(modules, pipelines, array_name, syntax.spell):
        lines += [f"namespace {group.name} {{", ""]
        for item in group.items:
            lines += [*_item(item), ""]
        lines += [f"}}  // namespace {group.name}", ""]
    return syntax.header(set, "LAYOUT", f"{_INCLUDES}\n{_shared_types()}", "\n".join(lines))


def _shared_types() -> str:
    guard = "SHADER_ASSETS_LAYOUT_TYPES"
    lines = [f"#ifndef {guard}", f"#define {guard}", "namespace shader_assets {", ""]
    for row in tree.ROWS:
        columns = (f"    {_declarator(type, name)};" for name, type in row.columns)
        lines += [f"struct {row.name} {{", *columns, "};", ""]
    return "\n".join([*lines, _TO_VULKAN, "}  // namespace shader_assets", "#endif", ""])


def _item(item: tree.Item) -> Iterator[str]:
    match item:
        case tree.Namespace(name, items):
            yield f"namespace {name} {{"
            yield from (f"    {line}" for inner in items for line in _item(inner))
            yield "}"
        case tree.NamespaceAlias(name, sibling):
            yield f"namespace {name} = {sibling};"
        case tree.TypeAlias(name, type, note):
            yield _noted(f"using {name} = {_declarator(type, '')};", note)
        case tree.Constant(name, value, type, note):
            yield _noted(f"inline constexpr {_declarator(type, name)} = {_literal(value)};", note)
        case tree.Table(name, row, rows):
            start = f"inline constexpr std::array<::shader_assets::{row.name}, {len(rows)}> {name} = "
            if rows:
                yield from (start + "{{", *(f"    {_literal(values)}," for values in rows), "}};")
            else:
                yield start + "{};"
        case tree.HostStruct():
            yield from _record(item)


def _record(record: tree.HostStruct) -> Iterator[str]:
    if record.packed:
        yield f"#pragma pack(push, {record.alignment})"
    yield f"struct {record.name} {{"
    names = frozenset(field.name for field in record.fields)
    has_defaults = any(field.default is not None for field in record.fields)
    for field in record.fields:
        value = f" = {_default(field)}" if has_defaults else ""
        yield _noted(f"    {_declarator(field.type, field.name, names)}{value};", field.note)
    yield "};"
    if record.packed:
        yield "#pragma pack(pop)"
    for field in record.fields:
        if not field.padding:
            yield f"static_assert(offsetof({record.name}, {field.name}) == {field.offset});"
    yield f"static_assert(sizeof({record.name}) == {record.size});"


def _declarator(type: tree.Type, name: str, hidden: frozenset[str] = frozenset()) -> str:
    """Declares `name`, where members called `hidden` would hide types of the same names."""
    if isinstance(type, tree.Array):
        return _declarator(type.element, f"{name}[{type.length}]", hidden)
    if isinstance(type, tree.HostStruct):
        spelling = f"struct {type.name}" if type.name in hidden else type.name
    else:
        spelling = _SCALARS.get(type) or f"std::{type.kind}{type.bits}_t"
    return f"{spelling} {name}" if name[:1] not in "[" else spelling + name


def _default(field: tree.Field) -> str:
    value = field.default
    if value is None:
        return "{}"
    if isinstance(value, int):
        return _literal(value)
    if math.isfinite(value):
        return f"{value!r}f" if field.type.size == 4 else repr(value)
    limits = f"std::numeric_limits<{_declarator(field.type, '')}>"
    return (
        f"{limits}::quiet_NaN()" if math.isnan(value) else f"{'-' if value < 0 else ''}{limits}::infinity()"
    )


def _literal(value: tree.Value | tuple[tree.Value, ...]) -> str:
    if isinstance(value, tuple):
        return f"{{{', '.join(map(_literal, value))}}}"
    if isinstance(value, str):
        return syntax.string(value)
    if value == -(2**63):  # Its magnitude fits no signed type.
        return f"{value + 1} - 1"
    return f"{value}u" if value >= 2**63 else str(value).lower()


def _noted(line: str, note: str) -> str:
    return f"{line}  // {note}" if note else line
