"""The pass `remap-bindings`, which moves resources to other descriptor sets and bindings."""

from shader_assets.edits import places
from shader_assets.edits.context import PassContext
from shader_assets.edits.parameters import RemapBindings
from shader_assets.errors import ShaderError
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.index import Index
from shader_assets.spirv.module import Instruction, Module

_SetAndBinding = tuple[int, int]


def run(module: Module, parameters: RemapBindings, context: PassContext) -> None:
    """Changes the sets and bindings of a module's resources in place, all at once, so that two can swap.

    Raises ShaderError if a resource is moved twice, a binding is out of range, or two resources would share
    one.
    """
    index = Index(module)
    slots = {i.words[1]: slot for i in module.globals if i.type_id and (slot := index.slot(i.words[1]))}
    sets = {int(old): new for old, new in parameters.sets.items()}
    shifts = {int(old): by for old, by in parameters.shift.items()}
    for number in sorted({*sets, *shifts} - {slot[0] for slot in slots.values()}):
        context.report_missing(f"the module has nothing in set {number}")
    # Moves go by slot, so that variables which view one resource stay together.
    named: dict[_SetAndBinding, _SetAndBinding] = {}
    for name, new in parameters.bindings.items():
        found = {slots[p.id] for p in places.find(index, name) if p.member is None and p.id in slots}
        if not found:
            context.report_missing(f"the module has no resource `{name}`")
        for old in found:
            if named.setdefault(old, new) != new:
                raise ShaderError(f"`{name}` is moved twice, to {_text(named[old])} and to {_text(new)}")

    holders: dict[_SetAndBinding, int] = {}
    for variable, old in slots.items():
        new = named.get(old, (sets.get(old[0], old[0]), old[1] + shifts.get(old[0], 0)))
        if not 0 <= new[1] < 2**32:
            raise ShaderError(f"{_label(index, variable)} would get the binding {new[1]}")
        holder = holders.setdefault(new, variable)
        if slots[holder] != old:
            raise ShaderError(
                f"{_label(index, holder)} and {_label(index, variable)} would share {_text(new)}"
            )
        for decoration, number in zip((Decoration.DescriptorSet, Decoration.Binding), new, strict=True):
            if existing := index.decoration(variable, decoration):
                existing.words[2] = number
            elif number:
                module.annotations.append(Instruction(Op.Decorate, [variable, decoration, number]))


def _text(slot: _SetAndBinding) -> str:
    """Returns a set and binding as messages write them: `set 0, binding 3`."""
    return f"set {slot[0]}, binding {slot[1]}"


def _label(index: Index, variable: int) -> str:
    """Returns a resource variable's name for a message, or its type's name if it has none."""
    return index.names.get(variable) or index.label(index.element(index.type_of(variable).words[0]).words[0])
