"""Gives each resource one binding for all the entry points that `one_module` joins.

A compiler numbers some resources by what else the entry point has, so the separate modules may disagree. They
then get the bindings that the compiler gives when it compiles the whole file.
"""

import contextlib
import re
from collections.abc import Iterator, Sequence
from itertools import chain

from msgspec import structs

from shader_assets.compilers.languages import DXC, SLANG, Compiler
from shader_assets.compilers.unit import Unit
from shader_assets.errors import ShaderError
from shader_assets.layout.facts import ENTRY_PARAMETERS
from shader_assets.source.text import Read
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.module import Module

_Slot = tuple[int, int]
"""A set and a binding."""
_Places = dict[str, list[_Slot]]
"""The slots of a module's resources by name, in the module's order. Namesakes may have several."""

_SLANGS_HEAP = "__slang_resource_heap"
_DECLARED_WHEN_USED = re.compile(r"counter\.var\.|(Resource|Sampler)DescriptorHeap$")
"""Matches the names of the resources that a module from HLSL has only if its code uses them."""


def unify(
    units: Sequence[Unit], real: Sequence[Editor], declared: Sequence[Editor], compiler: Compiler, read: Read
) -> None:
    """Moves the resources of each unit's two modules, `real` and `declared`, to their places in the file's.

    Raises ShaderError if the compiler cannot tell those.
    """
    apart = [_places(theirs, ours) for ours, theirs in zip(real, declared, strict=True)]
    if compiler == SLANG and (whole := _by_slang(units, real, apart, read)):
        problem = "Slang gives `{}` no binding in the whole file; declare all resources outside entry points"
    elif compiler != SLANG and (cause := next(_disagreements(units, apart), None)):
        whole = _by_dxc(units[0], read) if compiler == DXC else {}
        problem = (
            f"with `one_module` each resource needs one binding, but {cause}; state it with `vk::binding`, "
            "`vk::counter_binding`, or DXC's `-fvk-bind-resource-heap` and `-fvk-bind-sampler-heap`"
        )
    else:
        return
    for places, *editors in zip(apart, real, declared, strict=True):
        moves = dict[tuple[str, _Slot], _Slot]()
        for name, slots in places.items():
            theirs = whole.get(name, [])
            if name == _SLANGS_HEAP and theirs:  # It has one set, with a binding for each kind of descriptor.
                theirs = [(theirs[0][0], binding) for _, binding in slots]
            if len(theirs) < len(slots):
                raise ShaderError(problem.replace("{}", name))
            moves |= {(name, old): new for old, new in zip(slots, theirs, strict=False)}
            if is_parameter(name):  # The next entry point may have a parameter of the same name.
                del theirs[: len(slots)]
        for editor in editors:
            for variable, name, slot in list(_resources(editor)):
                editor.decorate(variable, Decoration.DescriptorSet, moves[name, slot][0])
                editor.decorate(variable, Decoration.Binding, moves[name, slot][1])


def is_parameter(name: str) -> bool:
    """Returns whether a variable's name is one that Slang gives to an entry point's `uniform` parameters."""
    return name.partition(".")[0] == ENTRY_PARAMETERS


def _resources(editor: Editor) -> Iterator[tuple[int, str, _Slot]]:
    """Yields the id, the name and the slot of each of a module's variables that has a binding."""
    for variable in (i.words[1] for i in editor.module.globals if i.op == Op.Variable):
        if slot := editor.slot(variable):
            yield variable, editor.names.get(variable, ""), slot


def _places(*editors: Editor) -> _Places:
    """Returns the slots that the resources of some modules have, each once."""
    places: _Places = {}
    for _, name, slot in chain(*map(_resources, editors)):
        if slot not in places.setdefault(name, []):
            places[name].append(slot)
    return places


def _disagreements(units: Sequence[Unit], apart: Sequence[_Places]) -> Iterator[str]:
    """Yields each way in which the modules of HLSL entry points differ about a binding."""
    firsts: dict[str, tuple[Unit, list[_Slot]]] = {}
    owners: dict[_Slot, tuple[Unit, str]] = {}
    for unit, places in zip(units, apart, strict=True):
        for name, slots in places.items():
            first, theirs = firsts.setdefault(name, (unit, slots))
            if sorted(theirs) != sorted(slots):
                yield f"`{name}` has one in {first.entry} and another in {unit.entry}"
            if _DECLARED_WHEN_USED.match(name):
                first, other = owners.setdefault(slots[0], (unit, name))
                if other not in places:
                    yield f"`{other}` in {first.entry} and `{name}` in {unit.entry} have the same"


def _by_slang(
    units: Sequence[Unit], real: Sequence[Editor], apart: Sequence[_Places], read: Read
) -> _Places | None:
    """Returns the places that Slang gives when it compiles all units together, or None if nothing moves.

    Only entry points' parameters move anything. Raises ShaderError if resources must move and have no names.
    """
    from shader_assets.compilers.slang.compiler import modules_of_all
    from shader_assets.compilers.slang.second_compile import HIDE_NAMES

    hiding = [word for word in units[0].options.compiler_args.slang if word in HIDE_NAMES]
    if not (hiding or any(map(is_parameter, chain(*apart)))):
        return None
    has_pointers = any(editor.module.memory_model[0].words[0] for editor in real)
    modules = modules_of_all(units, read, has_pointers=has_pointers)
    whole = _places(*(Editor(Module.parse(module)) for module in modules))
    if hiding and len({frozenset(chain(*places.values())) for places in (whole, *apart)}) > 1:
        raise ShaderError(
            "the entry points have different resources, which `one_module` matches by name, and "
            f"{hiding[0]} hides the names; `strip = true` removes them afterwards"
        )
    return None if hiding else whole


def _by_dxc(unit: Unit, read: Read) -> _Places:
    """Returns the places in DXC's library for a unit's file, which has only the functions with `[shader]`."""
    from shader_assets.compilers.dxc import compiler, program, unused

    hlsl = unit.options.hlsl
    hlsl = structs.replace(hlsl, shader_model=max(hlsl.shader_model, program.FIRST_MODELS["lib"]))
    unit = structs.replace(unit, entry=None, options=structs.replace(unit.options, hlsl=hlsl))
    with contextlib.suppress(ShaderError):
        library = program.run(unit, [*compiler.arguments(unit), *unused.UNOPTIMIZED], read)[0]
        return _places(Editor(Module.parse(library)))
    return {}
