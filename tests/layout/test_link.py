import pytest

from shader_assets.errors import ShaderError
from shader_assets.layout.link import link
from shader_assets.layout.tables import with_common_flags
from tests.layout.shaders import case, glsl

EXTENSIONS = {"mesh": "EXT_mesh_shader", "rgen": "EXT_ray_tracing", "rmiss": "EXT_ray_tracing"}
EXTENSIONS |= {"task": "EXT_mesh_shader", "rcall": "EXT_ray_tracing"}


def linked(**texts):
    return link([(f"a.{s}", glsl(text, s, EXTENSIONS.get(s, ""))) for s, text in texts.items()])


def problems(**texts):
    with pytest.raises(ShaderError) as caught:
        linked(**texts)
    return [f"{problem.path}: {problem.text}" for problem in caught.value.diagnostics]


def bindings(pipeline):
    return [(s.set, b.binding, b.type, b.count, b.stage_flags) for s in pipeline.sets for b in s.bindings]


def reading(declaration, value):
    return f"{declaration} void main() {{ float read = float({value}); }}"


def test_other_names_and_unread_outputs_are_no_error():
    pipeline = link([(name, case(f"stage-mismatch/{name}")) for name in ("good.frag", "mesh.vert")])
    assert [stage.module for stage in pipeline.stages] == ["mesh.vert", "good.frag"]
    assert bindings(pipeline) == [(0, 0, "uniform_buffer", 1, 0x1), (0, 1, "combined_image_sampler", 1, 0x10)]


def test_all_mismatches_come_at_once_and_name_both_files():
    with pytest.raises(ShaderError) as caught:
        link([(name, case(f"stage-mismatch/{name}")) for name in ("mesh.vert", "bad.frag")])
    assert {problem.path for problem in caught.value.diagnostics} == {"bad.frag"}
    assert [problem.text for problem in caught.value.diagnostics] == [
        "location 1: input `slice` is float32, but output `layer` is uint32 in mesh.vert",
        "location 2: input `normal` has no matching output in mesh.vert",
        "(set 0, binding 0): it is combined image sampler `albedo` here, "
        "but uniform buffer `view` in mesh.vert",
    ]


def test_two_views_of_a_buffer_are_one_binding():
    pipeline = link([("views.comp", case("aliased-bindings/views.comp"))])
    assert bindings(pipeline) == [(0, 3, "storage_buffer", 1, 0x20)]
    assert pipeline.sets[0].bindings[0].names == ("AsQuads", "AsWords")


def test_components_have_to_match():
    assert problems(
        vert="layout(location=0) out vec2 low;", frag="layout(location=0, component=2) in vec2 high;"
    ) == [
        "a.frag: location 0, component 2: input `high` has no matching output in a.vert "
        "(`low` is float32x2 at location 0)"
    ]


TESSELLATED = {
    "frag": "layout(location=0) in vec3 last;",
    "geom": """layout(triangles) in; layout(points, max_vertices=1) out;
        layout(location=0) in Block { vec2 uv; } corners[]; layout(location=0) out vec3 last;""",
    "tese": """layout(triangles) in; layout(location=0) in vec2 uv[]; layout(location=1) patch in float area;
        layout(location=0) out vec2 mixed;""",
    "tesc": """layout(vertices=3) out; layout(location=0) in vec2 given[];
        layout(location=0) out vec2 uv[]; layout(location=1) patch out float area;""",
    "vert": "layout(location=0) out vec2 uv;",
}


def test_per_vertex_arrays_match_across_five_stages():
    modules = [stage.module for stage in linked(**TESSELLATED).stages]
    assert modules == ["a.vert", "a.tesc", "a.tese", "a.geom", "a.frag"]


def test_a_patch_variable_does_not_match_a_per_vertex_one():
    texts = TESSELLATED | {"tese": TESSELLATED["tese"].replace("patch in float area", "in float area[]")}
    assert problems(**texts) == [
        "a.tese: location 1: input `area` is float32, but output `area` is float32 per patch in a.tesc"
    ]


