"""States what a host and a module expect of each other, in a form that a running program can compare.

A reloader cannot call `verdict.judge`, so the build takes the rules apart for it, into terms. A program holds
the terms that it `offers` each module, and a new module comes with those that it `asks`. The module may be
loaded if each required term of either side stands on the other side too, with the same values.
An amount, such as that of shared memory, may also be less in the module.

The declarations are those of `identity.relied_on`, and both sides require them. What a body uses is required
only by the module, so an edit may use less, or any binding that the host's pipelines give it.
DXIL lists only the resources that it uses, so their declarations too are required only by the module.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from shader_assets.errors import printable
from shader_assets.layout.device import device_needs
from shader_assets.layout.fingerprint import contested, with_guessed_auto_bind
from shader_assets.layout.identity import relied_on
from shader_assets.layout.model import Descriptor, Layout, Pipeline
from shader_assets.layout.slots import SlotMap
from shader_assets.layout.tables import unmet_needs
from shader_assets.layout.verdict import taken_bindings

_LABELS = {
    "entry_points": "entry point ",
    "inputs": "input ",
    "outputs": "output ",
    "modes": "execution mode ",
    "push_constants": "push block ",
    "spec_constants": "constant ",
    "exports": "export ",
    "referenced": "buffer reference ",
    "shader_records": "shader record ",
    "raw_types": "raw buffer type ",
    "slots": "slot of ",
}
"""What messages put before the name of an item, by the field that lists it."""
_OF_USE = ("used", "used_by", "push_constant_range")
"""The fields that say what a body uses, which has terms of its own."""
_OF_BODIES = ("referenced", "raw_types")
"""The lists whose items come and go with the casts and loads in function bodies."""
_STATED = ("builtins", "modes", "payloads", "registers")
"""The fields of a DXIL entry point that have terms of their own."""
_STAGES_NAMED = 6


class Term(Struct, frozen=True):
    """One statement about a module, such as `scene.fog` with the values `offset 64` and `type float32`."""

    subject: str
    """In words that go before "was added", "was removed" or "changed"."""
    values: tuple[str, ...] = ()
    is_required: bool = True
    """Whether the other side must state it too."""
    is_amount: bool = False
    """Whether its one value is a number, of which a module may ask less than the program offers."""


class CodeTerms(Struct, frozen=True, array_like=True):
    """The terms that only a module's code shows. `code_terms.py` finds them."""

    needs: tuple[Term, ...] = ()
    """What an edit may not start to do."""
    gives: tuple[Term, ...] = ()
    """What an edit may not stop doing."""


class HostPipeline(Struct, frozen=True):
    """A pipeline's tables, with the layouts of the modules that they were made from."""

    tables: Pipeline
    stages: Sequence[Layout]


class ModuleTerms:
    """The terms of one module in one build, as a new module and as the one that a host was built with.

    `source` is the shader's path, `pipelines` are all that have the module, and `slots` has its slot map if
    the target binds by one. A host finds a library's functions by their numbers, so `functions` has their
    names in order, with an empty one for each that is not exported.
    """

    def __init__(
        self,
        layout: Layout,
        source: str,
        target: str,
        pipelines: Sequence[HostPipeline],
        slots: Iterable[SlotMap] = (),
        functions: Sequence[str] = (),
        code: CodeTerms = CodeTerms(),  # noqa: B008 (it is frozen)
    ) -> None:
        stated: list[Term] = []
        if layout.shader_model:
            layout, stated = _as_direct3d_binds(layout)
        self._layout, self._source, self._pipelines = layout, source, pipelines
        lists = msgspec.to_builtins(relied_on(layout, source))
        of_bodies = {field: lists.pop(field, ()) for field in _OF_BODIES}
        if layout.shader_model:
            of_bodies["descriptors"] = [_with_member_count(d) for d in lists["descriptors"]]
            entries = [{key: e[key] for key in e if key not in _STATED} for e in lists["entry_points"]]
            lists = {"entry_points": entries, "exports": lists["exports"]}
        lists["slots"] = msgspec.to_builtins([slot for slot_map in slots for slot in slot_map.slots])
        self._declared = [*_items(lists), *stated]
        self._declared += [Term(name, (f"function {n}",)) for n, name in enumerate(functions) if name]
        self._used = [*_items(of_bodies), *_push_uses(layout), *_payloads(layout)]
        needs = device_needs(layout, target)
        models = _shader_models(needs.shader_model)
        self._used += map(_device_term, [*sorted(needs.features | needs.extensions), *models[-1:]])
        self._lower_models = list(map(_device_term, models[:-1]))
        self._expected = [Term(text) for text in dict.fromkeys(_pipeline_text(p.tables) for p in pipelines)]
        both = set(code.needs) & set(code.gives)
        self._declared += [term for term in code.needs if term in both]
        self._used += [term for term in code.needs if term not in both]
        self._expected += [term for term in code.gives if term not in both]

    def asks(self) -> list[Term]:
        """Returns what the module needs from a running program."""
        used = [*self._used, *self._descriptor_uses(())]
        return _distinct([*self._declared, *used, *_optional(self._expected)])

    def offers(self) -> list[Term]:
        """Returns what a program that was built with the module has for a new form of it, and expects of it.

        It expects its pipelines to be listed still, since nothing else checks that their stages fit.
        """
        used = [*self._used, *self._descriptor_uses(self._spare_descriptors()), *self._lower_models]
        return _distinct([*self._declared, *_optional(used), *self._expected])

    def _descriptor_uses(self, spare: Iterable[Descriptor]) -> Iterator[Term]:
        """Yields a term for each descriptor that an entry point uses, taking all to use the `spare` ones."""
        layout, further = self._layout, set(map(id, spare))
        for position, entry in enumerate(layout.entry_points):
            for d in layout.descriptors:
                if layout.uses(position, d) or id(d) in further:
                    yield Term(f"a use of {d.name} at {d.where} by {entry.name}")

    def _spare_descriptors(self) -> list[Descriptor]:
        """Returns the descriptors that the host binds for every entry point, whether or not it uses them."""
        if (layout := self._layout).shader_model:
            return []
        shared = {d.where for d in contested(with_guessed_auto_bind(layout, self._source).descriptors)}
        unused = [d for d in layout.descriptors if d.where not in shared and (not d.used or d.used_by)]
        using = replace(layout, descriptors=tuple(replace(d, used=True, used_by=None) for d in unused))
        unserved = {
            (d.name, d.where)
            for p in (self._pipelines if unused else ())
            for d, _ in (*unmet_needs(p.tables, using), *taken_bindings(p.tables, p.stages, using))
        }
        return [d for d in unused if (d.name, d.where) not in unserved]


