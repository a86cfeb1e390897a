"""Edits one module that belongs to no project, and so has no settings to say which rules it obeys."""

import contextlib
from collections.abc import Iterable

from shader_assets.edits.spec import Edit
from shader_assets.engine.files import Digest
from shader_assets.engine.job import Context, Job
from shader_assets.errors import ShaderError
from shader_assets.project.model import EditOptions
from shader_assets.spirv.target import TARGETS
from shader_assets.steps.edit_module import ModuleEditor


class EditFile(Job[Digest], frozen=True):
    """The job that applies passes to a single SPIR-V file, as for `shader-assets edit`."""

    returns = Digest
    spirv: Digest
    edits: tuple[Edit, ...]
    target: str | None = None
    """Without one, the result is validated by the strictest rules that the input obeys."""
    scalar_layout: bool = False
    validate: bool = True

    def blobs(self) -> Iterable[Digest]:
        """Returns the digest of the input module, so that it is sent with the job."""
        return [self.spirv]

    def run(self, context: Context) -> Digest:
        """Applies the passes, stores the edited module, and returns its digest.

        With no passes it validates.
        """
        from shader_assets.edits.context import Tools
        from shader_assets.edits.manager import apply
        from shader_assets.spirv.module import Module, little_endian

        spirv = context.load(self.spirv)
        editor = self._editor(little_endian(spirv), Module.parse(spirv).version[1])
        if not self.edits:
            editor.check(little_endian(spirv))
        tools = Tools(editor.check, editor.run_passes, context.read, context.root)
        edited, messages = apply(spirv, self.edits, tools)
        context.warn(messages)
        return context.store(edited)

    def _editor(self, spirv: bytes, minor: int) -> ModuleEditor:
        """Returns an editor that validates by `target`, or else by the strictest rules that the module obeys.

        `minor` is the module's minor version of SPIR-V. It tries the first Vulkan that takes this version,
        then the same with scalar layout, and last plain SPIR-V.
        """
        from shader_assets.spirv.module import is_library

        given = EditOptions(validate=self.validate, scalar_layout=self.scalar_layout)
        lenient = EditOptions(validate=self.validate, scalar_layout=True)
        if self.target:
            return ModuleEditor(self.target, given)
        vulkan = next((target.name for target in TARGETS.values() if target.spirv >= minor), None)
        if vulkan is None:
            raise ShaderError(f"SPIR-V 1.{minor} is newer than the tools")
        for options in () if is_library(spirv) else (given, lenient):
            with contextlib.suppress(ShaderError):
                (editor := ModuleEditor(vulkan, options, fixed_env=vulkan)).check(spirv)
                return editor
        return ModuleEditor(vulkan, lenient, fixed_env=f"spv1.{minor}")
