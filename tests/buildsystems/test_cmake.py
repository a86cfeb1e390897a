import re
import shutil

import pytest

from tests.buildsystems.hosts import run, snippet, write
from tests.support.msbuild import error_list
from tests.support.projects import compute

generators = pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
RAN = "Building the shaders of"
CONFIG = 'include = ["near", "../far"]\n[sets.fx]\nemit = ["cpp", "cpp-layout"]\n'
START = """
cmake_minimum_required(VERSION 3.21)
project(game CXX)
add_executable(game main.cpp layout.cpp)
"""
MAIN = """
#include <cstdio>
#include <vulkan1.3/fx_spirv.h>
unsigned workgroup();
int main() {
    using namespace fx::vulkan1_3;
    unsigned sum = 0;
    for (unsigned i = 0; i < a_comp_size; ++i) sum = sum * 31 + a_comp[i];
    std::printf("%u %u %u", unsigned(module_count), workgroup(), sum);
}
"""
LAYOUT = """
#include <vulkan1.3/fx_layout.h>
unsigned workgroup() { return fx::vulkan1_3::layout::a_comp::workgroup_size[0]; }
"""


def shader(body=""):
    return compute("SIZE", '#include "size.h"', body)


class Game:
    def __init__(self, top, generator, project="shaders", build="build", arguments=""):
        self.top, self.generator, self.project, self.folder = top, generator, top / project, top / build
        self.out = self.folder / "shaders.shaders" / "out"
        lines = snippet("cmake").replace("PROJECT shaders", f"PROJECT [=[{project}]=] JOBS 1 {arguments}")
        write(top, {"CMakeLists.txt": START + lines, "main.cpp": MAIN, "layout.cpp": LAYOUT})
        write(self.project, {"shaders.toml": CONFIG, "a.comp": shader(), "../far/size.h": "#define SIZE 2\n"})

    def configure(self, ok=True):
        return run(self.top, "cmake", "-G", self.generator, "-S", ".", "-B", self.folder, ok=ok)

    def build(self, ok=True):
        return run(self.top, "cmake", "--build", self.folder, ok=ok)

    def change(self, files):
        """Builds after a change, and gives what was compiled. A second build must do nothing."""
        write(self.project, files)
        log = self.build()
        assert RAN in log, log
        again = self.build()
        assert not re.search("Building|Linking|Configuring", again), again
        return sorted(re.findall(r"Building CXX object \S*/(\w+)\.cpp\.o", log))

    def seen(self):
        """The number of modules, a.comp's workgroup size, and a checksum of its words."""
        return tuple(map(int, run(self.top, self.folder / "game").split()))


def test_visual_studio_gets_no_depfile_and_asks_on_every_build(tmp_path):
    """MSBuild warns about each folder in a depfile. Ninja stands in for it here."""
    game = Game(tmp_path, "Ninja")
    lists, call = tmp_path / "CMakeLists.txt", "shader_assets_add_library"
    lists.write_text(lists.read_text().replace(call, f'set(CMAKE_GENERATOR "Visual Studio 17 2022")\n{call}'))
    game.configure()
    game.build()
    assert "stamp.d" not in (game.folder / "build.ninja").read_text()
    assert "up to date" in (again := game.build()) and "Building CXX" not in again
    write(game.project, {"b.comp": shader()})
    game.build()
    assert game.seen()[:2] == (2, 2)
    write(game.project, {"b.comp": shader("nope;")})
    assert error_list(game.build(ok=False))[0][:3] == (str(game.project / "b.comp"), 4, "error")


def test_msvc_gets_its_own_form_of_messages_under_ninja_too(tmp_path):
    game = Game(tmp_path, "Ninja")
    lists, call = tmp_path / "CMakeLists.txt", "shader_assets_add_library"
    lists.write_text(lists.read_text().replace(call, f"set(MSVC 1)\n{call}"))
    game.configure()
    write(game.project, {"shaders.toml": "\nstrip = 3\n"})
    # CMake would configure again and stop there, so this runs the rule's own command.
    rule = re.search(r"COMMAND = (.* cmake build .*)", (game.folder / "build.ninja").read_text())[1]
    (entry,) = error_list(run(tmp_path, "sh", "-c", rule, ok=False))
    assert entry[:3] == (str(game.project / "shaders.toml"), 2, "error")


@generators
def test_each_change_reaches_the_program_and_a_second_build_does_nothing(tmp_path, generator):
    game = Game(tmp_path / "my gäme", generator)
    game.configure()
    assert game.change({}) == ["0", "layout", "main"]
    first = game.seen()
    assert first[:2] == (1, 2)

    assert game.change({"a.comp": shader("barrier();")}) == ["0"]
    assert game.seen()[:2] == (1, 2) and game.seen() != first
    assert game.change({"a.comp": shader("barrier(); /* a comment */")}) == []

    assert "layout" in game.change({"../far/size.h": "#define SIZE 3\n"})
    assert game.seen()[1] == 3
    game.change({"near/size.h": "#define SIZE 4\n"})
    assert game.seen()[1] == 4
    game.change({"near/size.h": None})
    assert game.seen()[1] == 3

    game.change({"new/deep/b.comp": compute()})
    assert game.seen()[0] == 2
    game.change({"new/deep/b.comp": None})
    assert game.seen()[0] == 1

    game.change({"shaders.toml": CONFIG + "cpp_files = 3\n[sets.more]\n"})
    assert (game.out / "vulkan1.3/more_spirv.h").exists()
    assert len(list(game.folder.glob("shaders.shaders/units/*.cpp"))) == 4
    assert game.seen()[:2] == (1, 3)

    for name in (
        "vulkan1.3/fx/a.comp.spv",
        "vulkan1.3/fx_layout.h",
        "vulkan1.3/fx_1_spirv.cpp",
        "../units/0.cpp",
    ):
        before = (game.out / name).read_bytes()
        write(game.out, {name: None})
        game.change({})
        assert (game.out / name).read_bytes() == before

    write(game.project, {"a.comp": shader("oops;")})
    for _ in range(2):
        assert f"{game.project / 'a.comp'}:4: error: 'oops'" in game.build(ok=False)
    game.change({"a.comp": shader()})
    assert sorted(path.name for path in game.project.iterdir()) == ["a.comp", "near", "new", "shaders.toml"]


