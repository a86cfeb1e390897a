"""What cmake/ShaderAssetsConfig.cmake runs to make a C++ library of shaders, at configure and at build time.

CMake must know a library's sources when it is configured, but a set's C++ files come and go with its modules.
So CMake compiles a fixed number of translation units, and each build shares the sets' files out among them.
"""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from shader_assets.builder import Builder, BuildResult, Plan, Progress
from shader_assets.buildsystems import cmake_choices, stamps
from shader_assets.engine.files import Files, replace_files
from shader_assets.engine.step import Outcome, Step
from shader_assets.errors import ConfigError, Diagnostic
from shader_assets.kinds import BANNER, HEADER
from shader_assets.project.load import profile_names, project_folder
from shader_assets.rebuilder import Projects
from shader_assets.tracking.links import PathResolver
from shader_assets.tracking.recorder import FOLDER

MODULE_FOLDER = Path(__file__).parent / "cmake"
_STATE = "library.json"
_ANY = "*"
_LISTED = (".h", ".pack")
"""The outputs that CMake is told of."""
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
    profile: str = ""
    defines: str = ""
    """`PROFILE` and `DEFINES` as CMakeLists.txt has them, with any generator expressions."""
    headers: dict[str, tuple[str, ...]] = {}
    """The headers and packs, by the value of `PROFILE` in lower case, and `*` for any other.

    Their paths start at `out`, or are absolute.
    """
    units: tuple[str, ...] = ()
    """The C++ files that CMake compiles, within the library's own folder."""

    @property
    def options(self) -> dict[str, Any]:
        """The library's settings as `Builder` takes them."""
        plain = {name: getattr(self, name) for name in ("targets", "out", "cache", "jobs", "gpus", "profile")}
        return plain | {"defines": cmake_choices.macros(self.defines)}

    def profiles(self) -> dict[str, str]:
        """Returns the profile for each key of `headers`. Raises ConfigError."""
        if not cmake_choices.is_expression(self.profile):
            return {_ANY: self.profile}
        return {_ANY: ""} | cmake_choices.profiles(profile_names(Files(project_folder(self.project))))


def configure(folder: Path, library: Library) -> None:
    """Plans the project, and lists the library's headers and translation units in `folder`'s `library.json`.

    Nothing is compiled. If `PROFILE` has yet to be evaluated, it plans every profile, and leaves the error of
    a single one to the configuration that builds it.
    """
    profiles, errors, files = library.profiles(), [], dict[str, list[str]]()
    defines = "" if cmake_choices.is_expression(library.defines) else library.defines
    for profile in dict.fromkeys(profiles.values()):
        builder = Builder(
            library.project, **structs.replace(library, profile=profile, defines=defines).options
        )
        try:
            steps = builder.select(builder.plan())
            files[profile] = _files(library.out, ((step, step.files) for step in steps))
        except ConfigError as error:
            errors.append(error)
    if not files:
        raise errors[0]
    count = max(
        1,
        *(
            sum(name.endswith(".cpp") and not os.path.isabs(name) for name in names)
            for names in files.values()
        ),
    )
    library = structs.replace(library, units=tuple(f"units/{n}.cpp" for n in range(count)))
    _save(folder, library, {key: files.get(profile, ()) for key, profile in profiles.items()})


def _files(out: str, by_step: Iterable[tuple[Step, Iterable[str]]]) -> list[str]:
    """Returns the paths of some steps' files from the output folder `out`, but whole for `header_to`'s.

    Those stay where they are, whichever configuration's output folder the build has.
    """
    real = os.path.realpath(out)
    return [
        Path(os.path.normpath(os.path.join(real, path))).as_posix() if step.kind is HEADER else path
        for step, paths in by_step
        for path in paths
    ]


def _save(folder: Path, library: Library, files: Mapping[str, Sequence[str]]) -> None:
    """Writes the library's `library.json` in `folder`. Headers and packs replace those of their keys."""
    headers = library.headers | {
        key: tuple(sorted(name for name in names if name.endswith(_LISTED) or os.path.isabs(name)))
        for key, names in files.items()
    }
    _write_if_changed(folder / _STATE, msgspec.json.encode(structs.replace(library, headers=headers)))


