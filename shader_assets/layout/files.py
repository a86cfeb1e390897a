"""Reads modules, manifests and whole output folders from disk, and gives their manifests."""

import hashlib
import os
import posixpath
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from shader_assets import limits
from shader_assets.base.grouping import grouped
from shader_assets.errors import ConfigError, ShaderAssetsError, ShaderError, printable
from shader_assets.layout import manifest
from shader_assets.layout.manifest import Manifest, NotAManifestError
from shader_assets.layout.model import Pipeline
from shader_assets.layout.reflect import reflect
from shader_assets.layout.slots import SlotMap
from shader_assets.layout.verdict import BuildLayouts
from shader_assets.spirv.module import MAGIC, Module

PIPELINES = "_pipelines.json"
SLOTS = ".slots.json"
_DXIL_START = b"DXBC"
_OUR_START = b'{"format":"shader-assets.'
_Document = TypeVar("_Document")

OnError = Callable[[str, ShaderAssetsError], None]
"""Takes the name of a module or a file that cannot be read, and the error."""


class _PipelinesFile(msgspec.Struct):
    """The part of a set's pipelines file that verdicts need."""

    pipelines: dict[str, Pipeline]
    version: Literal[1] = 1


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """Returns the bytes of a module or manifest file.

    Raises ConfigError if the file cannot be read, and ShaderError if it is larger than a module may be.
    """
    try:
        with open(path, "rb") as file:
            # Asking for the limit at once would allocate it for every small file.
            data = file.read(2**20)
            if len(data) == 2**20:
                data += file.read(limits.MODULE_BYTES)
    except OSError as error:
        raise ConfigError(f"cannot read it: {error.strerror}", os.fspath(path)) from None
    if len(data) > limits.MODULE_BYTES:
        raise ShaderError(f"it is larger than the limit of {limits.MODULE_BYTES >> 20} MiB", os.fspath(path))
    return data


def reflect_bytes(data: bytes, path: str | None = None) -> tuple[Module | None, Manifest]:
    """Returns the parsed SPIR-V in `data`, or None for DXIL, and the manifest.

    Raises ShaderError, naming any `path`.
    """
    sha256 = hashlib.sha256(data).hexdigest()
    try:
        if data.startswith(_DXIL_START) or (not _is_spirv(data) and (path or "").lower().endswith(".dxil")):
            from shader_assets.layout.dxil.reflect import reflect as reflect_dxil

            return None, manifest.make(reflect_dxil(data), sha256=sha256)
        module = Module.parse(data)
        return module, manifest.make(reflect(module), sha256=sha256)
    except ShaderError as error:
        if path is None:
            raise
        raise type(error)([diagnostic.at(path) for diagnostic in error.diagnostics]) from None


def _is_spirv(data: bytes) -> bool:
    """Returns whether a file starts with SPIR-V's magic number, in either byte order."""
    return data[:4] in (MAGIC.to_bytes(4, "little"), MAGIC.to_bytes(4, "big"))


def read_file(path: Path) -> Manifest:
    """Returns the manifest of a file, which may be a module to reflect or a manifest in JSON.

    A file is a module if it starts as SPIR-V or DXIL does, or is named `.spv` or `.dxil`.
    """
    data = read_bytes(path)
    if _is_spirv(data) or data.startswith(_DXIL_START) or path.suffix.lower() in (".spv", ".dxil"):
        return reflect_bytes(data, str(path))[1]
    return manifest.decode(data, str(path))


def _raise(_: str, error: ShaderAssetsError) -> None:
    """The `OnError` that stops at the first error."""
    raise error


def _list_folder(folder: Path, above: tuple[str, ...] = ()) -> Iterator[str]:
    """Yields the path of each file under a folder that is not hidden, through links. Raises ConfigError.

    `above` has the real paths of the folders on the way here, so that a link back to one is not followed.
    """
    if (real := os.path.realpath(folder)) in above:
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise ConfigError(f"cannot read it: {error.strerror}", error.filename) from None
    for entry in (entry for entry in entries if not entry.name.startswith(".")):
        if not os.path.isdir(entry):
            yield entry.name
        else:
            yield from (f"{entry.name}/{path}" for path in _list_folder(Path(entry), (*above, real)))


