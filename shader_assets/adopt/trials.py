"""Runs `init`'s trial builds: it changes or leaves out what fails, until the rest of a draft builds."""

import functools
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from statistics import median_high

from msgspec import structs

from shader_assets.adopt import committed, config, direct3d
from shader_assets.adopt.guess import Draft
from shader_assets.adopt.retries import Failure, revised
from shader_assets.adopt.survey import survey, with_shaders
from shader_assets.adopt.tree import Tree
from shader_assets.base.grouping import grouped
from shader_assets.builder import Builder, Plan
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.kinds import PIPELINE
from shader_assets.outputs.host.names import identifier, with_code_points
from shader_assets.project.choose_dxc import Choice
from shader_assets.project.model import Settings
from shader_assets.project.namesakes import namesakes
from shader_assets.spirv.target import TARGETS

_DEFAULT = TARGETS[Settings().targets[0]].vulkan
_CLASH = re.compile(r"is used both as")
_PIPELINE = re.compile(r"pipeline (\w+)")
_SAME_NAME = "its name differs only in letter case from that of an excluded file"
_NO_MODULE = "its compiler finds no entry point in it"
_PATH = attrgetter("path")

Failures = dict[str, Failure]


def working_draft(
    root: Path,
    targets: Sequence[str] = (),
    *,
    defines: Mapping[str, str] | None = None,
    include: Sequence[str] = (),
    cache: Path | None = None,
    jobs: int | None = None,
    on_trial: Callable[[Draft], None] = lambda _: None,
) -> Draft:
    """Returns a draft for the shaders under `root` whose shaders.toml has just been built without an error.

    `targets` has `d3d12`, or the lowest version of Vulkan to consider, or both. If empty, the tree decides.
    `include` are folders to search first. `on_trial` is told of each draft before it is built.
    Raises ShaderError if a build fails in a way that no change to the draft would help.
    """
    tree = Tree(root, defines or {}, include)
    given = [TARGETS[name] for name in targets]
    vulkan, note = next((target.vulkan for target in given if not target.is_dxil), None), ""
    for_vulkan = vulkan is not None or not given
    if vulkan is None:
        vulkan, note = committed.oldest_vulkan(tree), "the oldest that suits your shaders and .spv files"
    if vulkan is None:
        vulkan, note = _DEFAULT, "the default"
    first = structs.replace(
        survey(tree, vulkan),
        for_vulkan=for_vulkan,
        for_d3d12="d3d12" in targets,
        target_note="" if given else note,
    )
    # Real builds into a scratch folder fill the cache, so the user's first build compiles nothing.
    # Copies would land in the user's tree.
    with (
        tempfile.TemporaryDirectory() as out,
        Builder(root, out=out, cache=cache, jobs=jobs, copies=False) as builder,
    ):
        find_dxc = functools.cache(lambda: _found_dxc(builder))

        def fit(draft: Draft) -> Draft:
            """Returns what trial builds make of a draft, for the APIs that it names."""
            if draft.for_d3d12:
                direct3d.require_dxc(find_dxc())
            if draft.for_vulkan and any(file.language == "hlsl" for file in draft.shaders + draft.left_out):
                compiler, unfit = "dxc" if find_dxc().program else "slang", tuple(find_dxc().passed_over)
                draft = structs.replace(draft, hlsl_compiler=compiler, unfit_dxcs=unfit)
            return _with_templates(_fitted(builder, draft, tree, on_trial), tree)

        return _with_pipelines(builder, fit(first) if given else direct3d.choose(first, tree, find_dxc, fit))


def _fitted(builder: Builder, draft: Draft, tree: Tree, on_trial: Callable[[Draft], None]) -> Draft:
    """Builds a draft and revises it, again and again, and returns the first that builds without an error."""
    tried: set[str] = set()
    has_copies = False
    while True:
        on_trial(draft)
        draft, planned = _with_found(builder, draft, tree)
        failures = _trial(builder, draft, planned)
        if not draft.clashing and not draft.lists and (clashing := _clashing(draft, failures) - tried):
            tried |= clashing
            shifted = structs.replace(draft, clashing=tuple(clashing))
            remaining = _trial(builder, shifted, _plan(builder, shifted))
            if repaired := clashing - {path for path, failure in remaining.items() if not failure.is_dxil}:
                draft, failures = structs.replace(draft, clashing=tuple(sorted(repaired))), remaining
        versions = [shader.vulkan for shader in draft.shaders if draft.targets_of(shader) != ["d3d12"]]
        if failures:
            draft = revised(draft, failures, tree)
        elif (usual := median_high(versions or [0])) > draft.vulkan:
            # What most shaders need, the engine has. One target is simpler than two.
            draft = structs.replace(draft, vulkan=usual, target_note="which most of your shaders need")
        elif has_copies or not draft.for_vulkan:
            return draft
        else:
            draft, has_copies = committed.with_copies(draft, tree, planned.project), True
            if not any(shader.entry_name for shader in draft.shaders):
                return draft


