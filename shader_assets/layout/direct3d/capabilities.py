"""Says which of SPIR-V's capabilities a DXIL module has, so that one budget serves both APIs."""

from shader_assets.layout.model import Layout
from shader_assets.spirv.target import RAY_TRACING

_OF_FEATURES = {
    "DOUBLES": ("Float64",),
    "INT64_OPS": ("Int64",),
    "NATIVE_16BIT_OPS": ("Float16", "Int16"),
    "ATOMIC_INT64_ON_TYPED_RESOURCE": ("Int64Atomics", "Int64ImageEXT"),
    "ATOMIC_INT64_ON_GROUP_SHARED": ("Int64Atomics",),
    "ATOMIC_INT64_ON_DESCRIPTOR_HEAP_RESOURCE": ("Int64Atomics",),
    "WAVE_OPS": ("GroupNonUniform",),
    "RAYTRACING_TIER_1_1": ("RayQueryKHR",),
    "TILED_RESOURCES": ("SparseResidency",),
    "STENCIL_REF": ("StencilExportEXT",),
    "INNER_COVERAGE": ("FragmentFullyCoveredEXT",),
    "ROVS": ("FragmentShaderPixelInterlockEXT",),
    "VIEW_ID": ("MultiView",),
    "BARYCENTRICS": ("FragmentBarycentricKHR",),
    "SHADING_RATE": ("FragmentShadingRateKHR",),
    "VIEWPORT_AND_RT_ARRAY_INDEX_FROM_ANY_SHADER_FEEDING_RASTERIZER": ("ShaderViewportIndexLayerEXT",),
}
_OF_STAGES = {
    "geometry": "Geometry",
    **dict.fromkeys(("tessellation_control", "tessellation_evaluation"), "Tessellation"),
    **dict.fromkeys(("task", "mesh"), "MeshShadingEXT"),
    **dict.fromkeys(RAY_TRACING, "RayTracingKHR"),
}


def capabilities(layout: Layout) -> set[str]:
    """Returns a DXIL module's features, and the SPIR-V capabilities that those and its stages amount to."""
    found = {_OF_STAGES[entry.stage] for entry in layout.entry_points if entry.stage in _OF_STAGES}
    for feature in layout.features:
        found.update([feature], _OF_FEATURES.get(feature.removeprefix("D3D_SHADER_REQUIRES_"), ()))
    return found
