"""Works out from SPIR-V how much shared (workgroup) memory an entry point needs.

A driver may crash on a shader that needs more than its device has, so this is asked before it compiles one.
"""

from shader_assets.layout.reflection.constants import ConstantEvaluator
from shader_assets.layout.reflection.declarations import VARIABLES, Declarations
from shader_assets.layout.reflection.usage import VariableUsage
from shader_assets.spirv.enums import Decoration, ExecutionModel, Op, StorageClass
from shader_assets.spirv.module import Module


def least_bytes(spirv: bytes, entry: str) -> int:
    """Returns the bytes of shared memory that the compute entry point named `entry` uses, without padding.

    Specialization constants have their defaults.
    """
    module = Module.parse(spirv)
    shared = [i for i in module.globals if i.op in VARIABLES and i.words[2] == StorageClass.Workgroup]
    if not shared:
        return 0
    declarations = Declarations(module)
    entries = [
        i for i in module.entry_points if i.words[0] == ExecutionModel.GLCompute and i.string(2) == entry
    ]
    [used] = VariableUsage(declarations, {variable.words[1] for variable in shared}, entries).by_entry
    types = [kind.words[0] for i in shared if i.words[1] in used and (kind := declarations.pointee(i))]
    sizes = _sizes(declarations)
    # Blocks are views of the same memory, and cannot be mixed with plain variables.
    combine = max if any(Decoration.Block in declarations.decorations(kind) for kind in types) else sum
    return combine(sizes.get(kind, 0) for kind in types)


def _sizes(declarations: Declarations) -> dict[int, int]:
    """Returns the bytes of the numbers in each of a module's types, by the type's id."""
    constants, sizes = ConstantEvaluator(declarations), dict[int, int]()
    for result, kind in declarations.declared.items():
        if kind.op == Op.TypeBool:
            sizes[result] = 4
        elif kind.op in (Op.TypeInt, Op.TypeFloat):
            sizes[result] = kind.words[1] // 8
        elif kind.op in (Op.TypeVector, Op.TypeMatrix):
            sizes[result] = sizes.get(kind.words[1], 0) * kind.words[2]
        elif kind.op == Op.TypeArray:
            length, _ = constants.evaluate(declarations.operand(kind, 2))
            sizes[result] = sizes.get(kind.words[1], 0) * (length if isinstance(length, int) else 0)
        elif kind.op == Op.TypeStruct:
            sizes[result] = sum(sizes.get(member, 0) for member in kind.words[1:])
    return sizes
