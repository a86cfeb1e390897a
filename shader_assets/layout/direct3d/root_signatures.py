"""Checks the stages of a pipeline against the root signature that they declare."""

from collections.abc import Sequence

from shader_assets.layout.model import Layout, RootSignature
from shader_assets.layout.stages import Stage


def _declared(layout: Layout) -> list[RootSignature]:
    """Returns the root signature of a module, or the global ones of a library."""
    subobjects = (s.root_signature for s in layout.subobjects if s.type == "GlobalRootSignature")
    return list(filter(None, (layout.root_signature, *subobjects)))


def shared_root_signature(stages: Sequence[Stage]) -> RootSignature | None:
    """Returns the root signature that a pipeline's stages declare, or None if they have none or several."""
    found = {signature for stage in stages for signature in _declared(stage.layout)}
    return found.pop() if len(found) == 1 else None
