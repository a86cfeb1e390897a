"""Puts into words those parts of a DXIL module that SPIR-V lacks, and that may not change under a host.

Each statement is a subject with a value, such as `root parameter 0` with `CBV(b0, space0)`. `diff` and the
reloaders both compare these, so they cannot disagree.
"""

from msgspec import structs

from shader_assets.layout.direct3d.signatures import precision_of
from shader_assets.layout.fingerprint import host_interface
from shader_assets.layout.model import DescriptorRange, EntryPoint, Layout, RootParameter, RootSignature
from shader_assets.spirv.target import RAY_TRACING

_KINDS = {"b": "CBV", "t": "SRV", "u": "UAV", "s": "Sampler"}
_SAMPLER_DEFAULTS = {
    "visibility": "ALL",
    "address": ("WRAP", "WRAP", "WRAP"),
    "mip_lod_bias": 0,
    "max_anisotropy": 16,
    "comparison": "LESS_EQUAL",
    "border_color": "OPAQUE_WHITE",
    "min_lod": 0,
    "max_lod": 3.4028234663852886e38,
    "flags": (),
}
"""What HLSL gives a static sampler unless it says otherwise. Statements leave these out."""


def statements(layout: Layout) -> dict[str, str]:
    """Returns the statements on a module's root signature, subobjects, system values and modes."""
    found = of_root_signature(layout.root_signature) if layout.root_signature else {}
    for subobject in layout.subobjects:
        found[f"subobject {subobject.name}"] = f"{subobject.type}({', '.join(map(str, subobject.values))})"
        inner = of_root_signature(subobject.root_signature) if subobject.root_signature else {}
        found |= {f"{subject} of {subobject.name}": value for subject, value in inner.items()}
    for entry in host_interface(layout).entry_points:
        found |= {f"{subject} of {entry.name}": value for subject, value in _of_entry(entry).items()}
    return found


def of_root_signature(signature: RootSignature) -> dict[str, str]:
    """Returns statements that have all of a root signature."""
    found = {
        "the root signature's version": signature.version,
        "the root signature's RootFlags": " | ".join(signature.flags) or "0",
    }
    found |= {f"root parameter {index}": _parameter(p) for index, p in enumerate(signature.parameters)}
    for index, sampler in enumerate(signature.static_samplers):
        fields = structs.asdict(sampler)
        parts = [f"s{fields.pop('binding')}", f"space{fields.pop('set')}"]
        for field, value in fields.items():
            if value != _SAMPLER_DEFAULTS.get(field):
                parts.append(f"{field}={'/'.join(value) if isinstance(value, tuple) else value}")
        found[f"static sampler {index}"] = f"StaticSampler({', '.join(parts)})"
    return found


def _parameter(parameter: RootParameter) -> str:
    """Returns a root parameter much as HLSL spells it: `DescriptorTable(SRV(t0, space0)) for PIXEL`."""
    text = ", ".join(map(_range, parameter.ranges))
    if parameter.type == "table":
        text = f"DescriptorTable({text})"
    elif parameter.type == "constants":
        text = f"RootConstants({parameter.size} bytes, {text.removeprefix('CBV(')}"
    return text if parameter.visibility == "ALL" else f"{text} for {parameter.visibility}"


def _range(own: DescriptorRange) -> str:
    """Returns a range of registers much as HLSL spells it: `SRV(t0, space0, numDescriptors=4)`."""
    parts = [f"{own.register}{own.binding}", f"space{own.set}"]
    parts += [] if own.count == 1 else [f"numDescriptors={'unbounded' if own.count is None else own.count}"]
    parts += [] if own.offset is None else [f"offset={own.offset}"]
    return f"{_KINDS[own.register]}({', '.join([*parts, *own.flags])})"


def _of_entry(entry: EntryPoint) -> dict[str, str]:
    """Returns the statements on an entry point of a `host_interface`.

    The size of a mesh shader's payload is left out, since only the stage before it has to agree.
    """
    found = {
        f"mode {mode.name}": ", ".join(map(str, mode.operands)) or "set"
        for mode in entry.modes
        if mode.name != "PayloadSize" or entry.stage in RAY_TRACING
    }
    for b in entry.builtins:
        subject = f"{b.direction} {b.name}" + (f" in stream {b.stream}" if b.stream else "")
        component = f".{'xyzw'[b.component % 4]}" if b.component else ""
        found[subject] = f"{precision_of(b)}{b.type} in register {b.location}{component}"
    return found
