"""Host programs fill the structs of d3d12 by name, and each number lands where DXC's reflection has it."""

import itertools
import os
import struct

import msgspec

from shader_assets.layout.model import Layout
from shader_assets.outputs.cpp import arrays
from shader_assets.outputs.host import modules, tree
from shader_assets.outputs.host.model import Reflected
from shader_assets.project.module_name import ModuleName
from tests.buildsystems.hosts import run
from tests.outputs.hosts import run_cpp, run_rust
from tests.with_dxc.dxil_shaders import random_structs
from tools.compare_reflection import dxcs_reflections

SEEDS = int(os.environ.get("SHADER_ASSETS_TEST_SEEDS", 2))
SCALARS = ["float", "float", "bool", "int", "double", "float16_t", "uint16_t", "int64_t"]
SETTINGS = """targets = ["d3d12"]
hlsl = { shader_model = "6.2", types_16bit = true }
sets.demo.emit = ["cpp-layout", "rust"]
"""
BY_HAND = """
struct Light { float3 colour; float fade[2]; };
struct Flags { uint kind : 3; int bias : 5; };
cbuffer Params { float gain; float weights[2]; float tail; float3x3 spin; float k; float one[1]; bool on; };
cbuffer Nested { Light lights[3]; float count; Light sun; float2 after; Flags flags[2]; half h; };
cbuffer Placed { float late : packoffset(c3.y); float2 pair[2] : packoffset(c0);
    int early : packoffset(c1.z); };
RWStructuredBuffer<Light> lit;
[numthreads(1, 1, 1)] void main() { lit[0].fade[1] = gain + count + late; }
"""
# For each D3D_SHADER_VARIABLE_TYPE, the letter that `struct` has for it. The host sets a half by its bits.
LETTERS = {1: "I", 2: "i", 3: "f", 19: "I", 39: "d", 58: "h", 59: "H", 60: "H", 61: "q", 62: "Q"}
BY_COLUMNS, STRUCT = 3, 5


