import contextlib
import queue
import shutil
import signal
import sys
import threading

from tests.support.projects import compute, fragment

BLOCK = "layout(binding = 0) uniform Scene { vec4 sun; vec4 fog; } scene;"


@contextlib.contextmanager
def watching(workspace, *more):
    process, lines = workspace.start("build", "--watch", *more, stderr=-2), queue.SimpleQueue()
    threading.Thread(target=lambda: [lines.put(line) for line in process.stdout], daemon=True).start()

    def until(text):
        while text not in (line := lines.get(timeout=60)):
            pass
        return line

    try:
        until("watching for changes")
        yield until
        if sys.platform != "win32":  # There, Ctrl-C takes a console.
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=30) == 130
    finally:
        process.kill()


def test_each_change_is_called_code_or_layout_and_an_error_keeps_the_last_output(workspace):
    workspace.write({"a.frag": fragment("scene.fog", BLOCK)})
    with watching(workspace) as until:
        workspace.write({"a.frag": fragment("scene.fog * 2", BLOCK)})
        until("a.frag (vulkan1.3): code only, safe to hot-reload")
        good = workspace.module("a.frag")

        workspace.write({"a.frag": fragment("nope", BLOCK)})
        until("a.frag:4: error: 'nope'")
        until("the last good outputs stay")
        assert workspace.module("a.frag") == good

        workspace.write({"a.frag": fragment("scene.fog", BLOCK.replace("vec4 sun", "mat4 sun"))})
        until("a.frag (vulkan1.3): layout changed")
        until("scene.fog moved from 16 to 64")


def test_it_follows_includes_new_files_settings_and_replaced_folders(workspace):
    outside = workspace.top / "outside"
    outside.mkdir()
    (outside / "n.h").write_text("#define N 1\n")
    workspace.write({"a.comp": compute("N", '#include "n.h"')}).configure("include = ['near', '../outside']")
    with watching(workspace) as until:
        (outside / "n.h").write_text("#define N 2\n")
        until("(2, 1, 1)")
        workspace.write({"near/n.h": "#define N 3\n"})
        until("(3, 1, 1)")
        workspace.write({"new/deep/b.comp": compute()})
        until("new/deep/b.comp (vulkan1.3): new")
        workspace.configure("include = 3")
        until("shaders.toml:1: error: include: expected text")
        workspace.configure("include = ['../outside']")
        until("(2, 1, 1)")
        shutil.rmtree(workspace.root / "new")
        workspace.write({"new/deep/b.comp": compute(4)})
        until("new/deep/b.comp (vulkan1.3)")
        workspace.write({"new/deep/c.comp": compute(5)})
        until("new/deep/c.comp (vulkan1.3): new")


MOVED = BLOCK.replace("vec4 sun", "mat4 sun")


def test_an_edit_is_judged_against_the_host_and_not_the_last_save(workspace):
    workspace.write({"a.frag": fragment("scene.fog", BLOCK), "b.frag": fragment()})
    with watching(workspace) as until:
        for colour in ("scene.fog", "scene.fog * 2"):
            workspace.write({"a.frag": fragment(colour, MOVED)})
            assert until("a.frag (").endswith("rebuild the host\n")
        workspace.write({"b.frag": fragment("0.5")})
        until("the host still has to be rebuilt for a.frag")
        workspace.write({"a.frag": fragment("scene.fog * 2", BLOCK)})
        assert until("a.frag (").endswith("safe to hot-reload\n")


def test_the_host_has_the_outputs_from_before_the_watch_until_it_is_rebuilt(workspace):
    workspace.write({"a.frag": fragment("scene.fog", BLOCK)}).build_well()
    workspace.write({"../game": "old", "a.frag": fragment("scene.fog", MOVED)})
    with watching(workspace, "--host", "../game") as until:
        workspace.write({"a.frag": fragment("scene.fog * 2", MOVED)})
        assert until("a.frag (").endswith("layout changed, rebuild the host\n")
        workspace.write({"../game": "new"}).write({"a.frag": fragment("scene.fog * 3", MOVED)})
        assert until("a.frag (").endswith("safe to hot-reload\n")


def test_a_write_that_failed_is_tried_again(workspace):
    workspace.write({"a.comp": compute()})
    with watching(workspace) as until:
        (obstacle := workspace.out / ".shader-assets/.draft-0").mkdir()
        workspace.write({"a.comp": compute(2)})
        until("cannot write")
        obstacle.rmdir()
        until("(2, 1, 1)")
