"""Finds the terms of reloading that only a module's code shows, and that no layout has.

They are the built-in outputs that it writes, whether it sends on the payload that it got, and how much it
takes of what a device limits, such as shared memory. The build does not know the device. So an amount has a
term only where it passes what Vulkan guarantees, and may then be as large as the program's own.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from shader_assets.base.grouping import grouped
from shader_assets.layout.reflection.declarations import VARIABLES, Declarations, IdOrMember
from shader_assets.layout.reflection.payloads import PAYLOAD_CLASSES, sent
from shader_assets.layout.reflection.types import TypeReader
from shader_assets.layout.reflection.usage import VariableUsage
from shader_assets.layout.terms import CodeTerms, Term
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Decoration, ExecutionMode, Op, StorageClass
from shader_assets.spirv.module import Instruction, Module
from shader_assets.spirv.target import STAGE_OF_MODEL
from shader_assets.spirv.type_names import round_up

_ROUTING = {"Layer", "ViewportIndex", "ViewportMaskNV", "PrimitiveShadingRateKHR"}
"""The built-in outputs that a pipeline's state may forbid, as multiview does `Layer`."""
_RELIED_ON = _ROUTING | {"Position", "PointSize", "PrimitiveId"}
"""Those that a pipeline's state or a later stage may need, as a list of points does `PointSize`."""
_SHARED_BYTES = {"task": 32768, "mesh": 28672}
"""What Vulkan guarantees these stages for shared memory and the task payload together."""
_COMPUTE_SHARED_BYTES = 16384
_COUNTS = {
    ("tessellation_control", ExecutionMode.OutputVertices): (32, "output vertices"),
    ("geometry", ExecutionMode.OutputVertices): (256, "output vertices"),
    ("geometry", ExecutionMode.Invocations): (32, "invocations"),
    ("mesh", ExecutionMode.OutputVertices): (256, "output vertices"),
    ("mesh", ExecutionMode.OutputPrimitivesEXT): (256, "output primitives"),
}
"""What Vulkan guarantees for the number in an execution mode, and what that counts."""
_Storage = Mapping[int, Sequence[Instruction]]
"""The global variables that an entry point uses, by storage class."""


class _Output(NamedTuple):
    """A used output: its name if it is built in, and its type inside arrays of these lengths."""

    builtin: str
    kind: Instruction
    lengths: Sequence[int]


def code_terms(module: Module) -> CodeTerms:
    """Returns the terms that follow from the code of a valid module's entry points."""
    declarations = Declarations(module)
    types = TypeReader(declarations)
    sizes = _Sizes(types)
    classes = {StorageClass.Output, StorageClass.Workgroup, StorageClass.HitAttributeKHR, *PAYLOAD_CLASSES}
    variables = [v for v in module.globals if v.op in VARIABLES and v.words[2] in classes]
    usage = VariableUsage(declarations, {v.words[1] for v in variables}, module.entry_points)
    needs, gives = list[Term](), list[Term]()
    for entry, ids, functions in zip(
        module.entry_points, usage.by_entry, usage.functions_by_entry, strict=True
    ):
        name, stage = entry.string(2), STAGE_OF_MODEL.get(grammar.name_of("ExecutionModel", entry.words[0]))
        used = grouped((v for v in variables if v.words[1] in ids), lambda v: v.words[2])
        outputs = list(_outputs(types, usage, used.get(StorageClass.Output, ())))
        for builtin in sorted({output.builtin for output in outputs} & _RELIED_ON):
            gives.append(term := Term(f"a write of the built-in {builtin} by {name}"))
            needs += [term] if builtin in _ROUTING else []
        for variable in sent(
            declarations, [v for v in variables if v.words[2] in PAYLOAD_CLASSES], functions
        ):
            kind, direction = PAYLOAD_CLASSES[variable.words[2]]
            if direction == "input":
                needs.append(Term(f"recursion with the incoming {kind} payload of {name}"))
        modes = {m.words[1]: m.words[-1] for m in module.execution_modes if m.words[0] == entry.words[1]}
        for amount, guaranteed, unit in _amounts(sizes, stage or "", modes, used, outputs):
            if amount > guaranteed:
                beyond = f"more than the guaranteed {guaranteed} " if guaranteed else ""
                needs.append(Term(f"a need of {name} for {beyond}{unit}", (str(amount),), is_amount=True))
    return CodeTerms(tuple(needs), tuple(gives))


def _outputs(types: TypeReader, usage: VariableUsage, variables: Iterable[Instruction]) -> Iterator[_Output]:
    """Yields some used output variables, with the used members in place of each block or struct."""
    declarations = types.declarations

    def builtin(place: IdOrMember) -> str:
        """Returns the name of the built-in that a variable or member is, or "" if it is none."""
        number = declarations.number(place, Decoration.BuiltIn)
        return "" if number is None else grammar.name_of("BuiltIn", number)

    for variable in variables:
        if not (kind := declarations.pointee(variable)):
            continue
        info = types.read(kind)
        lengths, base = [length or 1 for length in info.lengths], info.base
        if base.op != Op.TypeStruct:
            yield _Output(builtin(variable.words[1]), base, lengths)
            continue
        members = usage.used_members(variable.words[1], len(lengths))
        for n in range(len(base.words) - 1) if members is None else members:
            yield _Output(builtin((base.words[0], n)), declarations.operand(base, n + 1), lengths)


