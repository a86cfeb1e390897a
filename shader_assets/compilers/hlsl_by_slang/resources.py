"""The resources that a source declares, each with the set and binding that DXC gives it."""

import itertools
import re
from collections.abc import Collection, Iterator

from msgspec import Struct

from shader_assets.compilers.hlsl_by_slang.declarations import Declarations, Record, Refusal, Type, Variable
from shader_assets.compilers.unit import Shifts
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Decoration

_GLOBALS = "globalParams"
_UNBOUND = {"vk::push_constant", "vk::shader_record_ext", "vk::shader_record_nv"}
_REGISTER = re.compile(r"(?:([tsbu])(\d+)(?:\[(\d+)\])?)?,?(?:space(\d+))?")


class Resource(Struct):
    name: str
    """Of its variable in Slang's module."""
    variable: Variable
    is_counter: bool = False
    set: int = 0
    binding: int | None = None

    def bind(self, editor: Editor, target: int) -> None:
        if self.binding is not None:
            editor.decorate(target, Decoration.DescriptorSet, self.set)
            editor.decorate(target, Decoration.Binding, self.binding)


def resources(found: Declarations, shifts: Shifts, counted: Collection[str]) -> dict[str, Resource]:
    """By name. Push constants and shader records are among them, with no binding.

    `counted` names the RWStructuredBuffers whose counter is used, since only those have one.
    """
    declared = list(_declared(found))
    counters = [
        Resource(f"{each.name}.counter", each.variable, True) for each in declared if each.name in counted
    ]
    # DXC numbers these as its code generator meets them.
    if (
        len(
            unstated := [
                each.variable for each in counters if "vk::counter_binding" not in each.variable.attributes
            ]
        )
        > 1
    ):
        raise Refusal(
            f"`{unstated[1].name}`, a second counter without `vk::counter_binding`,", unstated[1].position
        )
    declared += counters
    bound = [each for each in declared if _UNBOUND.isdisjoint(each.variable.attributes)]
    for each in bound:
        each.set, each.binding = _stated_slot(each, found, shifts)
    taken = {(each.set, each.binding) for each in bound}
    numbers = {each.set: itertools.count() for each in bound}
    for each in bound:
        if each.binding is None:
            each.binding = next(number for number in numbers[each.set] if (each.set, number) not in taken)
    by_name: dict[str, Resource] = {}
    for each in declared:
        if by_name.setdefault(each.name, each) is not each:
            raise Refusal(f"a second resource with the name `{each.name}`", each.variable.position)
    return by_name


def _declared(found: Declarations) -> Iterator[Resource]:
    """In the order in which DXC numbers them."""
    loose: list[Variable] = []
    for variable in found.globals:
        if variable.type.record and variable.type.is_resource:
            members = variable.type.record.members
            for member in members:
                if member.type.is_resource:
                    yield from _with_counter(f"{variable.name}.{member.name}", member)
            if not all(member.type.is_resource for member in members):
                yield Resource(variable.name, variable)
        elif variable.type.is_resource or not _UNBOUND.isdisjoint(variable.attributes):
            yield from _with_counter(variable.name, variable)
        elif "vk::constant_id" not in variable.attributes:
            if not loose:
                block = Type("cbuffer", record=Record(loose))
                yield Resource(_GLOBALS, Variable("$Globals", variable.position, block))
            loose.append(variable)


def _with_counter(name: str, variable: Variable) -> Iterator[Resource]:
    appends = variable.type.name in ("AppendStructuredBuffer", "ConsumeStructuredBuffer")
    yield Resource(f"{name}.elements" if appends else name, variable)
    if appends:
        yield Resource(f"{name}.counter", variable, is_counter=True)


def _stated_slot(resource: Resource, found: Declarations, shifts: Shifts) -> tuple[int, int | None]:
    variable = resource.variable
    if "vk::binding" in variable.attributes:
        space, binding = found.argument(variable, "vk::binding", 1), found.argument(variable, "vk::binding")
    elif match := _REGISTER.fullmatch(",".join(variable.register)):
        kind = "t" if match[1] == "s" and "vk::combinedimagesampler" in variable.attributes else match[1]
        space = int(match[4] or 0)
        binding = int(match[2]) + int(match[3] or 0) + getattr(shifts, kind) if kind else None
    else:
        raise Refusal(f"`register({', '.join(variable.register)})`", variable.position)
    return space or 0, found.argument(variable, "vk::counter_binding") if resource.is_counter else binding
