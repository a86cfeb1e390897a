"""One run of one pass: its tools, and where its messages go."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from shader_assets.errors import Diagnostic, Level, ShaderError
from shader_assets.source.text import Read
from shader_assets.spirv.module import Module


class Tools(Struct, frozen=True):
    """What passes need from outside this package."""

    validate: Callable[[bytes], None]
    """Raises ShaderError if the module is not valid."""
    optimize: Callable[[bytes, Sequence[str]], tuple[bytes, list[Diagnostic]]]
    """Runs spirv-opt's flags."""
    read: Read
    """The project's files. What it gives is part of the cache key, so passes read nothing any other way."""


class PassContext(Struct, frozen=True):
    name: str
    tools: Tools
    absent_ok: bool
    messages: list[Diagnostic]

    def absent(self, problem: str) -> None:
        """Refuses because the module lacks something that the pass names, unless that is allowed."""
        if not self.absent_ok:
            raise ShaderError(problem)

    def say(self, level: Level, text: str) -> None:
        self.messages.append(Diagnostic(f"{self.name}: {text}", level=level))

    def optimize(self, module: Module, flags: Sequence[str]) -> Module:
        spirv, messages = self.tools.optimize(module.to_bytes(), flags)
        self.messages.extend(messages)
        return Module.parse(spirv)
