"""Prints a set's host structs, binding numbers and pipeline tables as the C++ header `<set>_layout.h`."""

import math
from collections.abc import Container, Iterator, Sequence
from functools import partial
from hashlib import sha256

from shader_assets.kinds import CPP_LAYOUT
from shader_assets.outputs.cpp import support, syntax
from shader_assets.outputs.cpp.arrays import naming
from shader_assets.outputs.host import declarations, rows, tree
from shader_assets.outputs.host.model import Generated, ReflectedSet
from shader_assets.project.model import HostType

_INCLUDES = ("<array>", "<cstddef>", "<cstdint>", "<limits>", "<string_view>", "<type_traits>")
_FOR_SETTERS = ("<cstdlib>", "<cstring>")

_SCALARS = {
    tree.Scalar("float", 32): "float",
    tree.Scalar("float", 64): "double",
    tree.BOOL: "bool",
    tree.SIZE: "std::size_t",
    tree.TEXT: "const char*",
}


def file(reflected: ReflectedSet) -> Generated:
    """Returns the set's layout header, not yet rendered.

    Raises ShaderError if two modules or pipelines get one identifier, or the set's namespace is not valid.
    """
    syntax.namespace(reflected.set)  # Refuses a bad `cpp_namespace` before anything is rendered.
    declarations.check_names(reflected, naming(reflected.set))
    return Generated(reflected.set.name + CPP_LAYOUT.suffixes[0], reflected, partial(_render, reflected))


def _render(reflected: ReflectedSet) -> bytes:
    """Returns the text of the set's layout header."""
    namespaces, used_types = declarations.of_set(reflected, naming(reflected.set))
    lines = [*map(_host_type_assert, used_types), ""] if used_types else []
    lines.append(support.LAYOUT_ID.format(text=syntax.string(declarations.layout_id(reflected))))
    root = syntax.full_namespace(reflected.set)
    for namespace in namespaces:
        lines += [f"namespace {namespace.name} {{", ""]
        for item in namespace.items:
            lines += _item(item, root, f"{root}::{namespace.name}")
            if isinstance(item, tree.Namespace | tree.NamespaceAlias) or item is namespace.items[-1]:
                lines.append("")
        lines += [f"}}  // namespace {namespace.name}", ""]
    is_dxil = reflected.set.is_dxil
    headers = *_INCLUDES, *(_FOR_SETTERS if is_dxil else ()), *reflected.host_types.includes
    includes = "".join(f"#include {name}\n" for name in headers)
    return syntax.header(reflected.set, "LAYOUT", f"{includes}\n{_shared_types(is_dxil)}", "\n".join(lines))


def _host_type_assert(type: HostType) -> str:
    """Returns the `static_assert` that one of the host's own types has the configured size and alignment."""
    fits = f"sizeof(::{type.name}) == {type.size} && alignof(::{type.name}) <= {type.alignment}"
    return f'static_assert({fits}, "host_types in shaders.toml must give its size and alignment");'


def _shared_types(is_dxil: bool) -> str:
    """Returns the namespace `shader_assets`, with the row types and functions that all layout headers repeat.

    Its include guard and an inline namespace are named after a hash of that text. So equal copies are one
    definition, and a release with other types can never have them taken for these: in one translation unit
    the names are ambiguous, and in two they are different types.
    """
    lines: list[str] = []
    for row in rows.FOR_DIRECT3D if is_dxil else rows.FOR_VULKAN:
        columns = (f"    {_declarator(type, name)};" for name, type in row.columns)
        lines += [f"struct {row.name} {{", *columns, "};", ""]
    body = "\n".join([*lines, support.FOR_DIRECT3D if is_dxil else support.FOR_VULKAN])
    return support.NAMESPACE.format(version=sha256(body.encode()).hexdigest()[:8], body=body)


def _item(item: tree.Item, root: str, here: str) -> list[str]:
    """Returns the lines of C++ for one declaration.

    `root` is the fully qualified name of the set's namespace, and `here` that of the namespace around the
    item.
    """
    match item:
        case tree.Constant(name, value, type, note):
            return [_noted(f"inline constexpr {_declarator(type, name)} = {_literal(value)};", note)]
        case tree.Namespace(name, items):
            here = f"{here}::{name}"
            lines = [f"    {line}" for inner in items for line in _item(inner, root, here)]
            return [f"namespace {name} {{", *lines, "}"]
        case tree.NamespaceAlias(name, sibling):
            return [f"namespace {name} = {sibling};"]
        case tree.StructAlias(name, definition):
            return [f"using {name} = {root}::{'::'.join(definition)};"]
        case tree.ElementAlias():
            return [_noted(f"using {item.name} = {_declarator(item.type, '')};", item.note)]
        case tree.Table(name, row, values):
            # The last column of these two says whether a row has unbounded arrays.
            is_unbounded = row in (rows.BINDING, rows.POOL_SIZE) and any(cells[-1] for cells in values)
            return _array(f"::shader_assets::{row.name}", name, values, is_unbounded)
        case tree.StringArray(name, texts):
            return _array("const char*", name, texts)
        case tree.FeatureFunctions(features):
            return list(_feature_functions(features))
        case tree.HostStruct():
            return list(_struct(item, here))


def _array(
    type: str, name: str, values: Sequence[tree.Value | tuple[tree.Value, ...]], is_unbounded: bool = False
) -> list[str]:
    """Returns the lines that define `name` as a constant `std::array` of `type` that holds `values`.

    With `is_unbounded` it has the derived type for which `to_vulkan` requires a count.
    """
    template, braces = ("::shader_assets::WithUnboundedArray", 3) if is_unbounded else ("std::array", 2)
    start = f"inline constexpr {template}<{type}, {len(values)}> {name} = "
    elements = [f"    {_literal(value)}," for value in values]
    return [start + "{" * braces, *elements, "}" * braces + ";"] if elements else [start + "{};"]


