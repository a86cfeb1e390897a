"""Reflection: a module's layout, from its SPIR-V alone."""

from collections import defaultdict
from collections.abc import Sequence

from shader_assets.layout.facts import SourceFacts
from shader_assets.layout.model import Export, Layout, PushBlock, Range
from shader_assets.layout.reflection.declarations import Declarations
from shader_assets.layout.reflection.entry_points import VARIABLES, entry_point
from shader_assets.layout.reflection.payloads import PAYLOAD_CLASSES
from shader_assets.layout.reflection.reach import Reach
from shader_assets.layout.reflection.resources import DESCRIPTOR_CLASSES, Resources
from shader_assets.layout.reflection.shapes import Shapes
from shader_assets.layout.reflection.specialization import spec_constants
from shader_assets.spirv import grammar
from shader_assets.spirv.decorations import decoration_operands
from shader_assets.spirv.enums import Decoration, LinkageType, Op, StorageClass
from shader_assets.spirv.module import Instruction, Module, ModuleError, decode_string


def reflect(module: Module, facts: SourceFacts | None = None) -> Layout:
    """Raises ModuleError, with a word offset, if the module is malformed or past a limit."""
    declarations = Declarations(module)
    shapes = Shapes(declarations, facts)
    capabilities = {
        grammar.name_of("Capability", i.words[0]) for i in _only(Op.Capability, module.capabilities)
    }
    entries = _only(Op.EntryPoint, module.entry_points)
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
    reach = Reach(declarations, {variable.words[1] for variable in bound + pushed + payloads})
    reached = [reach.from_entry(entry) for entry in entries]

    resources = Resources(shapes, reach, reached)
    descriptors = resources.descriptors(bound)
    push_blocks = resources.push_blocks(pushed)
    shader_records = resources.shader_records(records)

    modes: defaultdict[int, list[Instruction]] = defaultdict(list)
    for mode in module.execution_modes:
        if mode.op in (Op.ExecutionMode, Op.ExecutionModeId):
            modes[mode.words[0]].append(mode)
    entry_points = []
    for entry, used in zip(entries, reached, strict=True):
        uses = tuple(sorted({slot for variable in used if (slot := resources.slot(variable))}))
        push_range = _span([push_blocks[variable] for variable in used if variable in push_blocks])
        handed_on = [variable for variable in payloads if variable.words[1] in used]
        entry_points.append(entry_point(shapes, entry, modes[entry.words[1]], uses, push_range, handed_on))

    return Layout(
        capabilities=tuple(sorted(capabilities)),
        extensions=tuple(sorted({i.string(0) for i in _only(Op.Extension, module.extensions)})),
        entry_points=tuple(entry_points),
        descriptors=descriptors,
        push_constants=tuple(push_blocks.values()),
        spec_constants=spec_constants(shapes),
        exports=_exports(declarations) if "Linkage" in capabilities else (),
        referenced=resources.blocks.referenced(),
        shader_records=shader_records,
    )


def _only(op: int, section: Sequence[Instruction]) -> list[Instruction]:
    """A malformed module can leave any instruction in any section."""
    return [instruction for instruction in section if instruction.op == op]


def _span(blocks: Sequence[PushBlock]) -> Range | None:
    """Vulkan wants the whole of a used block inside the range, whichever members are read."""
    if not blocks:
        return None
    start = min(block.offset for block in blocks)
    return Range(start, max(block.offset + block.size for block in blocks) - start)


def _exports(declarations: Declarations) -> tuple[Export, ...]:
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
            raise declarations.fault(decoration, "gives LinkageAttributes no linkage type")
        if target not in offsets:
            raise declarations.fault(decoration, f"links id {target}, which is not in the module")
        if operands[after] != LinkageType.Import:
            exports.append(Export(name, offsets[target]))
    return tuple(sorted(exports, key=lambda export: export.offset))
