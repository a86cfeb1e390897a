"""The Rust for a set's host structs and binding numbers."""

import math
from collections.abc import Iterator, Sequence

from shader_assets.emit import rust_syntax as syntax
from shader_assets.emit.host import declarations, tree
from shader_assets.emit.model import Reflected

_SCALARS = {tree.BOOL: "bool", tree.SIZE: "usize", tree.TEXT: "&'static str"}
_DERIVE = "#[derive(Clone, Copy, Debug, PartialEq)]"


def lines(modules: Sequence[Reflected], pipelines: declarations.Pipelines) -> Iterator[str]:
    yield from (syntax.ALLOW, "pub mod shader_assets {")
    for row in tree.ROWS:
        yield from (f"    {_DERIVE}", f"    pub struct {row.name} {{")
        yield from (f"        pub {name}: {_type(type)}," for name, type in row.columns)
        yield "    }"
    yield "}"
    for group in declarations.of_set(modules, pipelines, syntax.array_name, syntax.spell):
        yield from ("", syntax.ALLOW, *_item(group, 0))


def _item(item: tree.Item, depth: int) -> Iterator[str]:
    match item:
        case tree.Namespace(name, items):
            yield f"pub mod {name} {{"
            yield from (f"    {line}" for inner in items for line in _item(inner, depth + 1))
            yield "}"
        case tree.NamespaceAlias(name, sibling):
            yield f"pub use self::{sibling} as {name};"
        case tree.TypeAlias(name, type, note):
            yield _noted(f"pub type {name} = {_type(type)};", note)
        case tree.Constant(name, value, type, note):
            yield _noted(f"pub const {name}: {_type(type)} = {_literal(value)};", note)
        case tree.Table(name, row, rows):
            path = f"{'super::' * depth}shader_assets::{row.name}"
            yield f"pub const {name}: [{path}; {len(rows)}] = ["
            for values in rows:
                cells = (f"{key}: {_literal(v)}" for (key, _), v in zip(row.columns, values, strict=True))
                yield f"    {path} {{ {', '.join(cells)} }},"
            yield "];"
        case tree.HostStruct():
            yield from _record(item)


def _record(record: tree.HostStruct) -> Iterator[str]:
    name = record.name
    yield f"#[repr(C, packed({record.alignment}))]" if record.packed else "#[repr(C)]"
    yield _DERIVE
    yield f"pub struct {name} {{"
    yield from (_noted(f"    pub {field.name}: {_type(field.type)},", field.note) for field in record.fields)
    yield "}"
    # Deriving Default stops at arrays of 32, and would not know the specialization defaults.
    yield f"impl {name} {{"
    yield "    pub const DEFAULT: Self = Self {"
    yield from (f"        {field.name}: {_value(field.type, field.default)}," for field in record.fields)
    yield from ("    };", "}")
    yield f"impl ::core::default::Default for {name} {{ fn default() -> Self {{ Self::DEFAULT }} }}"
    for field in record.fields:
        if not field.padding:
            yield f"const _: () = assert!(::core::mem::offset_of!({name}, {field.name}) == {field.offset});"
    yield f"const _: () = assert!(::core::mem::size_of::<{name}>() == {record.size});"


def _type(type: tree.Type) -> str:
    if isinstance(type, tree.Array):
        return f"[{_type(type.element)}; {type.length}]"
    if isinstance(type, tree.HostStruct):
        return type.name
    return _SCALARS.get(type) or f"{type.kind[0]}{type.bits}"


def _value(type: tree.Type, value: int | float | None) -> str:
    if isinstance(type, tree.Array):
        return f"[{_value(type.element, None)}; {type.length}]"
    if isinstance(type, tree.HostStruct):
        return f"{type.name}::DEFAULT"
    if value is None:
        return "0.0" if type.kind == "float" else "0"
    if math.isfinite(value):
        return repr(value)
    return f"{_type(type)}::{'NAN' if math.isnan(value) else 'INFINITY' if value > 0 else 'NEG_INFINITY'}"


def _literal(value: tree.Value | tuple[int, ...]) -> str:
    if isinstance(value, tuple):
        return str(list(value))
    return syntax.string(value) if isinstance(value, str) else str(value).lower()


def _noted(line: str, note: str) -> str:
    return f"{line} // {note}" if note else line
