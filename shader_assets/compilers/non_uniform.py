"""Completes the `NonUniform` decorations of a compiled module.

When lanes index an array of descriptors differently, as in `bins[nonuniformEXT(i)]`, Vulkan wants
`NonUniform` on the pointer or image that each access takes. Without it a GPU may use one lane's descriptor
for all. Every compiler misses some: glslang those of atomics, `length()` and `sampler2D(texture, sampler)`,
Slang those behind arithmetic on the index, and all of them some behind function calls. The optimiser
loses some too, where it makes new pointers.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shader_assets.base.graphs import reachable
from shader_assets.layout.reflection.declarations import Declarations
from shader_assets.layout.reflection.features import descriptor_arrays
from shader_assets.layout.reflection.resources import DESCRIPTOR_CLASSES
from shader_assets.spirv import grammar
from shader_assets.spirv.decorations import find_decorations
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Decoration, Op, StorageClass
from shader_assets.spirv.index import ACCESS_CHAINS
from shader_assets.spirv.module import Instruction, Module
from shader_assets.spirv.paths import Path, overlap, root_of

_COMPUTING = {
    *ACCESS_CHAINS,
    *range(Op.VectorExtractDynamic, Op.SampledImage + 1),
    *range(Op.ConvertFToU, Op.BitCount + 1),
    *(Op.Load, Op.Image, Op.ImageTexelPointer, Op.ExtInst, Op.Phi, Op.CopyLogical),
}
"""The opcodes whose result differs between lanes if an operand does. Subgroup operations are not among them,
so `subgroupBroadcastFirst` makes an index uniform again."""
_KEEP_SHAPE = (Op.Load, Op.CopyObject, Op.CopyLogical, Op.Phi, Op.Select)
_OWN_MEMORY = (StorageClass.Function, StorageClass.Private)
OPAQUE = (
    Op.TypeImage,
    Op.TypeSampler,
    Op.TypeSampledImage,
    Op.TypeAccelerationStructureKHR,
    Op.TypeTensorARM,
)


def completed(spirv: bytes) -> bytes:
    """Returns a module with `NonUniform` on every descriptor that a marked index selects.

    It also gains the capabilities for such indexing. A module that has all that keeps its bytes.
    """
    editor = Editor(Module.parse(spirv))
    marked = {i.words[0] for i in find_decorations(editor.module, Decoration.NonUniform)}
    flow = _Flow(editor)
    varying = flow.varying(marked)
    lookups = dict(_lookups(editor))
    chains = {
        chain.words[1]
        for chain in lookups
        # glslang also marks the chain of `buffers[same].items[nonuniformEXT(i)]`, which has one descriptor.
        if chain.words[3] in varying or (chain.words[1] in marked and varying.isdisjoint(chain.words[4:]))
    }
    # `nonuniformEXT(sampler2D(textures[i], linear))` marks the image, and not the index.
    images = {value for value in marked if flow.type_of(value).op in OPAQUE}
    images -= flow.descriptors_from(chains, flow.targets)
    sources = flow.descriptors_from(images, flow.sources)
    chains |= {chain.words[1] for chain in lookups if chain.words[1] in sources}
    for value in sorted(flow.descriptors_from(chains | images, flow.targets) - marked):
        if editor.definitions[value].op not in (Op.Variable, Op.Function):
            editor.decorate(value, Decoration.NonUniform)
    for word in sorted({word for chain, word in lookups.items() if chain.words[1] in chains and word}):
        names = grammar.values_of("Capability")
        editor.require("Capability", next(n for n in names if n.startswith(f"{word}ArrayNonUniform")))
    return editor.module.to_bytes()


def count_unmarked(spirv: bytes) -> int:
    """Returns how often a module, once completed, indexes descriptors by a variable that has no mark."""
    editor = Editor(Module.parse(completed(spirv)))
    return sum(not editor.decoration(chain.words[1], Decoration.NonUniform) for chain, _ in _lookups(editor))


def _lookups(editor: Editor) -> Iterator[tuple[Instruction, str]]:
    """Yields each access chain that indexes an array of descriptors by no constant, and the array's kind."""
    arrays = descriptor_arrays(Declarations(editor.module))
    constants = {i.result_id for i in editor.module.globals}
    for function in editor.module.functions:
        for chain in (i for i in function.instructions if i.op in ACCESS_CHAINS and i.words[3:]):
            base = editor.definitions.get(chain.words[2])
            if base and base.words[0] in arrays and chain.words[3] not in constants:
                yield chain, arrays[base.words[0]]


