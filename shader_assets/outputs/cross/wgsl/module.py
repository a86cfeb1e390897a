"""The changes that a module needs for WGSL, before SPIRV-Cross makes HLSL of it."""

from collections.abc import Collection

from shader_assets.errors import ShaderError
from shader_assets.outputs.cross.hlsl.word_buffers import BlockBinding
from shader_assets.outputs.cross.rewrites import simplify
from shader_assets.outputs.cross.rewrites.expressions import Shape, Writer
from shader_assets.outputs.cross.shader import PreparedShader
from shader_assets.spirv import grammar
from shader_assets.spirv.changes import forget
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import ImageFormat, Op, StorageClass
from shader_assets.spirv.index import ACCESS_CHAINS, Index
from shader_assets.spirv.module import Instruction, Module
from shader_assets.toolchain import spirv_tools

_OPAQUE, _RESOURCES = (Op.TypeImage, Op.TypeSampledImage), StorageClass.UniformConstant
_INLINE = (
    "--wrap-opkill",
    "--merge-return",
    "--inline-entry-points-exhaustive",
    "--eliminate-dead-functions",
)
_CHAINS = (*ACCESS_CHAINS, Op.CopyObject)


def only_entry_point(shader: PreparedShader) -> bytes:
    """Returns the shader's module without other entry points, or functions that this one does not reach."""
    module = Module.parse(shader.spirv)
    simplify.keep_entry_point(module, entry := shader.entry_point_in(module))
    reached = {function.id for function in simplify.reached_functions(Index(module), entry)}
    dropped = (i for f in module.functions if f.id not in reached for i in f.instructions)
    forget(module, {i.result_id for i in dropped if i.result_id})
    module.functions = [function for function in module.functions if function.id in reached]
    return module.to_bytes()


def without_resource_parameters(spirv: bytes) -> bytes:
    """Returns the module with all calls inlined if a function takes a texture or sampler, else unchanged.

    A texture's type in WGSL depends on its format and its use, which a parameter would lose.
    """
    module = Module.parse(spirv)
    opaque = {i.words[0] for i in module.globals if i.op in _OPAQUE}
    opaque |= {i.words[0] for i in module.globals if i.op == Op.TypePointer and i.words[1] == _RESOURCES}
    if not any(p.words[0] in opaque for function in module.functions for p in function.parameters):
        return spirv
    return spirv_tools.optimize(spirv, _INLINE, "spv1.6")[0]


def atomic_throughout(spirv: bytes) -> bytes:
    """Returns the module with every access to a workgroup variable made atomic, if one access to it is.

    In WGSL that is part of the variable's type. Raises ShaderError for a signed atomic minimum or maximum in
    a buffer.
    """
    module = Module.parse(spirv)
    roots = {i.words[1]: i.words[1] for i in Editor(module).variables(StorageClass.Workgroup)}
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
    """Returns the module with each load of a matrix from `blocks` replaced by loads of its columns.

    Those blocks are read as words. SPIRV-Cross would load a matrix from them as one of integers, and WGSL has
    none of those.
    """
    editor = Editor(Module.parse(spirv))
    variables = editor.variables(StorageClass.Uniform, StorageClass.StorageBuffer, StorageClass.PushConstant)
    w, pointers = Writer(editor), {i.words[1] for i in variables if editor.slot(i.words[1]) in blocks}

    def has_matrix(kind: int) -> bool:
        """Returns whether the type with the id `kind` is a matrix, or holds one at any depth."""
        return editor.definitions[kind].op == Op.TypeMatrix or any(map(has_matrix, set(editor.parts(kind))))

    def load(kind: int, base: int, path: list[int]) -> int:
        """Appends code that loads a value, any matrix in it by columns, and returns the value's id.

        `kind` is the id of its type, and `path` has the indexes that lead to it from the pointer `base`.
        """
        if has_matrix(kind):
            parts = [load(part, base, [*path, n]) for n, part in enumerate(editor.parts(kind))]
            return w.emit(Op.CompositeConstruct, kind, *parts)
        pointer = editor.type(Op.TypePointer, editor.type_of(base).words[1], kind)
        indexes = [w.constant(Shape("uint"), n) for n in path]
        return w.emit(Op.Load, kind, w.emit(Op.AccessChain, pointer, base, *indexes))

    def split(i: Instruction) -> int | None:
        """Returns the id that replaces a load of a matrix from the blocks, or None for other instructions.

        It also notes each access chain into the blocks, so that later loads through it are recognised.
        """
        if i.op in _CHAINS and i.words[2] in pointers:
            pointers.add(i.words[1])
        elif i.op == Op.Load and i.words[2] in pointers and has_matrix(i.words[0]):
            return load(i.words[0], i.words[2], [])
        return None

    return editor.module.to_bytes() if pointers and w.replace(split) else spirv


def float_images(spirv: bytes) -> bytes:
    """Returns the module with each Rgba8 or Rgba8Snorm image declared as Rgba32f.

    For a normalized format SPIRV-Cross writes `unorm float4`, which Slang does not take for WGSL. The true
    format is put back in the text.
    """
    module = Module.parse(spirv)
    for image in module.globals:
        if image.op == Op.TypeImage and image.words[7] in (ImageFormat.Rgba8, ImageFormat.Rgba8Snorm):
            image.words[7] = ImageFormat.Rgba32f
    return module.to_bytes()