def _plan(builder: Builder, draft: Draft) -> Plan:
    """Returns the plan of a build that has the draft as its shaders.toml."""
    return builder.plan(config=config.render(draft).encode())


def _found_dxc(builder: Builder) -> Choice:
    """Returns the outcome of a build's search for a DXC on this machine."""
    reader = builder.plan(config=b'exclude = ["**"]').reader
    assert reader
    return reader.found_dxc


def _with_found(builder: Builder, draft: Draft, tree: Tree) -> tuple[Draft, Plan]:
    """Returns a draft with every shader that a build of it finds, and the plan of that build.

    A build asks the compiler, and so also finds entry points that macros put together.
    """
    planned, guessed = _plan(builder, draft), {shader.path for shader in draft.shaders}
    found = (shader for shader_set in planned.project.sets for shader in shader_set.shaders)
    if not (further := [shader for shader in found if shader.path not in guessed]):
        return draft, planned
    return _with_found(builder, with_shaders(draft, tree, further), tree)


def _trial(builder: Builder, draft: Draft, planned: Plan) -> Failures:
    """Builds a draft by its plan, and returns the errors of each shader that fails, by path.

    Raises ShaderError if there are errors, and none is a guessed shader's.
    """
    for_vulkan: Failures = {}
    for_d3d12: Failures = {}
    for outcome in builder.run(planned).outcomes:
        for error in outcome.diagnostics if outcome.status == "failed" else ():
            if error.level == "error":
                is_dxil, path = outcome.step.partition == "d3d12", outcome.step.at_fault(error)
                (for_d3d12 if is_dxil else for_vulkan).setdefault(path, Failure([], is_dxil)).errors.append(
                    error
                )
    failures = for_d3d12 | for_vulkan
    found = {shader.path for shader_set in planned.project.sets for shader in shader_set.shaders}
    guessed = {shader.path for shader in draft.shaders}
    excluded = {file.path.lower() for file in draft.left_out + draft.shader_like_includes}
    for path in guessed - found:
        failures[path] = Failure([Diagnostic(_SAME_NAME if path.lower() in excluded else _NO_MODULE)])
    if failures and not failures.keys() & guessed:  # No change to the draft would help.
        raise ShaderError(error for failure in failures.values() for error in failure.errors)
    return failures


def _with_pipelines(builder: Builder, draft: Draft) -> Draft:
    """Returns a working draft with a pipeline for each group of stages that share a name and link cleanly.

    A group with no vertex or mesh stage, such as two tessellation stages, is only a part of a pipeline.
    """
    shader_set = _plan(builder, draft).project.sets[0]
    shaders = {shader.path: shader for shader in shader_set.shaders}
    candidates = [
        structs.replace(pipeline, name=identifier(with_code_points(pipeline.name)))
        for pipeline in namesakes(shaders.values())
        if len({shaders[path].targets for path, _ in pipeline.members}) == 1
        and any(
            stage in ("vertex", "mesh") for path, _ in pipeline.members for _, stage in shaders[path].entries
        )
    ]
    # Names that differ only in case or punctuation would be one name in host code.
    by_name = grouped(candidates, lambda pipeline: pipeline.name.lower())
    kept = {group[0].name: group[0] for group in by_name.values()}
    while kept:
        listed = structs.replace(draft, pipelines=tuple(kept.values()))
        outcomes = [o for o in builder.run(_plan(builder, listed)).outcomes if o.step.kind is PIPELINE]
        texts = (message.text for outcome in outcomes for message in outcome.diagnostics)
        faulted = kept.keys() & {found[1] for text in texts if (found := _PIPELINE.match(text))}
        if not faulted:
            return draft if any(outcome.status == "failed" for outcome in outcomes) else listed
        kept = {name: pipeline for name, pipeline in kept.items() if name not in faulted}
    return draft


def _clashing(draft: Draft, failures: Failures) -> set[str]:
    """Returns the HLSL shaders whose errors say that they have two kinds of resource at one binding."""
    hlsl = (shader.path for shader in draft.shaders if shader.language == "hlsl")
    return {path for path in hlsl if path in failures and _CLASH.search(failures[path].text)}


def _with_templates(draft: Draft, tree: Tree) -> Draft:
    """Returns a draft in which each failed shader counts as an include file if a working one includes it.

    It is then most likely a template, whose includers define what it lacks.
    """
    failed = {file.path for file in draft.left_out if file.tried and not file.tried.listed}
    reached = (tree.reached(shader.path, [*shader.include, *draft.include]) for shader in draft.shaders)
    templates = failed and {path for sources in reached for path in sources if path in failed}
    includes = (*draft.shader_like_includes, *(file for file in draft.left_out if file.path in templates))
    return structs.replace(
        draft,
        left_out=tuple(file for file in draft.left_out if file.path not in templates),
        shader_like_includes=tuple(sorted(includes, key=_PATH)),
    )