def read_folder(folder: Path, on_error: OnError = _raise, without: str | None = None) -> BuildLayouts:
    """Returns the layouts of all modules under an output folder, and the pipelines of each set there.

    A module goes by its path in the folder, without its suffix. DXIL keeps that if SPIR-V has the same name.
    Dot files and JSON of other formats are skipped, and so are paths that start with `without`. By default, a
    file that is unreadable or damaged raises ShaderAssetsError.
    """
    paths = (path for path in _list_folder(folder) if not (without and path.startswith(without)))
    found = _read_files(folder, paths, on_error)
    # The folder of one set has its pipelines beside it.
    if (beside := Path(os.path.abspath(folder) + PIPELINES)).is_file():
        for pipelines in _read_files(beside.parent, [beside.name], on_error).pipelines.values():
            found.pipelines[""] = pipelines
    return found


def read_readable(folder: Path, paths: Iterable[str]) -> BuildLayouts:
    """Returns the layouts in the files at `paths`, which are relative to the output folder.

    Unlike `read_folder`, it skips a file that is missing or damaged.
    """
    return _read_files(folder, paths, lambda *_: None)


def _read_files(folder: Path, paths: Iterable[str], on_error: OnError) -> BuildLayouts:
    """Returns the layouts in the modules, manifests, pipelines and slot maps at `paths` under `folder`.

    A module is reflected only if no manifest among `paths` has its name and hash. Other files are skipped.
    """
    by_suffix = grouped(paths, lambda path: posixpath.splitext(path)[1].lower())
    modules = {printable(path)[:-4]: path for path in by_suffix.get(".spv", ())}
    dxil = {printable(path)[:-5]: path for path in by_suffix.get(".dxil", ())}
    found = BuildLayouts()
    for path in by_suffix.get(".json", ()):
        name = printable(path)[:-5]
        try:
            has_module = name in modules or name in dxil
            add_json(found, printable(path), read_bytes(folder / path), str(folder / path), has_module)
        except ShaderAssetsError as error:
            on_error(name, error)
    for name, path in dxil.items():
        is_taken = name in modules or (name in found.modules and not found.modules[name].shader_model)
        modules[printable(path) if is_taken else name] = path
    for name, path in modules.items():
        try:
            data, known = read_bytes(folder / path), found.modules.get(name)
            # A manifest says more than its module, unless the module has been replaced since.
            if not known or known.sha256 != hashlib.sha256(data).hexdigest():
                found.modules[name] = reflect_bytes(data, str(folder / path))[1]
        except ShaderAssetsError as error:
            on_error(name, error)
    return found


def module_of(path: str) -> str:
    """Returns the path of the module that the manifest or slot map at `path` describes."""
    return path.rsplit(".", 3 if path.endswith(SLOTS) else 1)[0]


def add_json(found: BuildLayouts, path: str, data: bytes, place: str = "", has_module: bool = False) -> None:
    """Adds to `found` the manifest, pipelines or slot map in `data`, the file at `path` in an output folder.

    A file of another format adds nothing. Raises ShaderError, naming `place`, if one of ours is damaged. A
    file is known to be ours by how it starts, or if it `has_module` beside it.
    """
    start = data[:200].translate(None, b" \t\r\n\0\xef\xbb\xbf")[: len(_OUR_START)]
    is_ours = _OUR_START.startswith(start)
    try:
        found.modules[path[:-5]] = manifest.decode(data, place)
        return
    except NotAManifestError:
        is_ours = b'"shader-assets.pipelines"' in data or b'"shader-assets.slots"' in data
    except ShaderError:
        if (
            has_module
            or manifest.FORMAT.encode() in data
            or (is_ours and not path.endswith((PIPELINES, SLOTS)))
        ):
            raise
    if is_ours and path.endswith(PIPELINES):
        pipelines = _decode(data, _PipelinesFile, "pipelines", place).pipelines
        found.pipelines[path.removesuffix(PIPELINES) + "/"] = pipelines
    elif is_ours and path.endswith(SLOTS):
        slots = _decode(data, SlotMap, "slot map", place)
        found.slots.setdefault(module_of(path), {})[slots.language] = slots


def _decode(data: bytes, kind: type[_Document], what: str, place: str) -> _Document:
    """Returns the JSON in `data` as a `kind`. Raises ShaderError, which calls it `what`, if it is not one."""
    try:
        return msgspec.json.decode(data.decode("utf-8-sig"), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ShaderError(f"cannot read the {what}: {error}", place) from None
