"""The row types of the generated tables, which every set's host code has in the namespace `shader_assets`."""

from shader_assets.outputs.host.tree import BOOL, I64, SIZE, TEXT, U32, RowType, Scalar


def _row(name: str, /, **columns: Scalar) -> RowType:
    """Returns the row type `name`, with a column for each keyword in order."""
    return RowType(name, tuple(columns.items()))


MAP_ENTRY = _row("SpecializationMapEntry", id=U32, offset=U32, size=SIZE)
BINDING = _row(
    "DescriptorSetLayoutBinding", binding=U32, descriptor_type=U32, count=U32, stage_flags=U32, unbounded=BOOL
)
PUSH_RANGE = _row("PushConstantRange", stage_flags=U32, offset=U32, size=U32)
SLOT = _row(
    "Slot",
    **dict.fromkeys(("name", "role", "kind", "symbol"), TEXT),
    **dict.fromkeys(("set", "binding", "slot", "count", "space", "sampler_set", "sampler_binding"), I64),
)
NAMED_BINDING = _row(
    "NamedBinding", name=TEXT, set=U32, binding=U32, descriptor_type=U32, count=U32, unbounded=BOOL
)
POOL_SIZE = _row("DescriptorPoolSize", descriptor_type=U32, count=U32, unbounded_arrays=U32)
SET_LAYOUT = _row("SharedSetLayout", index=U32, first_binding=U32, binding_count=U32)
STAGE = _row("PipelineStage", stage=U32, shader=TEXT, module=TEXT, entry_point=TEXT)
ATTRIBUTE = _row("VertexAttribute", name=TEXT, location=U32, format=U32, offset=U32)

FOR_VULKAN = (MAP_ENTRY, BINDING, PUSH_RANGE, SLOT, NAMED_BINDING, POOL_SIZE, SET_LAYOUT, STAGE, ATTRIBUTE)

# These have other names than Vulkan's, since one C++ file may include the headers of both.
REGISTER_BINDING = _row(
    "RegisterBinding",
    name=TEXT,
    **dict.fromkeys(("range_type", "shader_register", "register_space", "count", "visibility"), U32),
    **dict.fromkeys(("root_parameter", "table_offset"), I64),
)
INPUT_ELEMENT = _row("InputElement", semantic_name=TEXT, semantic_index=U32, format=U32, offset=U32)
SHADER = _row("PipelineShader", **dict(STAGE.columns))

FOR_DIRECT3D = (REGISTER_BINDING, INPUT_ELEMENT, SHADER)
