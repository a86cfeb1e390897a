"""The public `shader_assets.reflect`, which gives a module's manifest, types, variables and decorations."""

import os
from collections.abc import Mapping

from msgspec import Struct, structs

from shader_assets.layout.files import read_bytes, reflect_bytes
from shader_assets.layout.manifest import Manifest
from shader_assets.layout.reflection.declarations import VARIABLES, Declarations, IdOrMember
from shader_assets.layout.reflection.types import TypeReader
from shader_assets.spirv import grammar
from shader_assets.spirv.decorations import decoration_operands
from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Instruction, ModuleError, decode_string

Decorations = Mapping[str, tuple[int | str, ...]]
"""Operands by decoration, such as `{"Binding": (2,), "BuiltIn": ("Position",), "Flat": ()}`."""


class TypeMember(Struct, frozen=True, kw_only=True):
    """A member of a SPIR-V struct type. Its `name` is None in a module without debug names."""

    name: str | None
    type_id: int
    decorations: Decorations


class Type(Struct, frozen=True, kw_only=True):
    """A type that a SPIR-V module declares, as its OpType instruction gives it."""

    id: int
    kind: str
    """Its opcode without `OpType`, such as `Struct` or `RuntimeArray`."""
    name: str | None
    text: str | None
    """The type as a manifest spells it, such as `float32x4`. None where only the device knows a length."""
    operands: tuple[int | str, ...]
    """Ids and numbers as they stand, and enumerants by name."""
    members: tuple[TypeMember, ...]
    decorations: Decorations


class GlobalVariable(Struct, frozen=True, kw_only=True):
    """A variable that a SPIR-V module declares outside its functions."""

    id: int
    name: str | None
    storage_class: str
    type_id: int | None
    """The type that it holds, not the pointer to that. An untyped variable may have none."""
    decorations: Decorations


class Reflection(Manifest, frozen=True, kw_only=True):
    """The result of `shader_assets.reflect`: a manifest's fields, and the declarations behind them."""

    types: Mapping[int, Type]
    variables: tuple[GlobalVariable, ...]
    decorations_by_id: Mapping[int, Decorations]
    """The decorations of every id that has any, local variables and results included."""

    @property
    def manifest(self) -> Manifest:
        """The manifest's fields alone, as a plain struct that msgspec can encode."""
        return Manifest(**{name: getattr(self, name) for name in Manifest.__struct_fields__})

    def decorations(self, target: int | str, member: int | str | None = None) -> Decorations:
        """Returns the decorations of an id, or of the global variable or type with that name.

        With `member`, a name or an index, it returns those of that member of the struct that the target is
        or holds. Raises KeyError for an unknown name or member.
        """
        target_id = target if isinstance(target, int) else self._id_named(target)
        if member is None:
            return self.decorations_by_id.get(target_id, {})
        type_id = next((v.type_id for v in self.variables if v.id == target_id), target_id)
        for position, found in enumerate(self._members(type_id)):
            if member in (position, found.name):
                return found.decorations
        raise KeyError(f"{target!r} has no member {member!r}")

    def _id_named(self, name: str) -> int:
        """Returns the id of the global variable, or else the type, with this name. Raises KeyError."""
        named: list[GlobalVariable | Type] = [*self.variables, *self.types.values()]
        for declaration in named:
            if declaration.name == name:
                return declaration.id
        raise KeyError(f"no global variable or type is named {name!r}")

    def _members(self, type_id: int | None) -> tuple[TypeMember, ...]:
        """Returns the members of a struct type, or of the struct inside an array type. Others have none."""
        # Bounded, since in a malformed module an array can hold itself.
        for _ in self.types:
            type_ = self.types.get(type_id or 0)
            if type_ is None or type_.kind not in ("Array", "RuntimeArray"):
                return type_.members if type_ else ()
            type_id = int(type_.operands[0])
        return ()


def reflect(source: bytes | str | os.PathLike[str]) -> Reflection:
    """Returns the layout and the declarations of a module, which is given as bytes or as a path.

    DXIL has only the layout: its `types`, `variables` and decorations are empty.
    Raises ShaderAssetsError if the file cannot be read or the module is malformed.
    """
    if isinstance(source, bytes | bytearray | memoryview):
        module, manifest = reflect_bytes(bytes(source))
    else:
        module, manifest = reflect_bytes(read_bytes(source), os.fspath(source))
    if module is None:
        return Reflection(**structs.asdict(manifest), types={}, variables=(), decorations_by_id={})
    declarations = Declarations(module)
    reader = TypeReader(declarations)
    types = [i for i in declarations.declared.values() if grammar.op_name(i.op).startswith("OpType")]
    return Reflection(
        **structs.asdict(manifest),
        types={i.words[0]: _type(reader, i) for i in types},
        variables=tuple(_variable(declarations, v) for v in module.globals if v.op in VARIABLES),
        decorations_by_id={id_: _decorations(declarations, id_) for id_ in declarations.decorated_ids()},
    )


def _type(reader: TypeReader, declaration: Instruction) -> Type:
    """Returns the public description of an OpType instruction."""
    declarations, id_ = reader.declarations, declaration.words[0]
    try:
        text = reader.read(declaration).text
    except ModuleError:
        text = None
    members = (
        TypeMember(
            name=declarations.name((id_, i)) or None,
            type_id=type_id,
            decorations=_decorations(declarations, (id_, i)),
        )
        for i, type_id in enumerate(declaration.words[1:])
    )
    return Type(
        id=id_,
        kind=grammar.op_name(declaration.op).removeprefix("OpType"),
        name=declarations.name(id_) or None,
        text=text,
        operands=_operands(declaration, 1),
        members=tuple(members) if declaration.op == Op.TypeStruct else (),
        decorations=_decorations(declarations, id_),
    )


def _variable(declarations: Declarations, variable: Instruction) -> GlobalVariable:
    """Returns the public description of a global OpVariable."""
    id_, pointee = variable.words[1], declarations.pointee(variable)
    return GlobalVariable(
        id=id_,
        name=declarations.name(id_) or None,
        storage_class=grammar.name_of("StorageClass", variable.words[2]),
        type_id=pointee.result_id if pointee else None,
        decorations=_decorations(declarations, id_),
    )


def _decorations(declarations: Declarations, target: IdOrMember) -> Decorations:
    """Returns the operands of each decoration of an id or a struct member, by the decoration's name."""
    return {
        grammar.name_of("Decoration", number): _operands(i, len(i.words) - len(decoration_operands(i)))
        for number, i in declarations.decorations(target).items()
    }


def _operands(instruction: Instruction, first: int) -> tuple[int | str, ...]:
    """Returns an instruction's operands from the word `first` on, with strings and enumerants as text."""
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
