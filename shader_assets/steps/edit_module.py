"""Turns a compiled module into an edited one: passes, reflection, optimisation, stripping and validation."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct, structs

from shader_assets.compilers.unit import USUAL_SHIFTS
from shader_assets.engine.files import Digest
from shader_assets.engine.job import Context, Job
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.layout import figures
from shader_assets.project.model import EditOptions
from shader_assets.spirv.target import TARGETS
from shader_assets.steps.values import Binary, EditedBinary
from shader_assets.toolchain import opt_flags
from shader_assets.toolchain.install import Program

if TYPE_CHECKING:
    from shader_assets.layout.model import Layout
    from shader_assets.spirv.module import Module


_RELAXED = 'its packing needs VK_KHR_relaxed_block_layout on Vulkan 1.0, which `hlsl.packing = "gl"` does not'
_SHIFTS = f"if they are registers of different kinds, add `{USUAL_SHIFTS}` to [hlsl]"


class FromHlsl(Struct, frozen=True):
    """What validation and its messages need to know of a module's HLSL source."""

    packing: str
    has_shifts: bool
    """Whether the settings shift the binding numbers of any kind of register."""
    advice: str | None
    """What to tell the user if the module comes out of its compiler invalid."""


class ModuleEditor(Struct, frozen=True):
    """Validates and optimises modules by the rules of one target."""

    target: str
    options: EditOptions = EditOptions()
    spirv_opt: Program | None = None
    fixed_env: str | None = None
    """SPIRV-Tools' name for rules to use in place of the target's."""
    hlsl: FromHlsl | None = None

    def with_options(self, **changes: object) -> "ModuleEditor":
        """Returns an editor like this one, with other values for some of its options."""
        return structs.replace(self, options=structs.replace(self.options, **changes))

    def env(self, spirv: bytes, target: str | None = None) -> str:
        """Returns SPIRV-Tools' name for the rules that a module must obey, such as `vulkan1.3`.

        They are those of this editor's target, or of `target` if it is given.
        """
        from shader_assets.spirv.module import is_library

        rules = TARGETS[target or self.target]
        return self.fixed_env or (rules.library_env if is_library(spirv) else rules.env)

    def check(self, spirv: bytes, target: str | None = None) -> None:
        """Validates a module for this editor's target, or for `target`, unless `validate` is off.

        Raises ShaderError if it is invalid.
        """
        from shader_assets.toolchain import spirv_tools

        if self.options.validate:
            packing = self.hlsl.packing if self.hlsl else None
            is_scalar = self.options.scalar_layout or "--scalar-block-layout" in self.options.optimize
            spirv_tools.validate(
                spirv,
                self.env(spirv, target),
                scalar_layout=is_scalar or packing in ("dx", "scalar"),
                relaxed_layout=packing == "vulkan",
            )

    def check_compiled(self, spirv: bytes) -> list[Diagnostic]:
        """Validates a module as it came from its compiler, and returns warnings.

        The error for invalid HLSL output ends with the compiler's advice. The one warning is for HLSL whose
        packing needs an extension on Vulkan 1.0.
        """
        try:
            self.check(spirv)
        except ShaderError as error:
            if self.hlsl and self.hlsl.advice:
                raise ShaderError(f"{error.diagnostics[0].text.rstrip()}\n{self.hlsl.advice}") from None
            raise
        if self.hlsl and self.hlsl.packing == "vulkan" and TARGETS[self.target].vulkan == 0:
            try:
                structs.replace(self, hlsl=None).check(spirv)
            except ShaderError:
                return [Diagnostic(_RELAXED, level="warning")]
        return []

    def run_passes(self, spirv: bytes, flags: Sequence[str]) -> tuple[bytes, list[Diagnostic]]:
        """Runs spirv-opt with these flags on a module, and returns the new module and the tool's messages."""
        from shader_assets.compilers import repairs
        from shader_assets.toolchain import spirv_tools

        program = self.spirv_opt.path if self.spirv_opt else None
        spirv, messages = spirv_tools.optimize(spirv, flags, self.env(spirv), program)
        return repairs.repaired(spirv), messages

    def from_source_target(self, spirv: bytes, module: "Module") -> bytes:
        """Returns a prebuilt module converted from its `source_target` to this target's SPIR-V version.

        `module` is the parsed form of `spirv`, and is changed with it. Without a `source_target`, or if the
        version fits, the bytes stay. Raises ShaderError if the module cannot be converted.
        """
        if (source_target := self.options.source_target) is None:
            return spirv
        self.check(spirv, source_target)
        refusal = f"there is no translation from {source_target} to {self.target}"
        if source_target != self.target and not TARGETS[source_target].obeys_vulkan:
            raise ShaderError(f"{refusal}; a rule can set this module's `targets`")
        newest = (1, TARGETS[self.target].spirv)
        if module.version <= newest or self.target == source_target:
            return spirv
        from shader_assets.edits.lower_version import lower

        try:
            lower(module, newest)
            self.check(spirv := module.to_bytes())
        except ShaderError as error:
            raise ShaderError(f"{refusal} for this module: {error.diagnostics[0].text}") from None
        return spirv

    def make_robust(self, spirv: bytes) -> bytes:
        """Returns the module with every index clamped if the target demands that, as WebGPU does.

        A module whose own `edits` have `robust-access` is returned as it is.
        """
        target = TARGETS[self.target]
        if not target.clamps_indices or any(edit.name == "robust-access" for edit in self.options.edits):
            return spirv
        from shader_assets.edits.passes import robust_access

        try:
            spirv, _ = self.run_passes(spirv, robust_access.FLAGS)
        except ShaderError as error:
            reason = error.diagnostics[0].text.partition("\n")[0]
            text = f"cannot be made robust for {target.name}: {reason}; {target.how_to_leave_out}"
            raise ShaderError(text) from None
        self.check(spirv)
        return spirv

    def from_twin(self, twin: bytes) -> bytes:
        """Returns the module to ship for a debug twin: stripped, but with the same code and ids."""
        from shader_assets.edits.passes import strip
        from shader_assets.spirv.unused_constants import without_unused_constants

        spirv = strip.without_debug_extension(self.run_passes(twin, strip.FLAGS)[0])
        # That kind of debug information has a constant for every line and column.
        return without_unused_constants(spirv) if b"NonSemantic.Shader.DebugInfo" in twin else spirv

    def finish(self, context: Context, spirv: bytes, shipped: Callable[[bytes], bytes] = bytes) -> bytes:
        """Returns the module optimised and stripped as the options say, and validates it if any pass ran.

        If the result is a debug twin, `shipped` turns it into the module whose size matters.
        """
        stripping: tuple[str, ...] = ()
        if self.options.is_stripped:
            from shader_assets.edits.passes import strip

            stripping = strip.FLAGS
        if not (flags := (*self.options.optimize, *stripping)):
            return spirv
        if self.options.optimize == opt_flags.SIZE:
            from shader_assets.steps.smallest import smallest

            spirv, messages = smallest(spirv, stripping, self.run_passes, shipped)
        else:
            spirv, messages = self.run_passes(spirv, flags)
        context.warn(messages)
        if stripping:
            spirv = strip.without_debug_extension(spirv)
        try:
            self.check(spirv)
        except ShaderError as error:
            what = "optimising for size" if flags[:1] == opt_flags.SIZE else f"spirv-opt {' '.join(flags)}"
            raise ShaderError(f"after {what}: {error.diagnostics[0].text}") from None
        return spirv


