"""Reads modules, manifests and output folders from disk, as manifests."""

import contextlib
import hashlib
import os
import posixpath
from collections.abc import Iterable
from pathlib import Path

import msgspec

from shader_assets import limits
from shader_assets.errors import ConfigError, ShaderAssetsError, ShaderError, printable
from shader_assets.kinds import PIPELINE
from shader_assets.layout import manifest
from shader_assets.layout.manifest import Manifest, NotAManifestError
from shader_assets.layout.model import Pipeline
from shader_assets.layout.reflect import reflect
from shader_assets.layout.verdict import Shipped
from shader_assets.spirv.module import MAGIC, Module

_PIPELINES = PIPELINE.suffixes[0]


class _PipelinesFile(msgspec.Struct):
    pipelines: dict[str, Pipeline]


def read_bytes(path: str | os.PathLike[str]) -> bytes:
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
    """Parses a module and makes its manifest. `path` is for messages."""
    try:
        module = Module.parse(data)
        return module, manifest.make(reflect(module), spirv_sha256=hashlib.sha256(data).hexdigest())
    except ShaderError as error:
        if path is None:
            raise
        raise type(error)([diagnostic.at(path) for diagnostic in error.diagnostics]) from None


def read_file(path: Path) -> Manifest:
    """The manifest of a file that is a module or a manifest, whatever its name."""
    data = read_bytes(path)
    if data[:4] in (MAGIC.to_bytes(4, "little"), MAGIC.to_bytes(4, "big")) or path.suffix.lower() == ".spv":
        return reflect_bytes(data, str(path))[1]
    return manifest.decode(data, str(path))


def read_folder(folder: Path) -> Shipped:
    """Each shader under `folder`, by its path there without `.spv` or `.json`, and each set's pipelines."""
    paths = []
    for parent, folders, names in os.walk(folder, onerror=_refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths += [Path(parent, name).relative_to(folder).as_posix() for name in names if name[0] != "."]
    found = _read_files(folder, paths)
    # The folder of one set has its pipelines beside it.
    if (beside := Path(os.path.abspath(folder) + _PIPELINES)).is_file():
        found.pipelines[""] = _pipelines(beside)
    return found


def read_readable(folder: Path, paths: Iterable[str]) -> Shipped:
    """Like `read_folder`, for some of a build's files. Skips those that are missing or damaged."""
    found = Shipped()
    for path in paths:
        with contextlib.suppress(ShaderAssetsError):
            one = _read_files(folder, [path])
            found.modules.update(one.modules)
            found.pipelines.update(one.pipelines)
    return found


def _read_files(folder: Path, paths: Iterable[str]) -> Shipped:
    modules, texts, found = {}, {}, Shipped()
    for path in paths:
        name, suffix = posixpath.splitext(printable(path))
        if suffix.lower() == ".spv":
            modules[name] = folder / path
        elif path.endswith(_PIPELINES) and (pipelines := _pipelines(folder / path)):
            found.pipelines[printable(path).removesuffix(_PIPELINES) + "/"] = pipelines
        elif suffix.lower() == ".json":
            texts[name] = folder / path
    for name, file in texts.items():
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


def _pipelines(path: Path) -> dict[str, Pipeline]:
    data = read_bytes(path)
    if b"shader-assets.pipelines" not in data:
        return {}
    try:
        return msgspec.json.decode(data.decode("utf-8-sig"), type=_PipelinesFile).pipelines
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ShaderError(f"cannot read the pipelines: {error}", str(path)) from None


def _refuse(error: OSError) -> None:
    raise ConfigError(f"cannot read it: {error.strerror}", error.filename)
