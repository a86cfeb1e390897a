"""`PROFILE` and `DEFINES` in the CMake package, judged by what the linked program sees."""

import re

import pytest

from tests.buildsystems.hosts import run, snippet, write
from tests.support.projects import compute

SETTINGS = """defines = { X = 1, Y = 1 }
[profiles.debug]
defines.X = 2
emit = ["cpp", "cpp-layout"]
cpp_files = 2
[profiles.release]
defines.X = 3
[profiles.unused]
variants = "not-yet.json"
"""
MAIN = """
#include <vulkan1.3/shaders_spirv.h>
extern "C" int printf(const char*, ...);
#if __has_include(<vulkan1.3/shaders_layout.h>)
#include <vulkan1.3/shaders_layout.h>
const unsigned declared = shaders::vulkan1_3::layout::a_comp::workgroup_size[2];
#else
const unsigned declared = 0;
#endif
int main() {
    const auto* word = shaders::vulkan1_3::a_comp + 5;
    while ((*word & 0xffff) != 16) word += *word >> 16;  // OpExecutionMode LocalSize
    printf("%u %u %u %u %s", word[3], word[4], word[5], declared, OUT);
}
"""
START = """
cmake_minimum_required(VERSION 3.21)
project(game CXX)
set(CMAKE_CXX_FLAGS_RELEASE "")
add_executable(game main.cpp)
target_compile_definitions(game PRIVATE
  "OUT=\\"$<GENEX_EVAL:$<TARGET_PROPERTY:shaders,SHADER_ASSETS_OUT>>\\"")
"""


def shader(depth=1):
    return compute(f"X, local_size_y = Y, local_size_z = {depth}")


class Game:
    def __init__(self, top, generator, arguments):
        self.top, self.generator = top, generator
        lines = snippet("cmake").replace("PROJECT shaders", f"PROJECT shaders JOBS 1 {arguments}")
        write(top, {"CMakeLists.txt": START + lines, "main.cpp": MAIN})
        write(top / "shaders", {"shaders.toml": SETTINGS, "a.comp": shader()})

    def configure(self, *words, ok=True):
        return run(self.top, "cmake", "-G", self.generator, "-S", ".", "-B", "build", *words, ok=ok)

    def build(self, configuration="Debug", ok=True):
        return run(self.top, "cmake", "--build", "build", "--config", configuration, ok=ok)

    def is_idle(self, configuration="Debug"):
        return not re.search("Building|Linking|Configuring", self.build(configuration))

    def seen(self, folder=""):
        """The linked module's workgroup size, and the depth that the layout header has, or 0."""
        *numbers, out = run(self.top, self.top / "build" / folder / "game").split(maxsplit=4)
        assert out == (self.top / "build/shaders.shaders/out" / folder).as_posix()
        return tuple(map(int, numbers))


def test_each_configuration_links_its_own_shaders_and_disturbs_no_other(tmp_path):
    game = Game(
        tmp_path / "my game", "Ninja Multi-Config", "PROFILE $<CONFIG> DEFINES $<$<CONFIG:Debug>:Y=5>"
    )
    game.configure()
    expected = {"Debug": (2, 5, 1, 1), "Release": (3, 1, 1, 0), "RelWithDebInfo": (3, 1, 1, 0)}
    logs = {name: game.build(name) for name in expected}
    assert [name for name, log in logs.items() if "note:" in log] == ["RelWithDebInfo"]
    assert "no profile RelWithDebInfo, so the shaders are built with release" in logs["RelWithDebInfo"]
    assert {name: game.seen(name) for name in expected} == expected
    assert all(map(game.is_idle, expected))

    write(game.top / "shaders", {"a.comp": shader(4)})
    game.build("Debug")
    assert (game.seen("Debug"), game.seen("Release")) == ((2, 5, 4, 4), (3, 1, 1, 0))
    game.build("Release")
    assert game.seen("Release") == (3, 1, 4, 0)
    assert game.is_idle("Debug") and game.is_idle("Release")


def test_one_ninja_file_may_build_several_configurations(tmp_path):
    game = Game(tmp_path, "Ninja Multi-Config", "PROFILE $<CONFIG>")
    game.configure("-DCMAKE_CONFIGURATION_TYPES=Debug;Release", "-DCMAKE_CROSS_CONFIGS=all")
    for depth in (1, 4):
        write(game.top / "shaders", {"a.comp": shader(depth)})
        run(game.top, "ninja", "-C", "build", "-f", "build-Debug.ninja", "game:all")
        assert (game.seen("Debug"), game.seen("Release")) == ((2, 1, depth, depth), (3, 1, depth, 0))


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_one_build_folder_follows_its_build_type(tmp_path, generator):
    game = Game(tmp_path, generator, 'PROFILE $<CONFIG> DEFINES "-DY=(2>1 ? 7 : 0)" UNUSED')
    for build_type, expected, compiles in [
        ("", (1, 7, 1, 0), None),
        ("DEBUG", (2, 7, 1, 1), None),
        ("Shipping", (1, 7, 1, 0), False),
    ]:
        game.configure(f"-DCMAKE_BUILD_TYPE={build_type}")
        log = game.build()
        assert ("no profile Shipping, so the shaders are built with none" in log) == (compiles is False)
        assert compiles is None or "compiled" not in log
        assert game.seen() == expected
        assert game.is_idle()


@pytest.mark.parametrize("profile", ["", "$<CONFIG>"])
def test_an_escaped_semicolon_stays_in_a_macros_value(tmp_path, profile):
    game = Game(tmp_path, "Ninja", rf'PROFILE {profile} DEFINES "BODY=int a\;int b\;" "Y=4;OTHER"')
    write(game.top / "shaders", {"a.comp": shader() + "\nvoid unused() { BODY b = a; }\n"})
    game.configure()
    game.build()
    assert game.seen() == (1, 4, 1, 0)


def test_a_name_that_is_spelled_out_must_be_a_profile(tmp_path):
    game = Game(tmp_path, "Ninja", "PROFILE ${CHOSEN} DEFINES ${MACROS}")
    game.configure()
    game.configure("-DCHOSEN=Release", "-DMACROS=Y=6;OTHER")
    game.build()
    assert game.seen() == (3, 6, 1, 0)
    for words, message in [
        (["-DCHOSEN=relase"], "shaders.toml:2: error: there is no profile relase (did you mean release?)"),
        (["-DCHOSEN=", "-DMACROS=1X"], "a define must be an identifier"),
    ]:
        assert message in " ".join(game.configure(*words, ok=False).split())
    game.configure("-DCHOSEN=$<IF:$<CONFIG:Debug>,debug,ship>", "-DMACROS=")
    assert "there is no profile ship" in game.build(ok=False)
