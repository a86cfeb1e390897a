"""What translating to WGSL must know about a module, or change in it, before it becomes HLSL."""

from collections import Counter

from shader_assets.errors import ShaderError
from shader_assets.spirv import grammar
from shader_assets.spirv.decorations import find_decorations
from shader_assets.spirv.enums import Decoration, Op, StorageClass
from shader_assets.spirv.module import Instruction, Module
from shader_assets.toolchain import spirv_tools

_OPAQUE, _RESOURCES = (Op.TypeImage, Op.TypeSampledImage), StorageClass.UniformConstant
_INLINE = (
    "--wrap-opkill",
    "--merge-return",
    "--inline-entry-points-exhaustive",
    "--eliminate-dead-functions",
)
_CHAINS = (Op.AccessChain, Op.InBoundsAccessChain, Op.CopyObject)


def free_constants(spirv: bytes) -> set[int]:
    """The SpecIds on which no type, workgroup size or other constant depends."""
    module = Module.parse(spirv)
    declarations = (*module.globals, *module.execution_modes)
    bound = {i.words[index] for i in declarations for index in grammar.id_uses(i.op, i.words)}
    marks = [i.words for i in find_decorations(module, Decoration.SpecId)]
    # glslang may give several constants one id, which only one override could have.
    counts = Counter(words[2] for words in marks)
    return {words[2] for words in marks if words[0] not in bound and counts[words[2]] == 1}


def without_resource_parameters(spirv: bytes) -> bytes:
    """Inlines all calls if one passes a texture, whose WGSL type depends on its format and its use."""
    module = Module.parse(spirv)
    opaque = {i.words[0] for i in module.globals if i.op in _OPAQUE}
    opaque |= {i.words[0] for i in module.globals if i.op == Op.TypePointer and i.words[1] == _RESOURCES}
    if not any(p.words[0] in opaque for function in module.functions for p in function.parameters):
        return spirv
    return spirv_tools.optimize(spirv, _INLINE, "spv1.6")[0]


def atomic_throughout(spirv: bytes) -> bytes:
    """Makes every access to a workgroup variable atomic if one is, since in WGSL that is part of its type."""
    module = Module.parse(spirv)
    roots = {
        i.words[1]: i.words[1]
        for i in module.globals
        if i.op == Op.Variable and i.words[2] == StorageClass.Workgroup
    }
    body = [instruction for function in module.functions for instruction in function.instructions]
    atomic = set()
    for i in body:
        if i.op in _CHAINS and i.words[2] in roots:
            roots[i.words[1]] = roots[i.words[2]]
        elif grammar.op_name(i.op).startswith("OpAtomic"):
            atomic.add(roots.get(i.words[0 if i.op == Op.AtomicStore else 2]))
            if i.op in (Op.AtomicSMin, Op.AtomicSMax) and i.words[2] not in roots:
                # A buffer becomes unsigned words, which order negative numbers last.
                raise ShaderError("it takes a signed atomic minimum or maximum in a buffer")
    pointers = {pointer for pointer, root in roots.items() if root in atomic}
    if not pointers:
        return spirv
    # HLSL's atomics take no scope or semantics, so any constant will do for both.
    integer, zero = next(i.words[0] for i in module.globals if i.op == Op.TypeInt), module.new_id()
    module.globals.append(Instruction(Op.Constant, [integer, zero, 0]))
    for i in body:
        if i.op == Op.Load and i.words[2] in pointers:
            i.op, i.words = Op.AtomicLoad, [*i.words[:3], zero, zero]
        elif i.op == Op.Store and i.words[0] in pointers:
            i.op, i.words = Op.AtomicStore, [i.words[0], zero, zero, i.words[1]]
    return module.to_bytes()
