"""Compares our reflection of DXIL files with DXC's own, and prints each difference.

    python -m tools.compare_reflection build/d3d12/*/*.dxil

DXC's side is ID3D12ShaderReflection or ID3D12LibraryReflection, under Wine. Both sides are reduced to lists
of facts. A root signature is printed as HLSL, from which DXC must compile the bytes that the file has.

DXC's reflection has faults of its own, which show as differences. docs/evidence.md lists them.
"""

import json
import math
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from shader_assets.dxil.container import parts
from shader_assets.layout.dxil.reflect import instructions, reflect
from shader_assets.layout.model import Descriptor, EntryPoint, Layout, Member, RootSignature
from shader_assets.spirv.type_names import parse_type, round_up
from tools.windows.dxc import Dxc
from tools.windows.run import windows_path

Fact = tuple
_FILES_AT_ONCE = 100

# What the numbers of d3dcommon.h and d3d12shader.h mean, in the manifest's words.
_STAGES = (
    "fragment vertex geometry tessellation_control tessellation_evaluation compute library "  # noqa: SIM905
    "raygen intersection any_hit closest_hit miss callable mesh task node".split()
)
_INPUT_TYPES = {
    0: ("b", "cbuffer|ConstantBuffer"),
    1: ("t", "tbuffer|TextureBuffer"),
    2: ("t", "Texture.D.*|TextureCube.*|Buffer"),
    3: ("s", "Sampler.*"),
    4: ("u", "(RW|RasterizerOrdered)(Texture.*|Buffer)"),
    5: ("t", "StructuredBuffer"),
    6: ("u", "(RW|RasterizerOrdered|Append|Consume)StructuredBuffer"),
    7: ("t", "ByteAddressBuffer"),
    8: ("u", "(RW|RasterizerOrdered)ByteAddressBuffer"),
    12: ("t", "RaytracingAccelerationStructure"),
    13: ("u", "FeedbackTexture.*"),
}
_WITH_COUNTER = 11
_DIMENSIONS = ("", "Buffer", "1D", "1DArray", "2D", "2DArray", "2DMS", "2DMSArray", "3D", "Cube", "CubeArray")
_RETURN_TYPES = {1: "float", 2: "float", 3: "int", 4: "uint", 5: "float", 7: "float"}
_SCALARS = {0: "struct", 1: "uint32", 2: "int32", 3: "float32", 19: "uint32", 39: "float64"}
_SCALARS |= {54: "float32", 56: "int32", 57: "uint32"}  # Those of minimum precision are stored in 32 bits.
_SCALARS |= {58: "int16", 59: "uint16", 60: "float16", 61: "int64", 62: "uint64"}
_COMPONENTS = {1: "uint", 2: "int", 3: "float", 4: "uint", 5: "int", 6: "float"}
_MATRIX_ROWS, _MATRIX_COLUMNS, _OBJECT, _STRUCT = 2, 3, 4, 5
_EARLY_DEPTH, _USED = 2, 2
_REQUIREMENTS = {
    0x1: "DOUBLES",
    0x4: "UAVS_AT_EVERY_STAGE",
    0x8: "64_UAVS",
    0x10: "MINIMUM_PRECISION",
    0x20: "11_1_DOUBLE_EXTENSIONS",
    0x40: "11_1_SHADER_EXTENSIONS",
    0x100: "TILED_RESOURCES",
    0x200: "STENCIL_REF",
    0x400: "INNER_COVERAGE",
    0x800: "TYPED_UAV_LOAD_ADDITIONAL_FORMATS",
    0x1000: "ROVS",
    0x2000: "VIEWPORT_AND_RT_ARRAY_INDEX_FROM_ANY_SHADER_FEEDING_RASTERIZER",
    0x4000: "WAVE_OPS",
    0x8000: "INT64_OPS",
    0x10000: "VIEW_ID",
    0x20000: "BARYCENTRICS",
    0x40000: "NATIVE_16BIT_OPS",
    0x80000: "SHADING_RATE",
    0x100000: "RAYTRACING_TIER_1_1",
    0x200000: "SAMPLER_FEEDBACK",
    0x400000: "ATOMIC_INT64_ON_TYPED_RESOURCE",
    0x800000: "ATOMIC_INT64_ON_GROUP_SHARED",
    0x1000000: "DERIVATIVES_IN_MESH_AND_AMPLIFICATION_SHADERS",
    0x2000000: "RESOURCE_DESCRIPTOR_HEAP_INDEXING",
    0x4000000: "SAMPLER_DESCRIPTOR_HEAP_INDEXING",
    0x10000000: "ATOMIC_INT64_ON_DESCRIPTOR_HEAP_RESOURCE",
    0x20000000: "ADVANCED_TEXTURE_OPS",
    0x40000000: "WRITEABLE_MSAA_TEXTURES",
    0x80000000: "SAMPLE_CMP_GRADIENT_OR_BIAS",
    0x100000000: "EXTENDED_COMMAND_INFO",
}
_MODES = {
    "InputPrimitive": {
        1: "InputPoints",
        2: "InputLines",
        3: "Triangles",
        6: "InputLinesAdjacency",
        7: "InputTrianglesAdjacency",
    },
    "GSOutputTopology": {1: "OutputPoints", 3: "OutputLineStrip", 5: "OutputTriangleStrip"},
    "TessellatorDomain": {1: "Isolines", 2: "Triangles", 3: "Quads"},
    "HSPartitioning": {
        1: "SpacingEqual",
        2: "SpacingPow2",
        3: "SpacingFractionalOdd",
        4: "SpacingFractionalEven",
    },
    "HSOutputPrimitive": {1: "PointMode", 3: "VertexOrderCw", 4: "VertexOrderCcw"},
}
_FIRST_PATCH, _NO_REGISTER = 8, 0xFFFFFFFF


