"""What an asset's page has to show."""

import logging
import re
import sys
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from shader_assets.defs import build_definitions
from shader_assets.defs.pages import bindings
from shader_assets.layout.model import Block, Layout, Member
from shader_assets.project.module_name import ModuleName
from tests.support.browser import PATIENCE_MS, chromium_page
from tests.support.deployment import ARRAYS, SETTINGS, Deployment, definitions_file, edit, key, rows, verdicts
from tests.support.server import Server

MANIFEST = "scene/scene/lit.frag.json"
LIGHTS = """struct Light { vec3 position; float radius; };
#if FOG
layout(binding = 1) uniform Fog { float density; } fog;
#endif
layout(set = 0, binding = 0) uniform Scene { Light lights[4]; vec4 sun;"""
VARIANTS = '[[sets.scene.rules]]\nmatch = "**/lit.frag"\nvariants = { FOG = [0, 1], N = [1, 2, 3] }\n'
UNUSED = """cbuffer Spare : register(b1) { float first; };
RWStructuredBuffer<float> values : register(u0);
[numthreads(1, 1, 1)] void main() { values[0] = 1; }
"""
HIDDEN_PIXELS = """element => {
    const text = document.createRange();
    text.selectNodeContents(element);
    const frame = element.closest("table").parentElement;
    return text.getBoundingClientRect().right - frame.getBoundingClientRect().right;
}"""


def columns(deployment, name):
    """Returns the name, type and description of each row in the section Columns of an asset's page."""
    schema = deployment.metadata(name)["dagster/column_schema"]
    return [(column.name, column.type, column.description) for column in schema.columns]


def test_rows_and_changes_that_variants_share_stand_once_with_whole_paths_and_strides(scene, instance):
    edit(scene, "scene/lit.frag", "layout(set = 0, binding = 0) uniform Scene { vec4 sun;", LIGHTS)
    deployment = Deployment(scene.configure(SETTINGS + VARIANTS), instance)
    deployment.run()
    assert columns(deployment, MANIFEST) == [
        ("scene", "uniform_buffer", "set 0, binding 0, size 84"),
        ("scene.lights", "struct[4]", "offset 0, size 64, array stride 16"),
        ("scene.lights[0].position", "float32x3", "offset 0, size 12"),
        ("scene.lights[0].radius", "float32", "offset 12, size 4"),
        ("scene.sun", "float32x4", "offset 64, size 16"),
        ("scene.gain", "float32", "offset 80, size 4"),
        ("fog", "uniform_buffer", "set 0, binding 1, size 4, only in FOG-1"),
        ("fog.density", "float32", "offset 0, size 4, only in FOG-1"),
    ]
    assert columns(deployment, "scene/scene/lit.frag.spv") == columns(deployment, MANIFEST)
    modules = deployment.metadata("scene/scene/lit.frag.spv")["modules"]
    assert [column.name for column in modules.schema.columns] == [
        "Variant",
        "Bytes",
        "Instructions",
        "Descriptors",
    ]
    assert {row[0]: row[3] for row in rows(modules)} == {
        f"FOG-{fog}.N-{n}": 1 + fog for fog in (0, 1) for n in (1, 2, 3)
    }
    edit(scene, "scene/lit.frag", "float gain;", "float gain, more;")
    edit(scene, "scene/lit.frag", "float density", "int density")
    deployment.run()
    assert deployment.metadata(MANIFEST)["layout_diff"].splitlines() == [
        "```",
        "scene/lit.frag (FOG-1):",
        "- fog.density changed type from float32",
        "  to int32",
        "scene/lit.frag:",
        "- scene.more was added at 84, and is not",
        "  used",
        "```",
    ]


