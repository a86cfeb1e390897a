"""Builds many HLSL files at once, and runs a module of any of three stages on lavapipe."""

import re
import struct
from pathlib import Path

from shader_assets.layout.files import read_file
from tests.support.projects import Workspace
from tests.support.tools import compile_glsl

DATA = Path(__file__).parent.parent / "data" / "hlsl"

# Covers the pixel, and hands on the position that the vertex shader gave its first vertex.
_SHOWS_POSITION = """#version 450
layout(triangles) in; layout(triangle_strip, max_vertices = 3) out;
layout(location = 0) out vec4 shown;
void main() {
    for (int i = 0; i < 3; i++) {
        gl_Position = vec4(i == 1 ? 3 : -1, i == 2 ? 3 : -1, 0, 1);
        shown = gl_in[0].gl_Position;
        EmitVertex();
    }
}"""
_SHOWS_INPUT = """#version 450
layout(location = 0) in vec4 shown; layout(location = 0) out vec4 colour;
void main() { colour = shown; }"""


def cases(name):
    """Each case of a data file: its name, its source, and the TOML that follows its name."""
    parts = re.split(r"^=== (\S+)(.*)\n", (DATA / name).read_text(), flags=re.MULTILINE)[1:]
    triples = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    return {f"{name}.hlsl": (text, rule.strip()) for name, rule, text in triples}


def rules(named_cases):
    """The settings that give each case its own."""
    return "".join(
        f'[[rules]]\nmatch = "{name}"\n{rule}\n' for name, (_, rule) in named_cases.items() if rule
    )


class Built:
    """One build of a project."""

    def __init__(self, folder, named_cases, settings=""):
        self.workspace = Workspace(folder).write({name: text for name, (text, _) in named_cases.items()})
        self.result = self.workspace.configure(f"emit = []\n{settings}\n{rules(named_cases)}").build(jobs=2)

    def messages(self, name, level="error"):
        return [each for each in self.result.diagnostics if each.path == name and each.level == level]

    def module(self, name):
        assert not self.messages(name), "\n".join(map(str, self.messages(name)))
        return self.workspace.module(f"{name}.main")

    def layout(self, name):
        self.module(name)
        return read_file(self.workspace.out / "vulkan1.3" / "shaders" / f"{name}.main.json")


def _feeding(layout):
    """A vertex shader that gives each input of a fragment shader a value of its own."""
    lines, body = [], []
    for each in layout.entry_points[0].inputs:
        scalar, _, length = each.type.partition("32")
        kind = f"{scalar[0] * (scalar != 'float')}vec{length[1:]}" if length else scalar
        lines.append(f"layout(location = {each.location}) out {kind} v{each.location};")
        body.append(f"v{each.location} = {kind}({10**each.location});")
    position = "gl_Position = vec4(gl_VertexIndex == 1 ? 3 : -1, gl_VertexIndex == 2 ? 3 : -1, 0, 1);"
    return compile_glsl(
        "#version 450\n" + "\n".join(lines) + f"\nvoid main() {{ {position} {' '.join(body)} }}", "vert"
    )


def run(spirv, layout):
    """What a module computes from numbered inputs, for a host that was written against `layout`."""
    numbers = struct.pack("1024f", *range(1, 1025))
    # A counter is the only block here that is one integer.
    buffers = {
        (each.set, each.binding): bytes(4) if each.size == 4 and each.members[0].type == "int32" else numbers
        for each in layout.descriptors
    }
    # These need Vulkan's loader, which the quick tests do without.
    from tests.support.drawing import draw
    from tests.support.gpu import run_compute

    uniforms = [(each.set, each.binding) for each in layout.descriptors if each.type == "uniform_buffer"]
    host = {"uniforms": uniforms, "push": numbers[:128]}
    stage = layout.entry_points[0].stage
    if stage == "compute":
        return run_compute(spirv, buffers, **host)
    if stage == "fragment":
        colours = draw({"vertex": _feeding(layout), "fragment": spirv}, buffers, targets=2, **host)
        # What a shader does not write is undefined.
        written = {each.location: int(each.type[-1]) for each in layout.entry_points[0].outputs}
        return {location: colours[location][:length] for location, length in written.items()}
    shown = {
        "geometry": compile_glsl(_SHOWS_POSITION, "geom"),
        "fragment": compile_glsl(_SHOWS_INPUT, "frag"),
    }
    return draw({"vertex": spirv, **shown}, buffers, first_vertex=5, first_instance=7, **host)
