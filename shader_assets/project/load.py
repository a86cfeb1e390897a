"""Reads shaders.toml and the folder around it into a Project."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from shader_assets import kinds, limits
from shader_assets.base import folders
from shader_assets.compilers.languages import LANGUAGES
from shader_assets.engine.files import Files
from shader_assets.errors import ConfigError, Diagnostic, first_few
from shader_assets.project import discovery, settings
from shader_assets.project.globs import Glob
from shader_assets.project.model import (
    CONFIG,
    DEFAULT_SET,
    DagsterSettings,
    HostTypes,
    PipelineMembers,
    Project,
    Settings,
    Shader,
    ShaderSet,
)
from shader_assets.project.node import Node
from shader_assets.project.reader import ProjectReader
from shader_assets.project.settings import Layer
from shader_assets.project.walk import Walk, about_hidden, refuse_if_too_deep, without_outputs
from shader_assets.spirv.target import TARGETS
from shader_assets.toolchain import install
from shader_assets.tracking.recorder import Recorder

_SHARED = [*settings.NAMES, "exclude", "emit", "rules", "cpp_files", "host_types"]
SET_NAMES = [*_SHARED, "sources", "pipelines", "cpp_namespace"]
TOP_NAMES = [*_SHARED, "sets", "out", "cache", "cache_size", "timeout", "memory", "tools", "dagster"]
_COMPILERS = (each.tool for language in LANGUAGES.values() for each in language.compilers if each.tool)
TOOLS = (*dict.fromkeys(_COMPILERS), "spirv_opt")


def _globs(node: Node | None) -> list[tuple[Glob, Node]]:
    found = []
    for item in node.items() if node else ():
        if item.path().split("/")[0] in ("", "..") or re.match(r"[A-Za-z]:/", item.path()):
            item.refuse("a glob is relative to the project, and stays inside it; a link can lead elsewhere")
        try:
            found.append((Glob(item.path()), item))
        except ConfigError as error:
            item.refuse(error.diagnostics[0].text)
    return found


def _layer(table: dict[str, Node], reader: ProjectReader) -> Layer:
    return Layer(table, str(reader.root), reader.read_settings)


def _given(defines: Mapping[str, object], copies: bool, reader: ProjectReader) -> Layer:
    """What the caller has asked for. It is nearer than any rule."""
    values = {"defines": dict(defines)} if defines else {}
    return _layer(Node(values | ({} if copies else {"copy_to": False}), "", path="").table(), reader)


class _Rule:
    def __init__(self, node: Node, reader: ProjectReader) -> None:
        table = node.table(["match", *settings.NAMES])
        self.node = table.get("match") or node.refuse("a rule needs `match`, a glob or a list of globs")
        self.globs = [glob for glob, _ in _globs(self.node)]
        self.layer = _layer(table, reader)
        self.used = False


def _rules(table: dict[str, Node], reader: ProjectReader) -> list[_Rule]:
    return [_Rule(node, reader) for node in table["rules"].items()] if "rules" in table else []


class _SetReader:
    def __init__(
        self, name: str, node: Node, top: dict[str, Node], base: Layer, last: Layer, reader: ProjectReader
    ) -> None:
        own = node.table(SET_NAMES)
        self._name, self._table = name, top | own
        self.sources = _globs(own.get("sources")) if "sources" in own else [(Glob("**"), node)]
        self._excluded = [glob for glob, _ in _globs(top.get("exclude")) + _globs(own.get("exclude"))]
        self._layers = [base, _layer(own, reader)]
        self._last = last
        self._emit = self._table["emit"].choices(kinds.FORMATS) if "emit" in self._table else ("cpp",)
        self.rules = _rules(own, reader)
        self._host_types = _host_types(top) | _host_types(own)

    def _merge(self, rules: Sequence[_Rule]) -> Settings:
        layers = [*self._layers, *(rule.layer for rule in rules), self._last]
        targets = {target for layer in layers for target in layer.values.get("targets", ())}
        skipped = next((each.values["skip"] for each in reversed(layers) if "skip" in each.values), ())
        formats = [
            *set(self._emit).difference(skipped),
            *filter(None, (TARGETS[target].language for target in targets)),
        ]
        published = [kinds.MANIFEST, *(kinds.FORMATS[name] for name in formats)]
        longest = max(len(end) for kind in published if kind.scope == "shader" for end in kind.suffixes)
        merged = settings.merge(layers, longest)
        for name, _ in self._last.values.get("defines", ()):
            for each in merged.all_variants:
                if name in dict(each.axes) or any(name in dict(named.defines) for named in each.named):
                    raise ConfigError(f"variants set {name}, so -D cannot; --select builds one variant")
        return merged

    def may_have_below(self, folder: str) -> bool:
        """`folder` ends with `/`."""
        return any(glob.may_match_below(folder) for glob, _ in self.sources) and not any(
            glob.matches(folder[:-1]) for glob in self._excluded
        )

    def shaders(
        self, paths: Sequence[str], top_rules: Sequence[_Rule], reader: ProjectReader
    ) -> list[Shader]:
        shaders, rules = [], [*top_rules, *self.rules]
        merged: dict[tuple[_Rule, ...], Settings] = {}
        for path in paths:
            globs = [glob for glob, _ in self.sources if glob.matches(path)]
            if not globs or any(glob.matches(path) for glob in self._excluded):
                continue
            applying = tuple(rule for rule in rules if any(glob.matches(path) for glob in rule.globs))
            extension = discovery.extension(path)
            own_globs = [(rule, glob) for rule in applying for glob in rule.globs if glob.matches(path)]
            globs += [glob for _, glob in own_globs]
            if extension not in discovery.SOURCE_EXTENSIONS and not any(
                glob.spells_out(extension) for glob in globs
            ):
                continue
            singled_out = any(
                "entries" in rule.layer.values and glob.is_only(path) for rule, glob in own_globs
            )
            if applying not in merged:
                merged[applying] = self._merge(applying)
            if shader := reader.classify(path, merged[applying], singled_out):
                shaders.append(shader)
                for rule in applying:
                    rule.used = True
        return shaders

    def read(self, paths: Sequence[str], top_rules: Sequence[_Rule], reader: ProjectReader) -> ShaderSet:
        table, own = self._table, settings.merge(self._layers)
        shaders = self.shaders(paths, top_rules, reader)
        return ShaderSet(
            self._name,
            tuple(shaders),
            tuple(sorted({target for shader in shaders for target in shader.targets})) or own.targets,
            self._emit,
            _pipelines(table["pipelines"], shaders) if "pipelines" in table else (),
            own.warning_rules,
            _namespace(table["cpp_namespace"]) if "cpp_namespace" in table else None,
            table["cpp_files"].count(1, 1024) if "cpp_files" in table else None,
            cpp_types=self._host_types.get("cpp", HostTypes()),
            rust_types=self._host_types.get("rust", HostTypes()),
        )

    def idle_entries(self, top_rules: Sequence[_Rule], sets: Sequence[ShaderSet]) -> Iterator[Diagnostic]:
        shaders = (each for one in sets for each in one.shaders if each.settings.entry_variants)
        known = {name for shader in shaders for name, _ in shader.entries}
        for layer in (*self._layers, *(rule.layer for rule in (*top_rules, *self.rules))):
            for name, _, node in layer.values.get("entry_variants", ()):
                if name not in known:
                    yield node.diagnostic("no shader with this setting has that entry point", "warning")

    def unmatched(self, found: ShaderSet) -> list[Diagnostic]:
        idle = [node for glob, node in self.sources if not any(glob.matches(s.path) for s in found.shaders)]
        return [node.diagnostic("no shader matches", "warning") for node in idle]


def _host_types(table: dict[str, Node]) -> dict[str, HostTypes]:
    if "host_types" not in table:
        return {}
    from shader_assets.project import host_types

    return host_types.read(table["host_types"])


def _namespace(node: Node) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*(::[A-Za-z_]\w*)*", node.text(), re.ASCII):
        node.expected('a C++ namespace such as "engine::shaders"')
    return node.text()


def _pipelines(node: Node, shaders: Sequence[Shader]) -> tuple[PipelineMembers, ...]:
    members: dict[str, list[tuple[str, str | None]]] = {}
    for shader in shaders:
        marked = [(shader.path, entry) for entry, _ in shader.entries if entry not in shader.inferred]
        members[shader.path] = marked if marked and shader.inferred else [(shader.path, None)]
        for entry, _ in shader.entries:
            members |= {f"{shader.path}{mark}{entry}": [(shader.path, entry)] for mark in ":." if entry}
    folded = {name.lower(): member for name, member in members.items()}

    def named_by(item: Node) -> list[tuple[str, str | None]]:
        found = members.get(item.path()) or folded.get(item.path().lower())
        return found or item.refuse(f"{item.path()} is not a shader of this set, as `path` or `path:entry`")

    def stages(pipeline: Node) -> tuple[tuple[str, str | None], ...]:
        found = dict.fromkeys(member for item in pipeline.items() for member in named_by(item))
        return tuple(found) or pipeline.expected("some shaders")

    return tuple(PipelineMembers(name, stages(each)) for name, each in node.table().items())


def _programs(node: Node, root: Path, recorder: Recorder) -> dict[str, install.Program]:
    return {
        name: install.find_program(tool.path(), root, recorder) or tool.refuse(f"no program {tool.text()}")
        for name, tool in node.table(TOOLS).items()
    }


def _dagster(node: Node) -> DagsterSettings:
    table = node.table(DagsterSettings.__struct_fields__)
    values: dict[str, Any] = {}
    if nightly := table.get("nightly"):
        clock = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", str(nightly.value).strip())
        values["nightly"] = (
            (int(clock[1]), int(clock[2])) if clock else nightly.expected('a time such as "02:30"')
        )
    if zone := table.get("timezone"):
        from zoneinfo import ZoneInfo

        try:
            values["timezone"] = ZoneInfo(zone.text()).key
        except (KeyError, ValueError, OSError):
            zone.expected('an IANA time zone such as "UTC" or "Europe/Berlin"')
    if "assets" in table:
        values["assets"] = table["assets"].choice(["shader", "set"])
    if "scheduler" in table:
        values["scheduler"] = table["scheduler"].text()
    return DagsterSettings(**values)


def _cache(top: dict[str, Node], root: Path) -> tuple[Path, int]:
    folder = root / (os.path.expanduser(top["cache"].path()) if "cache" in top else folders.default_cache())
    return folder, top["cache_size"].size() if "cache_size" in top else limits.CACHE_BYTES


def project_folder(path: str | os.PathLike[str]) -> Path:
    """A project is named by its folder or by its shaders.toml."""
    absolute = Path(os.path.abspath(path))
    return absolute.parent if absolute.name.lower() == CONFIG else absolute


def cache_settings(root: Path) -> tuple[Path, int]:
    """A project's cache folder and its limit in bytes, without a search for shaders."""
    return _cache(ProjectReader(Files(root)).config().table(TOP_NAMES), root)


