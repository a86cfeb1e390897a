"""Converts a tree's ShaderMake lists to settings, and notes each line that it cannot convert."""

import posixpath
import re
from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from functools import cache
from statistics import multimode

from msgspec import Struct, field, structs

from shader_assets.adopt import permutations, shadermake
from shader_assets.adopt.guess import Guess, LeftOut, Listed
from shader_assets.adopt.permutations import Permutation
from shader_assets.adopt.shadermake import Compile, Line
from shader_assets.adopt.tree import Tree
from shader_assets.errors import ConfigError
from shader_assets.project import discovery
from shader_assets.project.model import Settings
from shader_assets.project.node import Node
from shader_assets.project.settings import Layer, merge


class _Source(Struct, frozen=True):
    """All that the lines read so far ask of one source file."""

    options: dict[str, object]
    stages: MutableMapping[str, str | None] = field(default_factory=dict)
    """The stage of each entry point."""
    permutations: dict[str, dict[object, Permutation]] = field(default_factory=dict)
    """Each entry point's permutations, under keys that are equal for equal ones."""
    places: list[str] = field(default_factory=list)
    """The `path:line` of each line."""
    is_library: set[bool] = field(default_factory=set)
    """For each compile, whether its profile is `lib`, which gives one module with all the entry points."""


class Lists:
    """The ShaderMake lists of a tree: every `.cfg` file that is one. Making this object reads them.

    `defines` has the macros of the command line. `paths` then has the lists, and `notes` the report's lines.
    """

    def __init__(self, tree: Tree, defines: Mapping[str, str]) -> None:
        self._tree, self._defines = tree, defines
        self._paths, self._by_folded = set(tree.paths), {path.lower(): path for path in tree.paths}
        self._best_holder = cache(self._find_best_holder)
        self._sources: dict[str, _Source] = {}
        self._unused: dict[str, LeftOut] = {}
        self.notes: list[str] = []
        candidates = (path for path in tree.paths if discovery.extension(path) == "cfg")
        self.paths = [path for path in candidates if shadermake.is_list(tree.text(path))]
        for path in self.paths:
            self._read(path)
        text = "-T lib gives a module for each entry point here, since the file has other profiles too"
        self.notes += [
            f"{own.places[0]}: {text}" for own in self._sources.values() if len(own.is_library) > 1
        ]

    def shaders(self) -> dict[str, Guess | LeftOut]:
        """Returns the settings for each file that a list names, or why it is left out, by the file's path.

        A listed file's defines are the list's to say, so none is guessed at.
        """
        found: dict[str, Guess | LeftOut] = dict(self._unused)
        for path, source in self._sources.items():
            groups = {entry: list(distinct.values()) for entry, distinct in source.permutations.items()}
            options, counts = source.options, list(map(len, groups.values()))
            if source.is_library == {True}:
                options, counts = options | {"one_module": True}, counts[:1]
            listed = Listed(tuple(source.places), options, permutations.settings(groups), sum(counts))
            found[path] = Guess(path, _language(path), entries=tuple(source.stages.items()), listed=listed)
        return found

    def _read(self, path: str) -> None:
        """Adds the lines of the list at `path`, and notes their remarks and problems for the report."""
        lines = list(shadermake.lines(self._tree.text(path), self._defines))
        beside = posixpath.dirname(path)
        folder = self._source_folder(beside, [source for line in lines for source in line.sources])
        if folder != beside:
            self.notes.append(f"{path}: found its sources in {folder or '.'}/")
        for line in lines:
            place, problem = f"{path}:{line.number}", line.problem
            try:
                remarks = [line.remark, *self._add(line, folder, place)]
            except ConfigError as error:
                remarks, problem = [], error.diagnostics[0].text
            remarks.append(f"not carried over: {problem}" if problem else "")
            self.notes += [f"{place}: {remark}" for remark in dict.fromkeys(remarks) if remark]
            why = "could not be carried over" if problem else "is in a branch that is not taken"
            for source in filter(None, (self._file(folder, name) for name in line.sources)):
                unused = LeftOut(source, _language(source), f"its line in the list {why}", place)
                self._unused.setdefault(source, unused)

    def _file(self, folder: str, name: str) -> str | None:
        """Returns the tree's path for a source that a list names from `folder`, or None if there is none.

        Lists are written on Windows too, where letter case and the kind of slash make no difference.
        """
        path = posixpath.normpath(posixpath.join(folder, name.replace("\\", "/")))
        return path if path in self._paths else self._by_folded.get(path.lower())

    def _source_folder(self, beside: str, names: Sequence[str]) -> str:
        """Returns the folder at which a list's source paths, `names`, start: ShaderMake's `--sourceDir`.

        That option is not in the list. So it is `beside`, the list's own folder, unless that holds none of
        the files and exactly one other folder holds the most of them.
        """
        if any(self._file(beside, name) for name in names):
            return beside
        ends = frozenset(posixpath.normpath("/" + name.replace("\\", "/").lower()) for name in names)
        return beside if (holder := self._best_holder(ends)) is None else holder

    def _find_best_holder(self, ends: frozenset[str]) -> str | None:
        """Returns the folder that holds the most files with these ends of paths, if only one does."""
        best = multimode(path[: -len(end)] for end in ends for path in self._tree.ending_in(end))
        return best[0] if len(best) == 1 else None

    def _add(self, line: Line, folder: str, place: str) -> list[str]:
        """Records the compiles of one line for their files, and returns remarks on the line for the report.

        It takes all of them or none: if one cannot be converted, it raises ConfigError and records nothing.
        `folder` is where source paths start, and `place` is the line's `path:line`.
        """
        accepted, remarks = [], []
        seen: dict[str, _Source] = {}
        for asked in line.compiles:
            if not (path := self._file(folder, asked.source)):
                raise ConfigError(f"the project's folder has no file {asked.source}")
            options, entries = _options(asked, _language(path)), self._entries(asked, path)
            table = options | {"defines": asked.defines, "entries": list(entries)}
            check_build_settings(table)
            if path not in seen:
                earlier = self._sources.get(path) or _Source(options)
                seen[path] = _Source(
                    earlier.options, ChainMap({}, earlier.stages), places=earlier.places or [place]
                )
            for entry, stage in entries.items():
                _refuse_conflict(seen[path], options, entry, stage)
                accepted.append((path, options, entry, stage, asked))
            remarks += self._remarks(asked)
        for path, options, entry, stage, asked in accepted:
            source, permutation = self._sources.setdefault(path, _Source(options)), self._permutation(asked)
            source.is_library.add(not asked.stage)
            source.stages[entry] = stage
            key = (frozenset(permutation.defines.items()), permutation.label)
            source.permutations.setdefault(entry, {})[key] = permutation
        for path in seen:
            self._sources[path].places.append(place)
        return remarks

    def _entries(self, asked: Compile, path: str) -> dict[str, str | None]:
        """Returns the stage of each entry point that a compile asks for, by the entry point's name.

        For `-T lib` those are the entry points found in the file at `path`. Raises ConfigError if it has
        none.
        """
        if asked.stage:
            return {asked.entry: asked.stage}
        shader = discovery.classify(path, Settings(language=_language(path)), self._tree.read)
        found = {name: stage for name, stage in shader.entries if name and stage} if shader else {}
        if not found:
            raise ConfigError(
                "-T lib, and the file marks no function with [shader]; see the `library` setting"
            )
        return dict(found)

    def _permutation(self, asked: Compile) -> Permutation:
        """Returns a compile's macros and suffix, without the macros that the command line sets for all."""
        own = {name: value for name, value in asked.defines.items() if name not in self._defines}
        return Permutation(own, asked.suffix)

    def _remarks(self, asked: Compile) -> list[str]:
        """Returns a line for the report about each way in which a compile will differ from ShaderMake's."""
        # ShaderMake gives the compiler its own defines last.
        remarks = [f"-D {name} of the command line wins" for name in asked.defines if name in self._defines]
        if _language(asked.source) == "slang" and asked.spirv_arguments != asked.dxil_arguments:
            remarks.append("Slang gets --compilerOptionsSPIRV for every target, and no --compilerOptionsDXIL")
        if asked.folder:
            remarks.append(f"-o {asked.folder} is not carried over; `copy_to` places a module")
        if asked.suffix:
            remarks.append(f"-s {asked.suffix} goes into the variant's name")
        return remarks


