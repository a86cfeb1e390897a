"""WGSL: SPIRV-Cross writes HLSL, which is restated where WGSL differs, and Slang compiles that."""

import re
from collections.abc import Iterator, Mapping

from msgspec import structs

from shader_assets.compilers.slang import api as slang_api
from shader_assets.compilers.slang import messages
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.layout.slots import Slot, SlotKind, SlotMap
from shader_assets.outputs.cross import reserved
from shader_assets.outputs.cross.hlsl import translate as hlsl
from shader_assets.outputs.cross.numbering import Need, Scheme
from shader_assets.outputs.cross.shader import PreparedShader, Translation, need_for
from shader_assets.outputs.cross.wgsl import arrays, constants, module, resources, usage, varyings
from shader_assets.outputs.cross.wgsl.arrays import Place
from shader_assets.project.cross_options import HlslOptions, Options
from shader_assets.spirv.target import STAGES

_KINDS: dict[str, tuple[SlotKind, ...]] = {
    "uniform_buffer": ("buffer",),
    "storage_buffer": ("buffer",),
    "sampler": ("sampler",),
    "combined_image_sampler": ("texture", "sampler"),
}


def scheme(_options: Options) -> Scheme:
    return Scheme("groups")


def needs(shader: PreparedShader, _options: Options) -> Iterator[Need]:
    for d in shader.layout.descriptors:
        for kind in _KINDS.get(d.type, ("texture",)):
            yield need_for(d, kind)
    yield from hlsl.unbound_needs(shader, "buffer")


def _registers(shader: PreparedShader, options: HlslOptions, slots: SlotMap) -> SlotMap:
    """HLSL registers that are numbered as the WGSL bindings are."""

    def key(item: Slot | Need) -> tuple[object, ...]:
        return item.role, item.name, item.set, item.binding, item.kind == "sampler"

    by_key = {key(slot): slot for slot in slots.slots}
    wanted = hlsl.needs(shader, options)
    return SlotMap("hlsl", tuple(structs.replace(by_key[key(need)], kind=need.kind) for need in wanted))


def _with_elements(registers: SlotMap, bindings: Mapping[tuple[Place, int], int]) -> SlotMap:
    """Adds a register for each element of an array that has been given a binding of its own."""
    added = [
        structs.replace(slot, binding=binding, slot=slot.slot + index, count=1)
        for (place, index), binding in bindings.items()
        for slot in registers.slots
        if (slot.set, slot.binding) == place and index < (slot.count or 0)
    ]
    return SlotMap("hlsl", (*registers.slots, *added))


def _failure(log: str) -> ShaderError:
    found = messages.diagnostics(log)
    errors = [d.text.partition(": ")[2] for d in found if d.level == "error"]
    # Slang's first note names the function that the target lacks.
    lacking = [m[1] for d in found if (m := re.search(r"see using of '(\w+)'", d.text))]
    if any("min16float" in error for error in errors):
        return ShaderError("it uses 16-bit floats")
    if lacking:
        return ShaderError(f"it uses {lacking[0]}, which Slang does not translate")
    return ShaderError(f"Slang says: {errors[0] if errors else log.strip()}")


def translate(shader: PreparedShader, options: Options, slots: SlotMap) -> Translation:
    shader, attributes = varyings.conform(reserved.avoid(shader, reserved.SLANG))
    settings = HlslOptions(**structs.asdict(options))
    registers = _registers(shader, settings, slots)
    raw = resources.raw_blocks(shader)
    storage = [(d.set, d.binding) for d in shader.descriptors if d.type == "storage_buffer"]
    spirv, warnings = constants.fix(module.only_entry_point(shader.spirv, shader.name, shader.model))
    spirv = module.atomic_throughout(module.without_resource_parameters(spirv))
    uses = usage.find(spirv)
    spirv = module.float_images(module.matrices_by_column(spirv, [*raw, *storage]))
    spirv, elements = arrays.split(spirv)
    text = hlsl.source(
        structs.replace(shader, spirv=spirv), settings, _with_elements(registers, elements), raw
    )
    text = constants.as_overrides(resources.restate(text, shader, registers, uses), spirv)
    text = varyings.keep_w(text)
    for d in shader.descriptors:
        if d.type == "storage_image" and d.image and not d.image.format:
            chosen = resources.storage_format(d.image).lower()
            note = f"{d.name} states no format, so in WGSL it is {chosen}"
            warnings.append(Diagnostic(note, level="warning"))
    arguments = ["shader.hlsl", "-target", "wgsl", "-entry", "main", "-stage", STAGES[shader.stage].slang]
    code, log = slang_api.run(
        [*arguments, "-enable-machine-readable-diagnostics"],
        lambda path: text.encode() if path == "shader.hlsl" else None,
    )
    if code is None:
        raise _failure(log)
    text = constants.let_for_overrides(code.decode())
    if shader.stage == "fragment":  # Vulkan allows sampling in a branch, and browsers refuse it unless told.
        text = f"diagnostic(off, derivative_uniformity);\n\n{text}"
    text = reserved.name_wgsl_entry(varyings.annotate(text, attributes), shader.name)
    return Translation(text, slots, tuple(warnings))
