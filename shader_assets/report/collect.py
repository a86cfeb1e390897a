"""Makes a report from the outcomes of a build's steps."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import TypeVar

from msgspec import Struct, msgpack, structs

from shader_assets.builder import Builder, BuildResult, Plan
from shader_assets.engine.files import Digest
from shader_assets.engine.kind import Kind
from shader_assets.engine.step import Outcome
from shader_assets.errors import Diagnostic
from shader_assets.kinds import COMPILED, EDITED, GPU, GPU_BUDGET, TRANSLATIONS
from shader_assets.planning import plan
from shader_assets.project.model import CONFIG, Shader
from shader_assets.project.module_name import ModuleName
from shader_assets.report import revision
from shader_assets.report.model import COLUMNS, Build, Row, SetProblem
from shader_assets.report.tallies import Report
from shader_assets.steps.values import CompiledModule, EditedModule, modules_of
from shader_assets.tracking.probes import is_probe

_Module = TypeVar("_Module", CompiledModule, EditedModule)
_Key = tuple[str, str, str]
"""The names of a set, a shader and a target."""


class _EntryPoint(Struct):
    """The one field of an entry point that a row needs."""

    stage: str


class _Layout(Struct):
    """The few fields of a reflected layout that a row needs. Decoding only these is quicker."""

    capabilities: tuple[str, ...]
    entry_points: tuple[_EntryPoint, ...]
    features: tuple[str, ...] = ()
    shader_model: str | None = None


def build_report(builder: Builder, select: Sequence[str]) -> tuple[Report, BuildResult]:
    """Compiles the shaders that the globs `select` match, or all, and returns their report and the result.

    Only the cache is written, so the outputs stay as the last build left them.
    """
    planned = builder.plan(select=select)
    steps = builder.select(planned, select)
    with builder.building(planned, steps, dry=True, keep_jobs=True) as (session, result):
        return collect(planned, result.outcomes, session.cache.load), result


def collect(planned: Plan, outcomes: Iterable[Outcome], load: Callable[[Digest], bytes]) -> Report:
    """Returns the report for the shaders that a build's `outcomes` cover, failed ones too.

    `load` reads data from the cache by its digest.
    """
    by_id = {outcome.step.id: outcome for outcome in outcomes}
    # The order in which steps end differs from build to build.
    outcomes = [by_id[step.id] for step in planned.steps if step.id in by_id]
    steps: dict[_Key, dict[Kind, Outcome]] = {}
    for outcome in outcomes:
        if (step := outcome.step).scope == "shader" and step.kind is not GPU:
            steps.setdefault((step.set, step.subject, step.partition), {})[step.kind] = outcome
    errors, failed_steps = _errors(outcomes, steps)
    layout_of = cache(lambda blob: msgpack.decode(load(blob), type=_Layout))
    rows = [
        row
        for shader_set in planned.project.sets
        for shader in shader_set.shaders
        for target in shader.targets
        if (key := (shader_set.name, shader.path, target)) in steps
        for row in _rows(shader, key, steps[key], errors.get(key, []), layout_of)
    ]
    gpu_rows: tuple[Row, ...] = ()
    if any(step.kind is GPU for step in planned.steps):
        from shader_assets.report import gpus

        gpu_rows = tuple(gpus.rows(planned, by_id, rows))
        rows = gpus.with_gpu_columns(rows, gpu_rows)
    build = Build(
        date=datetime.now().astimezone().isoformat(timespec="seconds"),
        revision=revision.find(planned.project.root, planned.project.out, _inputs(planned, outcomes)),
        failed_steps=tuple(failed_steps),
        unchecked=tuple(_unchecked(planned, outcomes)),
        gpus=gpu_rows,
    )
    return Report(rows, build, tuple(rows[0]) if rows else COLUMNS)


def _errors(
    outcomes: Sequence[Outcome], shaders: Mapping[_Key, object]
) -> tuple[dict[_Key, list[Diagnostic]], list[SetProblem]]:
    """Returns a build's error messages in two parts: those of each shader, and the steps that have others.

    An error goes to the shader that it is about, if that is among `shaders`. Otherwise it goes to its step,
    as a GPU step's errors always do.
    """
    errors: dict[_Key, list[Diagnostic]] = {}
    failed_steps = []
    for outcome in outcomes:
        step, own = outcome.step, list[str]()
        for error in (diagnostic for diagnostic in outcome.diagnostics if diagnostic.level == "error"):
            key = step.set, step.at_fault(error), step.partition
            if key not in shaders or step.kind is GPU:
                own.append(str(error))
            else:
                # A check can fail some variants alone. Any other step fails for its shader as a whole.
                blame = error if step.kind.checks else structs.replace(error, only_for=())
                errors.setdefault(key, []).append(blame)
        if own:
            failed_steps.append(SetProblem(step.set, step.partition, step.asset, "\n".join(own)))
    return errors, failed_steps


def _unchecked(planned: Plan, outcomes: Sequence[Outcome]) -> Iterator[SetProblem]:
    """Yields each budget or pipeline check that did not run, or only in part, with the reason."""
    reasons = [(outcome.step, outcome.reason) for outcome in outcomes if outcome.status == "blocked"]
    reasons += [
        (outcome.step, f"in {gap.path} {gap.text}")
        for outcome in outcomes
        if outcome.step.kind is GPU_BUDGET
        for gap in outcome.diagnostics
        if gap.level == "warning"
    ]
    left_out = plan.checks_left_out(planned.steps, {outcome.step.id for outcome in outcomes})
    for step, reason in [*reasons, *left_out]:
        if step.kind.checks:
            yield SetProblem(step.set, step.partition, step.kind.checks, reason)


def _inputs(planned: Plan, outcomes: Sequence[Outcome]) -> set[str]:
    """Returns the paths of the files that a build read: shaders.toml, the shaders and their includes."""
    sources = filter(planned.files.digest, {CONFIG, *(outcome.step.subject for outcome in outcomes)})
    read = (path for outcome in outcomes for path, seen in outcome.reads.items() if seen)
    return {*sources, *(path for path in read if not is_probe(path))}


def _timed(outcome: Outcome | None, kind: type[_Module]) -> dict[ModuleName, tuple[_Module, float]]:
    """Returns each module that a compile or edit step made, with its milliseconds, by the module's name.

    It is empty if the step failed or did not run.
    """
    if outcome is None or outcome.record is None:
        return {}
    pairs = zip(modules_of([outcome.record], kind), outcome.record.times, strict=True)
    return {module.name: (module, round(1000 * seconds, 2)) for module, seconds in pairs}


def _rows(
    shader: Shader,
    key: _Key,
    steps: Mapping[Kind, Outcome],
    errors: Sequence[Diagnostic],
    layout_of: Callable[[Digest], _Layout],
) -> Iterator[Row]:
    """Yields a row of the report for each module of one shader for one target.

    `steps` has the outcomes of that shader's steps, and `errors` its messages. A module that was not built
    has a row without figures.
    """
    compiled, edited = _timed(steps.get(COMPILED), CompiledModule), _timed(steps.get(EDITED), EditedModule)
    # Stages of a pipeline share their slots, so a shader can be held up by another's error.
    held_up = [outcome.reason for outcome in steps.values() if outcome.status == "blocked"]
    is_unfinished = any(outcome.record is None for outcome in steps.values())
    translated = {name: steps[kind].record for name, kind in TRANSLATIONS.items() if kind in steps}
    (set_name, _, target), stages = key, dict(shader.entries)
    shared: Row = dict.fromkeys(COLUMNS) | {
        "set": set_name,
        "shader": shader.name,
        "target": target,
        "language": shader.language,
        "capabilities": (),
        "reached": tuple(language for language, record in translated.items() if record),
        "not_reached": tuple(language for language, record in translated.items() if not record),
        "sha256": "",
    }
    for name in shader.modules(target):
        if compiled and name not in compiled:
            continue  # `#if` leaves this entry point out.
        own_errors = [str(error) for error in errors if error.is_about(name.traits)] or held_up
        row = shared | {
            "failed": bool(own_errors) or is_unfinished,
            "error": "\n".join(dict.fromkeys(own_errors)),
            "entry": name.entry or "",
            "variant": name.variant or "",
            "stage": stages[name.entry] or "",
            "compile_ms": compiled[name][1] if compiled else None,
        }
        if name in edited:
            module, row["edit_ms"] = edited[name]
            layout = layout_of(module.binary.layout)
            row["stage"] = " ".join(dict.fromkeys(entry.stage for entry in layout.entry_points)) or "library"
            row["capabilities"], row["sha256"] = layout.capabilities, module.binary.spirv
            row |= module.binary.figures
            if layout.shader_model:  # DXIL has no capabilities, and says in this way what it needs.
                model = f"D3D_SHADER_MODEL_{layout.shader_model.replace('.', '_')}"
                row["capabilities"] = (model, *layout.features)
        yield row
