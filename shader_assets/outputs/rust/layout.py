"""Prints a set's host structs, binding numbers and pipeline tables as Rust."""

import math
from collections.abc import Iterator

from shader_assets.outputs.host import declarations, rows, tree
from shader_assets.outputs.host.model import ReflectedSet
from shader_assets.outputs.rust import support, syntax

_SCALARS = {tree.BOOL: "bool", tree.SIZE: "usize", tree.TEXT: "&'static str"}
_DERIVE = "#[derive(Clone, Copy, Debug, PartialEq)]"


def lines(reflected: ReflectedSet) -> Iterator[str]:
    """Yields the lines of Rust for a set's layouts, after the module `shader_assets` that they rely on."""
    namespaces, used_types = declarations.of_set(reflected, syntax.NAMING)
    yield from (syntax.ALLOW, "pub mod shader_assets {")
    is_dxil = reflected.set.is_dxil
    for row in rows.FOR_DIRECT3D if is_dxil else rows.FOR_VULKAN:
        yield from (f"    {_DERIVE}", f"    pub struct {row.name} {{")
        yield from (f"        pub {name}: {_type(type)}," for name, type in row.columns)
        yield "    }"
    yield support.FIND_BINDING.format(row=(rows.REGISTER_BINDING if is_dxil else rows.NAMED_BINDING).name)
    yield from (support.BYTES, *map(support.for_host_type, used_types), "}")
    text = syntax.string(declarations.layout_id(reflected))
    yield from ("", support.LAYOUT_ID.format(allow=syntax.ALLOW, text=text))
    for namespace in namespaces:
        yield from ("", syntax.ALLOW, *_item(namespace, ""))


def _item(item: tree.Item, root: str) -> list[str]:
    """Returns the lines of Rust for one declaration.

    `root` is the path from the item's Rust module up to the set's, such as `super::super::`.
    """
    match item:
        case tree.Constant(name, value, type, note):
            return [_noted(f"pub const {name}: {_type(type)} = {_literal(value)};", note)]
        case tree.Namespace(name, items):
            inside = [f"    {line}" for inner in items for line in _item(inner, f"{root}super::")]
            return [f"pub mod {name} {{", *inside, "}"]
        case tree.NamespaceAlias(name, sibling):
            return [f"pub use self::{sibling} as {name};"]
        case tree.StructAlias(name, definition):
            return [f"pub use {root}{'::'.join(definition)} as {name};"]
        case tree.ElementAlias():
            return [_noted(f"pub type {item.name} = {_type(item.type)};", item.note)]
        case tree.Table():
            return list(_table(item, f"{root}shader_assets::{item.row.name}"))
        case tree.StringArray(name, texts):
            return [f"pub const {name}: [&str; {len(texts)}] = [{', '.join(map(syntax.string, texts))}];"]
        case tree.FeatureFunctions():  # Each crate of Vulkan bindings spells the members in its own way.
            return []
        case tree.HostStruct():
            return list(_struct(item, f"{root}shader_assets"))


def _table(table: tree.Table, row: str) -> Iterator[str]:
    """Yields the lines that define a table as a constant array. `row` is the path of its rows' type."""
    yield f"pub const {table.name}: [{row}; {len(table.rows)}] = ["
    for values in table.rows:
        cells = [f"{key}: {_literal(v)}" for (key, _), v in zip(table.row.columns, values, strict=True)]
        yield f"    {row} {{ {', '.join(cells)} }},"
    yield "];"


