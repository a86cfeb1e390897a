"""Tells whose files are in an output folder when its ledger does not, as in a fresh clone."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePath

from shader_assets.base import paths
from shader_assets.engine.files import digest
from shader_assets.engine.kind import Kind
from shader_assets.engine.ledger import Ledger, Origin
from shader_assets.engine.outputs import Outputs
from shader_assets.engine.registry import Publisher
from shader_assets.engine.step import Step, step_id
from shader_assets.errors import ConfigError, ShaderError, printable
from shader_assets.kinds import COPIES, EDITED, KINDS, MANIFEST, PART
from shader_assets.project.model import DEFAULT_SET, Project
from shader_assets.spirv.target import TARGETS

_SIGNATURE_WITHIN = 200


def origin(project: Project) -> Origin:
    """Returns a project's folder as the ledger stores it: absolute, and relative to the output folder."""
    relative = paths.relative(os.path.realpath(project.root), os.path.realpath(project.out))
    return Origin(os.fsencode(project.root), os.fsencode(relative), project.profile.lower())


def publisher(project: Project, defines: Mapping[str, object]) -> Publisher:
    """Returns a build of a project, with these macros beyond its settings, as the registry stores it."""
    out, root = (os.fsencode(os.path.realpath(folder)) for folder in (project.out, project.root))
    options = printable(" ".join(f"-D {name}={defines[name]}" for name in sorted(defines)))
    return Publisher(out, root, options, project.profile)


def refuse_unreachable_sources(project: Project, owners: Iterable[str]) -> None:
    """Raises ConfigError if the shader of one of the steps `owners` has gone with a drive or a submodule.

    One that is not mounted, or not checked out, is no reason to remove outputs. It leaves a link that leads
    nowhere, or an empty folder where a glob that leads outside the project starts.
    """
    files = list(names := set(map(_name_in_set, owners)))
    for folder, alias in project.outside:
        files += (own := [folder + name.removeprefix(alias) for name in names if name.startswith(alias)])
        if own and not os.listdir(project.root / folder):
            text = "this folder held shaders and is now empty; restore it, or take it out of `sources`"
            raise ConfigError(text, folder[:-1])
    places = {folder for file in files for folder in PurePath(file).parents[:-1]}
    for place in sorted(places):
        if os.path.islink(link := project.root / place) and not os.path.exists(link):
            text = "this link led to shaders and now leads nowhere; mend it, or delete it if they are gone"
            raise ConfigError(text, place.as_posix())


def refuse_other_project(ledger: Ledger, project: Project, steps: Sequence[Step]) -> None:
    """Raises ConfigError if the output folder holds the files of another project.

    A build would take those for leftovers of its own, and remove them. If the ledger names no project, a
    folder outside this project counts as another's when it has no named set or shader in common with it.
    """
    if other := ledger.project:
        own = origin(project)
        if own.absolute == other.absolute or own.from_output == other.from_output:
            return
        if not os.path.isdir(other.absolute) or os.path.samefile(other.absolute, own.absolute):
            return
        whose = f"the project {os.fsdecode(other.absolute)}"
    else:
        names = {shader_set.name for shader_set in project.sets} - {DEFAULT_SET}
        names |= {_name_in_set(step.id) for step in steps if step.scope == "shader"}
        if Path(os.path.normpath(project.out)).is_relative_to(project.root) or any(
            _set_of(owner) in names or _name_in_set(owner) in names for owner in ledger.by_owner
        ):
            return
        whose = "a project that has no shader in common with this one"
    if any(os.path.exists(os.path.join(project.out, path)) for path in ledger.files):
        raise ConfigError(
            f"{project.out} holds the outputs of {whose}; give each project its own output folder, "
            "or delete this one to hand it over"
        )


def refuse_other_profile(ledger: Ledger, project: Project) -> None:
    """Raises ConfigError if another profile of the project was the last to build into the output folder."""
    if ledger.project and (other := ledger.project.profile) != project.profile.lower():
        whose = f"the profile {other}" if other else "a build with no profile"
        command = "shader-assets build" + (project.profile and f" --profile {project.profile}")
        raise ConfigError(
            f"{project.out} holds the outputs of {whose}; switch back with `{command}` into this folder, "
            "or give each profile its own output folder"
        )


def _set_of(owner: str) -> str:
    """Returns the set's name in a step's id, which has the form `target/set/name`."""
    return owner.partition("/")[2].partition("/")[0]


def _name_in_set(owner: str) -> str:
    """Returns a step's id without its target and its set, as in `lit.frag.spv`."""
    return owner.split("/", 2)[-1]


