"""Reads shaders.toml and the folder around it into a `Project`."""

import contextlib
import os
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from shader_assets import kinds
from shader_assets.base import folders, suggestions
from shader_assets.engine.files import Files
from shader_assets.errors import ConfigError, Diagnostic, first_few
from shader_assets.project import discovery, output_folders, settings, variant_settings
from shader_assets.project.forms import read_fields
from shader_assets.project.globs import Glob, GlobIndex, way_out
from shader_assets.project.model import (
    CONFIG,
    DEFAULT_SET,
    HostTypes,
    PipelineMembers,
    Project,
    ProjectSettings,
    SetSettings,
    Settings,
    Shader,
    ShaderSet,
)
from shader_assets.project.node import Node
from shader_assets.project.reader import ProjectReader
from shader_assets.project.settings import Layer
from shader_assets.project.stage_matching import pipeline_of
from shader_assets.project.tables import ProfileTable, RuleTable, SetTable, SharedTable, TopTable
from shader_assets.project.walk import Walk, refuse_if_too_deep, without_outputs
from shader_assets.spirv.target import TARGETS
from shader_assets.toolchain import install

if TYPE_CHECKING:
    from shader_assets.project.outside import Outside
    from shader_assets.project.variant_usage import Usage

_WHAT_IS_A_SHADER = (
    "a shader needs a stage in its name, as in lit.frag or lit.frag.glsl, "
    'or in HLSL and Slang a function with an attribute such as [shader("fragment")], '
    "or else an `entries` setting, which `shader-assets init` writes"
)
_Matched = dict[str, list[Glob]]
"""The paths of the files that a set's `sources` match, each with the globs that do."""


def _usages(layers: Iterable[Layer]) -> "list[Usage]":
    """Returns the value of `only_variants` in each of the tables that has one."""
    return [layer.values["only_variants"] for layer in layers if "only_variants" in layer.values]


