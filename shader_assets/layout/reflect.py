"""Reflection: works out a module's layout from its SPIR-V. The parts are in `layout/reflection/`."""

from collections.abc import Sequence

from shader_assets.base.grouping import grouped
from shader_assets.layout.facts import SourceFacts
from shader_assets.layout.heaps import with_heaps
from shader_assets.layout.model import Export, Layout, PushBlock, Range, RawType
from shader_assets.layout.reflection.declarations import VARIABLES, Declarations
from shader_assets.layout.reflection.entry_points import entry_point
from shader_assets.layout.reflection.features import features
from shader_assets.layout.reflection.payloads import PAYLOAD_CLASSES, exchanged
from shader_assets.layout.reflection.resources import DESCRIPTOR_CLASSES, ResourceReader
from shader_assets.layout.reflection.specialization import spec_constants
from shader_assets.layout.reflection.types import TypeReader
from shader_assets.layout.reflection.usage import VariableUsage
from shader_assets.spirv import grammar
from shader_assets.spirv.decorations import decoration_operands
from shader_assets.spirv.enums import Decoration, LinkageType, Op, StorageClass
from shader_assets.spirv.module import Instruction, Module, ModuleError, decode_string


def reflect(module: Module, facts: SourceFacts | None = None) -> Layout:
    """Returns a module's layout. `facts` adds what only its source states, such as bit fields and semantics.

    Raises ModuleError, with a word offset, if the module is malformed or passes a limit.
    """
    declarations = Declarations(module)
    types = TypeReader(declarations, facts)
    capability_numbers = (i.words[0] for i in _with_opcode(Op.Capability, module.capabilities))
    capabilities = {grammar.name_of("Capability", number) for number in capability_numbers}
    entries = _with_opcode(Op.EntryPoint, module.entry_points)
    if not module.memory_model or not (entries or capabilities & {"Linkage", "GraphARM"}):
        # A file that is cut off between two instructions still parses.
        lacking = "entry point and is no library" if module.memory_model else "OpMemoryModel"
        last = max((offset + len(i.words) + 1 for offset, i in module.offsets()), default=5)
        raise ModuleError.at_word(last, f"the module ends, and has no {lacking}")

    variables = [instruction for instruction in module.globals if instruction.op in VARIABLES]
    bound = [v for v in variables if v.words[2] in DESCRIPTOR_CLASSES]
    pushed = [v for v in variables if v.words[2] == StorageClass.PushConstant]
    records = [v for v in variables if v.words[2] == StorageClass.ShaderRecordBufferKHR]
    payloads = [v for v in variables if v.words[2] in PAYLOAD_CLASSES]
    usage = VariableUsage(declarations, {v.words[1] for v in bound + pushed + payloads}, entries)

    resources = ResourceReader(types, usage)
    descriptors = tuple(with_heaps(resources.descriptors(bound), types.facts.unbounded))
    push_blocks = resources.push_blocks(pushed)
    shader_records = resources.shader_records(records)

    all_modes = (i for i in module.execution_modes if i.op in (Op.ExecutionMode, Op.ExecutionModeId))
    modes_by_function = grouped(all_modes, lambda mode: mode.words[0])
    entry_points = []
    for entry, used, functions in zip(entries, usage.by_entry, usage.functions_by_entry, strict=True):
        uses = tuple(sorted({slot for variable in used if (slot := resources.slot(variable))}))
        push_range = _covering_range([push_blocks[variable] for variable in used if variable in push_blocks])
        used_payloads = exchanged(declarations, payloads, used, functions)
        modes = modes_by_function.get(entry.words[1], [])
        entry_points.append(entry_point(types, entry, modes, uses, push_range, used_payloads))

    return Layout(
        capabilities=tuple(sorted(capabilities)),
        extensions=tuple(sorted({i.string(0) for i in _with_opcode(Op.Extension, module.extensions)})),
        entry_points=tuple(entry_points),
        descriptors=descriptors,
        push_constants=tuple(push_blocks.values()),
        spec_constants=spec_constants(types),
        exports=_exports(declarations) if "Linkage" in capabilities else (),
        referenced=resources.blocks.referenced(),
        shader_records=shader_records,
        features=features(declarations),
        raw_types=tuple(RawType(name, tuple(parts)) for name, parts in types.facts.raw_types.items()),
    )


def _with_opcode(op: int, section: Sequence[Instruction]) -> list[Instruction]:
    """Returns a section's instructions with the opcode `op`. A malformed module can have others there."""
    return [instruction for instruction in section if instruction.op == op]


def _covering_range(blocks: Sequence[PushBlock]) -> Range | None:
    """Returns the byte range that covers all of these push blocks, or None if there are none.

    Vulkan wants the whole of a used block inside the range, whichever members are read.
    """
    if not blocks:
        return None
    start = min(block.offset for block in blocks)
    return Range(start, max(block.offset + block.size for block in blocks) - start)


def _exports(declarations: Declarations) -> tuple[Export, ...]:
    """Returns the functions and variables that a library exports, in order of their word offsets."""
    offsets = {
        instruction.words[1]: offset
        for offset, instruction in declarations.module.offsets()
        if instruction.op == Op.Function or instruction.op in VARIABLES
    }
    exports = []
    for target, decoration in declarations.decorated(Decoration.LinkageAttributes):
        operands = decoration_operands(decoration)
        name, after = decode_string(operands)
        if after >= len(operands):
            raise declarations.malformed(decoration, "gives LinkageAttributes no linkage type")
        if target not in offsets:
            raise declarations.malformed(decoration, f"links id {target}, which is not in the module")
        if operands[after] != LinkageType.Import:
            exports.append(Export(name, offsets[target]))
    return tuple(sorted(exports, key=lambda export: export.offset))
