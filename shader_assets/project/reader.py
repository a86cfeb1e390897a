"""Reads a project's files while it is loaded, and knows which changes to them call for loading it again."""

import os
from collections.abc import Callable, Container, Coroutine, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from shader_assets.compilers.languages import DXC_WITHOUT_SPIRV, LANGUAGES
from shader_assets.engine.files import Files
from shader_assets.errors import ConfigError, Diagnostic, ShaderError
from shader_assets.project import discovery
from shader_assets.project.discovery import Findings
from shader_assets.project.entry_points import Finder, left_out
from shader_assets.project.model import CONFIG, Project, Settings, Shader
from shader_assets.project.node import Node
from shader_assets.project.walk import OTHER_TOOLS_FILES
from shader_assets.source.includes import Walker
from shader_assets.spirv.target import TARGETS
from shader_assets.toolchain import dxc, install
from shader_assets.tracking.recorder import FILE, FOLDER

if TYPE_CHECKING:
    from shader_assets.engine.step import Work
    from shader_assets.project.choose_dxc import Choice

Perform = Callable[[Callable[["Work"], Coroutine[Any, Any, Any]]], Any]
"""Runs a coroutine that awaits jobs, and returns its value."""
_NO_STAGE = (
    "not built, since it has a `main` but no stage; put the stage in its name, as in blur.frag.glsl or "
    "blur.frag.hlsl, or set `stage` in a rule, or add the file to `exclude`"
)


class _Classified(Struct):
    """What one file is under one set of settings."""

    path: str
    settings: Settings
    has_own_entries: bool
    by_text: Findings
    """What its text and that of its includes show."""
    found: Findings
    """The same, or what was found with the compiler's answers."""
    counts: bool
    """False while it is taken for an include."""
    was_asked: bool = False

    @property
    def shader(self) -> Shader | None:
        """The shader that the file is, or None if it is none or is taken for an include."""
        return self.found.shader if self.counts else None


def _demands_for_dxc(node: Node) -> Iterator[Node]:
    """Yields each `hlsl.compiler = "dxc"` within a table or list of shaders.toml."""
    if isinstance(node.value, dict | list):
        for inner in node.table().values() if isinstance(node.value, dict) else node.items():
            yield from _demands_for_dxc(inner)
    elif node.keys[-2:] == ("hlsl", "compiler") and node.text().lower() == "dxc":
        yield node


