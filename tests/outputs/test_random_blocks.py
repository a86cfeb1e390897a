"""Host programs fill random blocks by field name, and shaders on lavapipe must see the same numbers."""

import itertools
import random
import struct

import pytest

from shader_assets.outputs.cpp import arrays
from shader_assets.outputs.host import tree
from shader_assets.outputs.host.modules import declare as modules_declared
from tests.outputs.hosts import generate, reflected, run_cpp, run_rust
from tests.support.gpu import run_compute
from tests.support.tools import compile_glsl

PREAMBLE = """#version 450
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 1) in;
layout(binding = 1, std430) buffer Seen { uint seen[]; };
"""
SCALARS = {"f32": "float32_t", "f64": "float64_t", "f16": "float16_t", "b": "bool"} | {
    f"{sign}{bits}": f"{word}{bits}_t"
    for sign, word in (("i", "int"), ("u", "uint"))
    for bits in (8, 16, 32, 64)
}


class RandomBlock:
    """GLSL for a block, and its leaves: the path to each scalar in the shader, on the host, and its type."""

    def __init__(self, seed, rule):
        self.random, self.structs = random.Random(f"{seed} {rule}"), []
        members, self.leaves = self._members(2, self.random.choice(["row_major", "column_major"]), top=True)
        block = f"layout(binding = 0, {rule}) buffer Data {{ {members} }} data;"
        reads = (f"seen[{n}] = uint(data{_path(path)});" for n, (path, _, _) in enumerate(self.leaves))
        self.source = "\n".join([PREAMBLE, *self.structs, block, "void main() {", *reads, "}"])

    def _members(self, depth, order, top=False):
        texts, leaves = [], []
        for n in range(self.random.randint(2, 4) if top else self.random.randint(1, 3)):
            if top:
                order = self.random.choice(["row_major", "column_major"])
            type, inner = self._type(depth, order)
            lengths = [self.random.randint(1, 2) for _ in range(self.random.choice([0, 0, 1, 1, 2]))]
            qualifier = f"layout({order}) " if top else ""
            texts.append(f"{qualifier}{type} m{n}{''.join(f'[{length}]' for length in lengths)};")
            found = [
                ((f"m{n}", *at, *shader), (f"m{n}", *at, *host), kind)
                for at in itertools.product(*map(range, lengths))
                for shader, host, kind in inner
            ]
            leaves += (
                found if len(found) <= 12 else [found[0], *self.random.sample(found[1:-1], 10), found[-1]]
            )
        return " ".join(texts), leaves

    def _type(self, depth, order):
        shape = self.random.choice(["scalar", "scalar", "vector", "matrix", *["struct"] * depth])
        kind = self.random.choice(["f16", "f32", "f64"] if shape == "matrix" else list(SCALARS))
        columns, rows = self.random.randint(2, 4), self.random.randint(2, 4)
        if shape == "scalar":
            return SCALARS[kind], [((), (), kind)]
        if shape == "vector":
            return f"{kind}vec{rows}", [((row,), (row,), kind) for row in range(rows)]
        if shape == "matrix":
            cells = itertools.product(range(columns), range(rows))
            step = -1 if order == "row_major" else 1
            return f"{kind}mat{columns}x{rows}", [(cell, cell[::step], kind) for cell in cells]
        members, leaves = self._members(depth - 1, order)
        self.structs.append(f"struct S{len(self.structs)} {{ {members} }};")
        return f"S{len(self.structs) - 1}", leaves


def _path(steps):
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)


def _host_path(type, steps):
    """`steps` as the manual says to write them: with `.value` and `_last` where the host has them."""
    steps, path = list(steps), []
    while not isinstance(type, tree.Scalar):
        if isinstance(type, tree.Array):
            path.append(steps.pop(0))
            type = type.element
            continue
        fields = {field.name: field.type for field in type.fields}
        name = "value" if "value" in fields else steps.pop(0)
        while f"{name}_last" in fields and steps[0] == fields[name].length:
            name, steps = f"{name}_last", steps[1:]
        path.append(name)
        type = fields[name]
        while steps and isinstance(steps[0], int) and _rank(type) < _leading_indexes(steps):
            assert steps.pop(0) == 0  # An array of one element that ends early is that element.
    assert not steps
    return _path(path)


def _rank(type):
    if isinstance(type, tree.HostStruct):
        return _rank(type.fields[0].type) if type.fields[0].name == "value" else 0
    return 1 + _rank(type.element) if isinstance(type, tree.Array) else 0


def _leading_indexes(steps):
    return len(list(itertools.takewhile(lambda step: isinstance(step, int), steps)))


def _number(n, kind):
    return 1 if kind == "b" else 1 + n % 100


@pytest.mark.parametrize(("rule", "seeds"), [("std140", 15), ("std430", 15), ("scalar", 70)])
def test_a_shader_reads_what_the_host_wrote(rule, seeds, tmp_path):
    blocks = [RandomBlock(seed, rule) for seed in range(seeds)]
    modules = [compile_glsl(block.source) for block in blocks]
    layouts = [reflected(f"b{n:03}", spirv) for n, spirv in enumerate(modules)]
    header = generate(tmp_path, layouts=layouts)["demo_layout.h"]
    # Only scalar layout puts a member in another's padding, and it takes many seeds to meet that.
    assert ("#pragma pack" in header and "_last" in header) == (rule == "scalar")
    spaces = modules_declared(layouts, arrays.NAMING).items
    program = []
    for block, space in zip(blocks, spaces, strict=True):
        (data,) = (item for item in space.items if item.name == "Data")
        program.append(f"{{ demo::vulkan1_3::layout::{space.name}::Data data{{}};")
        for n, (_, path, kind) in enumerate(block.leaves):
            number = _number(n, kind)
            bits = int.from_bytes(struct.pack("<e", number), "little") if kind == "f16" else number
            program.append(f"data{_host_path(data, path)} = {bits};")
        program.append("dump(&data, sizeof data); }")
    dump = """void dump(const void* data, std::size_t size) {
        for (std::size_t n = 0; n < size; ++n)
            std::printf("%02x", static_cast<const unsigned char*>(data)[n]);
        std::puts("");
    }"""
    filled = [bytes.fromhex(line) for line in run_cpp(tmp_path, "\n".join(program), dump).decode().split()]

    for block, spirv, data in zip(blocks, modules, filled, strict=True):
        count = len(block.leaves)
        seen = run_compute(spirv, {(0, 0): data + bytes(16), (0, 1): bytes(4 * count)})[0, 1]
        expected = tuple(_number(n, kind) for n, (_, _, kind) in enumerate(block.leaves))
        assert struct.unpack(f"<{count}I", seen) == expected, block.source

    # Rust's own asserts hold its offsets to the ones that the shaders have just confirmed.
    sizes = (f'println!("{{}}", size_of_val(&demo::layout::{s.name}::Data::default()));' for s in spaces)
    assert list(map(int, run_rust(tmp_path, "\n".join(sizes)).split())) == list(map(len, filled))
