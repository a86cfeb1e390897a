"""A module with one entry point chosen, and what a translation of it gives."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.layout import Descriptor, EntryPoint, Layout, PushBlock
from shader_assets.spirv.module import Module
from shader_assets.spirv.slots import SlotMap
from shader_assets.spirv.target import stage_named
from shader_assets.toolchain.cross import api, library, simplify
from shader_assets.toolchain.cross.options import (
    GlOptions,
    GlslOptions,
    HlslOptions,
    MslOptions,
    Options,
    is_es,
)


class Translation(Struct, frozen=True):
    text: str
    slots: SlotMap
    warnings: tuple[Diagnostic, ...] = ()


class Shader(Struct, frozen=True):
    spirv: bytes
    layout: Layout
    """The declared layout, which may hold more than an optimised `spirv` does."""
    entry: EntryPoint | None
    """None for a library, to which `spirv` adds an entry point."""
    name: str
    stage: str
    model: int
    lost: tuple[str, ...]
    """What was taken out, each in words that follow `HLSL has no`."""

    @contextmanager
    def compiler(self, backend: api.Backend) -> Iterator[api.Compiler]:
        with api.compiler(self.spirv, backend) as compiler:
            compiler.choose(self.name, self.model)
            yield compiler

    def uses(self, resource: Descriptor | PushBlock) -> bool:
        if self.entry is None:
            return True
        if resource.used_by is not None:
            return self.layout.entry_points.index(self.entry) in resource.used_by
        return resource.used if isinstance(resource, Descriptor) else bool(self.entry.push_constant_range)

    @property
    def descriptors(self) -> list[Descriptor]:
        """Those that the entry point reaches."""
        return [descriptor for descriptor in self.layout.descriptors if self.uses(descriptor)]

    def uses_builtin(self, *builtins: int) -> bool:
        """Whether the body touches one. Compilers declare all of gl_PerVertex, used or not."""
        module = Module.parse(self.spirv)
        marks = [
            i for i in module.annotations if i.words[-2] == Decoration.BuiltIn and i.words[-1] in builtins
        ]
        if any(mark.op == Op.Decorate for mark in marks):
            return True
        members = {tuple(mark.words[:2]) for mark in marks if mark.op == Op.MemberDecorate}
        values = {i.words[1]: i.words[2] for i in module.globals if i.op == Op.Constant}
        pointees = {i.words[0]: i.words[2] for i in module.globals if i.op == Op.TypePointer}
        blocks = {i.words[1]: pointees[i.words[0]] for i in module.globals if i.op == Op.Variable}
        chains = (i.words for i in module.instructions() if i.op == Op.AccessChain)
        return any((blocks.get(words[2]), values.get(words[3])) in members for words in chains if words[3:])

    def atomic_images(self) -> list[Descriptor]:
        module = Module.parse(self.spirv)
        bases = {i.words[1]: i.words[2] for i in module.instructions() if i.op == Op.AccessChain}
        images = {
            bases.get(i.words[2], i.words[2]) for i in module.instructions() if i.op == Op.ImageTexelPointer
        }
        values = {tuple(i.words[:2]): i.words[-1] for i in module.annotations if i.op == Op.Decorate}
        places = {
            (values.get((i, Decoration.DescriptorSet), 0), values.get((i, Decoration.Binding)))
            for i in images
        }
        return [d for d in self.descriptors if (d.set, d.binding) in places]

    @property
    def push_block(self) -> PushBlock | None:
        blocks = self.layout.push_constants
        return next(filter(self.uses, blocks), blocks[0] if blocks else None)


def choose_entry(layout: Layout, options: Options) -> EntryPoint:
    stage = stage_named(options.stage) if options.stage else None
    entries = layout.entry_points
    found = [e for e in entries if options.entry in (None, e.name) and stage in (None, e.stage)]
    if len(found) == 1:
        return found[0]
    asked = (f" named {options.entry}" if options.entry else "") + (
        f" for the {stage} stage" if stage else ""
    )
    listed = ", ".join(f"{entry.name} ({entry.stage})" for entry in found or entries)
    if found:
        choose = "`stage`" if len({entry.name for entry in found}) == 1 else "`entry`"
        raise ShaderError(f"the module has more than one entry point{asked}: {listed}; choose with {choose}")
    raise ShaderError(f"the module has no entry point{asked}" + (f"; it has {listed}" if listed else ""))


def _has_bases(options: Options) -> bool:
    """Whether the language can say which vertex and instance a draw starts at."""
    if isinstance(options, HlslOptions):
        return options.nonzero_base_vertex
    if isinstance(options, GlslOptions):
        return not (options.es or is_es(options.version or 0))
    return isinstance(options, MslOptions)


def select(spirv: bytes, layout: Layout, options: Options) -> Shader:
    is_library = not layout.entry_points and "Linkage" in layout.capabilities
    entry = None if is_library else choose_entry(layout, options)
    stage = entry.stage if entry else library.stage_for(stage_named(options.stage or ""))
    module, lost = library.with_entry_point(spirv, stage), []
    simplify.own_result_structs(module)
    if not (isinstance(options, GlOptions) and options.vulkan_semantics):
        if simplify.drop_non_semantic(module):
            lost.append("debugPrintfEXT, so its calls are left out")
        if isinstance(options, GlOptions) or (isinstance(options, MslOptions) and options.version < "2.3"):
            simplify.plain_discard(module)
        if not _has_bases(options) and simplify.zero_bases(module):
            lost.append("base vertex or base instance, so they are 0")
    # Reflection keeps the order of the entry points.
    chosen = module.entry_points[layout.entry_points.index(entry) if entry else 0]
    return Shader(module.to_bytes(), layout, entry, chosen.string(2), stage, chosen.words[0], tuple(lost))