def recover_ledger(outputs: Outputs, project: Project) -> None:
    """Enters the outputs of earlier builds in a ledger that is missing, damaged or unsealed.

    They are recognised by their content. Only files that the ledger may have lost are entered, since others
    may be someone's copies.
    """
    ledger = outputs.ledger
    owners = set(ledger.by_owner)
    sets = set(map(_set_of, owners)) | {shader_set.name for shader_set in project.sets}
    for path, owner, kind in _published_earlier(project.out):
        if kind.scope == "shader":
            may_be_lost = ledger.is_damaged or owner not in owners
        else:  # Nothing but the ledger's digest tells whether someone has edited host code.
            may_be_lost = ledger.is_damaged and path not in ledger.files
        if not owners or (may_be_lost and _set_of(owner) in sets):
            outputs.register(path, owner)


def is_ours(file: Path, kind: Kind | None) -> bool:
    """Returns whether a file's content shows it to be an output of this kind, which a build may replace.

    With None it may be of any kind that stands among the user's files. A module in the output folder
    must have a manifest of ours beside it.
    """
    if kind is None:
        return any(is_ours(file, candidate) for candidate in COPIES)
    if kind.form:
        return bool(re.fullmatch(kind.form, _first_bytes(file, most=-1)))
    if kind.magic:
        if not (start := _first_bytes(file)).startswith(kind.magic) or _is_for_shader_model_5(file, start):
            return False
        return (
            kind.among_user_files
            or kind.is_archived
            or _has_signature(file.with_suffix(*MANIFEST.suffixes), MANIFEST)
        )
    if "shader-assets" not in kind.signature:  # Another tool's files start in the same way.
        return False
    if kind.scope == "shader":
        suffix = max((ending for ending in kind.suffixes if file.name.endswith(ending)), key=len)
        file = file.with_name(file.name.removesuffix(suffix) + kind.suffixes[-1])
    return _has_signature(file, kind)


def _is_for_shader_model_5(file: Path, start: bytes) -> bool:
    """Returns whether a file that begins with `start` holds FXC's bytecode, which no build can make again.

    It comes in the same container as DXIL, and often under the same name, such as `blur.cso`.
    """
    if start.startswith(b"DXBC"):
        from shader_assets.dxil import container

        with contextlib.suppress(ShaderError):
            return not container.DXBC_PROGRAMS.isdisjoint(container.parts(_first_bytes(file, most=-1)))
    return False


def _published_earlier(out: Path) -> Iterator[tuple[str, str, Kind]]:
    """Yields the path, step id and kind of each file in the output folder that a build must have published.

    The file must have its kind's signature, and belong to a module or set for which a valid manifest is
    there.
    """
    sets = set()
    for target, set_name, source, module in _modules_with_manifests(out):
        sets.add((target, set_name))
        for kind in (known for known in KINDS.values() if known.scope == "shader" and known.suffixes):
            paths = kind.paths(target, set_name, module)
            if _has_signature(out / paths[-1], kind):
                owner = step_id(target, kind.asset(set_name, source, target))
                yield from ((path, owner, kind) for path in paths)
    for target, set_name in sets:
        for file in out.glob(f"{target}/{set_name}*"):
            ending = file.name.removeprefix(set_name)
            for kind in KINDS.values():
                if kind.scope == "set" and _ends_like(ending, kind) and _has_signature(file, kind):
                    yield f"{target}/{file.name}", step_id(target, kind.asset(set_name, target=target)), kind


def _ends_like(ending: str, kind: Kind) -> bool:
    """Returns whether what follows the set's name in a file's name fits this kind, as `_2_spirv.cpp` may."""
    if kind.split and re.fullmatch(PART.format(r"\d+") + re.escape(kind.suffixes[-1]), ending):
        return True
    return ending in kind.suffixes


def _modules_with_manifests(out: Path) -> Iterator[tuple[str, str, str, str]]:
    """Yields the target, set, source and module path of each module that has a matching manifest.

    The manifest must have the module's hash, and name the target and the source that its place implies.
    """
    (suffix,) = MANIFEST.suffixes
    for file in (file for target in TARGETS for file in out.glob(f"{target}/*/**/*{suffix}")):
        from shader_assets.layout import manifest

        target, set_name, module = file.relative_to(out).as_posix().removesuffix(suffix).split("/", 2)
        if printable(name := set_name + module) != name:  # No build makes such a name.
            continue
        try:
            code = out.joinpath(*EDITED.paths(target, set_name, module)).read_bytes()
            found = manifest.decode(file.read_bytes(), "")
        except (ShaderError, OSError):
            continue
        in_place = found.target == target and f"{module}.".startswith(f"{found.source}.")
        if found.source and in_place and digest(code) == found.sha256:
            yield target, set_name, found.source, module


def _has_signature(file: Path, kind: Kind) -> bool:
    """Returns whether a file exists, and has the kind's signature near its start."""
    return file.is_file() and kind.signature.strip().encode() in _first_bytes(file)


def _first_bytes(file: Path, most: int = _SIGNATURE_WITHIN) -> bytes:
    """Returns a file's start, where a signature may be, or with -1 all of it. An unreadable one is empty."""
    try:
        with file.open("rb") as stream:
            return stream.read(most)
    except OSError:
        return b""
