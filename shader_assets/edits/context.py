"""What a pass is given beside the module: the tools that it may call, and a list for its messages."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from shader_assets.errors import Diagnostic, Level, ShaderError
from shader_assets.source.text import Read
from shader_assets.spirv.module import Module


class Tools(Struct, frozen=True):
    """The validator, the optimiser and the file reader, which passes need from outside this package."""

    validate: Callable[[bytes], None]
    """Raises ShaderError if the module is not valid."""
    optimize: Callable[[bytes, Sequence[str]], tuple[bytes, list[Diagnostic]]]
    """Runs spirv-opt with these flags, and returns the new module and the optimiser's messages."""
    read: Read
    """Reads a project file. What it gives is part of the cache key."""
    root: str | None = None
    """The project's folder, in which a team's own pass runs, or None if it is not on this disk."""


class PassContext(Struct, frozen=True):
    """The tools and the messages of one run of one pass."""

    name: str
    """How messages name the pass."""
    tools: Tools
    absent_ok: bool
    """Whether the pass skips a name that the module lacks, instead of failing."""
    messages: list[Diagnostic]

    def report_missing(self, problem: str) -> None:
        """Raises ShaderError with `problem`, which says that the module lacks something that the pass names.

        With `absent_ok` it does nothing, and the pass goes on without that thing.
        """
        if not self.absent_ok:
            raise ShaderError(problem)

    def report(self, level: Level, text: str) -> None:
        """Adds a note or a warning to the build's messages, with the pass's name before it."""
        self.messages.append(Diagnostic(f"{self.name}: {text}", level=level))

    def optimize(self, module: Module, flags: Sequence[str]) -> Module:
        """Returns a new module: `module` after spirv-opt with `flags`. The optimiser's messages are kept."""
        spirv, messages = self.tools.optimize(module.to_bytes(), flags)
        self.messages.extend(messages)
        return Module.parse(spirv)
