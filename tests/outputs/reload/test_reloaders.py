"""The generated C++ and Rust reloaders, which run side by side while their shaders are edited."""

import contextlib
import hashlib
import os
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from shader_assets.builder import Builder
from tests.buildsystems.hosts import run
from tests.outputs.hosts import CPP_FLAGS
from tests.support.projects import Workspace, compute, fragment, wait_for
from tests.watch.watches import Watch

HERE = Path(__file__).parent
ODD_NAME = 'ü "??/\\.comp' if os.name == "posix" else "ü.comp"
PART, SAME = "float part(float x) { return x / 2; }\n", "float same(float x) { return x; }\n"
TRACE = """layout(location = 1) rayPayloadEXT Hit next;
void main() { traceRayEXT(world, 0, 255, 0, 0, 0, vec3(0), 0, vec3(1), 9, 1);"""
FILES = {
    "shaders.toml": """
emit = ["cpp", "rust", "cpp-reload", "rust-reload"]
[sets.demo]
pipelines.lit = ["mesh.vert", "lit.frag"]
pipelines.flat = ["mesh.vert", "flat.frag"]
pipelines.rays = ["cast.rgen", "sky.rmiss"]
[[sets.demo.rules]]
match = "lit.frag"
variants.FOG = [0, 1]
[[sets.demo.rules]]
match = "math.frag"
library = true
""",
    "common.h": """const float GAIN = 1.0;
layout(binding = 0) uniform Scene { vec4 tint; float fog; } scene;
""",
    "mesh.vert": """#version 450
#include "common.h"
layout(location = 0) in vec3 position;
layout(location = 0) out vec2 uv;
layout(push_constant) uniform Draw { vec4 shift; } draw;
void main() { uv = position.xy * GAIN; gl_Position = draw.shift; gl_PointSize = 2; }
""",
    "lit.frag": """#version 450
#include "common.h"
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
layout(binding = 1) uniform sampler2D albedo;
layout(binding = 2) uniform sampler2D spare;
layout(push_constant) uniform Draw { vec4 shift; } draw;
void main() { colour = texture(albedo, uv) * scene.fog * GAIN + FOG; }
""",
    "flat.frag": fragment("0.25"),
    "blur.comp": compute(
        8,
        "layout(constant_id = 3) const int TAPS = 5;\nlayout(binding = 0) buffer Data { float x; } data;",
        "data.x = TAPS * 2.0;",
    ),
    "payload.h": "#extension GL_EXT_ray_tracing : require\nstruct Hit { float depth; };\n"
    "layout(binding = 0) uniform accelerationStructureEXT world;\n",
    "cast.rgen": """#version 460
#include "payload.h"
layout(location = 0) rayPayloadEXT Hit hit;
void main() { traceRayEXT(world, 0, 255, 0, 0, 0, vec3(0), 0, vec3(1), 9, 0); }
""",
    "sky.rmiss": """#version 460
#include "payload.h"
layout(location = 0) rayPayloadInEXT Hit hit;
void main() { hit.depth = 1; }
""",
    "tile.comp": compute(1, "shared float tile[5000];", "tile[gl_LocalInvocationIndex] = 1;"),
    "math.frag": f"#version 450\n{PART}{SAME}",
    ODD_NAME: compute(1, "shared int n;", "n = 1;"),
}
LIT = ["lit.frag.FOG-0", "lit.frag.FOG-1"]
NOTHING = ([], [], {})


