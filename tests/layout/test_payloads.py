"""A ray payload or callable data counts as sent only if an instruction sends it."""

import pytest

from shader_assets.errors import ShaderError
from shader_assets.layout.link import link
from tests.layout.shaders import glsl

SENDER = """layout(binding = 0) uniform accelerationStructure@ scene;
    layout(location = 0) rayPayload@ vec3 colour; layout(location = 1) rayPayload@ uint seed;
    layout(location = 0) callableData@ vec2 uv; layout(location = 1) callableData@ int count;
    void trace() { TRACE(scene, 0, 255, 0, 0, 0, vec3(0), 0.0, vec3(1), 9.0, 0); }
    void main() { seed = 1; uv = vec2(0); trace(); executeCallable@(0, 1); }"""


def sender(vendor="EXT"):
    text = SENDER.replace("@", vendor).replace("TRACE", "traceNV" if vendor == "NV" else "traceRayEXT")
    return glsl(text, "rgen", f"{vendor}_ray_tracing")


@pytest.mark.parametrize("vendor", ["EXT", "NV"])
def test_what_is_only_written_is_not_listed(vendor):
    listed = [(payload.kind, payload.parts[0][1]) for payload in sender(vendor).entry_points[0].payloads]
    assert listed == [("callable", "int32"), ("ray", "float32x3")]


@pytest.mark.parametrize(
    ("stage", "declaration", "message"),
    [
        ("rahit", "rayPayloadInEXT uint", "its ray payload has uint32 where a.rgen sends float32x3"),
        ("rcall", "callableDataInEXT vec2", "its callable payload has float32x2 where a.rgen sends int32"),
    ],
)
def test_a_stage_that_expects_it_does_not_link(stage, declaration, message):
    receiver = glsl(
        f"layout(location = 0) {declaration} x; void main() {{ x += x; }}", stage, "EXT_ray_tracing"
    )
    with pytest.raises(ShaderError, match=message):
        link([("a.rgen", sender()), ("b", receiver)])
