"""What cmake/ShaderAssetsConfig.cmake runs to make a C++ library of shaders, at configure and at build time.

CMake must know a library's sources when it is configured, but a set's C++ files come and go with its modules.
So CMake compiles a fixed number of translation units, and each build shares the sets' files out among them.
"""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from shader_assets.builder import Builder, BuildResult, Plan, Progress
from shader_assets.buildsystems import stamps
from shader_assets.engine.files import replace_files
from shader_assets.engine.step import Outcome
from shader_assets.errors import ConfigError, Diagnostic
from shader_assets.kinds import BANNER
from shader_assets.project.load import project_folder
from shader_assets.rebuilder import Projects
from shader_assets.tracking.links import PathResolver
from shader_assets.tracking.recorder import FOLDER

MODULE_FOLDER = Path(__file__).parent / "cmake"
_STATE = "library.json"
_LONG_AGO = 946_684_800


class Library(Struct, frozen=True):
    """The settings and the file lists of one CMake library, as stored in its `library.json`.

    CMake reads that file, and configures again when it changes. It also keeps paths off command lines.
    """

    project: str
    out: str
    targets: tuple[str, ...]
    cache: str | None
    jobs: int | None
    gpus: bool = True
    headers: tuple[str, ...] = ()
    """The generated headers, within `out`."""
    units: tuple[str, ...] = ()
    """The C++ files that CMake compiles, within the library's own folder."""

    @property
    def options(self) -> dict[str, Any]:
        """The library's settings as `Builder` takes them."""
        return {name: getattr(self, name) for name in ("targets", "out", "cache", "jobs", "gpus")}


def configure(folder: Path, library: Library) -> None:
    """Plans the project, and lists the library's headers and translation units in `folder`'s `library.json`.

    Nothing is compiled.
    """
    builder = Builder(library.project, **library.options)
    files = [path for step in builder.select(builder.plan()) for path in step.files]
    count = max(sum(name.endswith(".cpp") for name in files), 1)
    _save(folder, structs.replace(library, units=tuple(f"units/{n}.cpp" for n in range(count))), files)


def _save(folder: Path, library: Library, files: Sequence[str]) -> None:
    """Writes the library's `library.json` in `folder`, with the `.h` files among `files` as its headers."""
    headers = tuple(sorted(name for name in files if name.endswith(".h")))
    _write_if_changed(folder / _STATE, msgspec.json.encode(structs.replace(library, headers=headers)))


def _write_if_changed(path: Path, data: bytes) -> None:
    """Writes a file unless it has these bytes already, since its time decides what is compiled."""
    if not path.is_file() or path.read_bytes() != data:
        replace_files({os.path.realpath(path): data})


def build(folder: Path, projects: Projects, *, depfile: bool) -> BuildResult:
    """Builds the shaders of the library that was configured in `folder`, and returns the result.

    Its messages have absolute paths, which an IDE can open from the build tree. On success it also writes the
    translation units, and with `depfile` the stamp and its depfile.
    """
    try:
        library = msgspec.json.decode((folder / _STATE).read_bytes(), type=Library)
    except (OSError, msgspec.DecodeError) as error:
        raise ConfigError(f"cannot read {folder / _STATE}; configure the CMake project again") from error
    stamp = folder / "stamp"
    stamp.unlink(missing_ok=True)
    with (
        _absolute_paths_in_errors(project_folder(library.project)),
        projects.open(library.project, (), Progress(), **library.options) as rebuilder,
    ):
        result, planned = rebuilder.build(), rebuilder.planned
        messages = [_with_absolute_paths(message, rebuilder.builder.root) for message in result.diagnostics]
        if result.ok:
            _write_units(folder, library, rebuilder.outcomes)
            _save(folder, library, outputs := stamps.outputs(rebuilder))
        if result.ok and depfile:
            stamp.touch()
            needed = stamps.inputs(planned, _build_trees(planned))
            needed += _backdated_output_folders(folder, library, outputs)
            again = stamps.changed_during_build(rebuilder)
            target = f"{folder.name}/{stamp.name}"
            messages += stamps.write_depfile(
                folder / "stamp.d", [target], needed, stamp, again=again, cmake=True
            )
    return structs.replace(result, diagnostics=messages)


@contextlib.contextmanager
def _absolute_paths_in_errors(root: Path) -> Iterator[None]:
    """A context that gives absolute paths to an error in the settings of the project in `root`."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(_with_absolute_paths(message, root) for message in error.diagnostics) from None


def _with_absolute_paths(message: Diagnostic, root: Path) -> Diagnostic:
    """Returns a message with its file and its includes as absolute paths, given the project's folder."""
    return structs.replace(
        message,
        path=message.path and str(root / message.path),
        included_from=tuple((str(root / path), line) for path, line in message.included_from),
    )


def _write_units(folder: Path, library: Library, outcomes: Sequence[Outcome]) -> None:
    """Writes the library's translation units, which share out `#include`s of the generated `.cpp` files."""
    # Ninja does not know that this step writes the included files. Their keys make it see a change.
    records = [outcome.record for outcome in outcomes if outcome.record]
    lines = [
        f'#include "{path}"  // {key}\n'
        for record in records
        for path, key in record.files.items()
        if path.endswith(".cpp")
    ]
    for index, unit in enumerate(library.units):
        _write_if_changed(folder / unit, "".join([BANNER, *lines[index :: len(library.units)]]).encode())


def _build_trees(planned: Plan) -> list[str]:
    """Returns the CMake build folders that planning came across inside the project."""
    listed = (path for kind, path in planned.files.recorder.observations if kind == FOLDER)
    return [path for path in listed if os.path.exists(os.path.join(path, "CMakeCache.txt"))]


def _backdated_output_folders(folder: Path, library: Library, outputs: Sequence[str]) -> list[str]:
    """Sets the times of the folders that hold outputs far back, and returns their real paths.

    As inputs in the depfile, they bring a deleted output back, since deleting it changes its folder's time.
    """
    within = {path.rpartition("/")[0] for path in outputs}
    found = sorted(
        {str(Path(library.out, path)) for path in within} | {str((folder / library.units[0]).parent)}
    )
    # A copy's folder may hold sources, and then its time tells of those.
    for own in (folder for folder in found if ".." not in folder.split(os.sep)):
        # Ninja takes an input that is younger than the step's start for changed.
        with contextlib.suppress(PermissionError):
            os.utime(own, (_LONG_AGO, _LONG_AGO))
    return sorted(resolved.real for resolved in map(PathResolver().resolve, found))
