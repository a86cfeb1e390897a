"""A build's outcomes as one table, with a row for each module. docs/report.md describes the columns."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

import pandas as pd
from msgspec import Struct, structs

from shader_assets.builder import Plan
from shader_assets.engine.files import Digest
from shader_assets.engine.step import Outcome
from shader_assets.project.model import CONFIG, Shader
from shader_assets.steps.values import (
    TRANSLATIONS,
    CompiledModule,
    EditedModule,
    Refined,
    layout_loader,
    modules_of,
)

if TYPE_CHECKING:
    from shader_assets.spirv.layout import Layout

LANGUAGES = TRANSLATIONS
_COUNTS = ("size", "instructions", "descriptors", "push_bytes")
_TIMES = ("compile_ms", "edit_ms")
_Module = TypeVar("_Module", CompiledModule, EditedModule)


class _Row(Struct, frozen=True, kw_only=True):
    set: str
    shader: str
    entry: str
    variant: str
    target: str
    language: str
    stage: str
    failed: bool
    size: int | None = None
    instructions: int | None = None
    compile_ms: float | None
    edit_ms: float | None
    descriptors: int | None = None
    push_bytes: int | None = None
    capabilities: tuple[str, ...] = ()
    reached: tuple[str, ...]
    not_reached: tuple[str, ...]
    sha256: str = ""
    error: str


def table(planned: Plan, outcomes: Iterable[Outcome], load: Callable[[Digest], bytes]) -> pd.DataFrame:
    """The modules of the shaders that `outcomes` cover, failed ones too. `load` reads the cache."""
    steps: dict[tuple[str, str, str], dict[str, Outcome]] = {}
    errors: dict[tuple[str, str, str], list[str]] = {}
    for outcome in outcomes:
        step, set_name = outcome.step, outcome.step.asset.partition("/")[0]
        steps.setdefault((set_name, step.subject, step.partition), {})[step.stage] = outcome
        for diagnostic in outcome.diagnostics:
            # A set's own checks, such as budgets, name the shader at fault.
            at_fault = diagnostic.path if step.subject == CONFIG else step.subject
            if diagnostic.level == "error" and at_fault:
                errors.setdefault((set_name, at_fault, step.partition), []).append(str(diagnostic))
    layout_of = layout_loader(load)
    rows = [
        structs.astuple(row)
        for shader_set in planned.project.sets
        for shader in shader_set.shaders
        for target in shader.targets
        if (key := (shader_set.name, shader.path, target)) in steps
        for row in _rows(shader_set.name, shader, target, steps[key], errors.get(key, []), layout_of)
    ]
    kinds = dict.fromkeys(_COUNTS, "Int64") | dict.fromkeys(_TIMES, "Float64") | {"failed": "bool"}
    return pd.DataFrame(rows, columns=list(_Row.__struct_fields__)).astype(kinds)


def _timed(
    outcome: Outcome | None, kind: type[_Module]
) -> dict[tuple[str | None, str | None], tuple[_Module, float]]:
    """Each module that a step made, by entry point and variant, with its milliseconds."""
    if outcome is None or outcome.record is None:
        return {}
    pairs = zip(modules_of([outcome.record], kind), outcome.record.times, strict=True)
    return {(each.name.entry, each.name.variant): (each, round(1000 * seconds, 2)) for each, seconds in pairs}


def _rows(
    set_name: str,
    shader: Shader,
    target: str,
    steps: Mapping[str, Outcome],
    errors: Sequence[str],
    layout_of: "Callable[[Digest], Layout]",
) -> Iterator[_Row]:
    compiled, edited = (
        _timed(steps.get("compiled"), CompiledModule),
        _timed(steps.get("edited"), EditedModule),
    )
    # Stages of a pipeline share their slots, so a shader can be held up by another's error.
    errors = errors or [each.reason for each in steps.values() if each.status == "blocked"]
    error = "\n".join(dict.fromkeys(errors))
    reached = tuple(name for name in LANGUAGES if name in steps and steps[name].record)
    not_reached = tuple(name for name in LANGUAGES if name in steps and name not in reached)
    for entry, stage in shader.entries:
        for variant in shader.settings.variants.for_target(target, shader.settings.targets):
            if compiled and not errors and (entry, variant.name) not in compiled:
                continue  # `#if` leaves this entry point out.
            _, compile_ms = compiled.get((entry, variant.name), (None, None))
            module, edit_ms = edited.get((entry, variant.name), (None, None))
            row = _Row(
                set=set_name,
                shader=shader.path,
                entry=entry or "",
                variant=variant.name or "",
                target=target,
                language=shader.language,
                stage=stage or "",
                failed=bool(errors) or any(each.record is None for each in steps.values()),
                compile_ms=compile_ms,
                edit_ms=edit_ms,
                reached=reached,
                not_reached=not_reached,
                error=error,
            )
            yield _measured(row, module.refined, layout_of(module.refined.layout)) if module else row


def _measured(row: _Row, module: Refined, layout: "Layout") -> _Row:
    """Counts as budgets do: aliases share a slot, and an unbounded array takes one descriptor."""
    return structs.replace(
        row,
        stage=" ".join(dict.fromkeys(each.stage for each in layout.entry_points)) or "library",
        size=module.size,
        instructions=module.instructions,
        descriptors=sum({(d.set, d.binding, d.type): d.count or 1 for d in layout.descriptors}.values()),
        push_bytes=max((block.offset + block.size for block in layout.push_constants), default=0),
        capabilities=layout.capabilities,
        sha256=module.spirv,
    )
