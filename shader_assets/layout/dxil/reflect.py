"""Reflection for Direct3D 12: works out a module's layout from its DXIL container, without DXC."""

from functools import lru_cache

import msgspec
from msgspec.structs import replace

from shader_assets.dxil.container import DXBC_PROGRAMS, bitcode, damaged, parts, reading, reflection_parts
from shader_assets.dxil.module import Module, tagged
from shader_assets.errors import ShaderError
from shader_assets.layout.dxil import payloads
from shader_assets.layout.dxil.entry_points import entry_point
from shader_assets.layout.dxil.library import Library
from shader_assets.layout.dxil.members import StructReader
from shader_assets.layout.dxil.resources import descriptors
from shader_assets.layout.dxil.root_signature import flag_names, root_signature
from shader_assets.layout.facts import SourceFacts
from shader_assets.layout.model import Layout, RawType

_REQUIREMENTS = (
    *("DOUBLES", None, "UAVS_AT_EVERY_STAGE", "64_UAVS", "MINIMUM_PRECISION", "11_1_DOUBLE_EXTENSIONS"),
    *("11_1_SHADER_EXTENSIONS", "LEVEL_9_COMPARISON_FILTERING", "TILED_RESOURCES", "STENCIL_REF"),
    *("INNER_COVERAGE", "TYPED_UAV_LOAD_ADDITIONAL_FORMATS", "ROVS"),
    *("VIEWPORT_AND_RT_ARRAY_INDEX_FROM_ANY_SHADER_FEEDING_RASTERIZER", "WAVE_OPS", "INT64_OPS", "VIEW_ID"),
    *("BARYCENTRICS", "NATIVE_16BIT_OPS", "SHADING_RATE", "RAYTRACING_TIER_1_1", "SAMPLER_FEEDBACK"),
    *("ATOMIC_INT64_ON_TYPED_RESOURCE", "ATOMIC_INT64_ON_GROUP_SHARED"),
    *("DERIVATIVES_IN_MESH_AND_AMPLIFICATION_SHADERS", "RESOURCE_DESCRIPTOR_HEAP_INDEXING"),
    *("SAMPLER_DESCRIPTOR_HEAP_INDEXING", "WAVE_MMA", "ATOMIC_INT64_ON_DESCRIPTOR_HEAP_RESOURCE"),
    *(
        "ADVANCED_TEXTURE_OPS",
        "WRITEABLE_MSAA_TEXTURES",
        "SAMPLE_CMP_GRADIENT_OR_BIAS",
        "EXTENDED_COMMAND_INFO",
    ),
)
FEATURES = {1 << bit: f"D3D_SHADER_REQUIRES_{name}" for bit, name in enumerate(_REQUIREMENTS) if name}
"""The name of each bit of the part `SFI0`, as in d3d12shader.h."""
_NEEDS = (1 << 40) - 1 & ~2
"""The bits that are needs. The second is for shader model 4, and the highest are notes for linkers."""


def reflect(container: bytes, reflection: bytes | None = None, facts: SourceFacts | None = None) -> Layout:
    """Returns the layout of a DXIL container. Raises ShaderError if it is damaged, or is no DXIL.

    If it was compiled with `-Qstrip_reflect`, pass what `-Fre` wrote as `reflection`. Without that, its
    resources get names such as `t0_space1`, and its buffers have no members. `facts` adds what only
    the source states.
    """
    found, module = _opened(container, reflection)
    with reading("its metadata"):
        layout = _layout(found, module, facts or SourceFacts())
        # Damaged metadata can have any value in any place.
        return msgspec.msgpack.decode(msgspec.msgpack.encode(layout), type=Layout)


def instructions(container: bytes, reflection: bytes | None = None) -> int:
    """Returns the number of instructions that DXC has counted, or 0 for a container without reflection."""
    _, module = _opened(container, reflection)
    with reading("its metadata"):
        counters = tagged(module.metadata.get("dx.counters", [None])[0])
        return int(counters.get("insts", 0))


@lru_cache(maxsize=1)
def _opened(container: bytes, reflection: bytes | None) -> tuple[dict[str, bytes], Module]:
    """Returns a container's parts, and the LLVM module from which to read its declarations.

    That is the reflection data, which has the names, or else the program itself.
    """
    found = parts(container)
    if "DXIL" not in found:
        if found.keys() & DXBC_PROGRAMS:
            raise ShaderError(
                "this is DXBC of shader model 5 or earlier; compile it with DXC for shader model 6"
            )
        raise ShaderError("this container holds no shader: it has no part `DXIL`")
    declarations = (
        reflection_parts(reflection).get("STAT") if reflection else found.get("STAT", found["DXIL"])
    )
    if declarations is None:
        raise damaged("its reflection has no part `STAT`")
    with reading("its bitcode"):
        return found, Module(bitcode(declarations))


def _layout(found: dict[str, bytes], module: Module, facts: SourceFacts) -> Layout:
    """Returns the layout of the container with the parts `found`, whose declarations `module` has."""
    profile, major, minor = module.metadata["dx.shaderModel"][0]
    structs = StructReader(module, facts.derived)
    resources = descriptors(module, structs)
    # A library's first node has no function, and stands for the whole.
    nodes = [node for node in module.metadata["dx.entryPoints"] if node[1]]
    operations = payloads.operations(module) if profile in ("lib", "as", "ms") else {}
    library = Library(found, module, nodes, set(operations)) if profile == "lib" else None
    entries, used_by_entry = [], []
    for node in nodes:
        entry = entry_point(structs, node, profile, facts.numbered)
        name, used, called = library.entry(node) if library else (entry.name, set(resources), set(operations))
        passed = payloads.payloads(structs, node[0], entry.stage, {key: operations[key] for key in called})
        registers = tuple(sorted({resources[key].slot for key in used}))
        entries.append(replace(entry, name=name, payloads=passed, registers=registers))
        used_by_entry.append(used)
    for key, descriptor in resources.items() if library else ():
        users = tuple(index for index, used in enumerate(used_by_entry) if key in used)
        resources[key] = replace(descriptor, used=bool(users), used_by=users if len(entries) > 1 else None)
    needs = int.from_bytes(found.get("SFI0", b"")[:8], "little") & _NEEDS
    return Layout(
        capabilities=(),
        extensions=(),
        entry_points=tuple(entries),
        descriptors=tuple(resources.values()),
        push_constants=(),
        spec_constants=(),
        exports=library.exports() if library else (),
        features=tuple(sorted(flag_names(needs, FEATURES))),
        raw_types=tuple(RawType(name, tuple(members)) for name, members in facts.raw_types.items()),
        shader_model=f"{major:d}.{minor:d}",
        root_signature=root_signature(found["RTS0"]) if "RTS0" in found else None,
        subobjects=library.subobjects() if library else (),
    )
