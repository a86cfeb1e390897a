"""The steps of hot reloading: a set's terms, the index that a running program polls, and the reloaders.

Only the index follows the modules' bytes. It needs every shader and pipeline of its set, so it is published
after all their files, and not at all while one of them fails.
"""

from collections.abc import Iterable
from functools import partial
from itertools import chain

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from shader_assets import kinds
from shader_assets.engine.files import Digest, digest
from shader_assets.engine.job import Context, Job
from shader_assets.engine.kind import Kind
from shader_assets.engine.step import CHANGING, Recipe, RecipeResult, Work
from shader_assets.errors import printable
from shader_assets.outputs.host import step_inputs
from shader_assets.outputs.host.model import Generated, SetName
from shader_assets.project.model import HostTypes
from shader_assets.project.module_name import ModuleName
from shader_assets.spirv.target import TARGETS
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import EditedModule, labels, layout_loader, modules_of

INDEX_START = f"{kinds.RELOAD_INDEX.signature}1 "
"""How an index starts, with the version of its format. The SHA-256 of its further lines follows."""


def add_steps(plan: SetPlan, kind: Kind) -> None:
    """Adds the step that writes the set's reloader in one language, and those that all languages share."""
    terms = [plan.asset(kinds.RELOAD_TERMS)]
    if not plan.assets(kinds.RELOAD_TERMS):
        libraries = [plan.asset(kinds.EDITED, each) for each in plan.shaders if each.settings.compile.library]
        for shader in () if TARGETS[plan.target].is_dxil else plan.shaders:
            plan.add(kinds.RELOAD_CODE, shader, ReadCode(), [plan.asset(kinds.EDITED, shader)])
        needs = step_inputs.layout_needs(plan) + libraries + plan.assets(kinds.RELOAD_CODE)
        plan.add_for_set(kinds.RELOAD_TERMS, ListTerms.of(plan, HostTypes()), needs)
        plan.add_for_set(kinds.RELOAD_INDEX, WriteIndex(), terms + plan.assets(kinds.EDITED))
    plan.add_for_set(kind, WriteReloader(step_inputs.set_name(plan)), terms)


class FindCodeTerms(Job[bytes], frozen=True):
    """The job that reads one edited module, and gives its `CodeTerms` as MessagePack."""

    returns = bytes
    spirv: Digest

    def blobs(self) -> Iterable[Digest]:
        """Returns the digest of the module."""
        return [self.spirv]

    def run(self, context: Context) -> bytes:
        """Returns the terms, encoded so that planning need not import their type."""
        from shader_assets.layout.code_terms import code_terms
        from shader_assets.spirv.module import Module

        return msgspec.msgpack.encode(code_terms(Module.parse(context.load(self.spirv))))


class ReadCode(Recipe, frozen=True):
    """The recipe that finds the terms in the code of one shader's modules. Few edits change them."""

    async def make(self, work: Work) -> RecipeResult:
        """Returns each module's name and encoded `CodeTerms` as its value, and no file."""
        modules = modules_of(work.inputs, EditedModule)
        found = await work.run([FindCodeTerms(module.binary.spirv) for module in modules], labels(modules))
        return RecipeResult([(module.name, terms) for module, terms in zip(modules, found, strict=True)])


class _Lists(Struct, frozen=True, array_like=True):
    """The value of the step `ListTerms`: what `lists.of_set` returns, with the texts in the cache."""

    program: Digest
    index: Digest
    groups: dict[str, int]

    @classmethod
    def of(cls, work: Work) -> "_Lists":
        """Returns the value for a step that needs it."""
        return msgspec.msgpack.decode(work.inputs_of(kinds.RELOAD_TERMS)[0].value, type=cls)


class ListTerms(step_inputs.LayoutRecipe, frozen=True):
    """The recipe that states the terms on which each of a set's modules can be reloaded."""

    async def make(self, work: Work) -> RecipeResult:
        """Returns the `_Lists` as its value, and no file."""
        from shader_assets.layout.terms import CodeTerms
        from shader_assets.outputs.reload import lists

        layout, functions = layout_loader(work.load), {}
        for library in modules_of(work.inputs_of(kinds.EDITED), EditedModule):
            names = {export.offset: export.name for export in layout(library.binary.layout).exports}
            functions[library.name] = tuple(names.get(at, "") for at in library.binary.function_offsets)
        encoded = modules_of(work.inputs_of(kinds.RELOAD_CODE), tuple[ModuleName, bytes])
        code = {name: msgspec.msgpack.decode(terms, type=CodeTerms) for name, terms in encoded}
        program, index, groups = lists.of_set(self.reflected(work), functions, code)
        return RecipeResult(_Lists(work.store(program), work.store(index), groups))


class WriteIndex(Recipe, frozen=True):
    """The recipe that writes `<set>.reload`, which has the terms and the hash of each of a set's modules."""

    async def make(self, work: Work) -> RecipeResult:
        """Returns the index to publish. If the modules are from two versions of a file, it says only that."""
        lists, name = _Lists.of(work), work.step.set + kinds.RELOAD_INDEX.suffixes[0]
        if saved := _read_in_two_versions(work):
            line = f"wait\t{printable(saved)} was saved during the build, so the set waits for the next\n"
            result = step_inputs.result(work, [Generated(name, line, partial(_sealed, line.encode()))])
            return replace(result, provisional=True)
        lines = []
        for module in step_inputs.embedded(work):
            path = module.name.path
            offsets = "".join([f"\t{offset}" for offset in module.function_offsets])
            lines.append(f"module\t{path}\t{lists.groups[path]}\t{module.digest}{offsets}\n")
        modules = "".join(lines).encode()
        index = Generated(name, (lists.index, modules), lambda: _sealed(work.load(lists.index) + modules))
        return step_inputs.result(work, [index])


def _sealed(lines: bytes) -> bytes:
    """Returns the text of an index with these lines after its first."""
    return f"{INDEX_START}{digest(lines)}\n".encode() + lines


def _read_in_two_versions(work: Work) -> str | None:
    """Returns a file in which the compile and edit steps of a set have found different bytes, if any."""
    edited = work.inputs_of(kinds.EDITED)
    compiled = filter(None, (work.earlier(asset) for record in edited for asset in record.inputs))
    first: dict[str, Digest | None] = {}
    reads = (read for record in chain(edited, compiled) for read in record.reads.items())
    return next(
        (path for path, seen in reads if seen == CHANGING or first.setdefault(path, seen) != seen), None
    )


class WriteReloader(Recipe, frozen=True):
    """The recipe that writes a set's reloader, in the language of its step's kind."""

    set: SetName

    async def make(self, work: Work) -> RecipeResult:
        """Returns the reloader's files to publish."""
        from shader_assets.outputs.reload import code

        program = _Lists.of(work).program
        write = code.cpp if work.step.kind is kinds.CPP_RELOAD else code.rust
        return step_inputs.result(work, write(self.set, INDEX_START, program, partial(work.load, program)))