class Running:
    """A project, with one program in each language that was built from it and is still running."""

    def __init__(self, workspace, builder, programs):
        self.workspace, self.builder, self.programs = workspace, builder, programs
        self.folder = workspace.out / "vulkan1.3"
        self.offsets = {}

    def tell(self, line):
        """Returns the lines with which both programs answer."""
        answers = []
        for program in self.programs:
            print(line, file=program.stdin, flush=True)
            answers.append([])
            while (answer := program.stdout.readline()) != "end\n":
                assert answer, "the program has ended"
                answers[-1].append(answer.rstrip("\n").split("\t"))
        assert answers[0] == answers[-1]
        return answers[0]

    def poll(self):
        """Returns the modules taken, their pipelines, and the reasons. Modules must equal their files."""
        lines = self.tell(1)
        for _, name, words, offsets in (line for line in lines if line[0] == "module"):
            numbers = [int(word) for word in words.split()]
            assert struct.pack(f"<{len(numbers)}I", *numbers) == self.workspace.module(
                name, shader_set="demo"
            )
            self.offsets[name] = [int(offset) for offset in offsets.split()]
        modules, pipelines = ([line[1] for line in lines if line[0] == of] for of in ("module", "pipeline"))
        return modules, pipelines, {line[1]: line[2] for line in lines if line[0] == "kept"}

    def edit(self, *edits, ok=True):
        """Builds the first files with these edits, each a path, a text and what replaces it."""
        files = dict(FILES)
        for path, old, new in edits:
            assert old in files.setdefault(path, "")
            files[path] = None if new is None else files[path].replace(old, new)
        for path in (path for path in self.workspace.root.iterdir() if path.is_file()):
            path.unlink()
        self.workspace.write({path: text for path, text in files.items() if text is not None})
        result = self.builder.build()
        assert result.ok == ok, "\n".join(map(str, result.diagnostics))
        return result

    def after(self, *edits, ok=True):
        self.edit(*edits, ok=ok)
        return self.poll()


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("reload")).write(FILES)
    folder, top = workspace.out / "vulkan1.3", workspace.top
    with contextlib.ExitStack() as stack:
        builder = stack.enter_context(Builder(workspace.root, cache=workspace.cache, jobs=1))
        assert (result := builder.build()).ok, "\n".join(map(str, result.diagnostics))
        sources = [HERE / "poller.cpp", *folder.glob("*.cpp")]
        checks = ["-fno-exceptions", "-D_GLIBCXX_ASSERTIONS", "-Wshadow", "-Wconversion"]
        subprocess.run(["g++", *CPP_FLAGS, *checks, f"-I{folder}", *sources, "-o", top / "cpp"], check=True)
        rustc = ["rustc", "--edition", "2021", "-D", "warnings", HERE / "poller.rs", "-o", top / "rust"]
        subprocess.run(rustc, env=os.environ | {"GENERATED": str(folder)}, check=True)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        programs = [subprocess.Popen([top / name, workspace.out], **pipes) for name in ("cpp", "rust")]
        yield Running(workspace, builder, [stack.enter_context(program) for program in programs])


@pytest.fixture
def running(started):
    started.edit()
    started.tell("restart")
    assert started.poll() == NOTHING
    return started


GAIN = ("common.h", "GAIN = 1.0", "GAIN = 3.0")
FLAT = ("flat.frag", "0.25", "0.5")
BLUR = ("blur.comp", "2.0", "4.0")


def test_a_body_edit_is_taken_once_with_its_pipelines_and_leaves_the_reloaders_alone(running):
    written = running.edit(GAIN, BLUR, (ODD_NAME, "n = 1", "n = 2")).written
    assert [path for path in written if "reload" in path] == ["vulkan1.3/demo.reload"]
    assert running.poll() == (["blur.comp", *LIT, "mesh.vert", ODD_NAME], ["flat", "lit"], {})
    assert running.poll() == NOTHING


@pytest.mark.parametrize(
    ("edit", "taken"),
    [
        (("lit.frag", "texture(albedo, uv) * scene.fog", "vec4(1)"), LIT),
        (("lit.frag", "(albedo,", "(spare,"), LIT),
        (("mesh.vert", "draw.shift;", "scene.tint;"), ["mesh.vert"]),
        (("sky.rmiss", "= 1", "= 2"), ["sky.rmiss"]),
        (("mesh.vert", "Size = 2", "Size = 3"), ["mesh.vert"]),
        ((ODD_NAME, "int n;", "int n, most[4095];\n#define n most[n]\n"), [ODD_NAME]),
    ],
)
def test_code_may_use_less_or_what_the_program_has_bound_anyway(running, edit, taken):
    written = running.edit(edit).written
    modules, _, kept = running.poll()
    assert (modules, kept) == (taken, {})
    # Without push constants, a program that is built now has another pipeline layout.
    assert [path for path in written if "_reload" in path] == (
        ["vulkan1.3/demo_reload.cpp", "vulkan1.3/demo_reload.rs"] if "draw" in edit[1] else []
    )


