"""What translating to WGSL must change in a module before it becomes HLSL."""

from collections.abc import Collection

from shader_assets.errors import ShaderError
from shader_assets.outputs.cross.expressions import Shape, Writer
from shader_assets.outputs.cross.packing import BlockBinding
from shader_assets.spirv import grammar
from shader_assets.spirv.changes import forget
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import ImageFormat, Op, StorageClass
from shader_assets.spirv.index import Index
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


def only_entry_point(spirv: bytes, name: str, model: int) -> bytes:
    """Removes the other entry points, and the functions that this one does not reach."""
    module = Module.parse(spirv)
    index = Index(module)
    module.entry_points = [i for i in module.entry_points if (i.words[0], i.string(2)) == (model, name)]
    reached = [module.entry_points[0].words[1]]
    module.execution_modes = [i for i in module.execution_modes if i.words[0] in reached]
    for caller in reached:
        reached += {call.words[2] for call in index.calls(index.functions[caller])}.difference(reached)
    dropped = (i for f in module.functions if f.id not in reached for i in f.instructions)
    forget(module, {i.result_id for i in dropped if i.result_id})
    module.functions = [function for function in module.functions if function.id in reached]
    return module.to_bytes()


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


def matrices_by_column(spirv: bytes, blocks: Collection[BlockBinding]) -> bytes:
    """From blocks of words SPIRV-Cross would load a matrix as one of integers, and WGSL has none of those."""
    editor = Editor(Module.parse(spirv))
    w, pointers = Writer(editor), set()
    for variable in editor.variables(
        StorageClass.Uniform, StorageClass.StorageBuffer, StorageClass.PushConstant
    ):
        if editor.slot(variable.words[1]) in blocks:
            pointers.add(variable.words[1])

    def has_matrix(kind: int) -> bool:
        return editor.definitions[kind].op == Op.TypeMatrix or any(map(has_matrix, set(editor.parts(kind))))

    def load(kind: int, base: int, path: list[int]) -> int:
        if has_matrix(kind):
            parts = [load(part, base, [*path, n]) for n, part in enumerate(editor.parts(kind))]
            return w.emit(Op.CompositeConstruct, kind, *parts)
        pointer = editor.type(Op.TypePointer, editor.type_of(base).words[1], kind)
        indexes = [w.constant(Shape("uint"), n) for n in path]
        return w.emit(Op.Load, kind, w.emit(Op.AccessChain, pointer, base, *indexes))

    def split(i: Instruction) -> int | None:
        if i.op in _CHAINS and i.words[2] in pointers:
            pointers.add(i.words[1])
        elif i.op == Op.Load and i.words[2] in pointers and has_matrix(i.words[0]):
            return load(i.words[0], i.words[2], [])
        return None

    return editor.module.to_bytes() if pointers and w.replace(split) else spirv


def float_images(spirv: bytes) -> bytes:
    """For a normalized format SPIRV-Cross writes `unorm float4`, which Slang does not take for WGSL."""
    module = Module.parse(spirv)
    for image in module.globals:
        if image.op == Op.TypeImage and image.words[7] in (ImageFormat.Rgba8, ImageFormat.Rgba8Snorm):
            image.words[7] = ImageFormat.Rgba32f
    return module.to_bytes()