def _struct(struct: tree.HostStruct, support_module: str) -> Iterator[str]:
    """Yields the lines that define a struct, with its default, conversion to bytes and layout asserts.

    `support_module` is the path from there to the generated module `shader_assets`.
    """
    name, packed, trait = struct.name, struct.packed, f"{support_module}::Bytes"
    yield f"#[repr(C, packed({struct.alignment}))]" if packed else "#[repr(C)]"
    yield _DERIVE
    yield f"pub struct {name} {{"
    yield from (_noted(f"    pub {field.name}: {_type(field.type)},", field.note) for field in struct.fields)
    yield "}"
    # Deriving Default stops at arrays of 32, and would not know the specialization defaults.
    yield f"impl {name} {{"
    yield "    pub const DEFAULT: Self = Self {"
    yield from (f"        {field.name}: {_value(field.type, field.default)}," for field in struct.fields)
    yield "    };"
    yield f"    pub fn to_bytes(&self) -> [u8; {struct.size}] {{ {support_module}::to_bytes(self) }}"
    for field in struct.fields:
        for bits in field.bits:
            yield from _accessors(field, bits)
        if field.setter:
            yield from _setter(field.setter, field)
    yield from ("}", f"impl {trait} for {name} {{", "    fn write_bytes(&self, out: &mut [u8]) {")
    for field in struct.fields:
        # The braces make a copy, since a packed struct lends no field.
        value = f"{{ self.{field.name} }}" if packed else f"self.{field.name}"
        yield f"        {trait}::write_bytes(&{value}, &mut out[{field.offset}..]);"
    yield from ("    }", "}")
    yield f"impl ::core::default::Default for {name} {{ fn default() -> Self {{ Self::DEFAULT }} }}"
    for field in struct.fields:
        if not field.padding:
            yield f"const _: () = assert!(::core::mem::offset_of!({name}, {field.name}) == {field.offset});"
    yield f"const _: () = assert!(::core::mem::size_of::<{name}>() == {struct.size});"


def _accessors(field: tree.Field, bits: tree.BitField) -> Iterator[str]:
    """Yields the lines of the getter and the setter for the bit field `bits` inside `field`."""
    type, word, (left, right) = _type(bits.type), f"self.{field.name}", bits.read_shifts
    read = f"(({word} as {type}) << {left}) >> {right}"
    merged = f"({word} as u64 & !{bits.mask:#x}) | ((bits as u64) << {bits.shift} & {bits.mask:#x})"
    yield f"    pub fn {bits.getter}(&self) -> {type} {{ {read} }}"
    yield f"    pub fn {bits.setter}(&mut self, bits: {type}) {{"
    yield from (f"        {word} = ({merged}) as {_type(field.type)};", "    }")


def _setter(setter: tree.ElementSetter, last: tree.Field) -> Iterator[str]:
    """Yields the lines of the method that writes an array's element. `last` is the field of the last one."""
    levels = list(enumerate(setter.levels))
    indexes = "".join(f"i{n}: usize, " for n, _ in levels)
    yield f"    pub fn {setter.name}(&mut self, {indexes}value: {_type(last.type)}) {{"
    yield f"        assert!({' && '.join(f'i{n} < {length}' for n, (length, _, _) in levels)});"
    for n, (length, _, field) in levels:
        if field:
            element = field + "".join(f"[i{inner}]" for inner, _ in levels[n:])
            yield f"        if i{n} < {length - 1} {{ self.{element}.value = value; return; }}"
    yield from (f"        self.{last.name} = value;", "    }")


def _type(type: tree.Type) -> str:
    """Returns a type as Rust writes it, such as `[f32; 3]`."""
    if isinstance(type, tree.Array):
        return f"[{_type(type.element)}; {type.length}]"
    if isinstance(type, tree.HostStruct):
        return type.name
    if isinstance(type, tree.MappedType):
        return syntax.type_path(type.name)
    return _SCALARS.get(type) or f"{type.kind[0]}{type.bits}"


def _value(type: tree.Type, value: int | float | None) -> str:
    """Returns the constant Rust expression for a field's initial value: `value`, or zeros if that is None."""
    if isinstance(type, tree.Array):
        return f"[{_value(type.element, None)}; {type.length}]"
    if isinstance(type, tree.HostStruct):
        return f"{type.name}::DEFAULT"
    if isinstance(type, tree.MappedType):
        return f"<{_type(type)}>::ZERO"
    if value is None:
        return "0.0" if type.kind == "float" else "0"
    if math.isfinite(value):
        return repr(value)
    return f"{_type(type)}::{'NAN' if math.isnan(value) else 'INFINITY' if value > 0 else 'NEG_INFINITY'}"


def _literal(value: tree.Value | tuple[int, ...]) -> str:
    """Returns the Rust literal for a value. A tuple becomes an array."""
    if isinstance(value, tuple):
        return str(list(value))
    return syntax.string(value) if isinstance(value, str) else str(value).lower()


def _noted(line: str, note: str) -> str:
    """Returns `line` with `note` as a trailing comment, if there is a note."""
    return f"{line} // {note}" if note else line