def dxcs_reflections(paths: list[Path]) -> Iterator[dict]:
    """Yields what `tools/windows/dxc_reflection.py` says of each file."""
    wine = [sys.executable, Path(__file__).with_name("wine"), "-S", "-m", "tools.windows.dxc_reflection"]
    for start in range(0, len(paths), _FILES_AT_ONCE):
        files = map(windows_path, paths[start : start + _FILES_AT_ONCE])
        done = subprocess.run([*wine, *files], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True)
        yield from map(json.loads, done.stdout.splitlines())


def dxcs_facts(found: dict) -> Iterator[Fact]:
    """Yields the facts in DXC's reflection of a file."""
    for function in found.get("functions", [found]):
        stage = _STAGES[function["Version"] >> 16]
        name = re.sub(r"^\x01\?|@.*", "", function.get("Name", ""))
        yield "model", f"{function['Version'] >> 4 & 15}.{function['Version'] & 15}"
        for bit in (1 << shift for shift in range(40)):
            if function["RequiredFeatureFlags"] & bit and bit != _EARLY_DEPTH:
                yield "feature", f"D3D_SHADER_REQUIRES_{_REQUIREMENTS.get(bit, bit)}"
        if stage == "library":
            continue
        yield "entry", name, stage, bool(function["RequiredFeatureFlags"] & _EARLY_DEPTH)
        for binding in function["bindings"]:
            yield "use", name, binding["Name"]
            yield from _dxcs_binding(binding)
        for buffer in function["buffers"]:
            yield from _dxcs_buffer(buffer)
    if "functions" not in found:
        yield from _dxcs_shader(found, _STAGES[found["Version"] >> 16])


def _dxcs_binding(found: dict) -> Iterator[Fact]:
    """Yields the facts in a D3D12_SHADER_INPUT_BIND_DESC."""
    name, kind = found["Name"], 6 if found["Type"] == _WITH_COUNTER else found["Type"]
    count = None if found["BindCount"] in (0, 0xFFFFFFFF) else found["BindCount"]
    is_comparison = kind == 3 and bool(found["uFlags"] & 2)
    place = found["Space"], _INPUT_TYPES[kind][0], found["BindPoint"]
    yield "binding", name, kind, place, count, found["Type"] == _WITH_COUNTER, is_comparison
    if kind in (2, 4, 13):
        yield (
            "image",
            name,
            _DIMENSIONS[found["Dimension"]],
            kind != 13 and _RETURN_TYPES[found["ReturnType"]],
        )


