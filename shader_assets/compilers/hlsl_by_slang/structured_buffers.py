"""Implements a structured buffer's counter and `GetDimensions`, which cannot be written in Slang.

prelude.slang leaves placeholders for them, which no valid module has: atomics on a whole buffer, and
OpSizeOf. The passes here replace those.
"""

from collections.abc import Iterator, Mapping

from shader_assets.compilers.hlsl_by_slang.declarations import Refusal
from shader_assets.compilers.hlsl_by_slang.resources import Resource
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Decoration, Op, StorageClass
from shader_assets.spirv.module import Instruction, encode_string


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


def add_counters(editor: Editor, resources: Mapping[str, Resource]) -> None:
    """Adds a counter buffer for each structured buffer that uses one, and points the atomics at it.

    `resources` has the counter's binding under the name `<buffer>.counter`.
    """
    counters: dict[int, int] = {}
    for code, use in _counter_uses(editor):
        if (buffer := use.words[2]) not in counters:
            counters[buffer] = _new_counter(editor, buffer, resources[f"{editor.names[buffer]}.counter"])
        storage, before = editor.definitions[buffer].words[2], list[Instruction]()
        pointer = editor.type(Op.TypePointer, storage, use.words[0])
        use.words[2] = editor.emit(before, Op.AccessChain, pointer, counters[buffer], editor.constant(0))
        code.insert(code.index(use), *before)


def _new_counter(editor: Editor, buffer: int, resource: Resource) -> int:
    """Adds a storage buffer of one `uint` as the counter of `buffer`, and returns its variable's id.

    It takes the name and binding of `resource`.
    """
    module, storage = editor.module, editor.definitions[buffer].words[2]
    block = editor.add_type(Op.TypeStruct, editor.type(Op.TypeInt, 32, 0))
    editor.decorate(block, Decoration.Offset, 0, member=0)
    editor.decorate(block, Decoration.BufferBlock if storage == StorageClass.Uniform else Decoration.Block)
    counter = editor.add_value(Op.Variable, editor.type(Op.TypePointer, storage, block), storage)
    resource.bind(editor, counter)
    module.names.append(Instruction(Op.Name, [counter, *encode_string(resource.name)]))
    module.names.append(Instruction(Op.MemberName, [block, 0, *encode_string("counter")]))
    if module.version >= (1, 4):
        module.entry_points[0].words.append(counter)
    return counter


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
