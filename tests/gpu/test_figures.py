"""What RADV's null device says of each kind of shader, judged by other pipelines and by validation."""

import subprocess
import sys
from pathlib import Path

import pytest

import shader_assets
from tests.support.kernels import RAYS, measured
from tests.support.projects import compute

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data" / "gpu"
NAVI = 'gpus = ["navi21"]\n'


def stage_pair(read):
    """A vertex shader with costly outputs, and a fragment shader that reads the first `read` of them."""
    declared = "".join(f"layout(location = {i}) {{0}} vec4 v{i};\n" for i in range(6))
    costly = "".join(f"v{i} = sin(p * {i + 2}.0) * exp(p.wzyx - {i}.0);" for i in range(6))
    vertex = f"layout(location = 0) in vec4 p;\nvoid main() {{ gl_Position = p; {costly} }}"
    product = " * ".join(f"cos(v{i})" for i in range(read))
    fragment = f"layout(location = 0) out vec4 colour;\nvoid main() {{ colour = {product}; }}"
    return [
        f"#version 450\n{declared.format(way)}{main}\n" for way, main in (("out", vertex), ("in", fragment))
    ]


def test_a_generated_partner_lets_the_driver_remove_nothing(workspace):
    (vertex, reads_all), (_, reads_one) = stage_pair(6), stage_pair(1)
    workspace.write({f"{name}.vert": vertex for name in ("alone", "all", "one")})
    workspace.write({"alone.frag": reads_all, "all.frag": reads_all, "one.frag": reads_one})
    workspace.configure(f"""{NAVI}[sets.shaders.pipelines]
        all = ["all.vert", "all.frag"]
        one = ["one.vert", "one.frag"]""")
    found = measured(workspace.build_well())
    assert found["alone.vert"].figures == found["all.vert"].figures
    assert found["alone.frag"].figures == found["all.frag"].figures
    assert found["one.vert"].figures["instructions"] < found["all.vert"].figures["instructions"] - 50
    assert [found[f"{name}.vert"].measurements[0].pipeline for name in ("alone", "all")] == [None, "all"]


@pytest.mark.parametrize("constant", ["0.0", "1.0 / 0.0", "uintBitsToFloat(0x7fc00000)"])
def test_a_constant_output_hides_no_other(workspace, constant):
    vertex = stage_pair(6)[0]
    workspace.write({"all.vert": vertex, "odd.vert": vertex.replace("; }", f"; v3.y = {constant}; }}")})
    cost = {
        path: m.figures["instructions"]
        for path, m in measured(workspace.configure(NAVI).build_well()).items()
    }
    assert cost["all.vert"] - 12 < cost["odd.vert"] < cost["all.vert"]


def by_define(name, off, on):
    bodies = (text.removeprefix("#version 450\n") for text in (on, off))
    return "#version 450\n#if {}\n{}#else\n{}#endif\n".format(name, *bodies)


@pytest.mark.parametrize("idle", [2, 12], ids=["every combination", "too many combinations"])
def test_a_variant_has_its_cost_beside_the_partner_that_reads_most(workspace, idle):
    (vertex, reads_all), (_, reads_one) = stage_pair(6), stage_pair(1)
    workspace.write(
        {"alone.vert": vertex, "a.vert": vertex, "a.frag": by_define("ALL", reads_one, reads_all)}
    )
    workspace.configure(f"""{NAVI}rules = [
            {{ match = "a.vert", variants.V = {[*range(idle)]} }},
            {{ match = "a.frag", variants = {{ ALL = [0, 1], F = {[*range(idle)]} }} }},
        ]
        [sets.shaders.pipelines]
        a = ["a.vert", "a.frag"]""")
    found = measured(workspace.build_well())
    last = found[f"a.vert.V-{idle - 1}"]
    assert last.figures == found["alone.vert"].figures and last.reason is None
    assert {each.pipeline for each in last.measurements} == ({"a"} if idle == 2 else {"a", None})


def test_each_variant_in_a_pipeline_meets_the_variant_with_its_own_defines(workspace):
    (vertex, reads_all), (_, reads_one) = stage_pair(6), stage_pair(1)
    workspace.write({"a.vert": vertex, "a.frag": by_define("ALL", reads_one, reads_all)})
    workspace.configure(f'{NAVI}variants.ALL = [0, 1]\n[sets.shaders.pipelines]\na = ["a.vert", "a.frag"]')
    cost = {path: each.figures["instructions"] for path, each in measured(workspace.build_well()).items()}
    assert cost["a.vert.ALL-0"] < cost["a.vert.ALL-1"] - 50 and cost["a.frag.ALL-0"] < cost["a.frag.ALL-1"]


