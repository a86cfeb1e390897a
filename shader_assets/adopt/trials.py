"""Runs `init`'s trial builds: it changes or leaves out what fails, until the rest of a draft builds."""

import functools
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from statistics import median_high

from msgspec import structs

from shader_assets.adopt import clues, committed, config, direct3d
from shader_assets.adopt.guess import Draft, Guess, LeftOut
from shader_assets.adopt.listed import with_needed_extension
from shader_assets.adopt.survey import survey, with_shaders
from shader_assets.adopt.tree import ADVICE_ON_FOLDER, Tree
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
_LATEST = max(target.vulkan for target in TARGETS.values())
_NO_ENTRY_POINT = re.compile(r"Missing entry point")
_BLOCK_LAYOUT = re.compile(r"layout rules|scalarBlockLayout")
_UNNUMBERED = re.compile(r"`auto_bind = true`")
_CLASH = re.compile(r"is used both as")
_PIPELINE = re.compile(r"pipeline (\w+)")
_TOO_SLOW = re.compile(r"`timeout`")
_SAME_NAME = "its name differs only in letter case from that of an excluded file"
_NO_MODULE = "its compiler finds no entry point in it"
_PATH = attrgetter("path")

Errors = dict[str, list[Diagnostic]]


def working_draft(
    root: Path,
    target: str | None = None,
    *,
    defines: Mapping[str, str] | None = None,
    include: Sequence[str] = (),
    cache: Path | None = None,
    jobs: int | None = None,
    on_trial: Callable[[Draft], None] = lambda _: None,
) -> Draft:
    """Returns a draft for the shaders under `root` whose shaders.toml has just been built without an error.

    `target` is `d3d12`, or the lowest version of Vulkan to consider. Without it, the tree's files decide.
    `include` are folders to search first. `on_trial` is told of each draft before it is built.
    Raises ShaderError if a build fails in a way that no change to the draft would help.
    """
    tree = Tree(root, defines or {}, include)
    vulkan, note = TARGETS[target].vulkan if target else None, ""
    if vulkan is None:
        vulkan, note = committed.oldest_vulkan(tree), "the oldest that suits your shaders and .spv files"
    if vulkan is None:
        vulkan, note = _DEFAULT, "the default"
    draft = structs.replace(survey(tree, vulkan), d3d12=target == "d3d12", target_note=note)
    tried: set[str] = set()
    has_copies = False
    # Real builds into a scratch folder fill the cache, so the user's first build compiles nothing.
    # Copies would land in the user's tree.
    with (
        tempfile.TemporaryDirectory() as out,
        Builder(root, out=out, cache=cache, jobs=jobs, copies=False) as builder,
    ):
        find_dxc = functools.cache(lambda: _found_dxc(builder))
        if not target:
            draft = direct3d.with_api(draft, tree, find_dxc)
        if draft.d3d12:
            direct3d.require_dxc(find_dxc())
        elif any(file.language == "hlsl" for file in draft.shaders + draft.left_out):
            compiler, unfit = "dxc" if find_dxc().program else "slang", tuple(find_dxc().passed_over)
            draft = structs.replace(draft, hlsl_compiler=compiler, unfit_dxcs=unfit)
        while True:
            on_trial(draft)
            draft, planned = _with_found(builder, draft, tree)
            errors = _trial(builder, draft, planned)
            if not draft.clashing and not draft.lists and (clashing := _clashing(draft, errors) - tried):
                tried |= clashing
                shifted = structs.replace(draft, clashing=tuple(clashing))
                remaining = _trial(builder, shifted, _plan(builder, shifted))
                if repaired := clashing - remaining.keys():
                    draft, errors = structs.replace(draft, clashing=tuple(sorted(repaired))), remaining
            if errors:
                draft = _revised(draft, errors, tree)
            elif draft.d3d12:
                break
            elif (usual := median_high([s.vulkan for s in draft.shaders] or [0])) > draft.vulkan:
                # What most shaders need, the engine has. One target is simpler than two.
                draft = structs.replace(draft, vulkan=usual, target_note="which most of your shaders need")
            elif has_copies:
                break
            else:
                draft, has_copies = committed.with_copies(draft, tree, planned.project), True
                if not any(shader.entry_name for shader in draft.shaders):
                    break
        return _with_templates(_with_pipelines(builder, draft), tree)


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