def _dxcs_buffer(found: dict) -> Iterator[Fact]:
    """Yields the facts in a constant buffer, or in the element of a structured buffer."""
    name, variables = found["Name"].replace("[0]", ""), found["variables"]
    first = variables[0] if variables else {"Name": ""}
    if first["Name"] == "$Element":
        yield "stride", name, found["Size"]
        yield from _dxcs_member((name,), "member0", 0, first["type"], is_constant=False)
        return
    yield "size", name, found["Size"]
    if len(variables) == 1 and first["Name"] == name and first["type"]["Class"] == _STRUCT:
        yield from _dxcs_members((name,), first["type"], is_constant=True)
        return
    for variable in (variable for variable in variables if variable["type"]["Class"] != _OBJECT):
        yield from _dxcs_member((name,), variable["Name"], variable["StartOffset"], variable["type"], True)
        if variable["type"]["Class"] != _STRUCT:  # DXC's size for a struct is not its end in every case.
            yield "end", name, variable["Name"], variable["Size"]
        is_plain = variable["type"]["Class"] < _MATRIX_ROWS and not variable["type"]["Elements"]
        if found["Type"] == 0 and is_plain and not variable["uFlags"] & _USED:
            yield "unused", name, variable["Name"]


def _dxcs_members(path: tuple, struct: dict, is_constant: bool) -> Iterator[Fact]:
    """Yields the facts in the members of a struct."""
    for index, (name, type_) in enumerate(struct["members"]):
        if type_["Class"] != _STRUCT and type_["members"]:
            name = type_["members"][0][0]
        yield from _dxcs_member(path, name or f"member{index}", type_["Offset"], type_, is_constant)


def _dxcs_member(path: tuple, name: str, offset: int, type_: dict, is_constant: bool) -> Iterator[Fact]:
    """Yields the facts in a member, which is reduced to a number of vectors that are stored in turn."""
    elements, scalar = type_["Elements"] or 1, _SCALARS[type_["Type"]]
    if type_["Class"] == _STRUCT:
        path = (*path, offset)  # A base struct has another name on each side.
        yield "struct", path, elements
        yield from _dxcs_members(path, type_, is_constant)
        return
    vectors, length = type_["Rows"], type_["Columns"]
    if type_["Class"] == _MATRIX_COLUMNS:
        vectors, length = length, vectors
    if length == 1 and not is_constant:
        vectors, length = 1, vectors
    yield "member", path, name, offset, scalar, elements * vectors, length
    for field, bits in type_["members"]:
        if field:
            yield "bits", path, field, bits["Offset"], bits["Columns"]


def _dxcs_shader(found: dict, stage: str) -> Iterator[Fact]:
    """Yields the facts that only a shader's reflection has."""
    yield "instructions", found["InstructionCount"]
    yield "threads", tuple(found["ThreadGroupSize"])
    shared = "input" if stage == "tessellation_evaluation" else "output"
    for key, direction in (("Input", "input"), ("Output", "output"), ("PatchConstant", shared)):
        for row in found[f"{key}Parameters"]:
            semantic = f"{row['SemanticName'].upper()}{row['SemanticIndex']}"
            place = row["Stream"], row["Register"], row["Mask"]
            yield "signature", direction, semantic, place, _COMPONENTS[row["ComponentType"]]
    yield from (("mode", names[found[key]]) for key, names in _MODES.items() if found[key] in names)
    if found["InputPrimitive"] >= _FIRST_PATCH:
        yield "mode", "InputControlPoints", found["InputPrimitive"] - _FIRST_PATCH + 1
    if stage == "geometry":
        yield "mode", "OutputVertices", found["GSMaxOutputVertexCount"]
        yield "mode", "Invocations", found["cGSInstanceCount"]
    elif stage.startswith("tessellation"):
        yield "mode", "InputControlPoints" if shared == "input" else "OutputVertices", found["cControlPoints"]


