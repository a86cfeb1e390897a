"""Tells whether a tree of shaders is for Direct3D, for Vulkan or for both, for `init` to choose a target.

HLSL alone does not tell, since Vulkan programs use it too.
"""

import re
from collections import Counter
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
_DIRECT3D_CODE = re.compile(
    r"\[\s*(?i:RootSignature)\s*\(|RootSignature\s+\w+\s*=|\bFeedbackTexture2D"
    r'|"[\s,]*(?:RootFlags|RootConstants|DescriptorTable|StaticSampler)\s*\('  # For DXC's -rootsig-define.
)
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


def choose(first: Draft, tree: Tree, find_dxc: Callable[[], Choice], fit: Callable[[Draft], Draft]) -> Draft:
    """Returns the working draft for the API that the tree is for, with a note on any other that it shows.

    `first` is the survey's draft, for Vulkan, and `fit` turns a draft into a working one by trial builds.
    """
    others = [file.path for file in first.shaders + first.left_out if file.language not in ("hlsl", "slang")]
    if len(others) == len(first.shaders + first.left_out):
        return fit(first)
    if not (direct3d := _sign(tree, first, "dxil", _DIRECT3D_CODE, r"d3dx?12\w*\.h")):
        return fit(first)
    for_d3d12 = structs.replace(first, for_vulkan=False, for_d3d12=True)
    vulkan = others[0] if others else _sign(tree, first, "spv", _VULKAN_CODE, r"vulkan\w*\.h|volk\.h")
    found = f"found both Direct3D ({direct3d}) and Vulkan ({vulkan})"
    if not vulkan:
        found = f"found only Direct3D ({direct3d})"
        if _has_dxc(find_dxc()):
            return fit(structs.replace(for_d3d12, target_note=f"since it {found}"))
    draft = fit(first)
    if not _has_dxc(find_dxc()):
        return _noted(draft, f"{found}, but {_NO_DXC}, and run `init --force`")
    both = f"to build for both, run `init --force --target {draft.targets[0]} --target d3d12`"
    if len(draft.shaders) > len(draft.left_out):
        return _noted(draft, f"{found}; {both}")
    other = fit(structs.replace(for_d3d12, target_note="since more shaders build for it"))
    built, others_built = ({shader.path for shader in each.shaders} for each in (draft, other))
    if not (rescued := [file for file in draft.left_out if file.path in others_built]):
        return _noted(draft, f"{found}; {both}")
    if built - others_built:
        return _noted(
            fit(structs.replace(first, for_d3d12=True)), f"{found}, and each has shaders of its own"
        )
    (reason, place), _ = Counter((file.reason, file.place) for file in rescued).most_common(1)[0]
    return _noted(
        other,
        f"{found}, but Vulkan builds {len(built)} of the {len(built) + len(draft.left_out)} shaders",
        f"  the commonest error: {reason}{place and f' ({place})'}",
        f"  {both}, with any -D or -I that Vulkan needs",
    )


def _noted(draft: Draft, *notes: str) -> Draft:
    """Returns a draft with further lines for the report."""
    return structs.replace(draft, notes=(*draft.notes, *notes))


def require_dxc(found: Choice) -> None:
    """Raises ConfigError unless the search for a DXC has found one that can write DXIL."""
    if not _has_dxc(found):
        raise ConfigError(_NO_DXC)


def _has_dxc(found: Choice) -> bool:
    """Returns whether the search has found a DXC. For Direct3D, one that lacks SPIR-V will do."""
    return bool(found.program or found.only_for_dxil)
