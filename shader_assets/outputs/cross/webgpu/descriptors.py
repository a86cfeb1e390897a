"""Joins the interfaces of a pipeline's stages into WebGPU's descriptors.

docs/reference/webgpu.md has an example.
"""

from collections.abc import Sequence

from shader_assets.base.grouping import grouped
from shader_assets.errors import ShaderError
from shader_assets.outputs.cross.webgpu.interface import Binding, Properties, StageInterface

_VISIBILITY = {"vertex": 1, "fragment": 2, "compute": 4}
"""The flags of GPUShaderStage."""
_SERVES_BOTH = {
    frozenset({"float", "unfilterable-float"}): "float",
    frozenset({"filtering", "non-filtering"}): "non-filtering",
}
"""The value for a texture or a sampler that one stage filters with and another does not."""
_MOST_GROUPS = 256


def _properties(uses: Sequence[Binding]) -> Properties:
    """Returns the properties that serve every stage's use of one binding. Raises ShaderError if none do."""
    merged: Properties = {}
    for key, pairs in grouped(
        (pair for use in uses for pair in use.properties.items()), lambda p: p[0]
    ).items():
        values = list(dict.fromkeys(value for _, value in pairs))
        if len(values) == 1 or key == "minBindingSize":
            merged[key] = max(values)
        elif both := _SERVES_BOTH.get(frozenset(map(str, values))):
            merged[key] = both
        else:
            advice = "; declare it readonly in both" if "read-only-storage" in values else ""
            raise ShaderError(f"its stages need {uses[0].name} as {values[0]} and as {values[1]}{advice}")
    if len({use.kind for use in uses}) > 1:
        raise ShaderError(f"its stages need {uses[0].name} as a {uses[0].kind} and as a {uses[1].kind}")
    return merged


def _stage(interface: StageInterface) -> dict[str, object]:
    """Returns a GPUProgrammableStage or a GPUVertexState, but for its module."""
    found: dict[str, object] = {"entryPoint": interface.entry_point}
    if interface.stage == "vertex":
        attributes = [
            {"shaderLocation": attribute.location, "offset": attribute.offset, "format": attribute.format}
            for attribute in interface.attributes
        ]
        layout = {"arrayStride": interface.stride, "stepMode": "vertex", "attributes": attributes}
        found["buffers"] = [layout] if attributes else []
    return found


def pipeline(stages: Sequence[StageInterface]) -> dict[str, object]:
    """Returns the JSON object for a pipeline of these stages, but for their files.

    Raises ShaderError if no bind group layout can serve them all.
    """
    uses = ((stage.stage, binding) for stage in stages for binding in stage.bindings)
    by_place = grouped(uses, lambda use: (use[1].group, use[1].binding))
    count = max((group + 1 for group, _ in by_place), default=0)
    if count > _MOST_GROUPS:
        raise ShaderError(f"no device has group {count - 1}")
    entries, names = [list[object]() for _ in range(count)], []
    for (group, number), found in sorted(by_place.items()):
        bindings = [binding for _, binding in found]
        visibility, kind = sum(_VISIBILITY[stage] for stage, _ in found), bindings[0].kind
        entries[group].append({"binding": number, "visibility": visibility, kind: _properties(bindings)})
        names.append({"name": bindings[0].name, "kind": kind, "group": group, "binding": number})
    attributes = (attribute for stage in stages for attribute in stage.attributes)
    return {
        "requiredFeatures": sorted({feature for stage in stages for feature in stage.features}),
        "bindGroupLayouts": [{"entries": own} for own in entries],
        **{stage.stage: _stage(stage) for stage in stages},
        "resources": names,
        "inputs": [
            {"name": attribute.name, "shaderLocation": attribute.location} for attribute in attributes
        ],
    }
