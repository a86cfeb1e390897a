"""Implements a structured buffer's counter and `GetDimensions`, which cannot be written in Slang.

prelude.slang leaves placeholders for them, which no valid module has: atomics on a whole buffer, and
OpSizeOf. The passes here replace those.
"""

from collections.abc import Iterator, Mapping

from shader_assets.compilers.hlsl_by_slang.declarations import Refusal
from shader_assets.compilers.hlsl_by_slang.names import Names
from shader_assets.compilers.hlsl_by_slang.resources import Resource
from shader_assets.compilers.hlsl_by_slang.retype import retype, with_element
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Decoration, Op, StorageClass
from shader_assets.spirv.index import ACCESS_CHAINS
from shader_assets.spirv.module import Instruction


def _counter_uses(editor: Editor) -> Iterator[tuple[list[Instruction], Instruction]]:
    """Yields each placeholder for `IncrementCounter` or `DecrementCounter`, after its function's code."""
    for function in editor.module.functions:
        for atomic in [
            i for i in function.instructions if i.op in (Op.AtomicIIncrement, Op.AtomicIDecrement)
        ]:
            if editor.pointee(editor.type_of(atomic.words[2]).words[0]).op == Op.TypeStruct:
                yield function.instructions, atomic


def counted_buffers(editor: Editor) -> set[str]:
    """Returns the names of the structured buffers whose counter the module increments or decrements.

    Raises Refusal if such a buffer is an element of an array.
    """
    buffers = [editor.definitions[use.words[2]] for _, use in _counter_uses(editor)]
    if any(buffer.op != Op.Variable for buffer in buffers):
        raise Refusal("the counter of a buffer in an array")
    return {editor.names[buffer.words[1]] for buffer in buffers}


def fix_counters(editor: Editor, resources: Mapping[str, Resource]) -> Names:
    """Gives each buffer that counts a counter as DXC's, which is a buffer of one `int`. Returns their names.

    `resources` has the counter's binding under the name `<buffer>.counter`. Slang has made those of append
    and consume buffers itself, as arrays.
    """
    by_slang = {
        variable.words[1]: variable
        for variable in editor.variables(StorageClass.Uniform, StorageClass.StorageBuffer)
        if editor.names.get(variable.words[1], "").endswith(".counter")
    }
    uses = list(_counter_uses(editor))
    if not (by_slang or uses):
        return {}
    signed = editor.type(Op.TypeInt, 32, 1)
    block = editor.add_type(Op.TypeStruct, signed)
    editor.decorate(block, Decoration.Offset, 0, member=0)
    storage = editor.definitions[next(iter(by_slang), 0) or uses[0][1].words[2]].words[2]
    editor.decorate(block, Decoration.BufferBlock if storage == StorageClass.Uniform else Decoration.Block)
    _replace_arrays(editor, by_slang, block)
    names: Names = {block: "type.ACSBuffer.counter", (block, 0): "counter"}
    counters: dict[int, int] = {}
    for code, use in uses:
        if (buffer := use.words[2]) not in counters:
            resource = resources[f"{editor.names[buffer]}.counter"]
            counters[buffer] = editor.add_value(
                Op.Variable, editor.type(Op.TypePointer, storage, block), storage
            )
            resource.bind(editor, counters[buffer])
            names[counters[buffer]] = resource.dxcs_name
            if editor.module.version >= (1, 4):
                editor.module.entry_points[0].words.append(counters[buffer])
        before, pointer = list[Instruction](), editor.type(Op.TypePointer, storage, signed)
        count = editor.emit(before, Op.AccessChain, pointer, counters[buffer], editor.constant(0))
        was = editor.emit(before, use.op, signed, count, *use.words[3:])
        use.op, use.words[2:] = Op.Bitcast, [was]
        code[(place := code.index(use)) : place] = before
    return names


def _replace_arrays(editor: Editor, counters: Mapping[int, Instruction], block: int) -> None:
    """Gives Slang's counter variables, by id, the struct `block` in place of one that holds an array."""
    pointers = set(counters)
    for chain in (i for function in editor.module.functions for i in function.instructions):
        if chain.op in ACCESS_CHAINS and chain.words[2] in pointers:
            pointers.add(chain.words[1])
            if editor.pointee(chain.words[0]).op == Op.TypeInt:
                del chain.words[-1]
    types = {}
    for target, variable in counters.items():
        whole = with_element(editor, editor.pointee(variable.words[0]).words[0], block)
        types[target] = editor.type(Op.TypePointer, variable.words[2], whole)
    retype(editor, types)


def _element_stride(editor: Editor, buffer: int) -> int | None:
    """Returns the bytes between a structured buffer's elements, or None if the module does not say.

    `buffer` is the id of a pointer to the buffer, or to an array of them.
    """
    block = editor.element(editor.definitions[buffer].words[0])
    return editor.number(block.words[-1], Decoration.ArrayStride)


def strides_assumed_by_slang(editor: Editor) -> dict[int, int | None]:
    """Returns the element stride of each buffer that Slang's own `GetDimensions` measures, by its id.

    Slang has compiled that stride in as a constant, which is wrong if a later pass changes the layout.
    """
    lengths = (
        i for function in editor.module.functions for i in function.instructions if i.op == Op.ArrayLength
    )
    return {i.words[2]: _element_stride(editor, i.words[2]) for i in lengths}


def replace_get_dimensions(editor: Editor) -> None:
    """Replaces each placeholder for `GetDimensions` by the buffer's element count and its stride.

    Run it after the buffers have their final layout.
    """
    for function in editor.module.functions:
        for placeholder in [i for i in function.instructions if i.op == Op.SizeOf]:
            buffer, before = placeholder.words[2], list[Instruction]()
            count = editor.emit(before, Op.ArrayLength, editor.type(Op.TypeInt, 32, 0), buffer, 0)
            placeholder.op, placeholder.words[2:] = (
                Op.CompositeConstruct,
                [count, editor.constant(_element_stride(editor, buffer) or 0)],
            )
            function.instructions.insert(function.instructions.index(placeholder), *before)
