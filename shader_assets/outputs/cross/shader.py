"""A module with one entry point chosen, and what a translation of it gives."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from msgspec import Struct

from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.layout.model import Descriptor, EntryPoint, Layout, PushBlock
from shader_assets.layout.slots import SlotKind, SlotMap
from shader_assets.outputs.cross import library, simplify, spirv_cross
from shader_assets.outputs.cross.linking import Link
from shader_assets.outputs.cross.numbering import Need
from shader_assets.outputs.cross.spirv_cross import Option
from shader_assets.project.cross_options import (
    GlOptions,
    GlslOptions,
    HlslOptions,
    MslOptions,
    Options,
    is_es,
)
from shader_assets.spirv.builtins import uses_builtin
from shader_assets.spirv.enums import Op
from shader_assets.spirv.index import Index
from shader_assets.spirv.module import Module
from shader_assets.spirv.target import stage_named


class Translation(Struct, frozen=True):
    """Source text in another language, and where its API finds each resource."""

    text: str
    slots: SlotMap
    warnings: tuple[Diagnostic, ...] = ()


class PreparedShader(Struct, frozen=True):
    """One entry point of a module, without what the language that it goes to cannot have."""

    spirv: bytes
    layout: Layout
    """The declared layout, which may hold more than an optimised `spirv` does."""
    entry: EntryPoint | None
    """None for a library, to which `spirv` adds an entry point."""
    name: str
    stage: str
    model: int
    """The entry point's execution model in SPIR-V."""
    lost: tuple[str, ...]
    """What was taken out, each worded to finish a warning such as "HLSL has no ..."."""
    link: Link = Link()

    @contextmanager
    def compiler(self, backend: spirv_cross.Backend) -> Iterator[spirv_cross.Compiler]:
        with spirv_cross.compiler(self.spirv, backend) as compiler:
            compiler.choose(self.name, self.model)
            yield compiler

    def uses(self, resource: Descriptor | PushBlock) -> bool:
        return self.entry is None or self.layout.uses(self.layout.entry_points.index(self.entry), resource)

    @property
    def descriptors(self) -> list[Descriptor]:
        """Those that the entry point reaches."""
        return [descriptor for descriptor in self.layout.descriptors if self.uses(descriptor)]

    def uses_builtin(self, *builtins: int) -> bool:
        return uses_builtin(self.spirv, *builtins)

    def atomic_images(self) -> list[Descriptor]:
        module = Module.parse(self.spirv)
        bases = {i.words[1]: i.words[2] for i in module.instructions() if i.op == Op.AccessChain}
        images = {
            bases.get(i.words[2], i.words[2]) for i in module.instructions() if i.op == Op.ImageTexelPointer
        }
        places = set(map(Index(module).slot, images))
        return [d for d in self.descriptors if (d.set, d.binding) in places]

    @property
    def push_block(self) -> PushBlock | None:
        blocks = self.layout.push_constants
        return next(filter(self.uses, blocks), blocks[0] if blocks else None)


def need_for(d: Descriptor, kind: SlotKind) -> Need:
    """Asks for a slot of `kind` for each element of a descriptor."""
    return Need(name=d.name, set=d.set, binding=d.binding, kind=kind, count=d.count)


def configure(compiler: spirv_cross.Compiler, options: Options, own: Mapping[Option, int]) -> None:
    """Sets the options that every language has, and one language's `own`."""
    common = {
        Option.FORCE_TEMPORARY: options.force_temporary,
        Option.FLATTEN_MULTIDIMENSIONAL_ARRAYS: options.flatten_multidimensional_arrays,
        Option.FIXUP_DEPTH_CONVENTION: options.fixup_clip_space,
        Option.FLIP_VERTEX_Y: options.flip_vertex_y,
        Option.FORCE_ZERO_INITIALIZED_VARIABLES: options.zero_initialize,
    }
    compiler.configure({**common, **own}, remove_unused=options.remove_unused_variables)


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


def prepare(spirv: bytes, layout: Layout, options: Options) -> PreparedShader:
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
    return PreparedShader(
        module.to_bytes(), layout, entry, chosen.string(2), stage, chosen.words[0], tuple(lost)
    )