def store_edited(context: Context, spirv: bytes, layout: "Layout", *, is_changed: bool) -> EditedBinary:
    """Stores a final module and its layout for the cache, and returns their digests with its figures.

    `layout` was reflected before optimisation. If the module `is_changed` since, its capabilities,
    extensions and features are read again. A library's exports always are.
    """
    from shader_assets.layout import fingerprint, reflect
    from shader_assets.layout.reflection.declarations import Declarations
    from shader_assets.layout.reflection.features import features
    from shader_assets.spirv import module
    from shader_assets.spirv.enums import Op

    offsets: tuple[int, ...] = ()
    if is_changed:
        capabilities, extensions = module.capabilities_and_extensions(spirv)
        layout = structs.replace(layout, capabilities=capabilities, extensions=extensions)
        if layout.features:  # Optimising can only do away with them.
            layout = structs.replace(layout, features=features(Declarations(module.Module.parse(spirv))))
    if module.is_library(spirv):
        # A run-time linker reads the published words, so offsets must point into those.
        parsed = module.Module.parse(spirv)
        offsets = tuple(offset for offset, instruction in parsed.offsets() if instruction.op == Op.Function)
        layout = structs.replace(layout, exports=reflect.reflect(parsed).exports)
    return EditedBinary(
        context.store(spirv),
        figures.measure(spirv, layout),
        context.store(msgspec.msgpack.encode(layout)),
        context.store(fingerprint.packed_host_interface(layout)),
        offsets,
    )


