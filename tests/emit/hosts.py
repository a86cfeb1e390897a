"""Describes modules to the generators, and compiles and runs what they give back."""

import hashlib
import subprocess

from shader_assets.emit import cpp, cpp_layout, rust
from shader_assets.emit.model import Embedded, ModuleName, Reflected, SetName
from shader_assets.layout.reflect import reflect
from shader_assets.spirv.module import Module

SET = SetName("demo", "vulkan1.3")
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


def generate(folder, modules=(), layouts=(), pipelines=(), set=SET, file_count=None):
    """Writes every file of a set, and gives their texts by name."""
    files = [
        *cpp.files(set, modules, load, file_count),
        cpp_layout.file(set, layouts, pipelines),
        rust.file(set, modules, layouts, pipelines, load),
    ]
    folder.mkdir(exist_ok=True)
    for file in files:
        (folder / file.name).write_bytes(file.render())
    return {file.name: (folder / file.name).read_text("ascii") for file in files}


def _run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")[:6000]
    return done.stdout


def run_cpp(folder, body, before=""):
    """Builds `body` as `main`, with every generated header and source under `folder`. Gives its output."""
    includes = "".join(f'#include "{path.relative_to(folder)}"\n' * 2 for path in sorted(folder.rglob("*.h")))
    sources = sorted(folder.rglob("*_spirv.cpp"))
    (folder / "main.cpp").write_text(f"{CPP_PRELUDE}{includes}{before}\nint main() {{\n{body}\n}}\n")
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-pedantic", "-trigraphs"]
    _run(folder, "g++", *flags, "main.cpp", *sources, "-o", "from_cpp")
    return _run(folder, folder / "from_cpp")


def run_rust(folder, body, file="demo.rs"):
    """Checks `file` as a crate's root, then runs `body` with it included as `mod demo`."""
    rustc = ["rustc", "--edition", "2021", "-D", "warnings"]
    _run(folder, *rustc, "--crate-type", "lib", "--emit", "metadata", file)
    program = f'#![forbid(unsafe_code)]\nmod demo {{ include!("{file}"); }}\nfn main() {{\n{body}\n}}\n'
    (folder / "main.rs").write_text(program)
    _run(folder, *rustc, "main.rs", "-o", "from_rust")
    return _run(folder, folder / "from_rust")
