"""Reads modules, manifests and output folders from disk, as manifests."""

import hashlib
import os
from pathlib import Path

from shader_assets import limits
from shader_assets.errors import ConfigError, ShaderError
from shader_assets.layout import manifest
from shader_assets.layout.manifest import Manifest, NotAManifestError
from shader_assets.layout.reflect import reflect
from shader_assets.spirv.module import MAGIC, Module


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


def read_folder(folder: Path) -> dict[str, Manifest]:
    """Each shader under `folder`, by its path there without `.spv` or `.json`."""
    modules, texts = {}, {}
    for parent, folders, names in os.walk(folder, onerror=_refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            name = path.relative_to(folder).with_suffix("").as_posix()
            if path.suffix.lower() == ".spv":
                modules[name] = path
            elif path.suffix.lower() == ".json":
                texts[name] = path
    found = {}
    for name, path in texts.items():
        data = read_bytes(path)
        try:
            found[name] = manifest.decode(data, str(path))
        except NotAManifestError:
            continue
        except ShaderError:
            if name in modules or manifest.FORMAT.encode() in data:
                raise
    for name, path in modules.items():
        data = read_bytes(path)
        # A manifest says more than its module, unless the module has been replaced since.
        if name not in found or found[name].spirv_sha256 != hashlib.sha256(data).hexdigest():
            found[name] = reflect_bytes(data, str(path))[1]
    return found


def _refuse(error: OSError) -> None:
    raise ConfigError(f"cannot read it: {error.strerror}", error.filename)