class _Edge(NamedTuple):
    """A way from a value into another. A part of the source at `taken` becomes the target's part at `put`."""

    source: int
    target: int
    taken: Path | None = ()
    """None if any part of the source counts for all that is at `put`."""
    put: Path = ()


class _Flow:
    """Which values each value of a module goes into: by computing, through variables, and by calls.

    A pointer stands for what it points to as well, and a function's id for what it returns.
    """

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._edges: dict[int, list[_Edge]] = defaultdict(list)
        self.targets: dict[int, list[int]] = defaultdict(list)
        self.sources: dict[int, list[int]] = defaultdict(list)
        for function in editor.module.functions:
            for instruction in function.instructions:
                for edge in self._edges_of(instruction, function.id):
                    self._edges[edge.source].append(edge)
                    self.targets[edge.source].append(edge.target)
                    self.sources[edge.target].append(edge.source)

    def varying(self, marked: Iterable[int]) -> set[int]:
        """Returns the marked values, and all that differ between lanes because of them, if only in a part."""
        parts: list[tuple[int, Path]] = [(value, ()) for value in marked]
        return {value for value, _ in reachable(parts, lambda part: self._parts_after(*part))}

    def _parts_after(self, value: int, path: Path) -> Iterator[tuple[int, Path]]:
        """Yields each part of a value that the part at `path` of `value` goes straight into."""
        for _, target, taken, put in self._edges[value]:
            if overlap(path, taken or ()):
                yield target, put if taken is None else put + path[len(taken) :]

    def descriptors_from(self, starts: set[int], edges: dict[int, list[int]]) -> set[int]:
        """Returns `starts`, and the descriptors that `edges` lead to from them.

        `edges` is `targets` or `sources`.
        """
        return reachable(starts, lambda value: filter(self._holds_descriptor, edges[value]))

    def _edges_of(self, instruction: Instruction, function: int) -> Iterator[_Edge]:
        """Yields the ways by which one instruction of a function passes values on."""
        editor, op, words = self._editor, instruction.op, instruction.words
        if op == Op.Store and self._storage(words[0]) in _OWN_MEMORY:
            root, path = root_of(editor, words[0])
            yield _Edge(words[1], root, put=path)
        elif op == Op.ReturnValue:
            yield _Edge(words[0], function)
        elif op == Op.FunctionCall and words[2] in editor.functions:
            yield _Edge(words[2], words[1])
            for argument, parameter in zip(words[3:], editor.functions[words[2]].parameters, strict=False):
                yield _Edge(argument, parameter.words[1])
                if self._storage(argument) in _OWN_MEMORY:
                    root, path = root_of(editor, argument)
                    yield _Edge(parameter.words[1], root, put=path)
        elif op in ACCESS_CHAINS:
            yield _Edge(words[2], words[1], tuple(map(editor.constant_value, words[3:])))
            yield from (_Edge(index, words[1], None) for index in words[3:])
        elif op == Op.CompositeExtract:
            yield _Edge(words[2], words[1], tuple(words[3:]))
        elif op == Op.CompositeInsert:
            yield _Edge(words[2], words[1], put=tuple(words[4:]))
            yield _Edge(words[3], words[1])
        elif op == Op.CompositeConstruct and self.type_of(words[1]).op in (Op.TypeStruct, Op.TypeArray):
            yield from (_Edge(part, words[1], put=(at,)) for at, part in enumerate(words[2:]))
        elif op in _COMPUTING:
            taken = () if op in _KEEP_SHAPE else None
            yield from (_Edge(used, words[1], taken) for used in editor.ids_used(instruction)[1:])

    def _storage(self, value: int) -> int | None:
        """Returns the storage class of a pointer, or None for any other value."""
        kind = self.type_of(value)
        return kind.words[1] if kind.op == Op.TypePointer else None

    def type_of(self, value: int) -> Instruction:
        """Returns the declaration of a value's type, or an OpNop if it has none, as in an invalid module."""
        definitions, nothing = self._editor.definitions, Instruction(Op.Nop, [])
        return definitions.get(definitions.get(value, nothing).type_id or 0, nothing)

    def _holds_descriptor(self, value: int) -> bool:
        """Returns whether a value is an image or the like, or a pointer to one or into a bound resource."""
        kind = self.type_of(value)
        if kind.op != Op.TypePointer:
            return kind.op in OPAQUE
        is_bound = kind.words[1] in DESCRIPTOR_CLASSES or kind.words[1] == StorageClass.Image
        return is_bound or self._editor.pointee(kind.words[0]).op in OPAQUE
