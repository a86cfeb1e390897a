"""decorate: sets and removes decorations. `get` reads them."""

from shader_assets.edits import operands, places
from shader_assets.edits.context import PassContext
from shader_assets.edits.parameter_types import DecorationValue
from shader_assets.edits.parameters import Decorate
from shader_assets.edits.places import Place
from shader_assets.errors import ShaderError
from shader_assets.spirv import grammar
from shader_assets.spirv.changes import require_extension
from shader_assets.spirv.decorations import decoration_number
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.index import ARRAYS, Index, decoration_of
from shader_assets.spirv.module import Instruction, Module

_ON_THE_STRUCT = (Decoration.Block, Decoration.BufferBlock)
_OPPOSITES = [
    {Decoration.RowMajor, Decoration.ColMajor},
    {Decoration.Restrict, Decoration.Aliased},
    set(_ON_THE_STRUCT),
]
_ARITHMETIC = {
    *(Op.FAdd, Op.FSub, Op.FMul, Op.FDiv, Op.FRem, Op.FMod, Op.FNegate, Op.Dot, Op.OuterProduct),
    *(Op.VectorTimesScalar, Op.MatrixTimesScalar, Op.VectorTimesMatrix, Op.MatrixTimesVector),
    Op.MatrixTimesMatrix,
}


def get(module: Module, target: str) -> dict[str, DecorationValue]:
    """The decorations of `target`, spelled as `set` takes them."""
    index = Index(module)
    place = _find(index, target)
    found = {}
    for decoration in (None, *_ON_THE_STRUCT, Decoration.ArrayStride, Decoration.NoContraction):
        for bearer in _bearers(index, place, decoration):
            for kind, words in map(decoration_of, index.annotations(bearer.id, bearer.member)):
                if decoration in (None, kind):
                    found[grammar.name_of("Decoration", kind)] = operands.decode(kind, words)
    return found


def run(module: Module, parameters: Decorate, context: PassContext) -> None:
    place = places.find_one(Index(module), parameters.target)
    if place is None:
        context.absent(_missing(parameters.target))
        return
    for name, value in [*((name, False) for name in parameters.remove), *parameters.set.items()]:
        decoration = operands.enumerant("Decoration", name)
        if decoration == Decoration.ArrayStride:
            _give_own_array_type(Index(module), place)
        index = Index(module)
        bearers = _bearers(index, place, decoration)
        replaced = {decoration}
        if value is not False:
            replaced = next((pair for pair in _OPPOSITES if decoration in pair), replaced)
        old = {
            i for b in bearers for i in index.annotations(b.id, b.member) if decoration_number(i) in replaced
        }
        module.annotations[:] = [i for i in module.annotations if i not in old]
        if value is False:
            if not old:
                context.absent(f"`{parameters.target}` has no {name} to remove")
        elif not bearers:
            raise ShaderError(f"`{parameters.target}` has nothing that {name} applies to")
        else:
            module.annotations += [_annotation(index, bearer, decoration, value) for bearer in bearers]


def _missing(target: str) -> str:
    return f"the module has nothing named `{target}`"


def _find(index: Index, target: str) -> Place:
    if place := places.find_one(index, target):
        return place
    raise ShaderError(_missing(target))


def _bearers(index: Index, place: Place, decoration: int | None) -> list[Place]:
    """Where SPIR-V puts a decoration that a user thinks of as belonging to `place`."""
    if decoration in _ON_THE_STRUCT:
        struct = index.element(places.type_at(index, place))
        return [Place(struct.words[0])] if struct.op == Op.TypeStruct else []
    if decoration == Decoration.ArrayStride:
        kind = index.definitions[places.type_at(index, place)]
        if index.definitions[place.id].op == Op.Variable:
            kind = index.pointee(kind.words[0])
        return [Place(kind.words[0])] if kind.op in (*ARRAYS, Op.TypePointer) else []
    if decoration == Decoration.NoContraction and place.id in index.functions:
        return [Place(i.words[1]) for i in index.functions[place.id].instructions if i.op in _ARITHMETIC]
    return [place]


def _give_own_array_type(index: Index, place: Place) -> None:
    """Compilers share one array type among members, and a stride is meant for only this one."""
    module, array = index.module, index.definitions[places.type_at(index, place)]
    holders = [i for i in module.globals if i.op in (Op.TypeStruct, *ARRAYS)]
    if (
        place.member is None
        or array.op not in ARRAYS
        or sum(i.words[1:].count(array.words[0]) for i in holders) < 2
    ):
        return
    struct, copy = index.definitions[place.id], module.new_id()
    module.globals.insert(module.globals.index(struct), Instruction(array.op, [copy, *array.words[1:]]))
    module.annotations += [Instruction(i.op, [copy, *i.words[1:]]) for i in index.annotations(array.words[0])]
    struct.words[1 + place.member] = copy


def _annotation(index: Index, place: Place, decoration: int, value: DecorationValue) -> Instruction:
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
