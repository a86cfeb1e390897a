"""Keeps the definitions loadable while a project cannot be read, as with a typo in shaders.toml.

Dagster loads the definitions again for every run. With the assets that the project last had, such a run can
fail with the message, and the sensor stays alive.
"""

import contextlib
import os
from pathlib import Path

import msgspec

from shader_assets.base import folders
from shader_assets.builder import Plan
from shader_assets.defs.assets.graph import Graph, Shape
from shader_assets.defs.project import ShaderProject
from shader_assets.engine.files import Files, digest, replace_files
from shader_assets.errors import ShaderAssetsError
from shader_assets.project.model import Project, Settings, ShaderSet


def graph_or_last_known(project: ShaderProject) -> Graph:
    """Returns the project's asset graph, and saves its shape in the cache folder.

    If the project cannot be read, the graph has no steps, and the assets that were last saved or else only
    `report`.
    """
    cache, root = Path(project.cache or folders.default_cache()), Path(project.project)
    file = cache / "definitions" / digest(os.fsencode(root / (project.profile or "")))[:16]
    saved = b""
    with contextlib.suppress(OSError):
        saved = file.read_bytes()
    with contextlib.suppress(ShaderAssetsError):
        found = Graph(project.builder().plan())
        if (data := msgspec.msgpack.encode(found.shape)) != saved:
            with contextlib.suppress(OSError):
                replace_files({str(file): data})
        return found

    def without_steps(targets: tuple[str, ...]) -> Project:
        """Returns a project that has these targets and no shaders."""
        return Project(root, (ShaderSet("settings", (), targets, emit=()),), root / "build", cache)

    try:
        shape = msgspec.msgpack.decode(saved, type=Shape)
    except msgspec.DecodeError:
        return Graph(Plan(without_steps(Settings().targets), [], Files(root)))
    empty = msgspec.structs.replace(without_steps(shape.targets), dagster=shape.settings)
    return Graph(Plan(empty, [], Files(root)), shape)
