"""Recognises our files in an output folder that has no ledger, as in a fresh clone of committed outputs."""

import re
from collections.abc import Iterator
from pathlib import Path

from shader_assets.engine.files import digest
from shader_assets.engine.step import step_id
from shader_assets.errors import ShaderError
from shader_assets.kinds import EDITED, KINDS, MANIFEST, PART, Kind
from shader_assets.spirv.target import TARGETS

_SIGNATURE_WITHIN = 200


def published_earlier(out: Path) -> Iterator[tuple[str, str]]:
    """The path and step id of each file whose module or set a manifest vouches for."""
    sets = set()
    for target, set_name, source, module in _modules(out):
        sets.add((target, set_name))
        for kind in (each for each in KINDS.values() if each.scope == "shader" and each.suffixes):
            paths = kind.paths(target, set_name, module)
            if _is_signed(out / paths[-1], kind):
                yield from ((path, step_id(target, kind.asset(set_name, source))) for path in paths)
    for target, set_name in sets:
        for file in out.glob(f"{target}/{set_name}*"):
            ending = file.name.removeprefix(set_name)
            for kind in KINDS.values():
                if kind.scope == "set" and _ends_like(ending, kind) and _is_signed(file, kind):
                    yield f"{target}/{file.name}", step_id(target, kind.asset(set_name))


def _ends_like(ending: str, kind: Kind) -> bool:
    if kind.split and re.fullmatch(PART.format(r"\d+") + re.escape(kind.suffixes[-1]), ending):
        return True
    return ending in kind.suffixes


def _modules(out: Path) -> Iterator[tuple[str, str, str, str]]:
    """The target, set, source and path of each module that stands with its manifest where that says."""
    (suffix,) = MANIFEST.suffixes
    for file in (file for target in TARGETS for file in out.glob(f"{target}/*/**/*{suffix}")):
        from shader_assets.layout import manifest

        target, set_name, module = file.relative_to(out).as_posix().removesuffix(suffix).split("/", 2)
        if not f"{set_name}{module}".isprintable():  # No build makes such a name.
            continue
        try:
            spirv = out.joinpath(*EDITED.paths(target, set_name, module)).read_bytes()
            found = manifest.decode(file.read_bytes(), "")
        except (ShaderError, OSError):
            continue
        in_place = found.target == target and f"{module}.".startswith(f"{found.source}.")
        if found.source and in_place and digest(spirv) == found.spirv_sha256:
            yield target, set_name, found.source, module


def _is_signed(file: Path, kind: Kind) -> bool:
    try:
        with file.open("rb") as stream:
            return kind.signature.strip().encode() in stream.read(_SIGNATURE_WITHIN)
    except OSError:
        return False