def _set_readers(top: dict[str, Node], base: Layer, last: Layer, reader: ProjectReader) -> list[_SetReader]:
    nodes = dict(top["sets"].by_identifier("a set's name")) if "sets" in top else {}
    folded = [name.lower() for name in nodes]
    for name, node in nodes.items():
        # Such a name is refused before the other set has grown enough to have parts.
        as_part = re.fullmatch("(.*)" + kinds.PART.format(r"\d+"), name.lower())
        if folded.count(name.lower()) > 1 or (as_part and as_part[1] in folded):
            node.refuse("this set's file names would clash with another's; rename it")
    nodes = nodes or {DEFAULT_SET: Node({}, "")}
    return [_SetReader(name, node, top, base, last, reader) for name, node in nodes.items()]


def load(
    reader: ProjectReader,
    *,
    out: Path | None = None,
    cache: Path | None = None,
    targets: Sequence[str] = (),
    defines: Mapping[str, object] | None = None,
    copies: bool = True,
) -> Project:
    """Any of `targets` that the settings do not list is added to the top-level ones.

    `defines` stand over the settings'. Without `copies`, `copy_to` is left out.
    """
    for target in targets:
        if target not in TARGETS:
            raise ConfigError(f"there is no target {target}; the targets are {', '.join(TARGETS)}")
    top, root, recorder = reader.config().table(TOP_NAMES), reader.root, reader.recorder
    for name in ("HOME", "USERPROFILE"):  # They give `~` its meaning.
        recorder.variable(name)
    own_out = root / (os.path.expanduser(top["out"].path()) if "out" in top else "build")
    own_cache, cache_size = _cache(top, root)
    out, cache = out or own_out, cache or own_cache
    if recorder.place(str(out)) == recorder.place(str(root)):
        raise ConfigError("the output folder cannot be the project's own folder")

    base, top_rules = _layer(top, reader), _rules(top, reader)
    set_readers = _set_readers(top, base, _given(defines or {}, copies, reader), reader)
    reader.globs += [glob for each in set_readers for glob, _ in each.sources]
    for rule in (rules := [*top_rules, *(rule for each in set_readers for rule in each.rules)]):
        reader.globs += rule.globs
    for place in (skipped := tuple(dict.fromkeys([out, own_out, cache, own_cache]))):
        refuse_if_too_deep(str(place), len(place.parts))
    found = Walk(root, recorder, skipped, lambda at: any(each.may_have_below(at) for each in set_readers))
    sets = tuple(each.read(found.files, top_rules, reader) for each in set_readers)
    if unplanned := tuple(target for target in targets if not any(target in each.targets for each in sets)):
        base.values["targets"] = (*base.values.get("targets", Settings().targets), *unplanned)
        sets = tuple(each.read(found.files, top_rules, reader) for each in set_readers)

    if "sets" in top:
        warnings = [
            warning for by, each in zip(set_readers, sets, strict=True) for warning in by.unmatched(each)
        ]
    else:
        warnings = [] if sets[0].shaders else [Diagnostic(f"found no shaders under {root}", level="warning")]
    for rule in rules:
        if not rule.used:
            warnings.append(rule.node.diagnostic("no shader matches", "warning"))
    text = "skipped, since it is not a file, or is a link that leads nowhere"
    warnings += [Diagnostic(text, path, 1, "warning") for path in reader.not_files()]
    for folder, paths in found.hidden.items():
        paths = without_outputs(folder, paths, [each.name for each in sets])
        if hidden := {
            shader.path for each in set_readers for shader in each.shaders(paths, top_rules, reader)
        }:
            warnings.append(about_hidden(folder, sorted(hidden)))
    warnings += dict.fromkeys(idle for each in set_readers for idle in each.idle_entries(top_rules, sets))
    warnings += _about_idle_gpu_budgets(sets)
    for folder in found.published_to:
        if not any(shader.path.startswith(folder) for each in sets for shader in each.shaders):
            skipped += (root / folder,)
    project = Project(
        root,
        sets,
        out,
        cache,
        cache_size=cache_size,
        timeout=top["timeout"].count(1) if "timeout" in top else limits.COMPILE_SECONDS,
        memory=top["memory"].size() if "memory" in top else limits.MEMORY_BYTES,
        programs=_programs(top["tools"], root, recorder) if "tools" in top else {},
        dagster=_dagster(top["dagster"]) if "dagster" in top else DagsterSettings(),
        unplanned=unplanned,
        skipped=skipped,
        warnings=tuple(warnings),
        warning_rules=settings.merge([base]).warning_rules,
    )
    for target in targets:
        if target not in project.targets:
            raise ConfigError(
                f"no shader is built for {target}; this project has {', '.join(project.targets)}"
            )
    return project


def _about_idle_gpu_budgets(sets: Sequence[ShaderSet]) -> Iterator[Diagnostic]:
    for each in sets:
        limited = (s for s in each.shaders if s.settings.budgets and s.settings.budgets.gpu_limits)
        if idle := [shader.path for shader in limited if shader.settings.gpus is None]:
            text = f"the GPU budgets of {first_few(idle)} are not checked: set `gpus`, to [] if that is meant"
            yield Diagnostic(text, CONFIG, 1, "warning")
