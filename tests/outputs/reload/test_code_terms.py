"""The terms that only a module's code shows, for each kind of stage, with and without the optimiser."""

import pytest

from shader_assets.layout.code_terms import code_terms
from shader_assets.spirv.module import Module

MESH = """#extension GL_EXT_mesh_shader : require
layout(triangles, max_vertices = 250, max_primitives = 1) out;
layout(location = 0) out vec2 uv[][7];
shared uint counts[7169];
void main() {
    SetMeshOutputsEXT(3, 1);
    gl_MeshVerticesEXT[0].gl_PointSize = atomicAdd(counts[gl_WorkGroupID.x], 1);
    gl_MeshPrimitivesEXT[0].gl_Layer = 1;
    uv[0][0] = vec2(0);
}"""
CASES = {
    "plain.vert": ("void main() { gl_Position = vec4(0); }", {}, ["Position"]),
    "depth.frag": ("void main() { gl_FragDepth = 0; }", {}, []),
    "points.mesh": (
        MESH,
        {"Layer": None, "28672 bytes of shared memory": 28676, "32768 bytes of output": 256 * 8 * 16 + 512},
        ["Layer", "PointSize"],
    ),
    "strip.geom": (
        """layout(points) in; layout(points, max_vertices = 200) out; layout(location = 0) out vec4 a[2];
        void main() { a[0] = vec4(0); gl_PrimitiveID = 1; EmitVertex(); }""",
        {"1024 output components": 200 * 9},
        ["PrimitiveId"],
    ),
    "padded.comp": (
        """struct S { vec3 a; mat3 b; bool c; }; shared S s[300]; shared float idle[9000];
        layout(binding = 0) buffer B { S kept; };
        void main() { kept = s[gl_WorkGroupID.x]; }""",
        {"16384 bytes of shared memory": 300 * 80},
        [],
    ),
    "sized.comp": (
        """layout(local_size_x_id = 0) in; shared vec2 a[gl_WorkGroupSize.x]; shared int n;
        layout(binding = 0) buffer B { vec2 kept; }; void main() { kept = a[atomicAdd(n, 1)]; }""",
        {"constants can resize": 8, "beside the resizable": 4},
        [],
    ),
    "again.rcall": (
        """#extension GL_EXT_ray_tracing : require
        layout(location = 0) callableDataInEXT float x; void main() { executeCallableEXT(0, 0); }""",
        {"incoming callable payload": None},
        [],
    ),
    "wide.rint": (
        """#extension GL_EXT_ray_tracing : require
        hitAttributeEXT float a[9]; void main() { a[0] = 1; reportIntersectionEXT(1, 0); }""",
        {"32 bytes of hit attributes": 36},
        [],
    ),
}


@pytest.mark.parametrize("settings", ["", 'optimize = "performance"\nstrip = true'])
def test_code_has_terms_for_its_built_in_outputs_recursion_and_large_amounts(workspace, settings):
    workspace.write({name: f"#version 460\n{case[0]}\n" for name, case in CASES.items()})
    workspace.configure(f'emit = ["rust-reload"]\n{settings}').build_well()
    for name, (_, needs, gives) in CASES.items():
        terms = code_terms(Module.parse(workspace.module(name)))
        assert [term.subject for term in terms.gives] == [
            f"a write of the built-in {b} by main" for b in gives
        ]
        assert len(terms.needs) == len(needs), (name, terms.needs)
        for term, (words, amount) in zip(terms.needs, needs.items(), strict=True):
            assert words in term.subject and term.values == ((str(amount),) if amount else ()), name