def places(type_, row):
    """Returns the offset and the letter of each scalar of a type that DXC describes, and their alignment."""
    if type_["Class"] == STRUCT:
        found, widest, count = [], 1, 1
        for _, member in sorted(type_["members"], key=lambda pair: pair[1]["Offset"]):
            inner, alignment = places(member, row)
            found += [(member["Offset"] + offset, letter) for offset, letter in inner]
            widest = max(widest, alignment)
    else:
        letter, (count, length) = LETTERS[type_["Type"]], (type_["Rows"], type_["Columns"])
        count, length = (length, count) if type_["Class"] == BY_COLUMNS else (count, length)
        widest = struct.calcsize(letter)
        found = [(n * widest, letter) for n in range(length)]
    step, end = row or widest, found[-1][0] + struct.calcsize(found[-1][1])
    starts = [n * -(-end // step) * step for n in range(count * (type_["Elements"] or 1))]
    return [(start + offset, letter) for start in starts for offset, letter in found], widest


def expected(buffer):
    """Returns the bytes of a buffer or of one element, whose scalars count down to 1."""
    variables = [(v["Name"], v["type"] | {"Offset": v["StartOffset"]}) for v in buffer["variables"]]
    block = {"Class": STRUCT, "members": variables, "Elements": 0}
    found, _ = places(block, 0 if variables[0][0] == "$Element" else 16)
    data = bytearray(buffer["Size"])
    for number, (offset, letter) in enumerate(reversed(found), 1):
        struct.pack_into(f"<{letter}", data, offset, number)
    return bytes(data)


def fill(place, type_, numbers, is_rust):
    """Yields statements that set each scalar, from the last one back, so that a write too far shows."""
    if isinstance(type_, tree.Scalar):
        yield f"{place} = {next(numbers)}{'.0' * (type_.kind == 'float')};"
    elif isinstance(type_, tree.Array):
        for index in reversed(range(type_.length)):
            yield from fill(f"{place}[{index}]", type_.element, numbers, is_rust)
    else:
        heads = {head for field in type_.fields if field.setter for *_, head in field.setter.levels}
        for field in reversed(type_.fields):
            own, value = f"{place}.{field.name}", f"{place.partition('.')[0].partition('[')[0]}v"
            if field.setter:
                for at in itertools.product(*(range(n - 1, -1, -1) for n, _, _ in field.setter.levels)):
                    yield f"{{ let mut {value} = {own};" if is_rust else f"{{ decltype({own}) {value}{{}};"
                    yield from fill(value, field.type, numbers, is_rust)
                    yield f"{place}.{field.setter.name}({', '.join(map(str, at))}, {value}); }}"
            elif field.padding or field.name in heads:
                continue
            elif is_rust and type_.packed:  # Such a struct lends no field to a setter.
                yield f"{{ let mut {value} = {own};"
                yield from fill(value, field.type, numbers, is_rust)
                yield f"{own} = {value}; }}"
            else:
                yield from fill(own, field.type, numbers, is_rust)


def blocks(path):
    """Yields the name in DXC's reflection, and the host's name and type, of each buffer of a module."""
    layout = msgspec.json.decode(path.with_suffix(".json").read_bytes(), type=Layout)
    (space,) = modules.declare([Reflected(ModuleName(path.stem), layout)], arrays.NAMING).items
    declared = {item.name: item for item in space.items}
    for descriptor in filter(lambda d: d.members, layout.descriptors):
        name = descriptor.type_name.replace(".", "_")
        item = declared.get(name) or declared[f"{name}_member0"]
        yield descriptor.name, f"layout::{space.name}::{item.name}", getattr(item, "type", item)


def test_each_number_lands_where_dxc_reads_it(project):
    sources = {f"r{seed}.comp.hlsl": random_structs(seed, SCALARS, 4) for seed in range(SEEDS)}
    workspace = project(sources | {"a.comp.hlsl": BY_HAND}, SETTINGS)
    workspace.build_well()
    folder = workspace.out / "d3d12"
    paths = sorted(folder.glob("demo/*.dxil"))
    wanted, cpp, rust = [], [], []
    for path, reflection in zip(paths, dxcs_reflections(paths), strict=True):
        buffers = {buffer["Name"]: buffer for buffer in reflection["buffers"]}
        for name, host_name, type_ in blocks(path):
            wanted.append(expected(buffers.pop(name)).rstrip(b"\0"))
            in_cpp, in_rust = ("\n".join(fill("b", type_, itertools.count(1), r)) for r in (False, True))
            cpp.append(f"[] {{ demo::d3d12::{host_name} b{{}}; {in_cpp} dump(&b, sizeof b); }}();")
            start = f"let mut b = demo::{host_name}::DEFAULT;"
            rust.append(f"(|| {{ {start} {in_rust} dump(&b.to_bytes()); }})();")
        assert not buffers
    dump = """void dump(const void* data, std::size_t size) {
        for (std::size_t n = 0; n < size; ++n)
            std::printf("%02x", static_cast<const unsigned char*>(data)[n]);
        std::puts("");
    }"""
    rust.append('fn dump(data: &[u8]) { data.iter().for_each(|byte| print!("{byte:02x}")); println!(); }')
    from_rust = run_rust(folder, "\n".join(rust), flags=["-A", "unused_assignments"])
    for printed in run_cpp(folder, "\n".join(cpp), dump), from_rust:
        assert [bytes.fromhex(line).rstrip(b"\0") for line in printed.decode().split()] == wanted
    header = (folder / "demo_layout.h").read_text()
    assert "static_assert(offsetof(type_Params, tail) == 36);" in header
    assert "void set_lights(std::size_t i0, const Light_cbuffer& value)" in header


HOST_TYPES = """host_types.cpp = "glm"
host_types.rust = { vec2 = { name = "crate::Pair", align = 8 } }
"""
PAIR = """#[derive(Clone, Copy, Debug, PartialEq)] #[repr(C, align(8))] pub struct Pair([f32; 2]);
impl Pair { const ZERO: Self = Self([0.0; 2]); fn to_array(&self) -> [f32; 2] { self.0 } }
mod demo { include!("demo.rs"); }
"""
# B's size allows no alignment of 8. A's does, but the two share the struct that pads their elements.
WITH_VECTORS = """
cbuffer A { float2 a[2]; float2 x; float3x3 spin; float scale; };
cbuffer B { float2 b[2]; float y; };
cbuffer C { float2 alone; };
RWBuffer<float> sum;
[numthreads(1, 1, 1)] void main() { sum[0] = x.x + y + alone.x; }
"""


def test_setters_take_the_hosts_own_types_and_refuse_an_index_out_of_range(project):
    workspace = project({"a.comp.hlsl": WITH_VECTORS}, HOST_TYPES + SETTINGS)
    workspace.build_well()
    folder = workspace.out / "d3d12"
    assert "float32x3x3, column_major in HLSL" in (folder / "demo_layout.h").read_text()
    body = """demo::d3d12::types::type_A a{};
        a.scale = 9;
        for (int column = 0; column < 3; ++column) a.set_spin(column, glm::mat3(2)[column]);
        std::printf("%g %g %g", a.spin[1].value.y, a.spin_last.z, a.scale);
        std::fflush(stdout);
        std::signal(SIGABRT, [](int) { std::_Exit(0); });
        a.set_spin(3, glm::vec3());
        return 1;"""
    assert run_cpp(folder, body) == b"2 2 9"
    body = """let mut a = demo::types::type_A::DEFAULT;
        a.set_a(1, [1.0, 2.0]);
        print!("{:?} {:?} ", a.a_last, demo::types::type_C::DEFAULT.alone);
        print!("{}", std::panic::catch_unwind(move || a.set_a(2, [0.0; 2])).is_err());"""
    (folder / "main.rs").write_text(f"{PAIR}fn main() {{ {body} }}")
    run(folder, "rustc", "--edition=2021", "main.rs")
    assert "[1.0, 2.0] Pair([0.0, 0.0]) " in (printed := run(folder, "./main")) and printed.endswith("true")