def our_facts(data: bytes, is_library: bool) -> Iterator[Fact]:
    """Yields the facts in our layout of a file."""
    layout = reflect(data)
    if layout.entry_points or layout.exports:  # DXC gives the model of each function.
        yield "model", layout.shader_model
    yield from (("feature", name) for name in layout.features)
    for position, entry in enumerate(layout.entry_points):
        name = entry.name if is_library else ""
        yield "entry", name, entry.stage, any(mode.name == "EarlyFragmentTests" for mode in entry.modes)
        for descriptor in layout.descriptors:
            if layout.uses(position, descriptor) and descriptor.slot in entry.slots:
                yield "use", name, descriptor.name
                yield from _our_descriptor(descriptor)
    if not is_library:
        yield "instructions", instructions(data)
        yield from _our_shader(layout.entry_points[0])


def _our_descriptor(found: Descriptor) -> Iterator[Fact]:
    """Yields the facts in a descriptor."""
    name, members = found.name, found.members or ()
    (kind,) = (kind for kind, (_, pattern) in _INPUT_TYPES.items() if re.fullmatch(pattern, found.hlsl_type))
    yield "binding", name, kind, found.slot, found.count, found.counter, "Comparison" in found.hlsl_type
    if image := found.image:
        dimension = image.dim + "MS" * image.multisampled + "Array" * image.arrayed
        yield "image", name, dimension, not found.feedback and image.sampled_type.rstrip("0123456789")
    if kind in (5, 6):
        yield "stride", name, members[0].array_stride
    if kind in (0, 1):
        yield "size", name, round_up(found.size, 16)
    if kind in (0, 1, 5, 6):
        yield from _our_members((name,), members)
    for member in members if found.hlsl_type in ("cbuffer", "tbuffer") else ():
        if member.members is None:
            type_ = parse_type(member.type)
            last = member.matrix_stride or (*member.strides[-1:], member.size)[0]
            yield "end", name, member.name, member.size - last + _vectors(member)[1] * type_.bits // 8
    yield from (("unused", name, member) for member in found.unused_members)


def _vectors(member: Member) -> tuple[int, int]:
    """Returns how many vectors a member stores, and their length."""
    type_ = parse_type(member.type)
    count, length = (
        (type_.rows, type_.columns) if member.matrix_layout == "row-major" else (type_.columns, type_.rows)
    )
    return count * math.prod(length or 1 for length in type_.lengths), length


def _our_members(path: tuple, members: tuple[Member, ...]) -> Iterator[Fact]:
    """Yields the facts in the members of a struct."""
    for member in members:
        if member.members is not None:
            yield "struct", (*path, member.offset), _vectors(member)[0]
            yield from _our_members((*path, member.offset), member.members)
        else:
            yield (
                "member",
                path,
                member.name,
                member.offset,
                parse_type(member.type).scalar,
                *_vectors(member),
            )
        yield from (("bits", path, field.name, field.shift, field.width) for field in member.bit_fields)


def _our_shader(entry: EntryPoint) -> Iterator[Fact]:
    """Yields the facts in the entry point of a module that is no library."""
    yield "threads", entry.workgroup_size or (0, 0, 0)
    elements = [(b.direction, b.name.upper(), b) for b in entry.builtins]
    elements += [("input", v.semantic, v) for v in entry.inputs] + [
        ("output", v.semantic, v) for v in entry.outputs
    ]
    for direction, semantic, element in elements:
        type_, (name, index) = parse_type(element.type), re.fullmatch(r"(.*?)(\d*)", semantic).groups()
        has_outer = entry.stage == "mesh" or entry.stage.startswith("tessellation")
        has_outer &= (entry.stage, direction) != ("tessellation_evaluation", "output") and "TESS" not in name
        has_outer = getattr(
            element, "arrayed", has_outer or (entry.stage, direction) == ("geometry", "input")
        )
        scalar = type_.scalar.rstrip("0123456789").replace("bool", "uint")
        for row in range(math.prod(type_.lengths[has_outer:])):
            register = _NO_REGISTER if element.location is None else element.location + row
            place = element.stream, register, (1 << type_.rows) - 1 << element.component
            yield "signature", direction, f"{name}{int(index or 0) + row}", place, scalar
    if entry.stage == "geometry" or entry.stage.startswith("tessellation"):
        yield from (("mode", mode.name, *mode.operands) for mode in entry.modes)


