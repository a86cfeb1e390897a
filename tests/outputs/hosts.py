"""Describes modules to the generators, and compiles and runs what they give back."""

import hashlib
import os
import subprocess
from pathlib import Path

from shader_assets.layout.reflect import reflect
from shader_assets.outputs.cpp import arrays, layout
from shader_assets.outputs.host.model import Embedded, Reflected, ReflectedSet, SetName
from shader_assets.outputs.rust import file as rust
from shader_assets.project.model import HostTypes
from shader_assets.project.module_name import ModuleName
from shader_assets.spirv.module import Module
from shader_assets.steps.values import LinkedPipeline

SET = SetName("demo", "vulkan1.3")
RENDERER = Path(__file__).parents[2] / "docs" / "examples" / "renderer"
CPP_FLAGS = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-pedantic", "-trigraphs"]
MAGIC = 0x07230203
BLOBS = {}
load = BLOBS.__getitem__

_MACRO_HEAVY = "cassert cerrno cfloat climits cmath csignal cstdio cstdlib cstring ctime unistd.h"
CPP_PRELUDE = "".join(f"#include <{name}>\n" for name in _MACRO_HEAVY.split()) + (
    "#define near\n#define far\n"  # as <windows.h> does
)


def store(data):
    digest = hashlib.sha256(data).hexdigest()
    BLOBS[digest] = data
    return digest


def named(name):
    return ModuleName(name) if isinstance(name, str) else name


def variant(source, **axes):
    pairs = tuple(sorted((axis, str(value)) for axis, value in axes.items()))
    return ModuleName(source, None, ".".join(f"{axis}-{value}" for axis, value in pairs), pairs)


def embedded(name, *words, order="little", texts=(), **more):
    """A module of the magic number and `words`. The array generators do not look inside."""
    data = b"".join(word.to_bytes(4, order) for word in (MAGIC, *words))
    stored = tuple((language, store(text.encode())) for language, text in dict(texts).items())
    return Embedded(named(name), store(data), len(data), texts=stored, **more)


def reflected(name, spirv, slots=()):
    return Reflected(named(name), reflect(Module.parse(spirv)), slots)


def layout_header(layouts=(), pipelines=(), set=SET):
    return layout.file(reflected_set(layouts, pipelines, set))


def reflected_set(layouts=(), pipelines=(), set=SET):
    return ReflectedSet(
        set, layouts, [LinkedPipeline(name, merged, name) for name, merged in pipelines], HostTypes()
    )


def generate(folder, modules=(), layouts=(), pipelines=(), set=SET, file_count=None):
    """Writes every file of a set, and gives their texts by name. `pipelines` are (name, merged layout)."""
    files = [
        *arrays.files(set, modules, load, file_count),
        layout_header(layouts, pipelines, set),
        rust.file(set, modules, lambda: rust.layouts(reflected_set(layouts, pipelines, set)), load),
    ]
    folder.mkdir(exist_ok=True)
    for file in files:
        (folder / file.name).write_bytes(file.render())
    return {file.name: (folder / file.name).read_text("ascii") for file in files}


def built(workspace, settings, shaders):
    """Builds one set, `demo`, and gives the folder of its host code."""
    config = f'emit = ["cpp", "cpp-layout", "rust"]\n[sets.demo]\n{settings}'
    workspace.write(shaders).configure(config).build_well()
    return workspace.out / "vulkan1.3"


def on_lavapipe():
    """An environment in which Mesa's software driver is the only one."""
    drivers = sorted(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))
    found = {"VK_ICD_FILENAMES": os.pathsep.join(map(str, drivers))} if drivers else {}
    # The layers would remember, even on disk, that a module once passed on a device with other features.
    return (
        found
        | os.environ
        | {"VK_LAYER_DISABLES": "VK_VALIDATION_FEATURE_DISABLE_SHADER_VALIDATION_CACHE_EXT"}
    )


def _run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, env=on_lavapipe())
    assert done.returncode == 0, done.stderr.decode(errors="replace")[:6000]
    return done.stdout


def run_cpp(folder, body, before="", flags=()):
    """Builds `body` as `main`, with every generated header and source under `folder`. Gives its output."""
    includes = "".join(f'#include "{path.relative_to(folder)}"\n' * 2 for path in sorted(folder.rglob("*.h")))
    sources = sorted(folder.rglob("*_spirv.cpp"))
    (folder / "main.cpp").write_text(f"{CPP_PRELUDE}{includes}{before}\nint main() {{\n{body}\n}}\n")
    _run(folder, "g++", *CPP_FLAGS, "main.cpp", *sources, *flags, "-o", "from_cpp")
    return _run(folder, folder / "from_cpp")


def run_on_vulkan(folder, body):
    """`run_cpp` with the helpers of programs/vulkan_host.h."""
    helpers = Path(__file__).parent / "programs" / "vulkan_host.h"
    # One unit, since the tests that use this have many small sets.
    sources = sorted(folder.rglob("*_spirv.cpp"))
    before = "".join(f'#include "{path.rename(path.with_suffix(".inc"))}"\n' for path in sources)
    return run_cpp(folder, body, f'{before}#include "{helpers}"', [f"-I{RENDERER}", "-lvulkan"]).decode()


def cpp_errors(folder, text):
    """What g++ says about a file that must not compile."""
    command = ["g++", *CPP_FLAGS, "-fsyntax-only", "-I.", "-xc++", "-"]
    done = subprocess.run(command, cwd=folder, input=text, capture_output=True, text=True)
    assert done.returncode != 0
    return done.stderr


def run_rust(folder, body, file="demo.rs", flags=()):
    """Checks `file` as a crate's root, then runs `body` with it included as `mod demo`."""
    rustc = ["rustc", "--edition", "2021", "-D", "warnings", *flags]
    _run(folder, *rustc, "--crate-type", "lib", "--emit", "metadata", file)
    program = f'#![forbid(unsafe_code)]\nmod demo {{ include!("{file}"); }}\nfn main() {{\n{body}\n}}\n'
    (folder / "main.rs").write_text(program)
    _run(folder, *rustc, "main.rs", "-o", "from_rust")
    return _run(folder, folder / "from_rust")
