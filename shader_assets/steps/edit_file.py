"""Edits of one module that belongs to no project, and so has no settings to say which rules it obeys."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from shader_assets.edits.spec import Edit
from shader_assets.engine.files import Digest
from shader_assets.engine.job import Context, Job
from shader_assets.errors import ShaderError
from shader_assets.spirv.target import TARGETS
from shader_assets.steps.refine import Treatment

if TYPE_CHECKING:
    from shader_assets.edits.tools import Tools


class EditFile(Job[Digest], frozen=True):
    returns = Digest
    spirv: Digest
    edits: tuple[Edit, ...]
    target: str | None = None
    """Without one, the result is held to the strictest rules that the input obeys."""
    scalar_layout: bool = False
    validate: bool = True

    def blobs(self) -> Iterable[Digest]:
        return [self.spirv]

    def run(self, context: Context) -> Digest:
        from shader_assets.edits.manager import apply
        from shader_assets.spirv.module import Module, little_endian

        spirv = context.load(self.spirv)
        tools = self._tools(little_endian(spirv), Module.parse(spirv).version[1], context)
        if not self.edits:
            tools.validate(little_endian(spirv))
        edited, messages = apply(spirv, self.edits, tools)
        context.warn(messages)
        return context.store(edited)

    def _tools(self, spirv: bytes, minor: int, context: Context) -> "Tools":
        from shader_assets.edits.tools import Tools
        from shader_assets.spirv.module import is_library
        from shader_assets.toolchain import spirv_tools

        if self.target:
            treatment = Treatment(self.target, validate=self.validate, scalar_layout=self.scalar_layout)
            return Tools(treatment.check, treatment.run_passes, context.read)
        vulkan = next((target.env for target in TARGETS.values() if target.spirv >= minor), None)
        if vulkan is None:
            raise ShaderError(f"SPIR-V 1.{minor} is newer than the tools")

        def rules(env: str, scalar_layout: bool) -> Tools:
            def validate(module: bytes) -> None:
                if self.validate:
                    spirv_tools.validate(module, env, scalar_layout=scalar_layout)

            return Tools(
                validate, lambda module, flags: spirv_tools.optimize(module, flags, env), context.read
            )

        for scalar_layout in () if is_library(spirv) else (self.scalar_layout, True):
            try:
                (tools := rules(vulkan, scalar_layout)).validate(spirv)
            except ShaderError:
                continue
            return tools
        return rules(f"spv1.{minor}", scalar_layout=True)
