"""Reads modules, manifests and whole output folders from disk, and gives their manifests."""

import contextlib
import hashlib
import os
import posixpath
from collections.abc import Iterable
from pathlib import Path

import msgspec

from shader_assets import limits
from shader_assets.errors import ConfigError, ShaderAssetsError, ShaderError, printable
from shader_assets.layout import manifest
from shader_assets.layout.manifest import Manifest, NotAManifestError
from shader_assets.layout.model import Pipeline
from shader_assets.layout.reflect import reflect
from shader_assets.layout.verdict import BuildLayouts
from shader_assets.spirv.module import MAGIC, Module

_PIPELINES = "_pipelines.json"


class _PipelinesFile(msgspec.Struct):
    """The part of a set's pipelines file that verdicts need."""

    pipelines: dict[str, Pipeline]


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


def reflect_bytes(data: bytes, path: str | None = None) -> tuple[Module, Manifest]:
    """Returns the parsed module in `data`, and its manifest. Raises ShaderError, naming any `path`."""
    try:
        module = Module.parse(data)
        return module, manifest.make(reflect(module), spirv_sha256=hashlib.sha256(data).hexdigest())
    except ShaderError as error:
        if path is None:
            raise
        raise type(error)([diagnostic.at(path) for diagnostic in error.diagnostics]) from None


def read_file(path: Path) -> Manifest:
    """Returns the manifest of a file, which may be a SPIR-V module to reflect or a manifest in JSON.

    A file is a module if it starts with SPIR-V's magic number or is named `.spv`.
    """
    data = read_bytes(path)
    if data[:4] in (MAGIC.to_bytes(4, "little"), MAGIC.to_bytes(4, "big")) or path.suffix.lower() == ".spv":
        return reflect_bytes(data, str(path))[1]
    return manifest.decode(data, str(path))


def read_folder(folder: Path) -> BuildLayouts:
    """Returns the manifests of all modules under an output folder, and the pipelines of each set there.

    A module goes by its path in the folder, without `.spv` or `.json`. Dot files and JSON of other formats
    are skipped. Raises ShaderAssetsError for a file that is unreadable or damaged.
    """
    paths = []
    for parent, folders, names in os.walk(folder, onerror=_raise_unreadable):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths += [Path(parent, name).relative_to(folder).as_posix() for name in names if name[0] != "."]
    found = _read_files(folder, paths)
    # The folder of one set has its pipelines beside it.
    if (beside := Path(os.path.abspath(folder) + _PIPELINES)).is_file():
        found.pipelines[""] = _read_pipelines(beside)
    return found


def read_readable(folder: Path, paths: Iterable[str]) -> BuildLayouts:
    """Returns the manifests and pipelines in the files at `paths`, which are relative to the output folder.

    Unlike `read_folder`, it skips a file that is missing or damaged.
    """
    found = BuildLayouts()
    for path in paths:
        with contextlib.suppress(ShaderAssetsError):
            one = _read_files(folder, [path])
            found.modules.update(one.modules)
            found.pipelines.update(one.pipelines)
    return found


def _read_files(folder: Path, paths: Iterable[str]) -> BuildLayouts:
    """Returns the manifests and pipelines in the files at `paths` under `folder`. Other files are skipped.

    A module is reflected only if no manifest among `paths` has its name and hash. Raises ShaderAssetsError
    for a damaged module, manifest or pipelines file.
    """
    modules, json_files, found = {}, {}, BuildLayouts()
    for path in paths:
        name, suffix = posixpath.splitext(printable(path))
        if suffix.lower() == ".spv":
            modules[name] = folder / path
        elif path.endswith(_PIPELINES) and (pipelines := _read_pipelines(folder / path)):
            found.pipelines[printable(path).removesuffix(_PIPELINES) + "/"] = pipelines
        elif suffix.lower() == ".json":
            json_files[name] = folder / path
    for name, file in json_files.items():
        data = read_bytes(file)
        try:
            found.modules[name] = manifest.decode(data, str(file))
        except NotAManifestError:
            continue
        except ShaderError:
            if name in modules or manifest.FORMAT.encode() in data:
                raise
    for name, file in modules.items():
        data = read_bytes(file)
        # A manifest says more than its module, unless the module has been replaced since.
        if name not in found.modules or found.modules[name].spirv_sha256 != hashlib.sha256(data).hexdigest():
            found.modules[name] = reflect_bytes(data, str(file))[1]
    return found


def _read_pipelines(path: Path) -> dict[str, Pipeline]:
    """Returns the pipelines in a set's pipelines file by name, or none if the file has another format."""
    data = read_bytes(path)
    if b"shader-assets.pipelines" not in data:
        return {}
    try:
        return msgspec.json.decode(data.decode("utf-8-sig"), type=_PipelinesFile).pipelines
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ShaderError(f"cannot read the pipelines: {error}", str(path)) from None


def _raise_unreadable(error: OSError) -> None:
    """Raises ConfigError for a folder that `os.walk` cannot list, and would silently skip."""
    raise ConfigError(f"cannot read it: {error.strerror}", error.filename)