def _trial(builder: Builder, draft: Draft, planned: Plan) -> Errors:
    """Builds a draft by its plan, and returns the errors of each shader that fails, by path.

    Raises ShaderError if there are errors, and none is a guessed shader's.
    """
    errors: Errors = {}
    for outcome in builder.run(planned).outcomes:
        for error in outcome.diagnostics if outcome.status == "failed" else ():
            if error.level == "error":
                errors.setdefault(outcome.step.at_fault(error), []).append(error)
    found = {shader.path for shader_set in planned.project.sets for shader in shader_set.shaders}
    guessed = {shader.path for shader in draft.shaders}
    excluded = {file.path.lower() for file in draft.left_out + draft.shader_like_includes}
    for path in guessed - found:
        errors[path] = [Diagnostic(_SAME_NAME if path.lower() in excluded else _NO_MODULE)]
    if errors and not errors.keys() & guessed:  # No change to the draft would help.
        raise ShaderError(error for of_shader in errors.values() for error in of_shader)
    return errors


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


def _clashing(draft: Draft, errors: Errors) -> set[str]:
    """Returns the HLSL shaders whose errors say that they have two kinds of resource at one binding."""
    hlsl = (shader.path for shader in draft.shaders if shader.language == "hlsl")
    return {path for path in hlsl if any(_CLASH.search(error.text) for error in errors.get(path, ()))}


def _revised(draft: Draft, errors: Errors, tree: Tree) -> Draft:
    """Returns a draft in which each failed shader has new settings, or is left out."""
    shaders, left_out = [], list(draft.left_out)
    for shader in draft.shaders:
        if shader.path not in errors:
            shaders.append(shader)
        elif not draft.d3d12 and (better := _next_guess(shader, errors[shader.path], draft.vulkan)):
            shaders.append(better)
        else:
            reason, place = _explained(shader, errors[shader.path][0], tree, draft)
            left_out.append(LeftOut(shader.path, shader.language, reason, place, shader))
    return structs.replace(draft, shaders=tuple(shaders), left_out=tuple(sorted(left_out, key=_PATH)))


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


def _next_guess(shader: Guess, errors: Sequence[Diagnostic], lowest: int) -> Guess | None:
    """Returns a failed shader with the one setting changed that its errors suggest, or None if none is left.

    `lowest` is the draft's minor version of Vulkan.
    """
    text = "\n".join(error.text for error in errors)
    if shader.listed and (listed := with_needed_extension(shader.listed, text)):
        return structs.replace(shader, listed=listed)
    if _NO_ENTRY_POINT.search(text) and not shader.library:
        return structs.replace(shader, library=True)
    if _UNNUMBERED.search(text) and not shader.auto_bind:
        return structs.replace(shader, auto_bind=True)
    if _BLOCK_LAYOUT.search(text) and not shader.scalar_layout and max(shader.vulkan, lowest):
        # Not yet on Vulkan 1.0: the relaxed rules that came with 1.1 may be all that it needs.
        return structs.replace(shader, scalar_layout=True)
    # Compilers have too many ways of saying that a target is too old, and a failure is quick.
    if (vulkan := max(shader.vulkan, lowest)) < _LATEST and not _TOO_SLOW.search(text):
        return structs.replace(shader, vulkan=vulkan + 1)
    return None


def _explained(shader: Guess, error: Diagnostic, tree: Tree, draft: Draft) -> tuple[str, str]:
    """Returns the reason for leaving out a failed shader, and its error's `path:line`, which may be empty."""
    reason = error.text.strip().partition("\n")[0]
    if not (error.path and error.line):
        return reason, ""
    include = [*shader.include, *draft.include]
    on_line = {search for search in tree.source(error.path).searches if search.line == error.line}
    if on_line.intersection(tree.missing(shader.path, include)):
        reason += f"; {ADVICE_ON_FOLDER}"
    elif re.search(r"syntax error|undeclared identifier|undefined identifier", reason):
        line = "".join(tree.source(error.path).code.split("\n")[error.line - 1 : error.line])
        sources = tree.reached(shader.path, include).values()
        if macros := [
            name for name in clues.missing_macros(line, sources) if name not in dict(draft.defines)
        ]:
            reason = f"it probably needs macros in `defines`, starting with {', '.join(macros)}"
    return reason, f"{error.path}:{error.line}"