def _feature_functions(features: Sequence[str]) -> Iterator[str]:
    """Yields the lines of `enable` and `missing`, which set and test `features` in Vulkan's structs."""
    yield "namespace detail {"
    for name in features:
        yield f"    struct {name} {{"
        yield f'        static constexpr const char* name = "{name}";'
        yield "        template <class S>"
        yield f"        constexpr auto operator()(S& s) const -> decltype((s.{name})) {{ return s.{name}; }}"
        yield "    };"
    yield f"    using All = ::shader_assets::DeviceFeatures<{', '.join(features)}>;"
    yield "}"
    yield "// Both take Vulkan's feature structs. `missing` names a feature that is off, or is null."
    yield "template <class... S> constexpr void enable(S&... structs) { detail::All::enable(structs...); }"
    yield "template <class... S>"
    yield "constexpr const char* missing(const S&... structs) { return detail::All::missing(structs...); }"


def _struct(struct: tree.HostStruct, here: str) -> Iterator[str]:
    """Yields the lines that define a struct in the namespace `here`, and assert its offsets and size."""
    if struct.packed:
        yield f"#pragma pack(push, {struct.alignment})"
    yield f"struct {struct.name} {{"
    names = {field.name for field in struct.fields}
    names.update(
        name for field in struct.fields for bits in field.bits for name in (bits.getter, bits.setter)
    )
    names.update(field.setter.name for field in struct.fields if field.setter)
    has_defaults = any(field.default is not None for field in struct.fields)
    for field in struct.fields:
        value = f" = {_default(field)}" if has_defaults else ""
        yield _noted(f"    {_declarator(field.type, field.name, names, here)}{value};", field.note)
    for field in struct.fields:
        for bits in field.bits:
            yield from _accessors(field, bits)
        if field.setter:
            value = "(&value)" if isinstance(field.type, tree.Array) else "&value"
            yield from _setter(field.setter, _declarator(field.type, value, names, here).replace(" &", "& "))
    yield "};"
    if struct.packed:
        yield "#pragma pack(pop)"
    for field in struct.fields:
        if not field.padding:
            yield f"static_assert(offsetof({struct.name}, {field.name}) == {field.offset});"
    yield f"static_assert(sizeof({struct.name}) == {struct.size});"


def _accessors(field: tree.Field, bits: tree.BitField) -> Iterator[str]:
    """Yields the lines of the getter and the setter for the bit field `bits` inside `field`."""
    type, word, (left, right) = _declarator(bits.type, ""), f"this->{field.name}", bits.read_shifts
    read = f"{type}({type}(std::uint64_t({word}) << {left}) >> {right})"
    mask = f"std::uint64_t({bits.mask:#x})"
    merged = f"(std::uint64_t({word}) & ~{mask}) | (std::uint64_t(bits) << {bits.shift} & {mask})"
    yield f"    constexpr {type} {bits.getter}() const {{ return {read}; }}"
    yield f"    constexpr void {bits.setter}({type} bits) {{"
    yield from (f"        {word} = {_declarator(field.type, '')}({merged});", "    }")


def _setter(setter: tree.ElementSetter, value: str) -> Iterator[str]:
    """Yields the lines of the method that writes an array's element. `value` declares its last parameter."""
    levels = list(enumerate(setter.levels))
    yield f"    void {setter.name}({''.join(f'std::size_t i{n}, ' for n, _ in levels)}const {value}) {{"
    yield f"        if ({' || '.join(f'i{n} >= {length}' for n, (length, _, _) in levels)}) std::abort();"
    offset = str(setter.offset) + "".join(f" + {stride} * i{n}" for n, (_, stride, _) in levels)
    yield f"        std::memcpy(reinterpret_cast<char*>(this) + {offset}, &value, sizeof value);"
    yield "    }"


def _declarator(type: tree.Type, name: str, hidden: Container[str] = (), here: str = "") -> str:
    """Returns the C++ that declares `name` with `type`, such as `float sun[3]`. An empty name gives the type.

    `hidden` has the names of the surrounding struct's members. A struct type that one of them would hide is
    qualified with its namespace, `here`.
    """
    if isinstance(type, tree.Scalar):
        spelling = _SCALARS.get(type) or f"std::{type.kind}{type.bits}_t"
    elif isinstance(type, tree.Array):
        return _declarator(type.element, f"{name}[{type.length}]", hidden, here)
    elif isinstance(type, tree.MappedType):
        spelling = f"::{type.name}"
    else:
        spelling = f"{here}::{type.name}" if type.name in hidden else type.name
    return f"{spelling} {name}" if name[:1] not in "[" else spelling + name


def _default(field: tree.Field) -> str:
    """Returns the C++ initialiser for a field's default value, or `{}` if it has none."""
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
    """Returns the C++ literal for a value. A tuple becomes a list in braces."""
    if type(value) is int and 0 <= value < 2**63:
        return str(value)
    if isinstance(value, tuple):
        return f"{{{', '.join(map(_literal, value))}}}"
    if isinstance(value, str):
        return syntax.string(value)
    if value == -(2**63):  # Its magnitude fits no signed type.
        return f"{value + 1} - 1"
    return f"{value}u" if value >= 2**63 else str(value).lower()


def _noted(line: str, note: str) -> str:
    """Returns `line` with `note` as a trailing comment, if there is a note."""
    return f"{line}  // {note}" if note else line