class _SetLoader:
    """Finds one set's shaders among the project's files, and gives each shader its settings.

    `profile` is the one that is built, or an empty one. `overrides` has the caller's build settings, which
    win over all others. `rules` has the set's rules, with the top's and the profile's if it `is_first` of the
    sets. `used_rules` has all that have applied to a shader so far. `left_out` has the files that only the
    profile excludes. Other settings may name those, for the sake of other profiles.
    """

    def __init__(
        self,
        name: str,
        table: SetTable,
        top: TopTable,
        profile: ProfileTable,
        overrides: Layer,
        reader: ProjectReader,
        is_first: bool,
    ) -> None:
        self._name, self._table, self._overrides, self._reader = name, table, overrides, reader
        self.sources = table.sources
        self.outside: Outside | None = None
        """The globs of `sources` that lead outside the project's folder, if there are any."""
        if leaving := [(glob, node) for glob, node in self.sources if way_out(glob.pattern)]:
            from shader_assets.project import outside

            self.outside = outside.Outside(leaving, reader.root, reader.recorder)
        self._layers = [top, table, profile]
        self._excluded = [layer.exclude_index for layer in (top, table) if layer.exclude]
        self._excluded_by_profile = profile.exclude_index if profile.exclude else None
        self.left_out = set[str]()
        self._settings = read_fields(SetSettings, top.nodes | table.nodes | profile.nodes)
        self.rules = top.rules + table.rules + profile.rules if is_first else table.rules
        self.used_rules = set[RuleTable]()
        self._without_stage: dict[Glob, str] = {}
        self._host_types = (top.host_types or {}) | (table.host_types or {}) | (profile.host_types or {})
        # This reads all the tables' values, so a wrong one is refused before any folder is searched.
        layers = (*self._layers, *self.rules, overrides)
        self.entry_variants = [item for layer in layers for item in layer.values.get("entry_variants", ())]
        self.usages = _usages(layers)

    def _in_order(self, rules: Sequence[RuleTable]) -> list[Layer]:
        """Returns the tables with the settings of a shader to which these rules apply, the nearest last."""
        return [*self._layers, *rules, self._overrides]

    def _merge(self, rules: Sequence[RuleTable]) -> Settings:
        """Returns the build settings of a shader in this set to which exactly these rules apply.

        Raises ConfigError if they do not go together, as when `-D` sets a macro that variants set too.
        """
        layers = self._in_order(rules)
        # A variant's name must leave room for the longest suffix among the files that a module gets.
        targets = {target for layer in layers for target in layer.values.get("targets", ())}
        skipped = next((layer.values["skip"] for layer in reversed(layers) if "skip" in layer.values), ())
        formats = [
            *set(self._settings.emit).difference(skipped),
            *filter(None, (TARGETS[target].language for target in targets)),
        ]
        published = [kinds.MANIFEST, *(kinds.FORMATS[name] for name in formats)]
        longest = max(len(end) for kind in published if kind.scope == "shader" for end in kind.suffixes)
        merged = settings.merge(layers, longest)
        for name, _ in self._overrides.values.get("defines", ()):
            if any(variants.has_macro(name) for variants in merged.all_variants):
                raise ConfigError(f"variants set {name}, so -D cannot; --select builds one variant")
        return merged

    def excludes(self, path: str) -> bool:
        """Returns whether `exclude` keeps a file or a folder out of this set, whichever profile is built."""
        return bool(self._excluded) and any(index.matching(path) for index in self._excluded)

    def rules_for(self, path: str, sources: Iterable[Glob]) -> list[tuple[Glob, RuleTable]] | None:
        """Returns the rules that match a file, each after its glob, or None if this set passes it over.

        `sources` are those of the set's `sources` that match the file.
        """
        if self.excludes(path):
            return None
        matches = [
            match for layer in self._layers if layer.rules for match in layer.rule_index.matching(path)
        ]
        extension = discovery.extension(path)
        is_source = extension in discovery.SOURCE_EXTENSIONS or any(
            extension in glob.extensions for glob in (*sources, *(glob for glob, _ in matches))
        )
        return matches if is_source else None

    def shaders(self, files: _Matched) -> list[Shader]:
        """Returns this set's shaders among `files`, and notes which rules they use."""
        shaders = []
        merged: dict[tuple[RuleTable, ...], Settings] = {}
        for path, sources in files.items():
            if (matches := self.rules_for(path, sources)) is None:
                continue
            applying = tuple(dict.fromkeys(rule for _, rule in matches))
            if self._excluded_by_profile and self._excluded_by_profile.matching(path):
                self._leave_out(path, applying)
                continue
            has_own_entries = any("entries" in rule.values and glob.is_only(path) for glob, rule in matches)
            if applying not in merged:
                merged[applying] = self._merge(applying)
            layers = self._in_order(applying)
            usages = _usages(layers)
            own = usages[-1].narrow(merged[applying], path) if usages else merged[applying]
            if shader := self._reader.classify(path, own, has_own_entries):
                variant_settings.refuse_too_many(shader, [layer.nodes for layer in layers])
                for usage in usages:
                    usage.note(shader)
                shaders.append(shader)
                self.used_rules.update(applying)
            else:
                for glob in sources:
                    self._without_stage.setdefault(glob, path)
        return shaders

    def _leave_out(self, path: str, rules: Sequence[RuleTable]) -> None:
        """Notes a file that only the profile excludes, and counts the settings that are for it as used."""
        self.left_out.add(path)
        self.used_rules.update(rules)
        for usage in _usages(self._in_order(rules)):
            with contextlib.suppress(ConfigError):  # Its settings need not go with this profile's.
                usage.note_unbuilt(path, self._merge(rules))

    def load(self, files: _Matched) -> ShaderSet:
        """Returns the set, with its shaders among `files`."""
        own, shaders = settings.merge(self._layers), self.shaders(files)
        if self.outside:
            shaders = self.outside.named(shaders)
        aliases = map(self.outside.alias, self.left_out) if self.outside else ()
        return ShaderSet(
            self._name,
            tuple(shaders),
            tuple(sorted({target for shader in shaders for target in shader.targets})) or own.targets,
            _pipelines(self._table.pipelines, shaders, [*self.left_out, *aliases]),
            own.warning_rules,
            cpp_types=self._host_types.get("cpp", HostTypes()),
            rust_types=self._host_types.get("rust", HostTypes()),
            **structs.asdict(self._settings),
        )

    def unused_sources(self, found: ShaderSet, files: _Matched) -> Iterator[Diagnostic]:
        """Yields a warning for each glob of `sources` that matches none of the shaders `found` in `files`."""
        # A shader whose name cannot be printed goes by another than its file's.
        renamed = [shader.path for shader in found.shaders if shader.path not in files]
        paths = self.left_out.union(shader.path for shader in found.shaders)
        used = {glob for path in paths for glob in files.get(path, ())}
        for glob, node in self.sources:
            if glob not in used and not any(map(glob.matches, renamed)):
                path = self._without_stage.get(glob)
                why = f", since {path} counts as an include; {_WHAT_IS_A_SHADER}" if path else ""
                yield node.diagnostic(f"no shader matches{why}", "warning")


