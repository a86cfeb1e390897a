"""The CMake package's `<name>_watch`, with ordinary builds in the same folder while it runs."""

import contextlib
import os
import signal
import subprocess

import pytest

from tests.buildsystems.hosts import run, snippet, write
from tests.buildsystems.test_cmake_profiles import Game, shader
from tests.support.projects import compute
from tests.support.tools import disassemble


@contextlib.contextmanager
def watching(game):
    """Runs the target, and gives a function that waits for a line with some text."""
    command = ["cmake", "--build", "build", "--config", "Debug", "--target", "shaders_watch"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=game.top, text=True, start_new_session=True, **pipes) as process:

        def until(text):
            seen = ""
            while text not in seen:
                line = process.stdout.readline()
                assert line, seen
                seen += line

        try:
            until("watching for changes")
            yield until
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("generator, folder", [("Ninja Multi-Config", "Debug"), ("Unix Makefiles", "")])
def test_it_builds_what_cmake_would_and_the_next_build_links_that(tmp_path, generator, folder):
    game = Game(tmp_path / "my game", generator, "PROFILE $<CONFIG> DEFINES $<$<CONFIG:Debug>:Y=${Y}>")
    module = game.top / "build/shaders.shaders/out" / folder / "vulkan1.3/shaders/a.comp.spv"

    def size():
        return disassemble(module.read_bytes()).split("LocalSize ")[1].splitlines()[0]

    game.configure("-DCMAKE_BUILD_TYPE=Debug", "-DY=5")
    game.build()
    with watching(game) as until:
        write(game.top / "shaders", {"a.comp": shader(4)})
        until("changed workgroup size from (2, 5, 1) to (2, 5, 4)")
        assert size() == "2 5 4"
        game.build()
        assert game.seen(folder) == (2, 5, 4, 4) and game.is_idle()

        game.configure("-DY=6")
        write(game.top / "shaders", {"a.comp": shader(3)})
        until("watching for changes")
        if size() == "2 6 4":  # It started again before the edit.
            until("to (2, 6, 3)")
        assert size() == "2 6 3"
    assert not (game.top / "shaders/build").exists()


def test_a_projects_own_target_of_that_name_stays_and_a_subfolder_gets_one(tmp_path):
    start = "cmake_minimum_required(VERSION 3.16)\nproject(game CXX)\nadd_subdirectory(sub)\n"
    own = 'add_custom_target(shaders_watch COMMAND "${CMAKE_COMMAND}" -E touch mine)\n'
    library = f"add_executable(game main.cpp)\n{snippet('cmake')}"
    files = {
        "CMakeLists.txt": start + own,
        "sub/CMakeLists.txt": library + "shader_assets_add_library(more PROJECT shaders)\n",
        "sub/main.cpp": "",
        "sub/shaders/a.comp": compute(),
    }
    write(tmp_path, files)
    run(tmp_path, "cmake", "-GNinja", "-Bbuild")
    commands = run(tmp_path, "ninja", "-Cbuild", "-t", "commands", "shaders_watch", "more_watch")
    assert "touch mine" in commands and commands.count("cmake watch") == 1
    assert f"cmake watch {tmp_path}/build/sub/more.shaders" in commands


def test_the_command_names_a_wrong_folder_or_configuration(tmp_path):
    write(tmp_path, {"a.comp": compute(), "library/configurations/Fast/evaluated.txt": "Fast\nFast\n"})
    run(tmp_path, "shader-assets", "cmake", "configure", "library", ".", "--profile=$<CONFIG>")
    for folder, message in [(".", "such as build/shaders.shaders"), ("library", "Debug; choose one of Fast")]:
        assert message in run(tmp_path, "shader-assets", "cmake", "watch", folder, ok=False)