def test_every_number_of_a_layout_says_what_it_is(workspace, instance):
    head = """#extension GL_EXT_buffer_reference : require
layout(constant_id = 3) const int TAPS = 5;
layout(buffer_reference) buffer Light { float power; };
layout(set = 1, binding = 0) uniform Rig { layout(row_major) mat4 bones[2]; float taps[TAPS]; } rig[2];
layout(set = 1, binding = 1) buffer Hits { uint count; uvec2 hits[]; };
layout(push_constant) uniform Push { layout(offset = 64) Light light; } push;"""
    workspace.write({"a.comp": f"#version 450\n{head}\nvoid main() {{ count = uint(push.light.power); }}\n"})
    deployment = Deployment(workspace.configure("emit = []"), instance)
    assert deployment.run().success
    assert {name: facts for name, _, facts in columns(deployment, "shaders/a.comp.json")} == {
        "rig": "set 1, binding 0, size 208 each",
        "rig.bones": "offset 0, size 128, array stride 64, matrix stride 16, row-major",
        "rig.taps": "offset 128, size 80, with the default of constant 3, array stride 16",
        "Hits": "set 1, binding 1, size 8 + 8 per element",
        "Hits.count": "offset 0, size 4",
        "Hits.hits": "offset 8, runtime array, array stride 8",
        "push": "push constants, offset 64, size 8, ends at 72",
        "push.light": "offset 64, size 8",
        "Light": "by address, size 4",
        "Light.power": "offset 0, size 4",
        "TAPS": "constant 3, size 4",
    }


def test_a_name_has_one_row_which_says_how_the_variants_differ(scene, instance):
    block = """layout(binding = 2 + FOG) uniform sampler2D noise;
layout(set = 0, binding = 0) uniform Scene { vec4 lamps[N / 3 + 1];
#if FOG
vec4 haze;
#endif
vec4 sun;"""
    edit(scene, "scene/lit.frag", "layout(set = 0, binding = 0) uniform Scene { vec4 sun;", block)
    deployment = Deployment(scene.configure(SETTINGS + VARIANTS.replace("1, 2, 3", "2, 3")), instance)
    deployment.run()
    shown = {name: (kind, facts.split("  \n")) for name, kind, facts in columns(deployment, MANIFEST)}
    names = ["scene", "scene.lamps", "scene.haze", "scene.sun", "scene.gain", "noise"]
    assert [name for name, _, _ in columns(deployment, MANIFEST)] == names
    assert shown["scene.haze"] == (
        "float32x4",
        ["**FOG-1.N-2**: offset 16, size 16", "**FOG-1.N-3**: offset 32, size 16"],
    )
    assert shown["scene.lamps"] == (
        "varies",
        [
            "**N-2**: float32x4[1], offset 0, size 16, array stride 16",
            "**N-3**: float32x4[2], offset 0, size 32, array stride 16",
        ],
    )
    assert rows(deployment.metadata(MANIFEST)["bindings"]) == [
        ("scene", "set 0, binding 0", "all"),
        ("noise", "set 0, binding 2", "FOG-0"),
        ("noise", "set 0, binding 3", "FOG-1"),
    ]


def test_declarations_of_one_module_that_share_a_name_get_rows_of_their_own():
    block = Block(name="Light", size=4, members=(Member(name="power", offset=0, size=4, type="float32"),))
    empty = dict.fromkeys(Layout.__struct_fields__, ())
    layout = Layout(**empty | {"referenced": (block,), "shader_records": (block,)})
    found = bindings.rows([(ModuleName("a.rchit"), layout)])
    assert [row.name for row in found] == ["Light", "Light.power", "Light (2)", "Light.power (2)"]


def test_a_first_build_says_so_names_its_files_and_logs_no_warning(built):
    assert built.metadata(MANIFEST)["layout_change"] == built.metadata(MANIFEST)["reason"] == "first build"
    arrays = built.metadata(ARRAYS)
    sizes = dict(rows(arrays["files"]))
    assert sizes == {name: len(built.workspace.outputs()[f"vulkan1.3/{name}"]) for name in sizes}
    assert (list(sizes), sum(sizes.values())) == (["scene_spirv.h", "scene_spirv.cpp"], arrays["size_bytes"])
    assert arrays["path"].endswith("scene_spirv.cpp")
    [run] = built.instance.get_runs()
    assert max(event.level for event in built.instance.all_logs(run.run_id)) < logging.WARNING


def test_a_run_for_another_target_keeps_a_shaders_figures(scene, instance):
    rule = '[[sets.scene.rules]]\nmatch = "**/blur.comp"\ntargets = ["vulkan1.1"]\n'
    deployment, name = Deployment(scene.configure(SETTINGS + rule), instance), "scene/scene/blur.comp.spv"
    deployment.run(target="vulkan1.1")
    deployment.run()
    latest = deployment.metadata(name, None)
    assert latest["size_bytes"] == deployment.metadata(name, "vulkan1.1")["size_bytes"]
    assert latest["reason"] == "not built for vulkan1.3; these are the figures of vulkan1.1"
    assert (next(iter(latest)), latest["reason_for_vulkan1.1"]) == ("reason", "first build")
    assert "It is built only for vulkan1.1." in deployment.graph.get(key(name)).description