def test_a_mesh_stage_feeds_a_fragment_stage():
    mesh = """layout(triangles, max_vertices=3, max_primitives=1) out;
        layout(location=0) out vec2 uv[]; layout(location=1) perprimitiveEXT out vec3 face[];"""
    assert len(linked(mesh=mesh, frag="layout(location=0) in vec2 uv;").stages) == 2
    assert "float32x3 per primitive in a.mesh" in problems(mesh=mesh, frag="layout(location=1) in vec3 f;")[0]


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        ("vert comp", "a.comp: a compute stage cannot be in one pipeline with the vertex stage in a.vert"),
        ("frag", "a.frag: a pipeline with a fragment stage needs a vertex or mesh stage"),
    ],
)
def test_stages_that_make_no_pipeline(stages, message):
    assert problems(**dict.fromkeys(stages.split(), "")) == [message]


def test_a_graphics_stage_comes_once():
    with pytest.raises(ShaderError, match=r"b\.vert.*already has a vertex stage, in a\.vert"):
        link([("a.vert", glsl("", "vert")), ("b.vert", glsl("", "vert"))])


def test_bindings_merge_by_use():
    shared = "layout(set=1, binding=0) uniform sampler2D idle;"
    pipeline = linked(
        vert=reading(
            f"{shared} layout(binding=0) uniform texture2D t[2]; layout(binding=1) uniform sampler s;"
            "layout(binding=2) buffer Unused { int unused; };",
            "textureLod(sampler2D(t[0], s), vec2(0), 0)",
        ),
        frag=reading(
            f"{shared} layout(binding=0) uniform sampler2D c[4]; layout(binding=2) uniform U {{ float u; }};",
            "texture(c[0], vec2(u))",
        ),
    )
    assert bindings(pipeline) == [
        (0, 0, "combined_image_sampler", 4, 0x11),
        (0, 1, "sampler", 1, 0x1),
        (0, 2, "uniform_buffer", 1, 0x10),
        (1, 0, "combined_image_sampler", 1, 0x11),
    ]


def test_one_image_cannot_be_flat_and_a_cube():
    flat, cube = (
        reading(f"layout(binding=0) uniform sampler{dim} sky;", "textureSize(sky, 0)")
        for dim in ("2D", "Cube")
    )
    assert problems(vert=flat, frag=cube) == [
        "a.frag: (set 0, binding 0): `sky` is a Cube float32 image here, "
        "but `sky` is a 2D float32 image in a.vert"
    ]


def block(qualifier, members):
    return reading(f"layout({qualifier}) uniform B {{ {members} }} b;", "b.x")


@pytest.mark.parametrize("qualifier", ["push_constant", "binding=0"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("mat4 x;", "vec4 x;"),
        ("mat4 x;", "layout(row_major) mat4 x;"),
        ("vec4 x; vec4 y;", "vec4 y; vec4 x;"),
        ("vec4 x;", "layout(offset=8) float y; layout(offset=32) float x;"),
    ],
)
def test_blocks_that_disagree_about_their_bytes_clash(qualifier, first, second):
    found = problems(vert=block(qualifier, first), frag=block(qualifier, second))
    assert all(text.startswith("a.frag") and text.endswith("in a.vert") and "`b." in text for text in found)


@pytest.mark.parametrize(
    ("first", "second", "ranges"),
    [
        ("mat4 x;", "layout(offset=64) vec3 x;", [(0, 64, 0x1), (64, 12, 0x10)]),
        ("vec4 x; int y;", "vec4 x; int z;", [(0, 20, 0x11)]),
        ("vec4 x;", "vec4 x; float y;", [(0, 16, 0x1), (0, 20, 0x10)]),
    ],
)
def test_push_ranges_carry_their_stages(first, second, ranges):
    pipeline = linked(vert=block("push_constant", first), frag=block("push_constant", second))
    assert [(r.offset, r.size, r.stage_flags) for r in pipeline.push_ranges] == ranges


def test_a_repeated_ray_tracing_stage_gets_one_range_of_whole_words():
    extensions = "EXT_ray_tracing EXT_shader_explicit_arithmetic_types"
    modules = [
        (
            f"{offset}.rmiss",
            glsl(block("push_constant", f"layout(offset={offset}) uint8_t x;"), "rmiss", extensions),
        )
        for offset in (5, 16)
    ]
    pipeline = link([*modules, ("a.rgen", glsl("", "rgen", extensions))])
    assert [stage.stage for stage in pipeline.stages] == ["raygen", "miss", "miss"]
    assert [(r.offset, r.size, r.stage_flags) for r in pipeline.push_ranges] == [(4, 16, 0x800)]