def _sources(
    loaders: Sequence[_SetLoader], tables: Iterable[SharedTable]
) -> tuple[GlobIndex[_SetLoader], list[tuple[str, str]]]:
    """Returns the globs of all sets' `sources`, and the `Outside.folders` in which some start.

    If there are no such folders, an `exclude` in one of `tables` that leads outside raises ConfigError.
    """
    globs = ((glob, loader) for loader in loaders for glob, _ in loader.sources)
    if folders := [folder for loader in loaders if loader.outside for folder in loader.outside.folders]:
        from shader_assets.project.outside import SourceIndex

        return SourceIndex(globs), folders
    for glob, node in (item for table in tables for item in table.exclude):
        if way_out(glob.pattern):
            node.refuse(
                "a glob starts at the project's folder, and this leads outside it, as no `sources` do"
            )
    return GlobIndex(globs), folders


def _by_set(sources: GlobIndex[_SetLoader], paths: Iterable[str]) -> dict[_SetLoader, _Matched]:
    """Returns the files at `paths` that each set's `sources` match. A set with none is left out."""
    found: dict[_SetLoader, _Matched] = {}
    for path in paths:
        for glob, loader in sources.matching(path):
            found.setdefault(loader, {}).setdefault(path, []).append(glob)
    return found


def _may_have_shaders(sources: GlobIndex[_SetLoader], folder: str) -> bool:
    """Returns whether some set could have a shader anywhere below `folder`, which ends with `/`."""
    return any(not loader.excludes(folder[:-1]) for _, loader in sources.reaching(folder))


def _source_at(
    walk: Walk, sources: GlobIndex[_SetLoader], extensions: Container[str], real: str
) -> str | None:
    """Returns the path by which some set would take a new file at this real path for a source, or None."""
    for path in walk.paths_to(real) if discovery.extension(os.path.basename(real)) in extensions else ():
        if any(loader.rules_for(path, [glob]) is not None for glob, loader in sources.matching(path)):
            return path
    return None


def _unused_entry_variants(loaders: Iterable[_SetLoader], sets: Sequence[ShaderSet]) -> Iterator[Diagnostic]:
    """Yields a warning for each key of `entry_variants` that names no entry point in any of `sets`."""
    shaders = (shader for found in sets for shader in found.shaders if shader.settings.entry_variants)
    known = {name for shader in shaders for name, _ in shader.all_entries}
    for name, _, node in (item for loader in loaders for item in loader.entry_variants):
        if name not in known:
            yield node.diagnostic("no shader with this setting has that entry point", "warning")


def _pipelines(
    pipelines: Mapping[str, Node], shaders: Sequence[Shader], left_out: Iterable[str]
) -> tuple[PipelineMembers, ...]:
    """Returns the shaders and entry points of each pipeline in a set's `pipelines` setting.

    A member is written `path`, `path:entry` or `path.entry`, in any letter case. A bare path means all the
    file's entry points, but leaves out the inferred ones if the file also has others. A pipeline is left out
    with any of its files that is in `left_out`.
    """
    members: dict[str, list[tuple[str, str | None]]] = {}
    for shader in shaders if pipelines else ():
        explicit = [(shader.path, entry) for entry, _ in shader.all_entries if entry not in shader.inferred]
        for name in (shader.path, shader.name):
            members[name] = explicit if explicit and shader.inferred else [(shader.path, None)]
            for entry, _ in shader.all_entries:
                members |= {f"{name}{joint}{entry}": [(shader.path, entry)] for joint in ":." if entry}
    folded = {name.lower(): member for name, member in members.items()}
    absent = {path.lower() for path in left_out}

    def is_left_out(item: Node) -> bool:
        """Returns whether one item of a pipeline's list names a file in `left_out`, or its entry point."""
        name = item.path().lower()
        files = {name, *(name.rpartition(joint)[0] for joint in ":.")}
        return name not in folded and not absent.isdisjoint(files)

    def named_by(item: Node) -> list[tuple[str, str | None]]:
        """Returns the (path, entry point) pairs that one item of a pipeline's list names."""
        found = members.get(item.path()) or folded.get(item.path().lower())
        if not found:
            advice = suggestions.did_you_mean(item.path(), members, likeness=0.8)
            item.refuse(f"{item.path()} is not a shader of this set, as `path` or `path:entry`{advice}")
        return found

    def stages(pipeline: Node) -> tuple[tuple[str, str | None], ...]:
        """Returns the (path, entry point) pairs of a pipeline's whole list, which may not be empty."""
        found = dict.fromkeys(member for item in pipeline.items() for member in named_by(item))
        return tuple(found) or pipeline.expected("some shaders")

    by_path = {shader.path: shader for shader in shaders if pipelines}
    return tuple(
        pipeline_of(name, own := stages(node), (by_path[path] for path, _ in own))
        for name, node in pipelines.items()
        if not any(map(is_left_out, node.items()))
    )


