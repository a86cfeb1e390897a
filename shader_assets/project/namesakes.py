"""Guesses from their names which shaders make a pipeline, such as `lit.vert` and `lit.frag`.

Stages must agree on their slots and varyings even if a set's `pipelines` does not list them. So the stages of
one file, and files that differ only in their stage's extension, are taken to belong together. They are
called namesakes.
"""

import posixpath
from collections.abc import Iterable, Iterator

from shader_assets.base.grouping import grouped
from shader_assets.compilers.languages import LANGUAGES
from shader_assets.project.model import PipelineMembers, Shader
from shader_assets.project.stage_matching import pipeline_of
from shader_assets.spirv.target import GRAPHICS, STAGES, stage_named

_SHORT_NAMES = {stage.profile: stage.name for stage in STAGES.values() if stage.profile} | {"fs": "fragment"}


def _split(shader: Shader) -> tuple[str, str | None]:
    """Returns a shader's path without its extensions, and the stage that they name, if any.

    `fx/lit.frag.hlsl` and `fx/lit.ps.hlsl` both give `fx/lit` and `fragment`.
    """
    stem, extension = posixpath.splitext(shader.name)
    if extension[1:].lower() not in LANGUAGES:
        return stem, stage_named(extension[1:])
    shorter, inner = posixpath.splitext(stem)
    stage = stage_named(inner[1:]) or _SHORT_NAMES.get(inner[1:].lower())
    return (shorter, stage) if stage else (stem, None)


def by_name(shaders: Iterable[Shader]) -> Iterator[tuple[str, list[Shader]]]:
    """Yields each group of shaders that have one language and one path but for extensions, with that path."""
    for (stem, _), group in grouped(shaders, lambda shader: (_split(shader)[0], shader.language)).items():
        yield stem, group


def namesakes(shaders: Iterable[Shader], listed: Iterable[PipelineMembers] = ()) -> Iterator[PipelineMembers]:
    """Yields a guessed pipeline for each name that graphics stages of two or more kinds share.

    It may have several entry points for one stage. It is left out if the `listed` pipelines have each of its
    members, and so say what they go with.
    """
    known = {member for pipeline in listed for member in pipeline.members}
    for stem, group in by_name(shaders):
        stages = {
            (shader.path, entry): stage
            for shader in group
            for entry, stated in shader.entries
            if (stage := stated or _split(shader)[1]) in GRAPHICS
        }
        is_listed = all(member in known or (member[0], None) in known for member in stages)
        if len(set(stages.values())) > 1 and not is_listed:
            in_order = sorted(stages, key=lambda member: GRAPHICS.index(stages[member]))
            whole = {shader.path for shader in group if len(shader.entries) == 1}
            members = tuple((path, None if path in whole else entry) for path, entry in in_order)
            yield pipeline_of(stem, members, group, is_guess=True)
