"""How loading a project reads its files. It remembers why, and so knows which changes matter to it."""

from collections.abc import Callable, Coroutine, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from shader_assets.engine.files import Files
from shader_assets.errors import ConfigError, Diagnostic, ShaderError
from shader_assets.project import discovery
from shader_assets.project.discovery import Findings
from shader_assets.project.entry_points import left_out
from shader_assets.project.globs import Glob
from shader_assets.project.model import CONFIG, Project, Settings, Shader
from shader_assets.project.node import Node
from shader_assets.project.walk import MARKS_OF_OTHER_TOOLS
from shader_assets.source.includes import Walker
from shader_assets.toolchain import install
from shader_assets.tracking.recorder import FILE, FOLDER

if TYPE_CHECKING:
    from shader_assets.engine.step import Work

Perform = Callable[[Callable[["Work"], Coroutine[Any, Any, None]]], None]
"""Runs a coroutine that awaits jobs."""


class _Classified(Struct):
    """A file under some settings."""

    path: str
    settings: Settings
    has_own_entries: bool
    by_text: Findings
    found: Findings
    counts: bool
    """False while it is taken for an include."""
    was_asked: bool = False

    @property
    def shader(self) -> Shader | None:
        return self.found.shader if self.counts else None


class ProjectReader:
    """`config` stands in for the text of shaders.toml."""

    def __init__(self, files: Files, config: bytes | None = None) -> None:
        self.root, self.recorder = Path(files.root), files.recorder
        self.globs: list[Glob] = []
        """All that can make a source of a file with any extension."""
        self._files, self._config = files, config
        self._settings_files: set[str] = set()
        self._sources: dict[str, list[_Classified]] = {}
        self._not_files: set[str] = set()
        self._warnings: list[Diagnostic] = []
        self._walker = Walker(files.read)
        self._read_by_compilers: set[str] = set()

    def read_settings(self, path: str) -> bytes | None:
        self._settings_files.add(path)
        return self._files.read(path)

    def config(self) -> Node:
        """shaders.toml, in any letter case."""
        if self._config is not None:
            return Node.parse(self._config)
        if self.recorder.entry(str(self.root)) != FOLDER:
            raise ConfigError(f"{self.root} is not a folder; a project is a folder of shaders")
        try:
            listing = self.recorder.listing(self.recorder.place(str(self.root)))
            name, *others = [name for name, _ in listing if name.lower() == CONFIG] or [CONFIG]
            if others:
                raise ConfigError(f"both {name} and {others[0]} are here; keep one", name, 1)
            return Node.parse(self.read_settings(name) or b"", name)
        except OSError as error:
            raise ConfigError(f"cannot list the folder: {error.strerror}", ".") from error
        except ShaderError as error:
            raise ConfigError(error.diagnostics) from None

    def classify(self, path: str, settings: Settings, has_own_entries: bool) -> Shader | None:
        for each in (known := self._sources.setdefault(path, [])):
            if (each.settings, each.has_own_entries) == (settings, has_own_entries):
                return each.shader
        found = discovery.examine(path, settings, self._walker, has_own_entries)
        counts = not (found.entry_points and found.entry_points.unless_included)
        known.append(_Classified(path, settings, has_own_entries, found, found, counts))
        if not found.shader and self._files.digest(path) is None:
            self._not_files.add(path)
        return known[-1].shader

    def settle(self, load: Callable[["ProjectReader"], Project], perform: Perform) -> Project:
        """Loads the project, and again if other files or the compilers know more of some file than its text.

        Most projects are loaded once, and `perform` is never called.
        """
        while True:
            try:
                project = load(self)
            except ConfigError:  # A pipeline may name an entry point that has yet to be found.
                if not self._learn(perform):
                    raise
                continue
            if not self._learn(perform):
                warnings = (*project.warnings, *self._warnings, *self._left_out(project))
                if project.warning_rules:
                    warnings = tuple(project.warning_rules.apply(warnings))
                if errors := [each for each in warnings if each.level == "error"]:
                    raise ConfigError(errors)
                return structs.replace(project, warnings=warnings)

    def _all(self) -> Iterator[_Classified]:
        return (each for known in self._sources.values() for each in known)

    def _learn(self, perform: Perform) -> bool:
        """Whether any file is now classified otherwise."""
        searched = [(each, found) for each in self._all() if (found := each.by_text.entry_points)]
        before = [each.shader for each, _ in searched]
        included = {path for _, found in searched for path in found.included}
        for each, found in searched:
            each.counts = not (found.unless_included and each.path in included)
        if unsure := [
            each for each, found in searched if found.question and each.counts and not each.was_asked
        ]:
            perform(partial(self._ask, unsure))
        return before != [each.shader for each, _ in searched]

    async def _ask(self, unsure: list[_Classified], work: "Work") -> None:
        from shader_assets.project.ask_compiler import ask

        questions = [
            found.question for each in unsure if (found := each.found.entry_points) and found.question
        ]
        answers = await ask(work, questions, self._program)
        self._read_by_compilers.update(work.reads)
        for each, question, answer in zip(unsure, questions, answers, strict=True):
            each.was_asked = True
            if not isinstance(answer, Diagnostic):
                each.found = discovery.examine(
                    each.path, each.settings, self._walker, each.has_own_entries, answer
                )
            elif each.found.shader or question.is_likely:
                # Under the names that its text suggests, so that pipelines and assets stay as they are.
                guess = Shader(each.path, question.language, ((None, None),), each.settings)
                each.found = Findings(structs.replace(each.found.shader or guess, problem=answer))
            else:
                text = f"cannot tell whether {each.path} has entry points: {answer.text}"
                self._warnings.append(structs.replace(answer, text=text, level="warning"))

    def _program(self, tool: str) -> install.Program | None:
        """Loading may have stopped short of `[tools]`."""
        tools = self.config().table().get("tools")
        if not (named := tools.table().get(tool) if tools else None):
            return None
        found = install.find_program(named.path(), self.root, self.recorder)
        return found or named.refuse(f"no program {named.text()}")

    def _left_out(self, project: Project) -> Iterator[Diagnostic]:
        searched = [(each, found) for each in self._all() if (found := each.found.entry_points)]
        skipped = tuple(f"{place.as_posix()}/" for place in project.skipped)
        for warning in left_out([(each.path, found, each.counts) for each, found in searched]):
            if not f"{self.root.as_posix()}/{warning.path}".startswith(skipped):
                yield warning
        named = {name for each, _ in searched for name, _ in each.settings.entries}
        absent = sorted(named - {name for _, found in searched for name, _ in found.entries})
        if absent and not any(each.shader and each.shader.problem for each in self._all()):
            yield Diagnostic(
                f"no file has {', '.join(absent)}, which `entries` names", CONFIG, level="warning"
            )

    def not_files(self) -> list[str]:
        """What is named like a source, and cannot be one."""
        return sorted(self._not_files)

    def is_changed_by_file(self, path: str) -> bool:
        """Whether the project would now load otherwise, for what this file holds."""
        if path in self._settings_files or path in self._read_by_compilers:
            return True
        if path in self._sources and (path in self._not_files) != (self._files.digest(path) is None):
            return True
        readers = self._walker.forget(path)
        return any(
            discovery.examine(each.path, each.settings, self._walker, each.has_own_entries) != each.by_text
            for reader in {path, *readers}
            for each in self._sources.get(reader, ())
        )

    def is_changed_by_entry(self, name: str, kind: str) -> bool:
        """Whether it may load otherwise now that a folder has gained or lost this. Editors leave backups."""
        extension = discovery.extension(name)
        return (
            kind != FILE
            or extension in discovery.SOURCE_EXTENSIONS
            or name.lower() == CONFIG
            or name in MARKS_OF_OTHER_TOOLS
            or any(glob.spells_out(extension) for glob in self.globs)
        )