def _amounts(
    sizes: "_Sizes", stage: str, modes: Mapping[int, int], used: _Storage, outputs: Sequence[_Output]
) -> Iterator[tuple[int, int, str]]:
    """Yields each amount that an entry point takes of a device, with what Vulkan guarantees and its unit."""
    shared = used.get(StorageClass.Workgroup, ())
    payload = sizes.total(used.get(StorageClass.TaskPayloadWorkgroupEXT, ()))
    guaranteed = _SHARED_BYTES.get(stage, _COMPUTE_SHARED_BYTES)
    yield sizes.total(shared) + payload, guaranteed, "bytes of shared memory"
    by_constant = grouped(shared, sizes.is_specialized)
    if True in by_constant:
        # The program may have chosen the constants so as to fill the device's memory.
        yield sizes.total(by_constant[True]), 0, "bytes of shared memory that constants can resize"
        yield sizes.total(by_constant.get(False, ())), 0, "bytes of shared memory beside the resizable"
    yield sizes.total(used.get(StorageClass.HitAttributeKHR, ())), 32, "bytes of hit attributes"
    yield from ((count, *_COUNTS[stage, mode]) for mode, count in modes.items() if (stage, mode) in _COUNTS)
    if stage == "geometry":
        vertices = modes.get(ExecutionMode.OutputVertices, 0)
        yield vertices * sum(map(sizes.components, outputs)), 1024, "output components"
    if stage == "mesh":
        memory = sum(sizes.of_mesh_output(output) for output in outputs if "Indices" not in output.builtin)
        yield memory, 32768, "bytes of output"
        yield memory + payload, 48128, "bytes of output and payload"


class _Sizes:
    """Measures variables in bytes, by the `std430` rules. Vulkan lets no device take more than those give."""

    def __init__(self, types: TypeReader) -> None:
        self._types, self._declarations = types, types.declarations
        self._known: dict[tuple[Instruction, int], tuple[int, int, bool]] = {}

    def total(self, variables: Iterable[Instruction]) -> int:
        """Returns the bytes that variables take together. Blocks of shared memory lie over one another."""
        end = 0
        for variable in variables:
            if kind := self._declarations.pointee(variable):
                size, alignment, _ = self._measure(kind)
                is_block = Decoration.Block in self._declarations.decorations(kind.words[0])
                overlaps = is_block and variable.words[2] == StorageClass.Workgroup
                end = max(end, size) if overlaps else round_up(end, alignment) + size
        return end

    def is_specialized(self, variable: Instruction) -> bool:
        """Returns whether a specialization constant can change a variable's size."""
        return bool((kind := self._declarations.pointee(variable)) and self._measure(kind)[2])

    def components(self, output: _Output) -> int:
        """Returns how many 32-bit components an output takes."""
        return math.prod(output.lengths) * round_up(self._measure(output.kind, 4)[0], 4) // 4

    def of_mesh_output(self, output: _Output) -> int:
        """Returns the most bytes that a mesh output takes: whole locations, for 32 elements at a time."""
        count, *inner = output.lengths or [1]
        return round_up(count, 32) * math.prod(inner) * round_up(self._measure(output.kind, 16)[0], 16)

    def _measure(self, kind: Instruction, least: int = 1) -> tuple[int, int, bool]:
        """Returns a type's size, its alignment of at least `least`, and whether constants can resize it."""
        if known := self._known.get((kind, least)):
            return known
        info, declarations = self._types.read(kind), self._declarations
        size, alignment, is_specialized = 0, least, bool(info.spec_ids)
        if info.base.op == Op.TypeStruct:
            for index in range(len(info.base.words) - 1):
                own, step, varies = self._measure(declarations.operand(info.base, index + 1), least)
                offset = declarations.number((info.base.words[0], index), Decoration.Offset)
                size = max(size, (round_up(size, step) if offset is None else offset) + own)
                alignment, is_specialized = max(alignment, step), is_specialized or varies
            size = round_up(size, alignment)
        else:
            alignment = max(least, info.scalar_bytes * (4 if info.rows == 3 else info.rows))
            size = info.columns * alignment if info.columns > 1 else info.rows * info.scalar_bytes
        if lengths := [length or 1 for length in info.lengths]:
            size = lengths[0] * (info.strides[0] or math.prod(lengths[1:]) * round_up(size, alignment))
        self._known[kind, least] = size, alignment, is_specialized
        return size, alignment, is_specialized