def as_hlsl(signature: RootSignature) -> str:
    """Returns the text of a root signature in HLSL's language for those."""
    flags = [flag for flag in signature.flags if flag != "LOCAL_ROOT_SIGNATURE"]
    items, kinds = (
        [f"RootFlags({'|'.join(flags) or 0})"],
        {"b": "CBV", "t": "SRV", "u": "UAV", "s": "Sampler"},
    )
    for parameter in signature.parameters:
        visibility, ranges = f"visibility=SHADER_VISIBILITY_{parameter.visibility}", []
        for found in parameter.ranges:
            words = [f"{found.register}{found.binding}", f"space={found.set}"]
            words += [f"flags={'|'.join(found.flags)}"] * bool(found.flags)
            words += [f"offset={found.offset}"] * (found.offset is not None)
            words.append(
                f"numDescriptors={found.count or 'unbounded'}" if parameter.type == "table" else visibility
            )
            words += [f"num32BitConstants={(parameter.size or 0) // 4}"] * (parameter.type == "constants")
            ranges.append(
                f"{'RootConstants' if parameter.size else kinds[found.register]}({', '.join(words)})"
            )
        items += (
            [f"DescriptorTable({', '.join([*ranges, visibility])})"] if parameter.type == "table" else ranges
        )
    for sampler in signature.static_samplers:
        addresses = (
            f"address{axis}=TEXTURE_ADDRESS_{mode}" for axis, mode in zip("UVW", sampler.address, strict=True)
        )
        items.append(
            f"StaticSampler(s{sampler.binding}, space={sampler.set}, filter=FILTER_{sampler.filter}, "
            f"{', '.join(addresses)}, mipLODBias={sampler.mip_lod_bias}, "
            f"maxAnisotropy={sampler.max_anisotropy}, comparisonFunc=COMPARISON_{sampler.comparison}, "
            f"minLOD={sampler.min_lod}, maxLOD={sampler.max_lod}, "
            f"borderColor=STATIC_BORDER_COLOR_{sampler.border_color}, "
            f"visibility=SHADER_VISIBILITY_{sampler.visibility})"
        )
    return ", ".join(items)


def _compiled(dxc: Dxc, layout: Layout) -> bytes | str:
    """Returns the `RTS0` part that DXC compiles from the text of our root signature, or else its log."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "root.hlsl").write_text(f'#define ROOT "{as_hlsl(layout.root_signature)}"\n')
        profile = "rootsig_" + layout.root_signature.version.replace(".", "_")
        status, _, log = dxc.run(["-T", profile, "-E", "ROOT", "root.hlsl", "-Fo", "root.bin"], folder)
        return log if status else parts(Path(folder, "root.bin").read_bytes())["RTS0"]


def compare(paths: list[Path]) -> tuple[list[str], Counter]:
    """Returns a line for each difference in these files, and how many facts of each kind were compared."""
    lines, counts, dxc = [], Counter(), Dxc()
    for path, found in zip(paths, dxcs_reflections(paths), strict=True):
        data = path.read_bytes()
        ours, theirs = set(our_facts(data, "functions" in found)), set(dxcs_facts(found))
        counts.update(fact[0] for fact in theirs)
        lines += sorted(f"{path}: only we have {fact}" for fact in ours - theirs)
        lines += sorted(f"{path}: only DXC has {fact}" for fact in theirs - ours)
        if stored := parts(data).get("RTS0"):
            counts["root signature"] += 1
            if (again := _compiled(dxc, reflect(data))) != stored:
                lines.append(f"{path}: our root signature compiles to {again!r}")
    dxc.close()
    return lines, counts


if __name__ == "__main__":
    differences, compared = compare([Path(name) for name in sys.argv[1:]])
    print(*differences, f"{len(differences)} differences in {dict(compared)}", sep="\n")
    sys.exit(bool(differences))