def project_folder(path: str | os.PathLike[str]) -> Path:
    """Returns the absolute folder of the project that `path` names, by its folder or by its shaders.toml."""
    absolute = Path(os.path.abspath(path))
    return absolute.parent if absolute.name.lower() == CONFIG else absolute


def _cache_folder(top: TopTable, root: Path) -> Path:
    """Returns the cache folder that shaders.toml names, or else the default one."""
    return root / (os.path.expanduser(top.cache) if top.cache else folders.default_cache())


def cache_settings(root: Path) -> tuple[Path, int]:
    """Returns a project's cache folder and its limit in bytes, without a search for shaders."""
    top = TopTable(ProjectReader(Files(root)).config())
    size = {name: node for name, node in top.nodes.items() if name == "cache_size"}
    return _cache_folder(top, root), read_fields(ProjectSettings, size).cache_size


def profile_names(files: Files) -> list[str]:
    """Returns the names of a project's profiles, without a search for shaders. Raises ConfigError."""
    return list(TopTable(ProjectReader(files).config()).profiles)


def load(
    reader: ProjectReader,
    *,
    out: Path | None = None,
    cache: Path | None = None,
    targets: Sequence[str] = (),
    defines: Mapping[str, object] | None = None,
    copies: bool = True,
    profile: str | None = None,
    for_dagster: bool = False,
) -> Project:
    """Returns the project that `reader` reads, with its settings merged and its shaders found.

    `out`, `cache` and `defines` win over the settings of those names. Any of `targets` that the settings do
    not list is added to the top-level ones. Without `copies`, `copy_to` and `header_to` are ignored.
    `profile` names the profile to build, which `for_dagster` is by default that of `[dagster]`. Raises
    ConfigError.
    """
    for target in targets:
        if target not in TARGETS:
            raise ConfigError(f"there is no target {target}; the targets are {', '.join(TARGETS)}")
    root, recorder = reader.root, reader.recorder
    top = TopTable(structs.replace(reader.config(), root=str(root), read_file=reader.read_settings))
    for name in ("HOME", "USERPROFILE"):  # They give `~` its meaning.
        recorder.variable(name)
    own_outs, own_cache = {"": root / os.path.expanduser(top.out)}, _cache_folder(top, root)
    if profile or top.profiles or "dagster" in top.nodes:
        from shader_assets.project import profiles

        profile = profiles.choose(top, profile, for_dagster)
        own_outs |= profiles.output_folders(top, root, own_outs[""], recorder)
    profile = profile or ""
    chosen = top.profiles.get(profile) or ProfileTable(Node({}))
    out, cache = out or own_outs[profile], cache or own_cache
    if recorder.real_path(str(out)) == recorder.real_path(str(root)):
        raise ConfigError("the output folder cannot be the project's own folder")

    given = {"defines": dict(defines or {})} | {kind.placed_by: False for kind in kinds.COPIES if not copies}
    overrides, set_tables = Layer(Node(given, file="")), top.sets or {DEFAULT_SET: SetTable(Node({}))}
    loaders = [
        _SetLoader(name, table, top, chosen, overrides, reader, is_first=number == 0)
        for number, (name, table) in enumerate(set_tables.items())
    ]
    rules = [rule for loader in loaders for rule in loader.rules]
    sources, outside = _sources(loaders, [top, *set_tables.values(), chosen])
    for globs in (*(loader.sources for loader in loaders), *(rule.match for rule in rules)):
        reader.extensions.update(*(glob.extensions for glob, _ in globs))
    outs = dict.fromkeys([out, *own_outs.values()])
    for place in (skipped := tuple(dict.fromkeys([*outs, cache, own_cache]))):
        refuse_if_too_deep(str(place), len(place.parts))
    set_folders = {place: output_folders.of_sets(place, set_tables, recorder) for place in outs}
    published = [folder for found in set_folders.values() for folder in found.values()]
    walk = Walk(root, recorder, skipped, partial(_may_have_shaders, sources), published, dict(outside))
    files = _by_set(sources, walk.files)
    sets = tuple(loader.load(files.get(loader, {})) for loader in loaders)
    listed_targets = {target for found in sets for target in found.targets}
    if unlisted_targets := tuple(target for target in targets if target not in listed_targets):
        (chosen if "targets" in chosen.values else top).add_targets(unlisted_targets)
        sets = tuple(loader.load(files.get(loader, {})) for loader in loaders)
    output_folders.refuse_shared(sets, set_folders[out])

    warnings: list[Diagnostic] = []
    if "sets" in top.nodes:
        for loader, found in zip(loaders, sets, strict=True):
            warnings += loader.unused_sources(found, files.get(loader, {}))
    elif not sets[0].shaders:
        warnings.append(Diagnostic(f"found no shaders under {root}; {_WHAT_IS_A_SHADER}", level="warning"))
    used_rules = {rule for loader in loaders for rule in loader.used_rules}
    for rule in rules:
        if rule not in used_rules:
            warnings.append(rule.nodes["match"].diagnostic("no shader matches", "warning"))
    text = "skipped, since it is not a file"
    warnings += [Diagnostic(text, path, 1, "warning") for path in reader.not_files()]
    for folder, paths in walk.hidden.items():
        files = _by_set(sources, without_outputs(folder, paths, set_tables))
        if hidden := {shader.path for loader in loaders for shader in loader.shaders(files.get(loader, {}))}:
            raise ConfigError(
                f"{folder} is the output or cache folder, so the shaders in it cannot be built "
                f"({first_few(sorted(hidden))}); choose another folder, or add this one to `exclude`"
            )
    if not any(loader.left_out for loader in loaders):  # Their entry points are unknown.
        warnings += dict.fromkeys(_unused_entry_variants(loaders, sets))
    for usage in dict.fromkeys(usage for loader in loaders for usage in loader.usages):
        warnings += usage.check()
    warnings += [*_unchecked_gpu_budgets(sets), *_stripped_debug_information(sets)]
    if only_dxil := [found.name for found in sets if all(TARGETS[name].is_dxil for name in found.targets)]:
        from shader_assets.project.spirv_settings import without_effect

        warnings += without_effect(top, chosen, set_tables, only_dxil)
    for folder in walk.published_to:
        if not any(shader.path.startswith(folder) for found in sets for shader in found.shaders):
            skipped += (root / folder,)
    project = Project(
        root,
        sets,
        out,
        cache,
        profile,
        has_profiles=bool(top.profiles),
        programs={
            name: install.find_program(tool.path(), root, recorder)
            or tool.refuse(f"no program {tool.text()}")
            for name, tool in top.tools.items()
        },
        unlisted_targets=unlisted_targets,
        skipped=skipped,
        outside=tuple(outside),
        source_at=partial(_source_at, walk, sources, reader.extensions),
        warnings=tuple(warnings),
        warning_rules=settings.merge([top, chosen]).warning_rules,
        **structs.asdict(read_fields(ProjectSettings, top.nodes)),
    )
    for target in targets:
        if target not in project.targets:
            raise ConfigError(
                f"no shader is built for {target}; this project has {', '.join(project.targets)}"
            )
    return project