class EditModule(Job[EditedBinary], frozen=True):
    """The job that turns one compiled module into the edited module and its layout."""

    returns = EditedBinary
    binary: Binary
    editor: ModuleEditor

    def blobs(self) -> Iterable[Digest]:
        """Returns the digests of the compiler's outputs that the job loads."""
        return filter(None, [self.binary.spirv, self.binary.declared, self.binary.facts])

    def weight(self) -> int:
        """Returns the module's size in bytes, so that the largest modules are optimised first."""
        return self.binary.size

    def run(self, context: Context) -> EditedBinary:
        """Applies the passes, reflects, optimises and validates, and returns the stored module and layout."""
        edited, layout = self._edit_and_reflect(context)
        spirv, editor, twin = self.editor.make_robust(edited), self.editor, None
        if editor.options.symbols_to:
            from shader_assets.spirv.symbol_key import symbol_key

            # Stripping is a run of its own, so that the twin has exactly the shipped instructions and ids.
            whole = editor.with_options(strip=False, symbols_to=None).finish(context, spirv, editor.from_twin)
            editor.check(spirv := editor.from_twin(whole))
            twin = context.store(whole), symbol_key(spirv)
        else:
            spirv = editor.finish(context, spirv)
        return structs.replace(store_edited(context, spirv, layout, is_changed=spirv != edited), twin=twin)

    def _edit_and_reflect(self, context: Context) -> "tuple[bytes, Layout]":
        """Applies the user's passes and validates. Returns the module before optimisation, and its layout.

        The layout includes declarations that the compiler dropped as unused. Raises ShaderError if bindings
        clash.
        """
        from shader_assets.layout.declared import with_unused_declarations
        from shader_assets.layout.link import aliased_buffer_warnings, check_bindings
        from shader_assets.layout.reflect import reflect
        from shader_assets.spirv.module import Module

        spirv, editor, options = context.load(self.binary.spirv), self.editor, self.editor.options
        declared = context.load(self.binary.declared) if self.binary.declared else None
        parsed = Module.parse(spirv)  # First, since it names the word at which a prebuilt module is broken.
        spirv = editor.from_source_target(spirv, parsed)
        if options.edits:
            from shader_assets.edits.context import Tools
            from shader_assets.edits.manager import apply

            # Only the declared module holds everything that a pass may name, and it is never published.
            unchecked = Tools(lambda _: None, editor.run_passes, context.read, context.root)
            # Its unused declarations may need capabilities that the edited module does without.
            on_declared = [edit for edit in options.edits if edit.name != "keep-capabilities"]
            declared = declared and apply(declared, on_declared, unchecked)[0]
            tools = structs.replace(unchecked, validate=editor.check)
            spirv, messages = apply(spirv, options.edits, tools, absent_ok=declared is not None)
            context.warn(messages)
            parsed = Module.parse(spirv)
        else:
            context.warn(editor.check_compiled(spirv))
        facts = self.binary.source_facts(context.load)
        layout = reflect(parsed, facts)
        if declared:
            everything = layout if declared == spirv else reflect(Module.parse(declared), facts)
            layout = with_unused_declarations(layout, everything)
        by_type = options.source_target and TARGETS[options.source_target].bindings_by_type
        lacks_shifts = editor.hlsl and not editor.hlsl.has_shifts
        if not by_type and (clashes := check_bindings(layout)):
            raise ShaderError(
                structs.replace(clash, text=f"{clash.text}; {_SHIFTS}") if lacks_shifts else clash
                for clash in clashes
            )
        if lacks_shifts:
            aliased = aliased_buffer_warnings(layout)
            context.warn(Diagnostic(f"{text}; {_SHIFTS}", level="warning") for text in aliased)
        return spirv, layout