def _items(lists: Mapping[str, Sequence[Mapping[str, Any]]], owner: str = "") -> Iterator[Term]:
    """Yields a term for each named item in some lists of a layout, and for the items within those.

    The layout is in JSON's types, so that a new field counts with no change here. `owner` has the lists.
    """
    for field, items in lists.items():
        for item in items:
            label = _LABELS.get(field, "")
            subject = f"{owner}.{item['name']}" if owner and not label else label + item["name"]
            inner = {key: value for key, value in item.items() if _is_list_of_items(value)}
            own = (key for key in item if key not in (*inner, *_OF_USE, "name") and item[key] not in ((), []))
            yield Term(subject, tuple(f"{key.replace('_', ' ')} {_text(item[key])}" for key in own))
            yield from _items(inner, subject)


def _is_list_of_items(value: object) -> bool:
    """Returns whether a field's value lists named items, such as members, and not numbers or words."""
    return isinstance(value, list | tuple) and bool(value) and isinstance(value[0], dict)


def _text(value: object) -> str:
    """Returns a field's value for a message: a word as it is, and anything else as JSON without quotes."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode().replace('"', "")


def _push_uses(layout: Layout) -> Iterator[Term]:
    """Yields a term for each entry point that uses push constants, since only those have a range."""
    for entry in layout.entry_points:
        if span := entry.push_constant_range:
            values = (f"bytes {span.offset}..{span.offset + span.size}",)
            yield Term(f"a use of push constants by {entry.name}", values)


def _payloads(layout: Layout) -> Iterator[Term]:
    """Yields a term for each ray, callable or task payload that the module sends or receives.

    That a listed pipeline fits is not enough. The host may add shaders to it, and has chosen how deep its
    rays may recurse.
    """
    for entry in layout.entry_points:
        for sent in entry.payloads:
            members = tuple(f"{kind} {path}".strip() for path, kind in sent.parts)
            yield Term(f"{sent.direction} {sent.kind} payload {sent.type_name}", (f"({', '.join(members)})",))


def _device_term(name: str) -> Term:
    """Returns the term for a feature, an extension or a shader model that the device must have."""
    return Term(f"a need for {name} on the device")


def _shader_models(needed: tuple[int, ...]) -> list[str]:
    """Returns the shader models up to `needed`, all of which a device with that one has. SPIR-V has none."""
    return [f"shader model {needed[0]}.{minor}" for minor in range(needed[-1] + 1)] if needed else []


def _as_direct3d_binds(layout: Layout) -> tuple[Layout, list[Term]]:
    """Returns a DXIL layout without the samplers that its root signature holds, and its `statements`."""
    from shader_assets.layout.direct3d.root_signatures import is_static_sampler
    from shader_assets.layout.direct3d.statements import statements

    bound = tuple(d for d in layout.descriptors if not is_static_sampler(layout, d))
    return replace(layout, descriptors=bound), [Term(s, (value,)) for s, value in statements(layout).items()]


def _with_member_count(item: Mapping[str, Any]) -> Mapping[str, Any]:
    """Returns a block or member with the number of its members, so that its own term shows one removed."""
    members = [_with_member_count(member) for member in item.get("members") or ()]
    return {**item, "members": members, "member_count": len(members)} if members else item


def _pipeline_text(pipeline: Pipeline) -> str:
    """Returns words for a pipeline that depend on its stages alone, so that it may be renamed."""
    stages = sorted({stage.module for stage in pipeline.stages})
    if len(stages) > _STAGES_NAMED:
        stages[_STAGES_NAMED:] = [f"others ({hashlib.sha256(repr(stages).encode()).hexdigest()[:16]})"]
    return f"the pipeline of {', '.join(stages)}"


def _optional(terms: Iterable[Term]) -> Iterator[Term]:
    """Yields the terms as ones that the other side need not state."""
    return (replace(term, is_required=False) for term in terms)


def _distinct(terms: Iterable[Term]) -> list[Term]:
    """Returns the terms without control characters, and with a number after each subject that is repeated."""
    counts, found = Counter[str](), []
    for term in terms:
        counts[subject := printable(term.subject)] += 1
        subject += f" ({counts[subject]})" if counts[subject] > 1 else ""
        found.append(replace(term, subject=subject, values=tuple(map(printable, term.values))))
    return found
