"""The `decorate` pass, which sets and removes decorations, and `get`, which reads them."""

from functools import lru_cache

from shader_assets.edits import operands, places
from shader_assets.edits.context import PassContext
from shader_assets.edits.parameter_types import DecorationValue
from shader_assets.edits.parameters import Decorate
from shader_assets.edits.places import Place
from shader_assets.errors import ShaderError
from shader_assets.spirv import grammar
from shader_assets.spirv.changes import require_extension
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.index import ARRAYS, FLOAT_ARITHMETIC, Index, decoration_of
from shader_assets.spirv.module import Instruction, Module

_ON_THE_STRUCT = (Decoration.Block, Decoration.BufferBlock)
_OPPOSITES = [
    {Decoration.RowMajor, Decoration.ColMajor},
    {Decoration.Restrict, Decoration.Aliased},
    set(_ON_THE_STRUCT),
]
"""Decorations that replace each other."""
# Successive `decorate` edits are given one module, and share its tables.
_editor = lru_cache(maxsize=1)(Editor)


def get(module: Module, target: str) -> dict[str, DecorationValue]:
    """Returns the decorations of the thing that `target` names, as the pass's `set` parameter spells them.

    It includes those that SPIR-V puts elsewhere, such as the `Block` of a variable's struct. Raises
    ShaderError if the module has nothing of that name.
    """
    index = Index(module)
    place = _find(index, target)
    found = {}
    for decoration in (None, *_ON_THE_STRUCT, Decoration.ArrayStride, Decoration.NoContraction):
        for owner in _decorated_places(index, place, decoration):
            for kind, words in map(decoration_of, index.annotations(owner.id, owner.member)):
                if decoration in (None, kind):
                    found[grammar.name_of("Decoration", kind)] = operands.decode(kind, words)
    return found


def run(module: Module, parameters: Decorate, context: PassContext) -> None:
    """Removes and then sets decorations on the thing that `parameters.target` names, in place.

    A decoration that is set replaces its earlier value and its opposite, as `RowMajor` does `ColMajor`.
    Raises ShaderError if the target, or a decoration to remove, is missing and the pass is not optional, or
    if a decoration has nothing to apply to.
    """
    place = places.find_one(_editor(module), parameters.target)
    if place is None:
        context.report_missing(_missing(parameters.target))
        return
    for name, value in [*((name, False) for name in parameters.remove), *parameters.set.items()]:
        decoration = operands.enumerant("Decoration", name)
        if decoration == Decoration.ArrayStride and _give_own_array_type(_editor(module), place):
            _editor.cache_clear()
        editor = _editor(module)
        decorated = _decorated_places(editor, place, decoration)
        if value is False:
            if not any(editor.decoration(owner.id, decoration, owner.member) for owner in decorated):
                context.report_missing(f"`{parameters.target}` has no {name} to remove")
            for owner in decorated:
                editor.undecorate(owner.id, decoration, member=owner.member)
        elif not decorated:
            raise ShaderError(f"`{parameters.target}` has nothing that {name} applies to")
        else:
            replaced = next((pair for pair in _OPPOSITES if decoration in pair), {decoration})
            for owner in decorated:
                editor.undecorate(owner.id, *replaced, member=owner.member)
                editor.annotate(_annotation(editor, owner, decoration, value), owner.member)
        if decoration in (Decoration.DescriptorSet, Decoration.Binding):
            places.forget_slots(editor)
        elif decoration in (*_ON_THE_STRUCT, Decoration.LinkageAttributes):  # Names depend on these.
            _editor.cache_clear()


def _missing(target: str) -> str:
    """Returns the error text for a target that the module lacks."""
    return f"the module has nothing named `{target}`"


def _find(index: Index, target: str) -> Place:
    """Returns the id or struct member that `target` names. Raises ShaderError if there is none."""
    if place := places.find_one(index, target):
        return place
    raise ShaderError(_missing(target))


def _decorated_places(index: Index, place: Place, decoration: int | None) -> list[Place]:
    """Returns the ids or members on which SPIR-V puts a decoration that a user gives to `place`.

    `Block` goes on its struct type, `ArrayStride` on its array or pointer type, and a function's
    `NoContraction` on each floating-point operation in it. Any other, or None, stays on `place`. The list is
    empty if `place` has no such type or operation.
    """
    if decoration in _ON_THE_STRUCT:
        struct = index.element(places.type_at(index, place))
        return [Place(struct.words[0])] if struct.op == Op.TypeStruct else []
    if decoration == Decoration.ArrayStride:
        kind = index.definitions[places.type_at(index, place)]
        if index.definitions[place.id].op == Op.Variable:
            kind = index.pointee(kind.words[0])
        return [Place(kind.words[0])] if kind.op in (*ARRAYS, Op.TypePointer) else []
    if decoration == Decoration.NoContraction and place.id in index.functions:
        return [Place(i.words[1]) for i in index.functions[place.id].instructions if i.op in FLOAT_ARITHMETIC]
    return [place]


def _give_own_array_type(index: Index, place: Place) -> bool:
    """Gives a struct member a copy of its array type, if other members or arrays use that type too.

    Compilers share one array type among members, and a new stride is meant for only this one. Returns
    whether it made a copy, which `index` then lacks.
    """
    module, array = index.module, index.definitions[places.type_at(index, place)]
    holders = (i for i in module.globals if i.op in (Op.TypeStruct, *ARRAYS))
    if (
        place.member is None
        or array.op not in ARRAYS
        or sum(i.words[1:].count(array.words[0]) for i in holders) < 2
    ):
        return False
    struct, copy = index.definitions[place.id], module.new_id()
    module.globals.insert(module.globals.index(struct), Instruction(array.op, [copy, *array.words[1:]]))
    module.annotations += [Instruction(i.op, [copy, *i.words[1:]]) for i in index.annotations(array.words[0])]
    struct.words[1 + place.member] = copy
    return True


def _annotation(index: Index, place: Place, decoration: int, value: DecorationValue) -> Instruction:
    """Returns the `OpDecorate` instruction, or its form for members, ids or strings, for one decoration.

    It also declares the decoration's extension in the module, if the module's SPIR-V version needs that.
    """
    words = operands.encode(decoration, value, lambda name: _find(index, name).id)
    kinds, module = set(operands.kinds(decoration, 1)), index.module
    if any(kind.startswith("Id") for kind in kinds):
        ops = Op.DecorateId, Op.MemberDecorateIdEXT
    elif kinds == {"LiteralString"}:
        ops = Op.DecorateString, Op.MemberDecorateString
    else:
        ops = Op.Decorate, Op.MemberDecorate
    entry = grammar.KINDS["Decoration"][decoration]
    if not entry.is_core(module.version):
        require_extension(module, entry.extensions)
    if place.member is None:
        return Instruction(ops[0], [place.id, decoration, *words])
    return Instruction(ops[1], [place.id, place.member, decoration, *words])
