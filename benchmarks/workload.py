"""Turns any folder into a project that the product and its peers can both build, to the same bytes."""

import json
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct, to_builtins

from benchmarks import peers
from benchmarks.measure import BenchmarkError
from benchmarks.peers import Task
from shader_assets.builder import Builder, build
from shader_assets.project.model import CONFIG, Settings, Shader
from shader_assets.project.walk import Walk
from shader_assets.tracking.recorder import Recorder

_DECIMAL = re.compile(rb"(?<![\w.])\d+\.\d+")
_SHADERS_TRIED = 20


class Workload(Struct, eq=False):
    """A project that the product and its peers can both build."""

    root: Path
    tasks: list[Task]
    origin: str
    left_out: int
    """Shaders of this kind that do not build."""

    def __str__(self) -> str:
        left_out = f"; {self.left_out} failing left out" if self.left_out else ""
        return f"{len(self.tasks):,} module{'s' * (len(self.tasks) != 1)}, {self.origin}{left_out}"


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{name} = {_toml(each)}" for name, each in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def _compiler_settings(shader: Shader) -> str:
    """Those that peers can follow. Edits, stripping and further outputs would be the product's work alone."""
    settings, default = shader.settings, Settings()
    vulkan = tuple(name for name in settings.targets if name.startswith("vulkan")) or default.targets
    values: dict[str, object] = {
        "targets": vulkan != default.targets and vulkan,
        "include": settings.compile.include,
        "defines": dict(settings.compile.defines),
        "variants": [{"name": v.name, "defines": dict(v.defines)} for v in settings.variants if v.name],
        "language": settings.language,
        "stage": settings.stage,
        "entries": settings.entries and {name: stage for name, stage in shader.entries if name},
        "scalar_layout": settings.compile.scalar_layout,
        "hlsl": settings.compile.hlsl != default.compile.hlsl
        and {name: value for name, value in to_builtins(settings.compile.hlsl).items() if value},
    }
    return "".join(f"{name} = {_toml(value)}\n" for name, value in values.items() if value)


def _configure(root: Path, shaders: Sequence[Shader], top: str) -> None:
    """Writes a shaders.toml for just these. It is short, so that it costs no more to read than a user's."""
    groups: dict[str, list[str]] = {}
    for shader in shaders:
        groups.setdefault(_compiler_settings(shader), []).append(shader.path)
    rules = "".join(f"[[rules]]\nmatch = {_toml(paths)}\n{text}" for text, paths in groups.items() if text)
    config = top + (next(iter(groups)) if len(groups) == 1 else rules)
    (root / CONFIG).write_text(config, "utf-8")
    if others := sorted(set(_shaders(root)) - {shader.path for shader in shaders}):
        (root / CONFIG).write_text(f"exclude = {_toml(others)}\n{config}", "utf-8")


def _shaders(root: Path) -> dict[str, Shader]:
    return {shader.path: shader for each in Builder(root).plan().project.sets for shader in each.shaders}


def prepare(
    folder: Path, origin: str, wanted: Callable[[Shader], bool], scratch: Path, top: str
) -> Workload | None:
    """A copy of the `wanted` shaders that build, and of what they include. `folder` is only read.

    `top` has the settings that they all get.
    """
    trial, root = scratch / "trial", scratch / "project"
    shaders = [
        each for each in _shaders(folder).values() if wanted(each) and not each.settings.compile.library
    ]
    if not shaders:
        return None
    # Plain copies, since the folder's own files may be read-only.
    for name in Walk(folder, Recorder()).files:
        if (folder / name).is_file():
            _copy(folder, trial, name)
    _configure(trial, shaders, top)
    result = build(trial, out=scratch / "trial-out", cache=scratch / "trial-cache")
    if not (kept := [shader for shader in shaders if shader.path not in result.failed]):
        raise BenchmarkError(f"no shader of {origin} builds: {result.diagnostics[0]}")
    outcomes = [each for each in result.outcomes if each.step.subject not in result.failed]
    for name in {name for each in outcomes for name, digest in each.reads.items() if digest}:
        if not name.startswith(("/", "../")):
            _copy(trial, root, name)
    _configure(root, kept, top)
    return Workload(root, peers.tasks(root), origin, len(shaders) - len(kept))


def _copy(source: Path, destination: Path, name: str) -> None:
    (destination / name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source / name, destination / name)


class Editor:
    """Changes one number in a shader's code, to a value that no cache has seen."""

    def __init__(self, root: Path, task: Task, text: bytes, number: re.Match[bytes]) -> None:
        self.task, self._path, self._text, self._number, self._saves = (
            task,
            root / task.unit.path,
            text,
            number,
            0,
        )

    def save(self, *roots: Path) -> None:
        """Makes the next edit: in its own project, or in those at `roots`, which have the same shader."""
        self._saves += 1
        value = (float(self._number[0]) + 1) * (1 + self._saves / 64)
        start, end = self._number.span()
        for path in [root / self.task.unit.path for root in roots] or [self._path]:
            path.write_bytes(b"%s%.5f%s" % (self._text[:start], value, self._text[end:]))

    def restore(self) -> None:
        self._path.write_bytes(self._text)


def _editors(workload: Workload) -> Iterator[Editor]:
    by_size = sorted(workload.tasks, key=lambda task: (workload.root / task.unit.path).stat().st_size)
    for task in (by_size[len(by_size) // 2 :] + by_size)[:_SHADERS_TRIED]:
        text = (workload.root / task.unit.path).read_bytes()
        if numbers := list(_DECIMAL.finditer(text)):
            yield Editor(workload.root, task, text, numbers[-1])


def editor(workload: Workload, scratch: Path) -> Editor:
    """For a shader of about the median size, with an edit that is known to change its module."""
    for each in _editors(workload):
        build_alone = peers.floor if each.task.unit.language == "glsl" else peers.ninja
        build_alone(workload.root, [each.task], scratch / "before", 1)
        each.save()
        build_alone(workload.root, [each.task], scratch / "after", 1)
        each.restore()
        if peers.differing([each.task], scratch / "before", scratch / "after"):
            return each
    raise BenchmarkError(f"found no number to edit in {workload.origin}")