@pytest.mark.parametrize("length", [4999, 4096])
def test_shared_memory_may_shrink_from_what_the_program_was_built_with(running, length):
    assert running.after(("tile.comp", "5000", str(length))) == (["tile.comp"], [], {})


@pytest.mark.parametrize(
    ("edit", "module", "reason"),
    [
        (("mesh.vert", "gl_PointSize = 2;", ""), "mesh.vert", "built-in PointSize by main was removed"),
        (("tile.comp", "5000", "5001"), "tile.comp", "bytes of shared memory changed from 20000 to 20004"),
        (("tile.comp", "5000", "25000"), "tile.comp", "changed from 20000 to 100000"),
        (
            (ODD_NAME, "int n;", "int n, most[4096];\n#define n most[n]\n"),
            ODD_NAME,
            "a need of main for more than the guaranteed 16384 bytes of shared memory was added",
        ),
        (
            ("sky.rmiss", "= 1;", "= 1; traceRayEXT(world, 0, 255, 0, 0, 0, vec3(0), 0, vec3(1), 9, 0);"),
            "sky.rmiss",
            "recursion with the incoming ray payload of main was added",
        ),
        (
            ("common.h", "vec4 tint;", "vec4 tint, more;"),
            LIT[0],
            "scene.fog changed from offset 16 to offset 32",
        ),
        (("common.h", "vec4 tint; ", ""), LIT[0], "scene.tint was removed"),
        (("lit.frag", "binding = 1", "binding = 7"), LIT[1], "albedo changed from binding 1 to binding 7"),
        (("lit.frag", "+ FOG", "+ draw.shift"), LIT[0], "a use of push constants by main was added"),
        (("mesh.vert", "in vec3", "in vec4"), "mesh.vert", "input position changed from type float32x3 to"),
        (("blur.comp", "x = 8", "x = 4"), "blur.comp", "workgroup size [8,1,1] to workgroup size [4,1,1]"),
        (("blur.comp", "id = 3", "id = 4"), "blur.comp", "constant TAPS changed from id 3 to id 4"),
        (("blur.comp", "TAPS * 2.0", "float(sqrt(double(data.x)))"), "blur.comp", "a need for shaderFloat64"),
        (
            ("payload.h", "float depth;", "vec3 normal; float depth;"),
            "sky.rmiss",
            "input ray payload Hit changed",
        ),
        (("sky.rmiss", "void main() {", TRACE), "sky.rmiss", "output ray payload Hit was added"),
        (("math.frag", PART + SAME, SAME + PART), "math.frag", "from function 0 to function 1"),
    ],
)
def test_a_layout_change_is_refused_by_name_until_it_is_undone(running, edit, module, reason):
    modules, _, kept = running.after(edit)
    assert modules == [] and reason in kept[module]
    assert running.poll() == NOTHING
    assert running.after(FLAT) == (["flat.frag"], ["flat"], {})


def test_a_stage_waits_for_a_kept_stage_of_its_pipeline_and_other_modules_do_not(running):
    edits = GAIN, FLAT, BLUR
    modules, _, kept = running.after(*edits, ("lit.frag", "binding = 1", "binding = 7"))
    assert modules == ["blur.comp"]
    assert kept["mesh.vert"] == "it shares the pipeline lit with lit.frag.FOG-0, which is kept"
    assert kept["flat.frag"] == "it shares the pipeline flat with mesh.vert, which is kept"
    assert running.after(*edits) == (["flat.frag", *LIT, "mesh.vert"], ["flat", "lit"], {})


