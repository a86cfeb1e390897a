"""WGSL: SPIRV-Cross writes HLSL, which is restated where WGSL differs, and Slang compiles that."""

import re
from collections.abc import Iterator

from msgspec import structs

from shader_assets.compilers import slang_messages
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.layout.slots import Slot, SlotKind, SlotMap
from shader_assets.spirv.target import STAGES
from shader_assets.toolchain import slang_api
from shader_assets.translate import hlsl, reserved, wgsl_module, wgsl_resources, wgsl_varyings
from shader_assets.translate.numbering import Need, Scheme
from shader_assets.translate.options import HlslOptions, Options
from shader_assets.translate.shader import PreparedShader, Translation, need_for

_KINDS: dict[str, tuple[SlotKind, ...]] = {
    "uniform_buffer": ("buffer",),
    "storage_buffer": ("buffer",),
    "sampler": ("sampler",),
    "combined_image_sampler": ("texture", "sampler"),
}
_CONSTANT = re.compile(
    r"^#ifndef SPIRV_CROSS_CONSTANT_ID_(\d+)\n#define \w+ (.*)\n#endif\nstatic const (\w+) (\w+) = \w+;", re.M
)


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


def _overrides(text: str, shader: PreparedShader) -> tuple[str, list[Diagnostic]]:
    """Keeps the specialization constants that WGSL can override, and warns of the others."""
    free, warnings = wgsl_module.free_constants(shader.spirv), []

    def restate(match: re.Match[str]) -> str:
        number, default, kind, name = match.groups()
        if int(number) in free and int(number) < 2**16 and kind in ("bool", "int", "uint", "float"):
            return f"[[vk::constant_id({number})]] const {kind} {name} = {default};"
        note = f"in WGSL the specialization constant {name} (id {number}) is fixed at {default}"
        warnings.append(Diagnostic(note, level="warning"))
        return match[0]

    return _CONSTANT.sub(restate, text), warnings


def _let_for_overrides(text: str) -> str:
    """Slang declares locals `const` even if they depend on an override, which WGSL forbids."""
    late = set(re.findall(r"\boverride (\w+)", text))

    def restate(match: re.Match[str]) -> str:
        indent, name, rest = match.groups()
        if late.isdisjoint(re.findall(r"\w+", rest)):
            return match[0]
        late.add(name)
        return f"{indent}let {name}{rest}"

    return re.sub(r"^( +)const (\w+)(.*)", restate, text, flags=re.M)


def _failure(log: str) -> ShaderError:
    found = slang_messages.diagnostics(log)
    errors = [d.text.partition(": ")[2] for d in found if d.level == "error"]
    # Slang's first note names the function that the target lacks.
    lacking = [m[1] for d in found if (m := re.search(r"see using of '(\w+)'", d.text))]
    if lacking:
        return ShaderError(f"it uses {lacking[0]}, which Slang does not translate")
    return ShaderError(f"Slang says: {errors[0] if errors else log.strip()}")


def translate(shader: PreparedShader, options: Options, slots: SlotMap) -> Translation:
    shader, attributes = wgsl_varyings.conform(reserved.avoid(shader, reserved.SLANG))
    settings = HlslOptions(**structs.asdict(options))
    registers = _registers(shader, settings, slots)
    spirv = wgsl_module.atomic_throughout(wgsl_module.without_resource_parameters(shader.spirv))
    text = hlsl.source(
        structs.replace(shader, spirv=spirv), settings, registers, wgsl_resources.raw_blocks(shader)
    )
    text = wgsl_varyings.keep_w(text)
    text, warnings = _overrides(wgsl_resources.restate(text, shader, registers), shader)
    for d in shader.descriptors:
        if d.type == "storage_image" and d.image and not d.image.format:
            chosen = wgsl_resources.storage_format(d.image).lower()
            note = f"{d.name} states no format, so in WGSL it is {chosen}"
            warnings.append(Diagnostic(note, level="warning"))
    arguments = ["shader.hlsl", "-target", "wgsl", "-entry", "main", "-stage", STAGES[shader.stage].slang]
    code, log = slang_api.run(
        [*arguments, "-enable-machine-readable-diagnostics"],
        lambda path: text.encode() if path == "shader.hlsl" else None,
    )
    if code is None:
        raise _failure(log)
    text = _let_for_overrides(code.decode())
    if shader.stage == "fragment":  # Vulkan allows sampling in a branch, and browsers refuse it unless told.
        text = f"diagnostic(off, derivative_uniformity);\n\n{text}"
    text = reserved.name_wgsl_entry(wgsl_varyings.annotate(text, attributes), shader.name)
    return Translation(text, slots, tuple(warnings))