def test_a_failed_checks_description_is_its_first_cause(scene, instance):
    deployment = Deployment(scene.configure(SETTINGS + "budgets = { size = 100 }\n"), instance)
    description = verdicts(deployment.run())["budgets"].description
    assert description.startswith("scene/blur.comp:1: error: ") and "over budget: size is" in description
    assert description.endswith("(also scene/lit.frag, scene/mesh.vert)")


def test_the_spv_page_follows_a_layout_change_that_keeps_its_bytes(workspace, instance):
    name = "shaders/a.comp.hlsl.spv"
    workspace.write({"a.comp.hlsl": UNUSED}).configure('emit = []\ncache = "../cache"')
    deployment = Deployment(workspace, instance)
    deployment.settle()
    version = deployment.version(name)
    edit(workspace, "a.comp.hlsl", "float first;", "float first, second;")
    deployment.settle()
    assert ("Spare.second", "float32", "offset 4, size 4") in columns(deployment, name)
    edit(workspace, "a.comp.hlsl", "second;", "second, third;")
    workspace.build_well()
    deployment.settle()
    assert ("Spare.third", "float32", "offset 8, size 4") in columns(deployment, name)
    assert deployment.version(name) == version


def test_a_source_links_to_its_spv_page_in_each_set(scene):
    def links(name):
        node = build_definitions(scene.root, prefix="game").resolve_asset_graph().get(key(f"game/{name}"))
        found = {label: entry for label, entry in node.metadata.items() if label.startswith("SPIR-V")}
        return {label: entry.asset_key.to_user_string() for label, entry in found.items()}

    scene.configure(SETTINGS + '[sets.tools]\nsources = ["scene/*.comp"]\n')
    assert links("source/scene/blur.comp") == {
        "SPIR-V in scene": "game/scene/scene/blur.comp.spv",
        "SPIR-V in tools": "game/tools/scene/blur.comp.spv",
    }
    assert links("source/lib/tint.glsl") == {}
    scene.configure(SETTINGS + '[dagster]\nassets = "set"\n')
    assert links("source/scene") == {"SPIR-V in scene": "game/scene/modules.spv"}


def test_one_page_answers_in_a_browser_and_stays_true_while_it_is_open(scene, instance):
    edit(scene, "scene/lit.frag", "vec4 sun;", "vec4 lamps[N]; vec4 sun;")
    deployment = Deployment(scene.configure(SETTINGS + VARIANTS.replace("FOG = [0, 1], ", "")), instance)
    deployment.run()
    file = definitions_file(scene)
    command = [sys.executable, "-m", "dagster_webserver", "--host", "127.0.0.1", "-f", file]
    home = {"DAGSTER_HOME": instance.root_directory}
    with Server(command, scene.top, scene.top / "log", home) as server, chromium_page(1280) as page:
        server.until(server.assets)
        page.clock.install()
        page.goto(f"{server.url}/assets/source/scene/lit.frag")
        page.get_by_role("link", name="lit.frag.spv").click()
        sun = page.get_by_role("row").filter(has=page.get_by_text("scene.sun", exact=True))
        expect(sun).to_contain_text("N-3: offset 48, size 16", timeout=PATIENCE_MS)
        size = len(scene.outputs()["vulkan1.3/scene/scene/lit.frag.N-2.spv"])
        expect(page.get_by_role("row", name=re.compile(f"^N-2 {size} "))).to_be_visible(timeout=PATIENCE_MS)
        expect(page.get_by_text("N-1: set 0, binding 0, size 36")).to_be_visible(timeout=PATIENCE_MS)

        edit(scene, "scene/lit.frag", "vec4 lamps", "mat4 view_and_projection_of_the_last_frame; vec4 lamps")
        with ThreadPoolExecutor() as pool:  # Playwright's event loop occupies this thread.
            pool.submit(deployment.run).result()
        page.clock.fast_forward(60_000)  # To the page's next poll.
        expect(sun).to_contain_text("N-3: offset 112, size 16", timeout=PATIENCE_MS)
        expect(page.get_by_text("offset 48")).to_have_count(0)

        page.goto(f"{server.url}/assets/{MANIFEST}")
        changes = page.locator("pre code")
        expect(changes).to_contain_text("- scene.sun moved from 48 to 112", timeout=PATIENCE_MS)
        assert changes.evaluate(HIDDEN_PIXELS) <= 0