@generators
def test_source_files_and_headers_may_come_and_go_without_a_change_of_settings(tmp_path, generator):
    game = Game(tmp_path, generator)
    rules = """
        [[sets.fx.rules]]
        match = "many.comp"
        variants = { A = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12], B = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11] }
        [[sets.fx.rules]]
        match = "old.comp"
        targets = ["vulkan1.1"]
    """
    write(game.project, {"shaders.toml": CONFIG + rules})
    game.configure()
    game.change({})
    game.change({"many.comp": compute()})
    assert (game.out / "vulkan1.3/fx_4_spirv.cpp").exists()
    assert game.seen()[0] == 133
    game.configure()
    assert {"1", "2", "3", "4"} <= set(game.change({}))
    assert game.seen()[0] == 133
    game.change({"many.comp": None})
    assert game.seen()[0] == 1

    for text in (compute(), None):
        write(game.project, {"old.comp": text})
        game.build()
        assert (game.out / "vulkan1.1/fx_spirv.h").exists() == bool(text)
        assert "Configuring" in game.build()
        assert RAN not in game.build()


@generators
def test_names_that_build_tools_would_read_as_syntax_stay_text(tmp_path, generator):
    game = Game(tmp_path, generator, project="a;touch X;$(touch X) ${b} $<c> #d 'é [/s")
    write(game.project, {"b;touch X;$(touch X)#.comp": compute()})
    game.configure()
    assert "warning: a depfile cannot name" in game.build()
    assert game.seen()[:2] == (2, 2)
    assert "Building CXX" not in game.build()
    write(game.project, {"../far/size.h": "#define SIZE 5\n"})
    game.build()
    assert game.seen()[:2] == (2, 5)
    assert not list(tmp_path.rglob("X"))


def test_a_build_tree_inside_the_project_and_one_target_with_its_own_output_folder(tmp_path):
    game = Game(tmp_path, "Ninja", build="shaders/debug", arguments="TARGETS vulkan1.3 OUT data/")
    write(game.project, {"shaders.toml": 'targets = ["vulkan1.1", "vulkan1.3"]\n' + CONFIG})
    write(game.top, {"layout.cpp": LAYOUT.replace("<vulkan1.3/", "<")})
    game.configure()
    game.change({})
    assert game.seen()[:2] == (1, 2)
    assert [path.name for path in (game.folder / "data").glob("vulkan*")] == ["vulkan1.3"]
    shutil.rmtree(game.folder / "data")
    game.change({})
    assert (game.folder / "data/vulkan1.3/fx/a.comp.spv").exists()


@pytest.mark.parametrize("arguments", ["", "NO_GPUS"])
def test_a_gpu_budget_fails_the_build_unless_gpus_are_left_out(tmp_path, arguments):
    game = Game(tmp_path, "Ninja", arguments=arguments)
    write(game.project, {"shaders.toml": 'gpus = ["navi21"]\nbudgets.registers = 1\n' + CONFIG})
    game.configure()
    log = run(tmp_path, "cmake", "--build", "build", "--target", "shaders_build", ok=bool(arguments))
    assert ("over budget: registers" in log) == (not arguments)


def test_mistakes_stop_the_configure_step_with_their_cause(tmp_path):
    for arguments, config, message in [
        ("", "optimise = 1\n", "shaders.toml:1: error: optimise: no such setting here"),
        ("TARGETS vulkan9", "", "there is no target vulkan9"),
        ('OUT "a#b"', "", "cannot generate into a path that holds `#`"),
        ('OUT "a;b"', "", "cannot generate into a path that holds `;`"),
        ("FAST", "", "usage: shader_assets_add_library"),
    ]:
        game = Game(tmp_path, "Ninja", arguments=arguments)
        write(game.project, {"shaders.toml": config})
        assert message in " ".join(game.configure(ok=False).split())


def test_a_program_follows_the_headers_of_header_to_in_one_build(tmp_path):
    game = Game(tmp_path, "Ninja")
    main = '#include <cstdio>\n#include "gen/a.comp.inc"\nint main() { std::printf("%zu", sizeof g_main); }'
    write(tmp_path, {"main.cpp": main, "layout.cpp": ""})
    write(game.project, {"shaders.toml": "include = ['../far']\nheader_to = '../gen/{stem}.inc'"})
    game.configure()
    for body in ("", "barrier();"):
        assert "main" in game.change({"a.comp": shader(body)})
        size = (game.out / "vulkan1.3/shaders/a.comp.spv").stat().st_size
        assert run(tmp_path, game.folder / "game") == str(size)