def test_nothing_is_taken_while_a_shader_fails_or_stages_do_not_fit(running):
    before = running.workspace.module("mesh.vert", shader_set="demo")
    assert running.after(GAIN, ("lit.frag", "colour =", "colour = ="), ok=False) == NOTHING
    assert running.workspace.module("mesh.vert", shader_set="demo") != before
    assert (
        running.after(("sky.rmiss", "InEXT Hit hit", "InEXT struct H { int depth; } hit"), ok=False)
        == NOTHING
    )
    assert running.after(GAIN)[0] == [*LIT, "mesh.vert"]


def test_a_whole_build_is_not_mixed_with_part_of_the_next(running):
    running.edit(GAIN, BLUR)
    modules, _, kept = running.after(BLUR, ("common.h", "1.0", "7.0"), ("lit.frag", "void", "oid"), ok=False)
    assert modules == [] and "waits" in kept["mesh.vert"]
    assert running.poll() == NOTHING
    # The index stays as it is, and only the module comes back.
    assert "vulkan1.3/demo.reload" not in running.edit(GAIN, BLUR).written
    assert running.poll()[0] == ["blur.comp", *LIT, "mesh.vert"]


@pytest.mark.parametrize("path", ["demo.reload", "demo/flat.frag.spv"])
def test_a_damaged_file_stops_the_whole_set_until_it_is_mended(running, path):
    running.edit(FLAT, BLUR)
    file = running.folder / path
    whole = file.read_bytes()
    flipped = [
        whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in (0, 21, 40, 200, len(whole) - 2)
    ]
    for damaged in [b"", whole[:30], whole[:-4], whole + b"\n", *flipped, None]:
        file.unlink() if damaged is None else file.write_bytes(damaged)
        running.tell("restart")
        modules, _, kept = running.poll()
        assert modules == [] and len(kept) == 1
    assert running.after(FLAT, BLUR) == (["blur.comp", "flat.frag"], ["flat"], {})


def test_an_index_whose_lines_make_no_sense_is_refused_in_spite_of_its_hash(running):
    for rest in (b"group\t9\n", b"module\tflat.frag\t0\t00\n", b"pipeline\ta\ta\n", b"term\n", b"\n"):
        start = f"shader-assets reload 1 {hashlib.sha256(rest).hexdigest()}\n"
        (running.folder / "demo.reload").write_bytes(start.encode() + rest)
        running.tell("restart")
        assert list(running.poll()[2].values()) == ["it is damaged, or from another version of shader-assets"]


def test_a_second_build_within_one_tick_of_the_clock_is_not_missed(running):
    assert running.after(FLAT)[0] == ["flat.frag"]
    index = running.folder / "demo.reload"
    then = index.stat().st_mtime_ns
    running.edit(FLAT, BLUR)
    os.utime(index, ns=(then, then))
    for program in running.programs:
        # Each has a clock of its own.
        alone = Running(running.workspace, None, [program])
        assert wait_for(lambda alone=alone: alone.poll()[0]) == ["blur.comp"]


def test_shaders_variants_and_pipelines_may_come_go_and_be_renamed(running):
    new, gone = "it is new, and the program was built without it", "it is not in the build"
    renamed = (
        ("soft.comp", "", FILES["blur.comp"]),
        ("blur.comp", "", None),
        ("shaders.toml", ".flat", ".plain"),
    )
    assert running.after(*renamed, FLAT) == (["flat.frag"], ["flat"], {"soft.comp": new, "blur.comp": gone})
    variants = ("shaders.toml", "[0, 1]", "[0, 2]"), ("lit.frag", "+ FOG", "- FOG")
    assert running.after(*variants, FLAT) == ([LIT[0]], ["lit"], {LIT[1]: gone, "lit.frag.FOG-2": new})
    modules, _, kept = running.after(("shaders.toml", "pipelines.flat", "# "), ("flat.frag", "0.25", "0.75"))
    assert (modules, kept) == ([LIT[0]], {"flat.frag": "the pipeline of flat.frag, mesh.vert was removed"})


