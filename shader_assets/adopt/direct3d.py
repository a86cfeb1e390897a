"""Tells whether a tree of shaders is for Direct3D, for Vulkan or for both, for `init` to choose a target.

HLSL alone does not tell, since Vulkan programs use it too.
"""

import re
from collections.abc import Callable, Iterator

from msgspec import structs

from shader_assets.adopt.guess import Draft
from shader_assets.adopt.tree import Tree
from shader_assets.errors import ConfigError
from shader_assets.project.choose_dxc import Choice
from shader_assets.project.discovery import extension

_NO_DXC = (
    "the target d3d12 needs DXC: install the Vulkan SDK, "
    "or put the `dxc` of a DirectXShaderCompiler release on PATH"
)
_HEAD_BYTES = 2**14
"""A host's source has its includes near its start."""
_HOST_EXTENSIONS = frozenset(["c", "cc", "cpp", "cxx", "h", "hpp"])
_DIRECT3D_CODE = re.compile(r"\[\s*(?i:RootSignature)\s*\(|RootSignature\s+\w+\s*=|\bFeedbackTexture2D")
_VULKAN_CODE = re.compile(r"\bvk\s*::|(?im:^#\s*(?:el)?if.*(?:spirv|vulkan))")


def _sign(tree: Tree, draft: Draft, module: str, code: re.Pattern[str], api: str) -> str | None:
    """Returns the path of a file that speaks for one graphics API, if there is one.

    That is a compiled `module`, by its extension, or shader code that matches `code`, or a host's source that
    includes a header whose name matches the pattern `api`.
    """

    def paths() -> Iterator[str]:
        """Yields all such files, those that cost least to find first."""
        yield from (path for path in tree.paths if extension(path) == module)
        reached = (tree.reached(shader.path, [*shader.include, *draft.include]) for shader in draft.shaders)
        sources = {path: source for own in reached for path, source in own.items()}
        yield from (path for path, source in sources.items() if code.search(source.code))
        include = re.compile(rf'(?i)#\s*include\s*[<"](?:[\w./]*/)?(?:{api})')
        hosts = (path for path in tree.paths if extension(path) in _HOST_EXTENSIONS)
        yield from (path for path in hosts if include.search(tree.text(path, _HEAD_BYTES)))

    return next(paths(), None)


def with_api(draft: Draft, tree: Tree, find_dxc: Callable[[], Choice]) -> Draft:
    """Returns the draft with the target `d3d12`, if the tree is only for Direct3D and this machine has a DXC.

    For any other tree that shows Direct3D, the target stays Vulkan, and a note says what to do.
    """
    others = [file.path for file in draft.shaders + draft.left_out if file.language not in ("hlsl", "slang")]
    if len(others) == len(draft.shaders + draft.left_out):
        return draft
    if not (direct3d := _sign(tree, draft, "dxil", _DIRECT3D_CODE, r"d3dx?12\w*\.h")):
        return draft
    if vulkan := others[0] if others else _sign(tree, draft, "spv", _VULKAN_CODE, r"vulkan\w*\.h|volk\.h"):
        note = f"found both Direct3D ({direct3d}) and Vulkan ({vulkan}); for Direct3D, pass --target d3d12"
    elif not _has_dxc(find_dxc()):
        note = f"found only Direct3D ({direct3d}), but {_NO_DXC}, and run `init --force`"
    else:
        return structs.replace(draft, d3d12=True, target_note=f"since it found only Direct3D ({direct3d})")
    return structs.replace(draft, notes=(*draft.notes, note))


def require_dxc(found: Choice) -> None:
    """Raises ConfigError unless the search for a DXC has found one that can write DXIL."""
    if not _has_dxc(found):
        raise ConfigError(_NO_DXC)


def _has_dxc(found: Choice) -> bool:
    """Returns whether the search has found a DXC. For Direct3D, one that lacks SPIR-V will do."""
    return bool(found.program or found.only_for_dxil)
