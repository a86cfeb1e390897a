"""`shader_assets.reflect`: a module's manifest, with its types, variables and decorations."""

import os
from collections.abc import Mapping

from msgspec import Struct, structs

from shader_assets.layout.files import read_bytes, reflect_bytes
from shader_assets.layout.manifest import Manifest
from shader_assets.layout.reflection.declarations import Declarations, IdOrMember
from shader_assets.layout.reflection.entry_points import VARIABLES
from shader_assets.layout.reflection.shapes import Shapes
from shader_assets.spirv import grammar
from shader_assets.spirv.decorations import decoration_operands
from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Instruction, ModuleError, decode_string

Decorations = Mapping[str, tuple[int | str, ...]]
"""Operands by decoration, such as `{"Binding": (2,), "BuiltIn": ("Position",), "Flat": ()}`."""


class TypeMember(Struct, frozen=True, kw_only=True):
    name: str | None
    type_id: int
    decorations: Decorations


class Type(Struct, frozen=True, kw_only=True):
    id: int
    kind: str
    """Its opcode without `OpType`, such as `Struct` or `RuntimeArray`."""
    name: str | None
    text: str | None
    """As a manifest spells it. None where only the device knows a length."""
    operands: tuple[int | str, ...]
    """Ids and numbers as they stand, and enumerants by name."""
    members: tuple[TypeMember, ...]
    decorations: Decorations


class GlobalVariable(Struct, frozen=True, kw_only=True):
    id: int
    name: str | None
    storage_class: str
    type_id: int | None
    """Of what it holds. An untyped variable may have none."""
    decorations: Decorations


class Reflection(Manifest, frozen=True, kw_only=True):
    """A manifest's fields, and the declarations that they were read from."""

    types: Mapping[int, Type]
    variables: tuple[GlobalVariable, ...]
    decorations_by_id: Mapping[int, Decorations]
    """Of every decorated id, local variables and results included."""

    @property
    def manifest(self) -> Manifest:
        return Manifest(**{name: getattr(self, name) for name in Manifest.__struct_fields__})

    def decorations(self, target: int | str, member: int | str | None = None) -> Decorations:
        """Of an id, or of the global variable or type with that name. Raises KeyError if there is none.

        With `member`, a name or an index: of that member of the struct that the target is or holds.
        """
        own = target if isinstance(target, int) else self._id_named(target)
        if member is None:
            return self.decorations_by_id.get(own, {})
        held = next((variable.type_id for variable in self.variables if variable.id == own), own)
        for position, found in enumerate(self._members(held)):
            if member in (position, found.name):
                return found.decorations
        raise KeyError(f"{target!r} has no member {member!r}")

    def _id_named(self, name: str) -> int:
        named: list[GlobalVariable | Type] = [*self.variables, *self.types.values()]
        for declaration in named:
            if declaration.name == name:
                return declaration.id
        raise KeyError(f"no global variable or type is named {name!r}")

    def _members(self, type_id: int | None) -> tuple[TypeMember, ...]:
        # Bounded, since in a malformed module an array can hold itself.
        for _ in self.types:
            kind = self.types.get(type_id or 0)
            if kind is None or kind.kind not in ("Array", "RuntimeArray"):
                return kind.members if kind else ()
            type_id = int(kind.operands[0])
        return ()


def reflect(source: bytes | str | os.PathLike[str]) -> Reflection:
    """Reflects a SPIR-V module, given as bytes or as a path. Raises ShaderAssetsError."""
    if isinstance(source, bytes | bytearray | memoryview):
        module, manifest = reflect_bytes(bytes(source))
    else:
        module, manifest = reflect_bytes(read_bytes(source), os.fspath(source))
    declarations = Declarations(module)
    shapes = Shapes(declarations)
    types = {
        own: _type(shapes, declaration)
        for own, declaration in declarations.declared.items()
        if grammar.op_name(declaration.op).startswith("OpType")
    }
    return Reflection(
        **structs.asdict(manifest),
        types=types,
        variables=tuple(_variable(declarations, v) for v in module.globals if v.op in VARIABLES),
        decorations_by_id={own: _decorations(declarations, own) for own in declarations.decorated_ids()},
    )


def _type(shapes: Shapes, kind: Instruction) -> Type:
    declarations, own = shapes.declarations, kind.words[0]
    try:
        text = shapes.of(kind).text
    except ModuleError:
        text = None
    return Type(
        id=own,
        kind=grammar.op_name(kind.op).removeprefix("OpType"),
        name=declarations.name(own) or None,
        text=text,
        operands=_operands(kind, 1),
        members=tuple(
            TypeMember(
                name=declarations.name((own, i)) or None,
                type_id=held,
                decorations=_decorations(declarations, (own, i)),
            )
            for i, held in enumerate(kind.words[1:] if kind.op == Op.TypeStruct else ())
        ),
        decorations=_decorations(declarations, own),
    )


def _variable(declarations: Declarations, variable: Instruction) -> GlobalVariable:
    own, held = variable.words[1], declarations.pointee(variable)
    return GlobalVariable(
        id=own,
        name=declarations.name(own) or None,
        storage_class=grammar.name_of("StorageClass", variable.words[2]),
        type_id=held.result_id if held else None,
        decorations=_decorations(declarations, own),
    )


def _decorations(declarations: Declarations, target: IdOrMember) -> Decorations:
    return {
        grammar.name_of("Decoration", kind): _operands(
            found, len(found.words) - len(decoration_operands(found))
        )
        for kind, found in declarations.decorations(target).items()
    }


def _operands(instruction: Instruction, first: int) -> tuple[int | str, ...]:
    words = instruction.words
    found: list[int | str] = []
    for kind, position in grammar.operands(instruction.op, words):
        if position < first:
            continue
        if kind == "LiteralString":
            found.append(decode_string(words, position)[0])
        elif kind in grammar.KINDS:
            names = [entry.name for entry in grammar.enumerants(kind, words[position])]
            found.append("|".join(names) or words[position])
        else:
            found.append(words[position])
    return tuple(found)