def test_a_stage_that_only_declares_a_binding_gets_its_flag():
    declared = "layout(binding=0) uniform B { float x; } b;"
    assert bindings(linked(vert=reading(declared, "b.x"), frag=declared)) == [
        (0, 0, "uniform_buffer", 1, 0x11)
    ]


def test_pipelines_of_one_kind_agree_on_a_bindings_flags():
    declared = "layout(binding=0) uniform B { float x; } b;"
    pipelines = [linked(vert=declared, frag=""), linked(vert="", frag=declared), linked(comp=declared)]
    widened = with_common_flags([(str(n), pipeline) for n, pipeline in enumerate(pipelines)])
    assert [bindings(pipeline)[0][-1] for _, pipeline in widened] == [0x11, 0x11, 0x20]


def sending(*members):
    declared = "".join(
        f"struct P{n} {{ {text} }}; layout(location={n}) rayPayloadEXT P{n} p{n};"
        for n, text in enumerate(members)
    )
    trace = "traceRayEXT(world, 0, 255, 0, 0, 0, vec3(0), 0, vec3(1), 1, {});"
    body = "".join(trace.format(n) for n in range(len(members)))
    return f"{declared} layout(binding=0) uniform accelerationStructureEXT world; void main() {{ {body} }}"


def receiving(members, qualifier="layout(location=0) rayPayloadInEXT"):
    return f"struct P {{ {members} }}; {qualifier} P p; void main() {{ p.a = p.a; }}"


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ("vec4 a; float b;", "has float32x4 `a` where a.rgen sends float32x3 `a`"),
        ("vec3 a;", "has nothing where a.rgen sends float32 `b`"),
        ("vec3 a; float c; float b;", "has float32 `c` where a.rgen sends float32 `b`"),
    ],
)
def test_a_ray_payload_that_no_stage_sends(members, message):
    found = problems(rgen=sending("vec3 a; float b; float c;"), rmiss=receiving(members))
    assert found == [f"a.rmiss: its ray payload `P` {message}"]


def test_a_payload_may_have_other_names_and_fit_any_sender():
    assert linked(rgen=sending("int n;", "vec3 colour; float t;"), rmiss=receiving("vec3 a; float b;")).stages


def test_callable_data_has_to_agree():
    caller = "layout(location=0) callableDataEXT vec2 d; void main() { executeCallableEXT(0, 0); }"
    callee = receiving("vec3 a;", "layout(location=0) callableDataInEXT")
    assert problems(rgen=caller, rcall=callee) == [
        "a.rcall: its callable payload `P` has float32x3 `a` where a.rgen sends float32x2"
    ]


def test_a_task_payload_has_to_agree_and_to_be_sent():
    declared = "struct P {{ uint ids[{}]; }}; taskPayloadSharedEXT P p;".format
    task = declared(8) + "void main() { p.ids[0] = 1; EmitMeshTasksEXT(1, 1, 1); }"
    mesh = "layout(points, max_vertices=1, max_primitives=1) out;"
    mesh += "void main() { SetMeshOutputsEXT(p.ids[0], 1); }"
    assert linked(task=task, mesh=declared(8) + mesh).stages
    assert (
        "has uint32[4] `ids` where a.task sends uint32[8] `ids`"
        in problems(task=task, mesh=declared(4) + mesh)[0]
    )
    assert problems(mesh=declared(4) + mesh) == [
        "a.mesh: it reads a task payload, and no task stage sends one"
    ]


def test_a_block_of_one_struct_meets_the_same_members_written_out():
    wrapped = reading("struct S { vec4 x; int y; }; layout(push_constant) uniform B { S s; } b;", "b.s.y")
    assert linked(vert=wrapped, frag=block("push_constant", "vec4 x; int y;")).push_ranges
    assert problems(vert=wrapped, frag=block("push_constant", "vec4 x; float y;")) == [
        "a.frag: push constants: `b.y` is float32 at offset 16 here, "
        "but `b.s.y` is int32 at offset 16 in a.vert"
    ]
