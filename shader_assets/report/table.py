"""A build's outcomes as one table, with a row for each module. docs/report.md describes the columns."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

import pandas as pd

from shader_assets.builder import Plan
from shader_assets.emit.model import ModuleName
from shader_assets.engine.files import Digest
from shader_assets.engine.step import Outcome
from shader_assets.figures import FIGURES
from shader_assets.kinds import COMPILED, EDITED, TRANSLATIONS, Kind
from shader_assets.project.model import Shader
from shader_assets.steps.values import CompiledModule, EditedModule, layout_loader, modules_of

if TYPE_CHECKING:
    from shader_assets.layout.model import Layout

LANGUAGES = tuple(TRANSLATIONS)
NUMBERS = {each.name: each.title for each in FIGURES} | {"compile_ms": "Compile ms", "edit_ms": "Edit ms"}
"""The title of each numeric column."""

# Programs read the CSV by position, so a new figure comes after these.
_FIRST_COLUMNS = """set shader entry variant target language stage failed size instructions compile_ms edit_ms
    descriptors push_bytes capabilities reached not_reached sha256 error"""
_Module = TypeVar("_Module", CompiledModule, EditedModule)


def table(planned: Plan, outcomes: Iterable[Outcome], load: Callable[[Digest], bytes]) -> pd.DataFrame:
    """The modules of the shaders that `outcomes` cover, failed ones too. `load` reads the cache."""
    steps: dict[tuple[str, str, str], dict[Kind, Outcome]] = {}
    errors: dict[tuple[str, str, str], list[str]] = {}
    for outcome in outcomes:
        step = outcome.step
        steps.setdefault((step.set, step.subject, step.partition), {})[step.kind] = outcome
        for error in (each for each in outcome.diagnostics if each.level == "error"):
            errors.setdefault((step.set, step.at_fault(error), step.partition), []).append(str(error))
    layout_of = layout_loader(load)
    rows = [
        {"set": shader_set.name, "shader": shader.path, "target": target, "language": shader.language} | row
        for shader_set in planned.project.sets
        for shader in shader_set.shaders
        for target in shader.targets
        if (key := (shader_set.name, shader.path, target)) in steps
        for row in _rows(shader, target, steps[key], errors.get(key, []), layout_of)
    ]
    types = dict.fromkeys(NUMBERS, "Float64") | {each.name: "Int64" for each in FIGURES} | {"failed": "bool"}
    return pd.DataFrame(rows, columns=list(dict.fromkeys([*_FIRST_COLUMNS.split(), *NUMBERS]))).astype(types)


def _timed(outcome: Outcome | None, kind: type[_Module]) -> dict[ModuleName, tuple[_Module, float]]:
    """Each module that a step made, with its milliseconds."""
    if outcome is None or outcome.record is None:
        return {}
    pairs = zip(modules_of([outcome.record], kind), outcome.record.times, strict=True)
    return {each.name: (each, round(1000 * seconds, 2)) for each, seconds in pairs}


def _rows(
    shader: Shader,
    target: str,
    steps: Mapping[Kind, Outcome],
    errors: Sequence[str],
    layout_of: "Callable[[Digest], Layout]",
) -> Iterator[dict[str, object]]:
    compiled, edited = _timed(steps.get(COMPILED), CompiledModule), _timed(steps.get(EDITED), EditedModule)
    # Stages of a pipeline share their slots, so a shader can be held up by another's error.
    errors = errors or [each.reason for each in steps.values() if each.status == "blocked"]
    translated = {name: steps[kind].record for name, kind in TRANSLATIONS.items() if kind in steps}
    stages = dict(shader.entries)
    shared: dict[str, object] = {
        "failed": bool(errors) or any(each.record is None for each in steps.values()),
        "reached": tuple(language for language, record in translated.items() if record),
        "not_reached": tuple(language for language, record in translated.items() if not record),
        "error": "\n".join(dict.fromkeys(errors)),
    }
    for name in shader.modules(target):
        if compiled and not errors and name not in compiled:
            continue  # `#if` leaves this entry point out.
        row = shared | {
            "entry": name.entry or "",
            "variant": name.variant or "",
            "stage": stages[name.entry] or "",
            "compile_ms": compiled[name][1] if name in compiled else None,
            "capabilities": (),
            "sha256": "",
        }
        if name in edited:
            module, row["edit_ms"] = edited[name]
            layout = layout_of(module.refined.layout)
            row["stage"] = " ".join(dict.fromkeys(each.stage for each in layout.entry_points)) or "library"
            row |= {
                "capabilities": layout.capabilities,
                "sha256": module.refined.spirv,
                **module.refined.figures,
            }
        yield row