def test_a_program_catches_up_at_its_start_and_after_the_folder_is_deleted(running):
    running.edit(FLAT)
    running.tell("restart")
    assert running.poll()[0] == ["flat.frag"]
    shutil.rmtree(running.workspace.out)
    assert "cannot be read" in running.poll()[2][str(running.folder / "demo.reload")]
    assert running.after(FLAT, BLUR) == (["blur.comp"], [], {})
    running.tell("empty")
    assert len(running.poll()[0]) == len(list(running.folder.rglob("*.spv")))


def test_a_library_comes_with_the_new_offsets_of_its_functions(running):
    assert running.after(("math.frag", "x / 2", "x / 2 + sin(x)"))[0] == ["math.frag"]
    exports = running.workspace.manifest("math.frag", shader_set="demo")["exports"]
    assert running.offsets["math.frag"] == sorted(export["offset"] for export in exports)


def test_a_build_that_read_two_versions_of_a_header_is_not_taken(running):
    running.workspace.write({"mesh.vert": FILES["mesh.vert"].replace("position.xy", "position.yx")})
    planned = running.builder.plan()
    with running.builder.session(planned) as session:
        for outcome in session.executor.run(planned.steps):
            if outcome.step.asset == "demo/lit.frag.compiled":
                running.workspace.write({"common.h": FILES["common.h"].replace(*GAIN[1:])})
    modules, _, kept = running.poll()
    assert (modules, *kept.values()) == (
        [],
        "common.h was saved during the build, so the set waits for the next",
    )
    assert running.builder.build().ok
    assert running.poll()[0] == [*LIT, "mesh.vert"]


def test_a_build_of_a_part_is_not_taken_and_the_watch_is(running):
    running.workspace.write({"common.h": FILES["common.h"].replace(*GAIN[1:])})
    result = running.workspace.build_well(select=["mesh.vert"])
    assert "vulkan1.3/demo/mesh.vert.spv" in result.written
    note = "a running program reloads nothing of demo, since some of its shaders are not selected"
    assert note in [diagnostic.text for diagnostic in result.diagnostics]
    assert running.poll() == NOTHING
    watch = Watch(running.workspace, builder=running.builder)
    assert running.poll()[0] == [*LIT, "mesh.vert"]
    watch.save({"flat.frag": fragment("0.5")})
    assert running.poll() == (["flat.frag"], ["flat"], {})


def test_a_program_may_hold_the_modules_of_a_pack_and_then_release_them(workspace):
    main = """#include <demo_pack.h>
    #include <demo_reload.h>
    #include <iostream>
    using namespace demo::vulkan1_3;
    int main() {
        Reloader reloader("build");
        pack::Pack shipped("shipped.pack");
        for (unsigned n = 0; n < pack::module_count; ++n)
            if (const auto* found = shipped.at(n)) reloader.hold(found->name, found->words, found->size);
        shipped.release();
        for (const auto* module : reloader.poll().modules) std::cout << module->name << ' ';
        std::cout << std::hex << reloader.find("b.frag")->words[0];
    }"""
    workspace.write({"a.frag": fragment("0.25"), "b.frag": fragment("0.5"), "main.cpp": main})
    workspace.configure('emit = ["cpp-pack", "cpp-reload"]\nstrip = true\n[sets.demo]').build_well()
    folder = workspace.out / "vulkan1.3"
    shutil.copy(folder / "demo.pack", workspace.root / "shipped.pack")
    sources = ["main.cpp", *folder.glob("*.cpp")]
    run(workspace.root, "g++", *CPP_FLAGS, f"-I{folder}", *sources, "-lzstd", "-o", "game")
    workspace.write({"a.frag": fragment("0.75")}).build_well()
    assert run(workspace.root, workspace.root / "game") == "a.frag 7230203"
