"""Writes the two lists of a set's modules that a reloader compares: the program's own, and a build's index.

Both are lines of fields with tabs between them. Terms and groups are numbered in their order, from 0.

    term      required|optional  SUBJECT  VALUE...    one of layout/terms.py
    term      amount  SUBJECT  NUMBER                 a required one, of which the program may offer more
    group     TERM...                                 the terms of some modules
    pipeline  NAME  LINKED_NAME                       in the program: a pipeline that has the last group
    module    NAME  GROUP  SHADER                     in the program
    module    NAME  GROUP  SHA-256  OFFSET...         in the index, with the offsets of a library's functions
    wait      REASON                                  in an index, alone: why nothing may be taken
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from shader_assets.base.grouping import grouped
from shader_assets.layout.model import Layout
from shader_assets.layout.terms import CodeTerms, HostPipeline, ModuleTerms, Term
from shader_assets.outputs.host.model import ReflectedSet
from shader_assets.project.module_name import ModuleName
from shader_assets.spirv.target import TARGETS


class _List:
    """The lines of one list, in which each different term is written once."""

    def __init__(self) -> None:
        self._numbers: dict[Term, str] = {}
        self._lines: list[str] = []

    def add(self, *fields: str) -> None:
        """Adds a line with these fields."""
        self._lines.append("\t".join(fields) + "\n")

    def add_group(self, terms: Sequence[Term]) -> None:
        """Adds a group, after those of its terms that are new."""
        for term in terms:
            if term not in self._numbers:
                self._numbers[term] = str(len(self._numbers))
                need = "optional" if not term.is_required else "amount" if term.is_amount else "required"
                self.add("term", need, term.subject, *term.values)
        self.add("group", *map(self._numbers.__getitem__, terms))

    def encode(self) -> bytes:
        """Returns the list's text."""
        return "".join(self._lines).encode()


def of_set(
    reflected: ReflectedSet,
    functions: Mapping[ModuleName, tuple[str, ...]],
    code: Mapping[ModuleName, CodeTerms],
) -> tuple[bytes, bytes, dict[str, int]]:
    """Returns the program's list, the index's lines before its modules, and each module's group, by path.

    `functions` has the names of each library's functions, as `ModuleTerms` takes them, and `code` has the
    terms of each SPIR-V module's code. Those of DXIL all follow from its layout.
    """
    target, layouts = reflected.set.target, {module.name: module.layout for module in reflected.modules}
    numbers_of: defaultdict[ModuleName, list[int]] = defaultdict(list)
    pipelines = []
    for number, linked in enumerate(reflected.pipelines):
        pipelines.append(HostPipeline(linked.pipeline, _different(layouts[name] for name in linked.modules)))
        for name in linked.modules:
            numbers_of[name].append(number)
    # Variants share the object of their layout.
    alike = grouped(
        sorted(reflected.modules, key=lambda module: module.name.path),
        lambda m: (
            m.name.shader,
            id(m.layout),
            m.slots,
            functions.get(m.name),
            code.get(m.name),
            tuple(numbers_of[m.name]),
        ),
    )
    program, index, groups = _List(), _List(), dict[str, int]()
    for group, modules in enumerate(alike.values()):
        first = modules[0]
        numbers = numbers_of[first.name]
        slots = [slot_map for slot_map in first.slots if slot_map.language == TARGETS[target].language]
        own, names = [pipelines[n] for n in numbers], functions.get(first.name, ())
        of_code = code.get(first.name, CodeTerms())
        terms = ModuleTerms(first.layout, first.name.source, target, own, slots, names, of_code)
        index.add_group(terms.asks())
        program.add_group(terms.offers())
        for linked in map(reflected.pipelines.__getitem__, numbers):
            program.add("pipeline", linked.plain_name, linked.name)
        for module in modules:
            program.add("module", module.name.path, str(group), module.name.shader)
            groups[module.name.path] = group
    return program.encode(), index.encode(), groups


def _different(layouts: Iterable[Layout]) -> list[Layout]:
    """Returns each object among `layouts` once."""
    return list({id(layout): layout for layout in layouts}.values())
