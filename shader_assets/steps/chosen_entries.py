"""Picks out of a module with several entry points, from `one_module`, those that a pipeline lists.

It takes and gives layouts by their digests, so that the code which links and measures pipelines sees what
looks like a module with just those entry points.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec import msgpack, structs

from shader_assets.engine.files import Digest
from shader_assets.engine.step import Work
from shader_assets.errors import ShaderError
from shader_assets.project.model import PipelineMembers
from shader_assets.project.module_name import ModuleName
from shader_assets.steps.values import ModuleLayout

if TYPE_CHECKING:
    from shader_assets.layout.model import EntryPoint, Layout


class EntryPointChooser:
    """Makes layouts with only some of a module's entry points. `layout_of` loads a layout by its digest."""

    def __init__(self, work: Work, layout_of: "Callable[[Digest], Layout]") -> None:
        self._work, self._layout_of = work, layout_of
        self._taken: dict[ModuleName, set[EntryPoint]] = {}

    def taken_by(
        self, pipeline: PipelineMembers, layouts: Mapping[ModuleName, Digest], *, must_have: bool = True
    ) -> dict[ModuleName, Digest]:
        """Returns each module's layout as a pipeline sees it, less variants that lack a listed entry point.

        With `must_have`, raises ShaderError if that leaves no variant of a shader.
        """
        found, wanted = {}, dict(pipeline.joined)
        for name, digest in layouts.items():
            if name.source not in wanted:
                found[name] = digest
                continue
            every, listed = self._layout_of(digest).entry_points, wanted[name.source]
            kept = [e for e in every if not listed or (e.name, e.stage) in listed or (e.name, None) in listed]
            if len(kept) >= len(listed):
                found[name] = self._with_only(digest, kept)
                self._taken.setdefault(name, set()).update(kept)
        for source in sorted(wanted.keys() - {name.source for name in found}) if must_have else ():
            entries = " and ".join(str(entry) for entry, _ in wanted[source])
            text = (
                f"pipeline {pipeline.name}: no module of {source} has {entries}; `#if` or an edit prevents it"
            )
            raise ShaderError(text, source)
        return found

    def left(self, name: ModuleName, digest: Digest) -> Digest | None:
        """Returns a layout with the entry points that `taken_by` has left of a module, or None for none."""
        taken = self._taken.get(name)
        rest = (
            [entry for entry in self._layout_of(digest).entry_points if entry not in taken] if taken else []
        )
        return self._with_only(digest, rest) if rest else None

    def each(self, module: ModuleLayout) -> list[ModuleLayout]:
        """Returns a name and a layout for each entry point of a module, as if it had a module of its own."""
        name, digest = module.name, module.host_interface
        return [
            ModuleLayout(structs.replace(name, entry=entry.name), self._with_only(digest, [entry]))
            for entry in self._layout_of(digest).entry_points
        ]

    def _with_only(self, digest: Digest, kept: "Sequence[EntryPoint]") -> Digest:
        """Stores a layout without its other entry points, and returns its digest."""
        from shader_assets.layout.stages import with_entry_points

        return self._work.store(msgpack.encode(with_entry_points(self._layout_of(digest), kept)))