def _write_if_changed(path: Path, data: bytes) -> None:
    """Writes a file unless it has these bytes already, since its time decides what is compiled."""
    if not path.is_file() or path.read_bytes() != data:
        replace_files({os.path.realpath(path): data})


def _stored(folder: Path) -> Library:
    """Returns the library that was configured in `folder`. Raises ConfigError."""
    try:
        return msgspec.json.decode((folder / _STATE).read_bytes(), type=Library)
    except (OSError, msgspec.DecodeError) as error:
        raise ConfigError(f"cannot read {folder / _STATE}; configure the CMake project again") from error


def settings(folder: Path, configuration: str) -> dict[str, Any]:
    """Returns the arguments of a `Builder` that builds what CMake does for the library in `folder`.

    `configuration` matters only if the library differs between configurations. Raises ConfigError.
    """
    if not (folder / _STATE).exists():
        raise ConfigError(f"{folder} is not the folder of a CMake library, such as build/shaders.shaders")
    library = _stored(folder)
    if cmake_choices.is_expression(f"{library.profile} {library.defines}"):
        files = {file.parent.name: file for file in sorted(folder.glob("configurations/*/evaluated.txt"))}
        file = files.get(configuration, folder / "evaluated.txt")
        if not file.exists():
            remedy = f"choose one of {', '.join(files)}" if files else "configure the CMake project again"
            raise ConfigError(f"{folder} has no configuration {configuration}; {remedy}")
        library, _, _ = _as_evaluated(folder, library, file)
    return {"project": library.project, **library.options}


def _as_evaluated(folder: Path, library: Library, file: Path) -> tuple[Library, str, list[Diagnostic]]:
    """Returns the library as one configuration builds it, its key in `headers`, and notes for the user.

    CMake has written the configuration's name to `file`, and the values of `PROFILE` and `DEFINES` there.
    """
    configuration, value, defines = file.read_text(encoding="utf-8").split("\n", 2)
    profiles, profile, notes = library.profiles(), value, []
    key = value.lower() if value.lower() in profiles else _ANY
    # A name that the user has spelled out must exist. One of CMake's own need not.
    if cmake_choices.is_expression(library.profile) and value.lower() == configuration.lower():
        profile = profiles[key]
        if profile.lower() != value.lower():
            text = f"there is no profile {value}, so the shaders are built with {profile or 'none'}"
            notes.append(Diagnostic(text, level="note"))
    out = library.out if file.parent == folder else os.path.join(library.out, configuration)
    return structs.replace(library, profile=profile, defines=defines, out=out), key, notes


def build(folder: Path, projects: Projects, evaluated: Path | None = None, *, depfile: bool) -> BuildResult:
    """Builds the shaders of the library that was configured in `folder`, and returns the result.

    Its messages have absolute paths, which an IDE can open from the build tree. On success it also writes the
    translation units, and with `depfile` the stamp and its depfile. `evaluated` is the file with the values
    of any generator expressions, and those files then go beside it.
    """
    stored = _stored(folder)
    own = evaluated.parent if evaluated else folder
    stamp = own / "stamp"
    stamp.unlink(missing_ok=True)
    library, key, messages = _as_evaluated(folder, stored, evaluated) if evaluated else (stored, _ANY, [])
    with (
        _absolute_paths_in_errors(project_folder(library.project)),
        projects.open(library.project, (), Progress(), **library.options) as rebuilder,
    ):
        result, planned = rebuilder.build(), rebuilder.planned
        messages += [_with_absolute_paths(message, rebuilder.builder.root) for message in result.diagnostics]
        if result.ok:
            _write_units(own, library, rebuilder.outcomes)
            made = ((outcome.step, outcome.record.files) for outcome in rebuilder.outcomes if outcome.record)
            _save(folder, stored, {key: _files(library.out, made)})
        if result.ok and depfile:
            stamp.touch()
            needed = stamps.inputs(planned, _build_trees(planned))
            needed += _backdated_output_folders(own, library, stamps.outputs(rebuilder))
            again = stamps.changed_during_build(rebuilder)
            target = stamp.relative_to(folder.parent).as_posix()
            messages += stamps.write_depfile(
                own / "stamp.d", [target], needed, stamp, again=again, cmake=True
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
    records = [outcome.record for outcome in outcomes if outcome.record and outcome.step.kind is not HEADER]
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