def with_needed_extension(listed: Listed, errors: str) -> Listed | None:
    """Returns a listed file's settings with the SPIR-V extension that DXC's errors ask for, or None.

    A build script permits such a one with `--spirvExt`, which no list shows.
    """
    found = re.search(r"SPIR-V extension '(\w+)' required", errors)
    arguments = listed.options.get("compiler_args")
    if not (found and isinstance(arguments, dict) and "dxc" in arguments):
        return None
    # DXC asks for NVIDIA's mesh shaders if it may have neither kind, though it prefers the common ones.
    word = f"-fspv-extension={found[1].replace('NV_mesh', 'EXT_mesh')}"
    if word in arguments["dxc"]:
        return None
    more = {"compiler_args": arguments | {"dxc": [*arguments["dxc"], word]}}
    return structs.replace(listed, options=listed.options | more)


def check_build_settings(settings: dict[str, object]) -> None:
    """Raises ConfigError if shaders.toml would not take these build settings."""
    merge([Layer(Node(settings, file=""))])


def _language(path: str) -> str:
    """Returns the language of a file that a ShaderMake list names: Slang by its extension, or else HLSL."""
    return "slang" if discovery.extension(path) == "slang" else "hlsl"


def _options(asked: Compile, language: str) -> dict[str, object]:
    """Returns the settings, as shaders.toml spells them, for those options of a compile that apply to its
    whole file: the shader model, the optimisation level and further compiler arguments."""
    options: dict[str, object] = {"entry_name": "source"}
    level = [f"-O{asked.optimization}"]
    if language == "slang":
        arguments = {"slang": [*level, *asked.spirv_arguments]}
    else:
        level = {0: ["-Od"], 3: []}.get(asked.optimization, level)
        arguments = {
            "dxc": [*level, *shadermake.EXTENSIONS],
            "spirv": list(asked.spirv_arguments),
            "dxil": list(asked.dxil_arguments),
        }
        # ShaderMake turns 16-bit types on wherever the model has them.
        has_16_bits = asked.shader_model not in ("6.0", "6.1")
        options["hlsl"] = {"shader_model": asked.shader_model, "types_16bit": has_16_bits}
    if given := {name: words for name, words in arguments.items() if words}:
        options["compiler_args"] = given
    return options


def _refuse_conflict(source: _Source, options: dict[str, object], entry: str, stage: str | None) -> None:
    """Raises ConfigError if a compile's file-wide options, or its entry point's stage, differ from what
    earlier lines gave the same file. Otherwise it records the stage in `source`."""
    advice = "a second set can build the file again"
    if options != source.options:
        raise ConfigError(f"{source.places[0]} gives the file another -O, -m or compiler option; {advice}")
    if (earlier := source.stages.setdefault(entry, stage)) != stage:
        raise ConfigError(f"{entry} is already the file's {earlier} entry point; {advice}")