def test_hlsl_and_slang_entry_points_are_measured_under_their_own_names(workspace):
    source = """
        struct V { float4 position : SV_Position; float2 uv : TEXCOORD0; };
        [[vk::binding(0)]] Texture2D picture; [[vk::binding(1)]] SamplerState nearest;
        [shader("vertex")] V first(float4 p : POSITION) { V v; v.position = p; v.uv = p.zw; return v; }
        [shader("pixel")] float4 second(V v) : SV_Target { return picture.Sample(nearest, v.uv); }"""
    workspace.write({"a.hlsl": source, "b.slang": source}).configure(
        f'{NAVI}entry_name = "source"\nstrip = true'
    )
    found = {
        path: [(each.entry, each.program, bool(each.figures)) for each in module.measurements]
        for path, module in measured(workspace.build_well()).items()
    }
    programs = {"first": "Vertex Shader", "second": "Fragment Shader"}
    assert found == {
        f"{name}.{entry}": [(entry, program, True)]
        for name in ("a.hlsl", "b.slang")
        for entry, program in programs.items()
    }


def test_listed_pipelines_of_every_stage_are_measured_or_say_what_the_driver_lacks(workspace):
    workspace.copy(DATA / "stages")
    workspace.configure(NAVI + (DATA / "stages" / "shaders.toml").read_text())
    found = measured(workspace.build_well())
    mesh, rays = (f"the driver lacks VK_{name}" for name in ("EXT_mesh_shader", "KHR_ray_tracing_pipeline"))
    assert {path: each.reason for path, each in found.items() if not each.figures} == {
        "plain.mesh": mesh,
        **{f"rays.{stage}": rays for stage in ("rgen", "rmiss", "rchit")},
    }
    uses = [(each.pipeline, each.reason) for each in found["plain.frag"].measurements]
    assert uses == [("tessellated", None), ("lines", None), ("mesh", mesh)]
    assert found["lines.geom"].measurements[0].program == "Vertex + Geometry Shader"
    assert found["resources.comp"].figures["shared_bytes"] == 64 * 16


def validate(project, *before, target="vulkan1.3"):
    script = ";".join([*before, "import sys, tools.validate_pipelines as tool", "tool.main(*sys.argv[1:])"])
    command = [sys.executable, "-c", script, project, "navi21", target]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_the_validation_layers_accept_every_pipeline_and_would_notice_a_wrong_layout():
    done = validate(DATA / "stages")
    assert (done.returncode, done.stdout) == (0, "12 pipelines compiled, 0 with errors\n")
    wrong = "import shader_assets.layout.tables as tables; tables.push_ranges = lambda stages: []; "
    wrong = f"import shader_assets.gpu.process as child; child._START = {wrong!r} + child._START"
    done = validate(DATA / "stages", wrong)
    assert done.returncode == 1 and "resources.comp:\n" in done.stdout and "ush constant" in done.stdout


@pytest.mark.parametrize("target", ["vulkan1.2", "vulkan1.4"])
def test_the_validation_layers_accept_the_device_for_an_older_or_newer_target(workspace, target):
    workspace.copy(DATA / "stages")
    workspace.configure(f'targets = ["{target}"]\n' + (DATA / "stages" / "shaders.toml").read_text())
    done = validate(workspace.root, target=target)
    assert (done.returncode, done.stdout) == (0, "12 pipelines compiled, 0 with errors\n")


PUSH = "layout(push_constant) uniform Push { uint n[256]; }; layout(binding = 0) buffer B { uint b; };"
SHARED = "shared uint s[20000]; layout(binding = 0) buffer B { uint b; };"
GEOMETRY = "#version 450\nlayout(points) in; layout(points, max_vertices = 1) out; void main() {}"


@pytest.mark.parametrize(
    ("name", "source", "settings", "reason"),
    [
        ("a.comp", RAYS, 'gpus = ["polaris10"]', "the driver lacks VK_KHR_acceleration_structure, VK_"),
        ("a.geom", GEOMETRY, NAVI, "the geometry stage is measured only in a listed pipeline"),
        ("a.comp", compute(1, PUSH, "b = n[b];"), NAVI, "it needs 1024 bytes of push constants, and the"),
        ("a.comp", compute("64, local_size_y = 64"), NAVI, "it needs 4096 invocations in a workgroup, and"),
        (
            "a.comp",
            compute(64, SHARED, "s[b] = 1; barrier(); b = s[9];"),
            NAVI,
            "it needs 80000 bytes of shared",
        ),
        ("a.comp", "#version 450\nvoid f() {}", f"{NAVI}library = true", "it is a library, with no entry"),
        (
            "a.comp",
            compute(),
            f'{NAVI}targets = ["opengl4.5"]',
            "no Vulkan driver takes a module for opengl4.5",
        ),
    ],
    ids=["feature", "stage", "push", "workgroup", "shared", "library", "opengl"],
)
def test_what_cannot_be_measured_has_a_reason_and_no_figure(workspace, name, source, settings, reason):
    [module] = measured(workspace.write({name: source}).configure(settings).build_well()).values()
    assert module.figures == {} and module.reason.startswith(reason)


def test_the_example_is_measured_whole_and_within_its_budgets(tmp_path):
    result = shader_assets.build(ROOT / "docs/examples/gpu-figures", out=tmp_path / "out", jobs=1)
    assert result.ok and not result.diagnostics
    assert [each.reason for each in measured(result).values()] == [None] * 10
