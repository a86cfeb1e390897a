"""Compares modules by what a host and the neighbouring stages see of them. Names do not count."""

from shader_assets.layout.reflect import reflect
from shader_assets.spirv import grammar
from shader_assets.spirv.module import Module

_HALVES = {"sampled_image", "sampler", "combined_image_sampler"}
# DXC drops these when nothing uses them, whatever it is asked.
_DROPPED = ("push block", "constant", "shader record")


def layout_of(spirv):
    return reflect(Module.parse(spirv))


def _members(members, start=0):
    """DXC stores a bool as a uint and Slang as an int, and they wrap a buffer's contents differently."""
    texts = []
    for each in members or ():
        offset = start + each.offset
        if each.members is not None and not each.strides:
            texts.append(_members(each.members, offset))
        else:
            inner = each.members and f"{{{_members(each.members)}}}"
            traits = [*each.strides, each.matrix_layout, each.matrix_stride, inner]
            texts.append(
                " ".join(
                    map(str, [f"{offset}:", each.type.replace("uint32", "int32"), *filter(None, traits)])
                )
            )
    return ", ".join(texts)


def _descriptor(views):
    kinds, first = {each.type for each in views}, views[0]
    # Slang keeps a combined sampler in halves.
    words = ["combined_image_sampler"] if len(kinds) > 1 and kinds <= _HALVES else sorted(kinds)
    words += sorted({f"x{each.count}" for each in views})
    for image in {each.image for each in views} - {None}:
        words += [
            image.dim,
            image.sampled_type,
            image.format,
            "arrayed" * image.arrayed,
            "ms" * image.multisampled,
        ]
    if first.input_attachment_index is not None:
        words.append(f"attachment {first.input_attachment_index}")
    if len(views) == 1:
        words.append("read-only" if first.type == "storage_buffer" and first.access == "read_only" else None)
        # Slang declares a counter as an array, and uses its first element.
        words.append("0: int32" if first.name.endswith(".counter") else _members(first.members))
    return " ".join(filter(None, words))


def _variable(variable, without=None):
    traits = [name for name in ("arrayed", "patch", "per_primitive") if getattr(variable, name)]
    return " ".join([variable.type, *traits, *sorted(set(variable.interpolation) - {without})])


def facts(layout):
    (entry,) = layout.entry_points
    slots = {}
    for each in layout.descriptors:
        slots.setdefault(f"descriptor {each.set}.{each.binding}", []).append(each)
    return {
        "entry point": f"{entry.stage} {entry.workgroup_size}",
        **{slot: _descriptor(views) for slot, views in slots.items()},
        **{f"push block {n}": _members(each.members) for n, each in enumerate(layout.push_constants)},
        **{f"shader record {n}": _members(each.members) for n, each in enumerate(layout.shader_records)},
        **{f"constant {c.id}": f"{c.type} {c.default}" for c in layout.spec_constants if c.id is not None},
        **{f"input {v.location}": _variable(v) for v in entry.inputs},
        # `flat` has no effect on an output.
        **{f"output {v.location}.{v.index}": _variable(v, without="flat") for v in entry.outputs},
        **{f"built-in {b.direction} {b.name}": b.type.replace("uint", "int") for b in entry.builtins},
        **{f"mode {mode.name}": str(list(mode.operands)) for mode in entry.modes},
    }


def record(shipped, declared):
    """The facts of DXC's module. `declared` has its unused declarations too."""
    used = facts(layout := layout_of(shipped))
    everything = used | facts(layout_of(declared))
    unused = {f"unused {key}": value for key, value in everything.items() if key not in used}
    return {key: everything[key] for key in used} | unused | {"capabilities": " ".join(layout.capabilities)}


def _with_implied(capabilities):
    table, found = grammar.values_of("Capability"), set(capabilities)
    for name in capabilities:
        found |= _with_implied(grammar.KINDS["Capability"][table[name]].capabilities)
    return found


def differences(layout, recorded):
    """Between a manifest of ours and a `record`."""
    ours, theirs, found = facts(layout), recorded["capabilities"].split(), []
    for key in ours.keys() | {key for key in recorded if not key.startswith(("unused", "capabilities"))}:
        got, wanted = ours.get(key), recorded.get(key, recorded.get(f"unused {key}"))
        if got != wanted and not (wanted is None and key.startswith(_DROPPED)):
            found.append(f"{key}: {got}, and DXC has {wanted}")
    found += [f"needs {name}" for name in set(layout.capabilities) - _with_implied(theirs)]
    if "SampleRateShading" in set(theirs) - set(layout.capabilities):
        found.append("does not run for each sample")
    return sorted(found)