def _unchecked_gpu_budgets(sets: Sequence[ShaderSet]) -> Iterator[Diagnostic]:
    """Yields a warning for each set with shaders that have GPU budgets, but no `gpus` to be measured on."""
    for found in sets:
        limited = (s for s in found.shaders if s.settings.budgets and s.settings.budgets.gpu_limits)
        measurable = (s for s in limited if not all(TARGETS[target].is_dxil for target in s.targets))
        if names := first_few([shader.path for shader in measurable if shader.settings.gpus is None]):
            text = f"the GPU budgets of {names} are not checked: set `gpus`, to [] if that is meant"
            yield Diagnostic(text, CONFIG, 1, "warning")


def _stripped_debug_information(sets: Sequence[ShaderSet]) -> Iterator[Diagnostic]:
    """Yields a note for each set with shaders that have both `debug` and `strip`, which undoes it.

    `symbols_to` keeps what is stripped, and gets a note if a twin has no `debug`. A PDB needs none.
    """
    for found in sets:
        stripped = [(s.path, s.settings) for s in found.shaders if s.settings.edit.is_stripped]
        both = [path for path, given in stripped if given.compile.debug and not given.edit.symbols_to]
        twins = (s for s in found.shaders if s.settings.edit.symbols_to and not s.settings.compile.debug)
        if bare := [s.path for s in twins if not all(TARGETS[target].is_dxil for target in s.targets)]:
            text = f"the SPIR-V twins of {first_few(bare)} have names only; "
            text += '`debug = "source"` adds the source'
            yield Diagnostic(text, CONFIG, 1, "note")
        if both:
            text = f"`strip` removes what `debug` adds to {first_few(both)}; set `strip = false` to keep it"
            yield Diagnostic(text, CONFIG, 1, "note")
