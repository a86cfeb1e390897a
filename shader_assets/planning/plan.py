"""Turns a `Project` into the `Step`s that build it.

source -> compiled -> edited -+-> arrays, Rust, other languages        follow bytes
                              +-> manifest -> pipelines, host structs  follow layout
                              +-> GPU figures                          follow both, and the driver
"""

import os
from collections.abc import Collection, Iterator, Sequence, Set
from functools import cache
from importlib import import_module

from shader_assets.engine.owners import refuse_shared_paths
from shader_assets.engine.step import Step
from shader_assets.kinds import ALL_DRIVERS
from shader_assets.project.model import Project
from shader_assets.spirv.target import TARGETS
from shader_assets.steps import budgets, copy, pipelines
from shader_assets.steps.set_plan import SetPlan
from shader_assets.tracking.recorder import Recorder

NO_GPUS = "SHADER_ASSETS_NO_GPUS"
"""An environment variable. If it is 1, projects are planned as if they had no `gpus`."""


def steps(project: Project, recorder: Recorder) -> list[Step]:
    """Returns every step of every set and target of a project, each after the steps that it needs."""
    plans = [
        SetPlan(shader_set, target, project.programs, recorder)
        for shader_set in project.sets
        for target in shader_set.targets
    ]
    prebuilt = cache(lambda: set(map(os.path.normcase, project.prebuilt_files(recorder))))
    for plan in plans:
        _add_steps(plan)
        copy.add_steps(plan, project, recorder, prebuilt)
        if any(shader.settings.header_to for shader in plan.shaders):
            from shader_assets.outputs.cpp import header_steps

            header_steps.add_steps(plan, project, recorder, prebuilt)
        if any(shader.settings.edit.symbols_to for shader in plan.shaders):
            from shader_assets.outputs.symbols import steps as symbols

            symbols.add_steps(plan, project)
    return refuse_shared_paths([step for plan in plans for step in plan.steps])


def _add_steps(plan: SetPlan) -> None:
    """Adds one set's steps for one target: its modules, manifests, checks, GPU figures and output formats."""
    for planner in TARGETS[plan.target].planners:
        import_module(f"shader_assets.{planner}").add_steps(plan)
    pipelines.add_steps(plan)
    budgets.add_steps(plan)
    is_measured = not TARGETS[plan.target].is_dxil and any(shader.settings.gpus for shader in plan.shaders)
    if is_measured and plan.recorder.variable(NO_GPUS) != "1":
        from shader_assets.gpu import budgets as gpu_budgets
        from shader_assets.gpu import steps as gpu

        gpu.add_steps(plan)
        gpu_budgets.add_steps(plan)
    for kind in plan.formats:
        import_module(f"shader_assets.{kind.format}").add_steps(plan, kind)
    for planner in TARGETS[plan.target].last_planners:
        import_module(f"shader_assets.{planner}").add_steps(plan)


def with_needs(all_steps: Sequence[Step], wanted: Collection[str]) -> list[Step]:
    """Returns the steps whose ids are `wanted` and all that they need, directly or not, in their order."""
    needed = set(wanted)
    for step in reversed(all_steps):
        if step.id in needed:
            needed.update(step.need_ids)
    return [step for step in all_steps if step.id in needed]


def with_budgets(all_steps: Sequence[Step], chosen: Sequence[Step]) -> list[Step]:
    """Returns the `chosen` steps, and the budget steps narrowed to the shaders that those build.

    A budget limits each module by itself, so it can be checked for part of a set. So can the set's drivers.
    """
    ids = {step.id for step in chosen}
    ids |= {step.id for step in all_steps if step.kind is ALL_DRIVERS and ids.issuperset(step.need_ids)}
    return [
        step if step.id in ids else budgets.narrowed_to(step, ids)
        for step in all_steps
        if step.id in ids
        or (isinstance(step.recipe, budgets.BudgetRecipe) and not ids.isdisjoint(step.need_ids))
    ]


def checks_left_out(all_steps: Sequence[Step], run: Set[str]) -> Iterator[tuple[Step, str]]:
    """Yields each budget or pipeline step that a partial build skips, with the reason in words.

    `run` has the ids of the steps that are built. A check that is about none of their shaders is not yielded.
    """
    of_built = {step.id for step in all_steps if step.need_ids and step.need_ids[0] in run}
    for step in (other for other in all_steps if other.kind.checks and other.id not in run):
        if not run.isdisjoint(step.need_ids):
            yield step, "some of their shaders are not selected"
        elif step.kind.needs_driver and not of_built.isdisjoint(step.need_ids):
            yield step, "this build measures nothing on GPUs"