class ProjectReader:
    """The access that loading a project has to its settings files and sources.

    It classifies each source once. `config`, if given, is used in place of shaders.toml, as text or parsed.
    """

    def __init__(self, files: Files, config: bytes | Node | None = None) -> None:
        self.root, self.recorder = Path(files.root), files.recorder
        self.extensions = set(discovery.SOURCE_EXTENSIONS)
        """The extensions that a source may have: the usual ones, and those that some glob spells out."""
        self._files, self._config = files, config
        self.settings_files: set[str] = set()
        self._sources: dict[str, list[_Classified]] = {}
        self._not_files: set[str] = set()
        self._unbuilt: list[str] = []
        """The files with a `main` that were warned of as not built, when the project was loaded."""
        self._walker = Walker(files.read)
        self._decisive: set[str] = set()
        """The files of which any edit may change entry points, whatever their text seems to show."""
        self._perform: Perform

    def read_settings(self, path: str) -> bytes | None:
        """Returns the bytes of a file that holds settings, or None if it is missing.

        Any change to it will call for a new load.
        """
        self.settings_files.add(path)
        return self._files.read(path)

    def config(self) -> Node:
        """Returns the parsed shaders.toml, in any letter case, which is empty if there is none.

        Raises ConfigError.
        """
        if self._config is not None:
            return self._config if isinstance(self._config, Node) else Node.parse(self._config)
        if self.recorder.file_type(str(self.root)) != FOLDER:
            advice = "give the folder that holds your shaders, and use --select to build only one of them"
            if self.root.suffix.lower() == ".toml":
                advice = f"a project's settings are read only from a file named {CONFIG}"
            raise ConfigError(f"{self.root} is not a folder; {advice}")
        try:
            listing = self.recorder.listing(self.recorder.real_path(str(self.root)))
            name, *others = [name for name, _ in listing if name.lower() == CONFIG] or [CONFIG]
            if others:
                raise ConfigError(f"both {name} and {others[0]} are here; keep one", name, 1)
            return Node.parse(self.read_settings(name) or b"", name)
        except OSError as error:
            raise ConfigError(f"cannot list the folder: {error.strerror}", ".") from error
        except ShaderError as error:
            raise ConfigError(error.diagnostics) from None

    def classify(self, path: str, settings: Settings, has_own_entries: bool) -> Shader | None:
        """Returns the shader that a file is under these settings, as far as is known yet, or None.

        `has_own_entries` says that `entries` is set by a rule for this very file, and not for many.
        """
        for file in (known := self._sources.setdefault(path, [])):
            if (file.settings, file.has_own_entries) == (settings, has_own_entries):
                return file.shader
        found = discovery.examine(path, settings, self._walker, has_own_entries)
        if not found.shader and self._files.digest(path) is None:
            found = self._not_a_file(path, settings)
        counts = not (found.entry_points and found.entry_points.unless_included)
        known.append(_Classified(path, settings, has_own_entries, found, found, counts))
        return known[-1].shader

    def _not_a_file(self, path: str, settings: Settings) -> Findings:
        """Returns the findings for a source's name that has no file behind it.

        A link that leads nowhere is a shader that fails, so that its outputs stay. Anything else is skipped.
        """
        folder, name = os.path.split(full := str(self.root / path))
        if self.recorder.real_path(full) == os.path.join(self.recorder.real_path(folder), name):
            self._not_files.add(path)
            return Findings(None)
        problem = Diagnostic("this link leads to no file; mend it, delete it or `exclude` it", path, 1)
        return Findings(Shader(path, discovery.language_by_name(path), ((None, None),), settings, problem))

    def load_until_stable(
        self,
        load: Callable[["ProjectReader"], Project],
        perform: Perform,
        needed: Callable[[Project], Container[str]] | None = None,
    ) -> Project:
        """Returns the project that `load` gives, with its warnings, once its files' classification is stable.

        It is loaded again if other files or the compilers know more of some file than its text shows.
        `perform` runs the compilers' jobs. Most projects are loaded once, and `perform` is never called.
        Raises ConfigError.

        `needed`, for a partial build, returns the paths of the shaders whose entry points must be exact. The
        others keep those that their text suggests, unless that gives any message, which may be false.
        """
        self._perform = perform
        while True:
            try:
                project = load(self)
            except ConfigError:  # A pipeline may name an entry point that has yet to be found.
                if not ((needed and self._tell_includes()) or self._reclassify()):
                    raise
                continue
            if needed and self._tell_includes():
                continue
            if not self._reclassify(needed(project) if needed and self._unsure() else None):
                warnings = (*project.warnings, *self._left_out(project))
                if project.warning_rules:
                    warnings = tuple(project.warning_rules.apply(warnings))
                if warnings and needed and self._unsure():
                    needed = None
                    continue
                if errors := [warning for warning in warnings if warning.level == "error"]:
                    raise ConfigError(errors)
                return structs.replace(project, warnings=warnings, programs=self._programs_of(project))

    def _all(self) -> Iterator[_Classified]:
        """Returns every file that has been classified, once for each of its settings."""
        return (file for known in self._sources.values() for file in known)

    def _tell_includes(self) -> bool:
        """Counts a body as a shader unless another file includes it. Returns whether any shader changed."""
        searched = [(file, found) for file in self._all() if (found := file.by_text.entry_points)]
        before = [file.shader for file, _ in searched]
        included = {path for _, found in searched for path in found.included}
        for file, found in searched:
            file.counts = not (found.unless_included and file.path in included)
        return before != [file.shader for file, _ in searched]

    def _unsure(self) -> list[_Classified]:
        """Returns the files with a question about their entry points that no compiler has been asked yet."""
        searched = ((file, found) for file in self._all() if (found := file.by_text.entry_points))
        return [file for file, found in searched if found.question and file.counts and not file.was_asked]

    def _is_surely_shader(self, file: _Classified) -> bool:
        """Returns whether an unsure file is a shader, and so has its steps, whatever its compiler answers."""
        found = file.by_text.entry_points
        asked = found and found.question
        assert found and asked
        self._decisive.update([file.path], found.included)
        finder = Finder(
            file.path, asked.language, asked.stage, file.settings, self._walker, file.has_own_entries
        )
        return bool(file.shader) and finder.is_surely_shader()

    def _reclassify(self, needed: Container[str] | None = None) -> bool:
        """Classifies the files again with all that is known, and returns whether any shader changed.

        The compilers answer the open questions, except those about shaders whose paths are not `needed`.
        """
        has_changed = self._tell_includes()
        unsure = [
            file
            for file in self._unsure()
            if needed is None or file.path in needed or not self._is_surely_shader(file)
        ]
        before = [file.shader for file in unsure]
        if unsure:
            questions = (found.question for file in unsure if (found := file.found.entry_points))
            shaders = [(asked.language, asked.settings) for asked in questions if asked]
            self._perform(partial(self._ask, unsure, self._with_dxc(self._named_compilers(), shaders)))
        return has_changed or before != [file.shader for file in unsure]

    async def _ask(
        self, unsure: list[_Classified], programs: Mapping[str, install.Program], work: "Work"
    ) -> None:
        """Has the compilers preprocess the files whose entry points are unsure, and classifies them again."""
        from shader_assets.project.ask_compiler import ask

        questions = [
            found.question for file in unsure if (found := file.found.entry_points) and found.question
        ]
        answers = await ask(work, questions, programs)
        self._decisive.update(work.reads)
        for file, question, answer in zip(unsure, questions, answers, strict=True):
            file.was_asked = True
            if not isinstance(answer, Diagnostic):
                file.found = discovery.examine(
                    file.path, file.settings, self._walker, file.has_own_entries, answer
                )
                continue
            if not (file.found.shader or question.is_likely):
                advice = "if it has none, add it to `exclude`"
                text = f"cannot tell whether {file.path} has entry points: {answer.text}; {advice}"
                answer = structs.replace(answer, text=text)
            # Under the names that its text suggests, so that pipelines and assets stay as they are.
            guess = Shader(file.path, question.language, ((None, None),), file.settings)
            file.found = Findings(structs.replace(file.found.shader or guess, problem=answer))

    def _named_compilers(self) -> dict[str, install.Program]:
        """Returns the DXC and the `slangc` that `[tools]` names, by their keys there.

        Raises ConfigError if one cannot be found. It reads shaders.toml itself, since loading may have
        stopped short of `[tools]`.
        """
        tools = self.config().table().get("tools")
        return {
            tool: install.find_program(named.path(), self.root, self.recorder)
            or named.refuse(f"no program {named.text()}")
            for tool, named in (tools.table() if tools else {}).items()
            if tool in ("dxc", "slangc")
        }

    @cached_property
    def found_dxc(self) -> "Choice":
        """The DXC that this machine offers to a project that names none. It is looked for on first use."""
        from shader_assets.project.choose_dxc import choose

        return choose(self.recorder, self._perform)

    def _programs_of(self, project: Project) -> dict[str, install.Program]:
        """Returns the programs that a project names, and this machine's DXC if a shader has a use for one."""
        shaders = (shader for shader_set in project.sets for shader in shader_set.shaders)
        return self._with_dxc(project.programs, ((shader.language, shader.settings) for shader in shaders))

    def _with_dxc(
        self, named: dict[str, install.Program], shaders: Iterable[tuple[str, Settings]]
    ) -> dict[str, install.Program]:
        """Returns the `named` programs, with this machine's DXC if they have none and there is a use for one.

        `shaders` has the language and settings of each. Raises ConfigError if one demands a DXC in vain.
        """
        if "dxc" in named:
            return named
        wanted, has_dxil = set[str](), False
        for language, settings in (shader for shader in shaders if LANGUAGES[shader[0]].to_dxil):
            targets = (name for each in settings.all_variants for name in each.targets(settings.targets))
            are_dxil = {TARGETS[name].is_dxil for name in targets}
            has_dxil |= True in are_dxil
            if language == "hlsl" and False in are_dxil and settings.compile.hlsl.compiler != "slang":
                wanted.add(settings.compile.hlsl.compiler)
        if not (wanted or has_dxil):
            return named
        if found := self.found_dxc.program:
            return named | {"dxc": found}
        if "dxc" in wanted:
            unfit = "".join(f" ({path} {reason})" for path, reason in self.found_dxc.passed_over.items())
            next(_demands_for_dxc(self.config())).refuse(f"no DXC was found{unfit}; {dxc.HOW_TO_GET}")
        only_for_dxil = self.found_dxc.only_for_dxil
        return named | {DXC_WITHOUT_SPIRV: only_for_dxil} if has_dxil and only_for_dxil else named

    def _left_out(self, project: Project) -> Iterator[Diagnostic]:
        """Yields warnings for entry points that get no module, and names in `entries` that no file has."""
        searched = [(file, found) for file in self._all() if (found := file.found.entry_points)]
        skipped = tuple(f"{place.as_posix()}/" for place in project.skipped)
        warnings = [*left_out([(file.path, found, file.counts) for file, found in searched])]
        self._unbuilt = self._unbuilt_mains()
        for warning in (*warnings, *(Diagnostic(_NO_STAGE, path, 1, "warning") for path in self._unbuilt)):
            if not f"{self.root.as_posix()}/{warning.path}".startswith(skipped):
                yield warning
        named = {name for file, _ in searched for name, _ in file.settings.entries}
        absent = sorted(named - {name for _, found in searched for name, _ in found.entries})
        if absent and not any(file.shader and file.shader.problem for file in self._all()):
            yield Diagnostic(
                f"no file has {', '.join(absent)}, which `entries` names", CONFIG, level="warning"
            )

    def _unbuilt_mains(self) -> list[str]:
        """Returns the files that have a `main` but no stage, and that no shader includes."""
        paths = {file.path for file in self._all() if file.found.lacks_stage}
        if not paths:
            return []
        from shader_assets.project.lineage import Lineage

        shaders = [file.shader for file in self._all() if file.shader]
        files_of = Lineage(self._files.read).files
        paths -= {shader.path for shader in shaders}
        # A shader that names such a file usually includes it, which spares parsing all the others.
        likely = (
            shader
            for shader in shaders
            if (text := not shader.problem and self._files.read(shader.path))
            and any(os.fsencode(os.path.basename(path)) in text for path in paths)
        )
        for shader in chain(likely, shaders):
            paths.difference_update(files_of(shader))
            if not paths:
                break
        return sorted(paths)

    def not_files(self) -> list[str]:
        """Returns the paths that are named like sources but are no files, such as pipes."""
        return sorted(self._not_files)

    def is_changed_by_files(self, paths: Sequence[str]) -> bool:
        """Returns whether the project would load differently, now that the files at `paths` have changed."""
        if any(map(self._is_changed_by, paths)):
            return True
        return bool(paths) and self._unbuilt != self._unbuilt_mains()

    def _is_changed_by(self, path: str) -> bool:
        """Returns whether a change to one file alters the settings, the shaders or their entry points."""
        if path in self.settings_files or path in self._decisive:
            return True
        if path in self._sources and (path in self._not_files) != (self._files.digest(path) is None):
            return True
        readers = self._walker.forget(path)
        return any(
            discovery.examine(file.path, file.settings, self._walker, file.has_own_entries) != file.by_text
            for reader in {path, *readers}
            for file in self._sources.get(reader, ())
        )

    def is_changed_by_entry(self, name: str, kind: str) -> bool:
        """Returns whether the project may load differently after a folder gains or loses a file or folder.

        `kind` is what `Recorder.file_type` calls it. The backups that editors leave make no difference.
        """
        return (
            kind != FILE
            or discovery.extension(name) in self.extensions
            or name.lower() == CONFIG
            or name in OTHER_TOOLS_FILES
        )
