"""A toolchain that lacks shared libraries runs its programs, and nothing else differs."""

import pytest

from shader_assets.compilers.glslang import compiler as glslang
from shader_assets.compilers.unit import CompileOptions, Unit
from shader_assets.toolchain import install
from tests.support.projects import compute, fragment

RAYS = "#version 460\n#extension GL_EXT_ray_tracing : require\n"
CHOICES = """
#if defined(GL_EXT_ray_tracing) && VULKAN && !defined(GL_ARB_bindless_texture)
#include "lib/once.h"
#else
#include "never.h"
#endif
#if __VERSION__ < 450
#include "never.h"
#endif
#include \\
    <once.h>
"""
SOUND = {
    "a.rgen": f"{RAYS}{CHOICES}\nvoid main() {{ near(); }}\n",
    "b.comp": compute("N", '#include "n.h"\nbuffer Data { int x; };', "x = 1;").replace("\n", "\r\n"),
    "c.frag": fragment(head="#extension GL_EXT_none_such : warn"),
    "d.spvasm": "OpCapability Shader\nOpCapability Linkage\nOpMemoryModel Logical GLSL450\n",
    "never.h": "#error never\n",
    "lib/n.h": "#define N V\n",
    "lib/once.h": '#pragma once\n#include "near.h"\n',
    "lib/near.h": "void near() {}\n",
}
FAULTY = {
    "error.comp": compute(1, '#include "lib/bad.h"'),
    "stops.comp": compute(1, '#include "never.h"'),
    "missing.comp": compute(1, '#include "gone.h"'),
    "old.frag": fragment("bitCount(int(gl_FragCoord.x))"),
    "pass.comp": compute(),
    "typo.spvasm": "OpCapability Shader\nOpFoo\n",
    "invalid.spvasm": SOUND["d.spvasm"] + "%1 = OpTypeInt 7 0\n",
    "lib/bad.h": "\nint bad = unknown;\n",
}
SETTINGS = """
include = "lib"
emit = []
rules = [
    { match = "b.comp", variants.V = [1, 2], auto_bind = true, optimize = "size" },
    { match = "c.frag", targets = "opengl4.5" },
    { match = "pass.comp", optimize = ["--loop-fission=x"] },
]
sets.all.exclude = "old.frag"
sets.old = { sources = "old.frag", emit = "essl", cross.essl.version = 300 }
"""


def toolchain(folder, libraries):
    """The programs find their own libraries by way of the links."""
    (folder / "lib").mkdir(parents=True)
    (folder / "bin").mkdir()
    for name in ("glslang", "spirv-as", "spirv-opt", "spirv-val"):
        (folder / "bin" / name).symlink_to(install.program(name))
    for path in map(install.library, libraries):
        (folder / "lib" / path.name).symlink_to(path)
    return {"SHADER_ASSETS_TOOLCHAIN": str(folder)}


def observed(workspace, name, env=None):
    folder = workspace.top / name
    where = ["--out", folder / "out", "--cache", folder / "cache", "-j", 2]
    done = workspace.cli("build", *where, env=env)
    files = {path.relative_to(folder): path.read_bytes() for path in folder.glob("out/[!.]*/**/*.*")}
    return done.returncode, sorted(done.stderr.splitlines()), files


def test_the_same_files_and_messages(workspace):
    workspace.write(SOUND | FAULTY).configure(SETTINGS)
    status, messages, files = expected = observed(workspace, "libraries")
    assert status == 1 and sum(path.suffix == ".spv" for path in files) == 6
    assert all(any(name in line for line in messages) for name in FAULTY)
    assert observed(workspace, "programs", toolchain(workspace.top / "tools", [])) == expected


@pytest.mark.parametrize("libraries", [["SPIRV-Tools-shared"], ["glslang", "SPIRV-Tools-opt"]])
def test_only_some_libraries(workspace, libraries):
    workspace.write({"a.comp": compute()}).configure('optimize = "size"\nemit = []').build_well()
    expected, env = workspace.outputs(), toolchain(workspace.top / "tools", libraries)
    assert workspace.cli("build", env=env).returncode == 0
    assert workspace.outputs() == expected


def test_another_program_is_another_toolchain(workspace):
    env, script = toolchain(workspace.top / "tools", []), workspace.top / "tools/bin/spirv-val"
    assert workspace.write({"d.spvasm": SOUND["d.spvasm"]}).cli("build", env=env).returncode == 0
    script.unlink()
    script.write_text("#!/bin/sh\n# shader-assets: runs $0\necho 'error: line 1: stricter' >&2\nexit 1\n")
    script.chmod(0o755)
    assert "not valid for spv1.6: stricter" in workspace.cli("build", env=env).stderr


def test_the_same_look_ups(monkeypatch):
    def looked_up():
        def read(path):
            paths.append(path)
            return SOUND[path].encode() if path in SOUND else None

        paths, unit = [], Unit("a.rgen", "raygen", "vulkan1.3", CompileOptions(include=("first", "lib")))
        glslang.compile_unit(unit, SOUND["a.rgen"].encode(), read)
        return set(paths)

    expected = looked_up()
    assert "first/once.h" in expected and "never.h" not in expected
    monkeypatch.setattr(install, "has_libraries", lambda _: False)
    assert looked_up() == expected
