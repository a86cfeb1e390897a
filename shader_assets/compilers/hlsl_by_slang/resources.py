"""Works out the descriptor set and binding that DXC gives each resource of an HLSL source."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct

from shader_assets.compilers.hlsl_by_slang.declarations import Declarations, Record, Refusal, Type, Variable
from shader_assets.compilers.unit import Shifts
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Decoration

_GLOBALS = "globalParams"
_UNBOUND = {"vk::push_constant", "vk::shader_record_ext", "vk::shader_record_nv"}
_REGISTER = re.compile(r"(?:([tsbu])(\d+)(?:\[(\d+)\])?)?,?(?:space(\d+))?")


class Resource(Struct):
    """A resource or its hidden counter, with DXC's set and binding.

    Push constants and shader records have no binding.
    """

    name: str
    """That of its variable in Slang's module."""
    variable: Variable
    is_counter: bool = False
    set: int = 0
    binding: int | None = None

    @property
    def dxcs_name(self) -> str:
        """The name of its variable in DXC's module."""
        return f"counter.var.{self.variable.name}" if self.is_counter else self.variable.name

    def bind(self, editor: Editor, target: int) -> None:
        """Decorates the variable with the id `target` with this set and binding, if there is a binding."""
        if self.binding is not None:
            editor.decorate(target, Decoration.DescriptorSet, self.set)
            editor.decorate(target, Decoration.Binding, self.binding)


def resources(found: Declarations, shifts: Shifts, counted: Collection[str]) -> dict[str, Resource]:
    """Returns a source's resources with DXC's sets and bindings, by their names in Slang's module.

    Raises Refusal. Push constants and shader records are among them, with no binding. `counted` names the
    RWStructuredBuffers whose counter is used, since only those have one.
    """
    declared = list(_declared(found))
    counters = [
        Resource(f"{resource.name}.counter", resource.variable, True)
        for resource in declared
        if resource.name in counted
    ]
    declared += counters
    bound = [resource for resource in declared if _UNBOUND.isdisjoint(resource.variable.attributes)]
    for resource in bound:
        resource.set, resource.binding = _stated_slot(resource, found, shifts)
    taken = {(resource.set, resource.binding) for resource in bound}
    numbers = {resource.set: itertools.count() for resource in bound}
    for resource in bound:
        if resource.binding is None:
            resource.binding = next(
                number for number in numbers[resource.set] if (resource.set, number) not in taken
            )
    by_name: dict[str, Resource] = {}
    for resource in declared:
        if by_name.setdefault(resource.name, resource) is not resource:
            raise Refusal(f"a second resource with the name `{resource.name}`", resource.variable.position)
    return by_name


def refuse_unsure_counters(found: Declarations, counted: Collection[str], tokens: Sequence[str]) -> None:
    """Raises Refusal for a counter whose binding depends on the order in which DXC meets the code.

    DXC numbers a RWStructuredBuffer's counter when the buffer first counts, or is passed to a function or
    assigned. `counted` names the buffers that count, and `tokens` are the source's.
    """
    if not counted:
        return
    code, unstated = " ".join(tokens), []
    for resource in _declared(found):
        variable = resource.variable
        if variable.type.name == "RWStructuredBuffer" and "vk::counter_binding" not in variable.attributes:
            index = r"\[ [^;]*?\] " if variable.type.lengths else ""
            whole_uses = re.findall(rf"\b{variable.name} {index}[,);:]", code)  # One is its declaration.
            if resource.name in counted or len(whole_uses) > 1:
                unstated.append(resource)
    if len(unstated) > 1 and any(resource.name in counted for resource in unstated):
        second = unstated[1].variable
        raise Refusal(f"`{second.name}`, a second counter without `vk::counter_binding`,", second.position)


def _declared(found: Declarations) -> Iterator[Resource]:
    """Yields a `Resource`, without a binding yet, for each resource that an HLSL source's globals declare.

    `found` is the scanned source, and the order is the one in which DXC numbers them. Push constants and
    shader records count too. A struct gives each of its resource members, and then itself if it has other
    members. An append or consume buffer is followed by its counter. The remaining globals, except
    specialization constants, form one cbuffer, `$Globals`, which comes where the first of them stands.
    """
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
    """Yields the resource for a variable, and after an append or consume buffer its counter too."""
    appends = variable.type.name in ("AppendStructuredBuffer", "ConsumeStructuredBuffer")
    yield Resource(f"{name}.elements" if appends else name, variable)
    if appends:
        yield Resource(f"{name}.counter", variable, is_counter=True)


def _stated_slot(resource: Resource, found: Declarations, shifts: Shifts) -> tuple[int, int | None]:
    """Returns the set and binding that a resource's attributes or `register` state.

    The binding is None if none does.
    """
    variable = resource.variable
    if "vk::binding" in variable.attributes:
        space, binding = found.argument(variable, "vk::binding", 1), found.argument(variable, "vk::binding")
    elif match := _REGISTER.fullmatch(",".join(variable.register)):
        kind = "t" if match[1] == "s" and "vk::combinedimagesampler" in variable.attributes else match[1]
        space = int(match[4] or 0)
        binding = int(match[2]) + int(match[3] or 0) + shifts.of(kind, space) if kind else None
    else:
        raise Refusal(f"`register({', '.join(variable.register)})`", variable.position)
    return space or 0, found.argument(variable, "vk::counter_binding") if resource.is_counter else binding
