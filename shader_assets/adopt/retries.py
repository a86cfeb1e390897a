"""Decides what `init` does with a shader that fails a trial: change a setting, or give up and say why."""

import re
from collections.abc import Mapping
from operator import attrgetter
from typing import NamedTuple

from msgspec import convert, structs

from shader_assets.adopt import clues
from shader_assets.adopt.guess import Draft, Guess, Lack, LeftOut
from shader_assets.adopt.listed import with_needed_extension
from shader_assets.adopt.tree import ADVICE_ON_FOLDER, Tree
from shader_assets.compilers.languages import LANGUAGES
from shader_assets.compilers.unit import HlslOptions
from shader_assets.errors import Diagnostic
from shader_assets.spirv.target import TARGETS

_LATEST_VULKAN = max(target.vulkan for target in TARGETS.values())
_LATEST_MODEL = "6.9"
_NO_ENTRY_POINT = re.compile(r"Missing entry point")
_BLOCK_LAYOUT = re.compile(r"layout rules|scalarBlockLayout")
_UNNUMBERED = re.compile(r"`auto_bind = true`")
_TOO_SLOW = re.compile(r"`timeout`")
_16_BITS = re.compile(r"'(?:as)?(?:float|u?int)16|16bit")
_BEFORE_2021 = re.compile(r"short-circuiting")
"""Before HLSL 2021, `&&`, `||` and `?:` took vectors."""
_LATER_MODEL = re.compile(
    r"(?i)shader.model|\b6\.\d\b|DescriptorHeap'|from resource containing|between 1 and 4 inclusive"
)
"""DXC mostly names the model, but not for descriptor heaps, the sampling of integers, or long vectors."""


class Failure(NamedTuple):
    """A shader's errors in one trial, for one API: Vulkan's, if it has errors for both."""

    errors: list[Diagnostic]
    is_dxil: bool = False

    @property
    def text(self) -> str:
        """The text of all the errors."""
        return "\n".join(error.text for error in self.errors)


def revised(draft: Draft, failures: Mapping[str, Failure], tree: Tree) -> Draft:
    """Returns a draft in which each failed shader has a new setting, or one API fewer, or is left out."""
    shaders, left_out = [], list(draft.left_out)
    for shader in draft.shaders:
        if not (failure := failures.get(shader.path)):
            shaders.append(shader)
            continue
        targets = draft.targets_of(shader)
        is_dxil = failure.is_dxil or targets == ["d3d12"]
        if better := _next_guess(shader, failure.text, None if is_dxil else draft.vulkan):
            shaders.append(better)
            continue
        lack = shader.lack or Lack(is_dxil, *_explained(shader, failure.errors[0], tree, draft))
        if len(targets) > 1:
            shaders.append(_with_lack(shader, lack))
        else:
            left_out.append(LeftOut(shader.path, shader.language, lack.reason, lack.place, shader))
    return structs.replace(
        draft, shaders=tuple(shaders), left_out=tuple(sorted(left_out, key=attrgetter("path")))
    )


def _with_lack(shader: Guess, lack: Lack) -> Guess:
    """Returns a shader that is given up for one API, without the settings that may be for that one alone.

    Further trials bring back those that the other API needs.
    """
    if lack.is_dxil and not (language := LANGUAGES[shader.language]).to_dxil:
        return structs.replace(shader, lack=Lack(True, f"{language.title} cannot be compiled to DXIL", ""))
    return structs.replace(shader, lack=lack, hlsl={}, library=False, auto_bind=False, scalar_layout=False)


def _next_guess(shader: Guess, text: str, lowest: int | None) -> Guess | None:
    """Returns a failed shader with the one setting changed that its errors' text suggests, or None.

    `lowest` is the draft's minor version of Vulkan, or None if the errors are Direct3D's.
    """
    if shader.language != "glsl" and (option := _hlsl_option(shader, text)):
        return structs.replace(shader, hlsl=shader.hlsl | option)
    if shader.has_ray_stages and "`one_module`" in text:  # The build has found a further stage in it.
        return structs.replace(shader, has_ray_stages=False)
    if lowest is None:
        return None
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
    if (vulkan := max(shader.vulkan, lowest)) < _LATEST_VULKAN and not _TOO_SLOW.search(text):
        return structs.replace(shader, vulkan=vulkan + 1)
    return None


def _hlsl_option(shader: Guess, text: str) -> dict[str, object] | None:
    """Returns an option of `[hlsl]` that a shader lacks and its errors' text asks for, or None."""
    listed = shader.listed.options.get("hlsl") if shader.listed else None
    own = convert((listed if isinstance(listed, dict) else {}) | shader.hlsl, HlslOptions)
    if _16_BITS.search(text) and not own.types_16bit:
        return {"types_16bit": True}
    if _BEFORE_2021.search(text) and own.version > 2018:
        return {"version": 2018}
    if _LATER_MODEL.search(text) and own.shader_model < _LATEST_MODEL:
        return {"shader_model": f"6.{int(own.shader_model[2:]) + 1}"}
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
