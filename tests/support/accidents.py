"""What may happen to a scene (a test project with its outputs and cache) between builds, or during one.

An accident is a generator that takes the scene and a door, which is a way to start builds. At each `yield` a
build is compared with a clean one. It yields words of the error that the build is to end in, or nothing. Each
ends with a sound project, so junk never meets a lost ledger line or a removed shader, where it would rightly
stay.
"""

import os
import re
import shutil
import signal
from collections.abc import Callable
from dataclasses import dataclass

from tests.support.doors import DOORS, SERVED_DOORS, Watch, reported_build
from tests.support.scene import HEADERS, PROGRAM, SETTINGS, point

MID_BUILD = "-mid-build"
_NOT_WATCH = tuple(door for door in DOORS if door != "watch")


@dataclass(frozen=True)
class Accident:
    """One kind of accident: its generator, and the names of the doors at which it can happen."""

    happen: Callable
    doors: tuple[str, ...]
    shows_in_times: bool
    """Whether Make can be expected to notice."""
    mid_build: bool
    """Whether all up to its first `yield` happens while a build is paused in one of its passes."""


ACCIDENTS = {}


def _accident(*, doors=tuple(DOORS), shows_in_times=True, also_mid_build=True):
    """Returns a decorator that enters a generator in `ACCIDENTS`, by default also in a mid-build form."""

    def add(function):
        name = function.__name__.replace("_", "-")
        ACCIDENTS[name] = Accident(function, doors, shows_in_times, mid_build=False)
        if also_mid_build:
            ACCIDENTS[name + MID_BUILD] = Accident(function, doors, shows_in_times, mid_build=True)
        return function

    return add


# Edits


@_accident()
def edit_in_place(scene, door):
    """Edits a source by writing to the same file."""
    scene.edit(scene.any_source())
    yield


@_accident()
def edit_by_rename(scene, door):
    """Edits a source by renaming a new file over it, as many editors do."""
    scene.create(path := scene.any_source(), scene.edited(path))
    yield


def _edit_keeping_time(scene, path):
    """Edits a file, and sets its time of last write back."""
    before = path.stat()
    scene.edit(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@_accident(shows_in_times=False)
def edit_keeping_size_and_time(scene, door):
    """Edits a source so that neither its size nor its time of last write shows it."""
    _edit_keeping_time(scene, scene.any_source())
    yield


@_accident()
def edit_through_hard_link(scene, door):
    """Edits a source through a hard link, which gives no event in the source's folder."""
    scene.note("through its hard link, edit", path := scene.any_source())
    scene.twin(path).write_text(scene.edited(path))
    yield


@_accident()
def edit_and_revert(scene, door):
    """Edits a source, and after a build puts the old text back."""
    text = (path := scene.any_source()).read_text()
    scene.edit(path)
    yield
    scene.overwrite(path, text)
    yield


@_accident(also_mid_build=False)
def edit_reverted_while_it_builds(scene, door):
    """Edits a source, and puts the old text back in the middle of the next build."""
    text = (path := scene.any_source()).read_text()
    scene.edit(path)
    with door.held():
        scene.overwrite(path, text)
    yield


def _set(scene, key, value):
    """Gives a setting in shaders.toml another value."""
    text = re.sub(rf"(?m)^{key} = .*", f"{key} = {value}", scene.config.read_text())
    scene.overwrite(scene.config, text)
    scene.note(f"with {key} = {value}")


@_accident()
def setting_changed(scene, door):
    """Changes one setting at random."""
    text = scene.config.read_text()
    others = [(key, value) for key in SETTINGS for value in SETTINGS[key] if f"{key} = {value}\n" not in text]
    _set(scene, *scene.chance.choice(others))
    yield


def _break_and_fix(scene, path):
    """Puts an error in a file, yields a word of the message to expect, and then fixes the file."""
    fixed, word = scene.edited(path), f"broken_{scene.number()}"
    scene.overwrite(path, f"{word} = 1\n{fixed}" if path == scene.config else scene.edited(path, word))
    yield word
    scene.overwrite(path, fixed)
    yield


@_accident()
def shader_broken_and_fixed(scene, door):
    """Breaks a shader or a header, and fixes it after a build."""
    yield from _break_and_fix(scene, scene.chance.choice([scene.any_shader(), scene.any_header()]))


@_accident()
def settings_broken_and_fixed(scene, door):
    """Breaks shaders.toml, and fixes it after a build."""
    yield from _break_and_fix(scene, scene.config)


# Files and folders


@_accident()
def shader_added(scene, door):
    """Adds a shader."""
    scene.create(scene.free_shader(), scene.shader())
    yield


@_accident()
def shader_removed(scene, door):
    """Deletes a shader."""
    scene.remove(scene.any_shader())
    yield


@_accident()
def shader_renamed(scene, door):
    """Gives a shader another path."""
    scene.rename(scene.any_shader(), scene.free_shader())
    yield


@_accident()
def folder_added(scene, door):
    """Adds a folder with a shader in it, or in a folder below it."""
    folder = scene.free_name(scene.chance.choice([scene.src, *scene.folders()]))
    scene.create(folder / scene.chance.choice(["a.comp", "deep/a.comp"]), scene.shader())
    yield


@_accident()
def folder_removed(scene, door):
    """Deletes a folder of shaders."""
    scene.note("remove", folder := scene.chance.choice(scene.folders()))
    shutil.rmtree(folder)
    yield


@_accident()
def folder_renamed(scene, door):
    """Gives a folder of shaders another name."""
    scene.rename(scene.chance.choice(scene.folders()), scene.free_name(scene.src))
    yield


@_accident()
def folders_swapped(scene, door):
    """Exchanges the names of two folders."""
    aside = scene.spare.with_name("aside")
    scene.rename(scene.vendor, aside)
    scene.rename(scene.spare, scene.vendor)
    scene.rename(aside, scene.spare)
    yield


@_accident()
def names_in_other_scripts(scene, door):
    """Adds two shaders whose names differ only in letters beyond ASCII."""
    if "emit = []" in scene.config.read_text():  # Names clash as identifiers.
        _set(scene, "emit", SETTINGS["emit"][0])
    number = scene.number()
    for name in scene.chance.choice([("天空", "水面"), ("вода", "небо"), ("影\u3000", "光\u3000")]):
        scene.create(scene.src / f"{name}{number}.comp", scene.shader())
    yield


@_accident()
def header_shadows_and_stops(scene, door):
    """Adds a header that hides one later on the include path, and removes it after a build."""
    folder = scene.chance.choice([scene.root / "near", scene.held.parent])
    header = scene.create_header(folder, scene.chance.choice(HEADERS))
    yield
    scene.remove(header)
    yield


@_accident()
def folder_link_retargeted(scene, door):
    """Points a symbolic link to a folder somewhere else."""
    scene.note("retarget", scene.folder_chain.retarget(scene.chance))
    yield


@_accident()
def file_link_retargeted(scene, door):
    """Points a symbolic link to a file somewhere else."""
    scene.note("retarget", scene.file_chain.retarget(scene.chance))
    yield


# Programs


@_accident()
def program_replaced_and_put_back(scene, door):
    """Replaces a tool, and after a build puts the old one back.

    That shows whether the new program's work was cached as the old one's.
    """
    text = (program := scene.path[1] / PROGRAM).read_text()
    scene.create_program(program.parent)
    yield
    scene.create(program, text, 0o755)
    yield


@_accident(shows_in_times=False)
def program_edited_keeping_size_and_time(scene, door):
    """Edits a tool so that neither its size nor its time of last write shows it."""
    _edit_keeping_time(scene, scene.path[1] / PROGRAM)
    yield


@_accident()
def program_shadows_and_stops(scene, door):
    """Adds a tool earlier on PATH, and removes it after a build."""
    program = scene.create_program(scene.path[0])
    yield
    scene.remove(program)
    yield


@_accident(doors=_NOT_WATCH, shows_in_times=False, also_mid_build=False)
def path_changed(scene, door):
    """Changes PATH so that it leads to another copy of a tool."""
    scene.path[1] = scene.create_program(scene.outside / f"bin/{scene.number()}").parent
    yield


# The output folder


def _any_output(scene, wanted=lambda path: True):
    """Returns the absolute path of an output or a copy whose path from the output folder is `wanted`."""
    return scene.place(scene.chance.choice(sorted(filter(wanted, scene.last_good))))


def _is_copy(path):
    return path.startswith("../")


@_accident(shows_in_times=False)
def output_deleted(scene, door):
    """Deletes one output or copy."""
    scene.remove(_any_output(scene))
    yield


@_accident(shows_in_times=False)
def output_overwritten(scene, door):
    """Fills one output with junk, and half of the time sets its time of last write back."""
    path = _any_output(scene, lambda path: not _is_copy(path))
    before = path.stat()
    scene.overwrite(path, "?" * scene.chance.choice([0, 4, before.st_size]))
    if scene.chance.randrange(2):
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    yield


@_accident(shows_in_times=False)
def output_folder_deleted(scene, door):
    """Deletes the whole output folder."""
    shutil.rmtree(scene.out, ignore_errors=True)  # A watcher may be filling it again already.
    scene.users_files.clear()
    yield


def _put_users_file(scene, path):
    """Creates a file of the user's in the output folder, which every build must leave alone."""
    scene.users_files[path] = (text := f"// the user's own, {scene.number()}\n").encode()
    scene.create(scene.place(path), text)


def _remove_users_file(scene, path):
    del scene.users_files[path]
    scene.remove(scene.place(path))


def _output_stem(scene, shader):
    """Returns the path of a shader's outputs within the output folder, without variant or suffix."""
    return f"vulkan1.3/shaders/{shader.relative_to(scene.root).as_posix()}"


@_accident()
def users_file_beside_outputs(scene, door):
    """Puts a user's file among the outputs, named much like one, and deletes a shader."""
    for path in list(scene.users_files)[:-1]:
        _remove_users_file(scene, path)
    stem, own = _output_stem(scene, shader := scene.any_shader()), f"own{scene.number()}"
    places = [f"{stem}.{own}.spv", f"{stem}.{own}.json", f"{stem}.{own}", f"vulkan1.3/{own}_spirv.h"]
    _put_users_file(scene, scene.chance.choice(places))
    scene.remove(shader)
    yield


@_accident(also_mid_build=False)
def users_file_in_the_way(scene, door):
    """Puts a user's file where a new output belongs, and removes it after the build has failed."""
    settings = scene.config.read_text()
    if "'rust'" not in settings and scene.chance.randrange(2):
        path = "vulkan1.3/" + scene.chance.choice(["shaders.rs", "shaders_layout.h"])
        _put_users_file(scene, path)
        _set(scene, "emit", SETTINGS["emit"][1])
    else:
        shader = scene.src / f"n{scene.number()}.comp"
        ending = (".FOG-1" if "FOG" in settings else "") + scene.chance.choice([".spv", ".json"])
        _put_users_file(scene, path := _output_stem(scene, shader) + ending)
        scene.create(shader, scene.shader())
    yield path.rpartition("/")[2]
    _remove_users_file(scene, path)
    yield


@_accident(also_mid_build=False)
def second_project(scene, door):
    """Builds another project into the same output folder, which must be refused."""
    other, before = scene.outside / "other/project", scene.outputs()
    scene.create(other / "other.comp", "#version 450\nvoid main() {}\n")
    scene.create(other / "shaders.toml", scene.chance.choice(["", "[sets.other]\n"]))
    done = scene.cli("build", other, "-j1", "--out", scene.out)
    assert done.returncode > 0, "a second project was let into the output folder"
    assert scene.outputs() == before, "a project that was refused has changed the outputs"
    yield


@_accident(also_mid_build=False)
def out_at_a_source_folder(scene, door):
    """Builds once with `--out` at a folder of sources, which must be refused and leave nothing there."""
    folder = scene.chance.choice(scene.folders())
    before = set(folder.iterdir())
    scene.note("build with --out", folder)
    messages = scene.cli("build", "-j1", "--out", folder).stderr
    assert "cannot be built" in messages, f"no error for the sources in the output folder\n{messages}"
    assert set(folder.iterdir()) == before, "a build that was refused has written among the sources"
    scene.edit(min(folder.glob("*.comp")))
    yield


@_accident(doors=("watch",), also_mid_build=False)
def build_beside_the_watcher(scene, door):
    """Edits a source, and runs `build` while `--watch` is running."""
    scene.edit(scene.any_source())
    done = scene.cli("build", "-j1")
    assert done.returncode == 0, done.stderr
    yield


# Copies and options


def _with_copies(scene):
    """Turns `copy_to` on if it is off, and then yields for a build."""
    if "copy_to = false" in scene.config.read_text():
        _set(scene, "copy_to", scene.chance.choice(SETTINGS["copy_to"][:-1]))
        yield


@_accident()
def copies_moved(scene, door):
    """Gives `copy_to` another pattern, or turns it on or off."""
    text = scene.config.read_text()
    _set(
        scene,
        "copy_to",
        scene.chance.choice([to for to in SETTINGS["copy_to"] if f"copy_to = {to}" not in text]),
    )
    yield


@_accident(shows_in_times=False, also_mid_build=False)
def copy_replaced(scene, door):
    """Puts another module in a copy's place, as a checkout would, and then a file that is no module."""
    yield from _with_copies(scene)
    path, other = scene.chance.sample(sorted(filter(_is_copy, scene.last_good)), 2)
    scene.note("put another module at", copy := scene.place(path))
    (draft := copy.with_name(".other")).write_bytes(scene.last_good[other])
    draft.replace(copy)
    door.excuse()
    yield
    _put_users_file(scene, path)
    door.excuse()
    yield copy.name
    _remove_users_file(scene, path)
    yield


@_accident(also_mid_build=False)
def rival_for_the_copies(scene, door):
    """Builds with another macro into another output folder, which must leave the copies alone."""
    yield from _with_copies(scene)
    before, options = scene.outputs(), scene.chance.choice([[], ["--no-copies"]])
    scene.note(" ".join(["build a rival", *options]))
    done = scene.cli("build", "-j1", "--out", scene.outside / "rival", "-DEXTRA=1", *options)
    assert done.returncode == 0 if options else "belongs to the build" in done.stderr, done.stderr
    assert scene.outputs() == before, "a build into another folder has changed the copies"
    scene.edit(scene.any_shader())
    yield


@_accident(doors=_NOT_WATCH, shows_in_times=False, also_mid_build=False)
def options_changed(scene, door):
    """Edits or deletes sources, and builds with `-D`, `--select` and `--no-copies` in random combinations.

    What the options leave out must stay as it is, and the rest must equal a clean build with the same macro.
    """
    for _ in range(2):
        if len(scene.shaders()) > 2 and scene.chance.randrange(2):
            scene.remove(scene.any_shader())
        if scene.chance.randrange(2):
            scene.edit(scene.any_header())
        defines = scene.chance.choice([{}, {"EXTRA": 1}, {"EXTRA": 2}])
        only = scene.chance.choice(["", scene.any_shader().relative_to(scene.root).as_posix()])
        copies = scene.chance.randrange(2)
        options = [f"-D{name}={value}" for name, value in defines.items()]
        options += [f"--select={only}"] * bool(only) + ["--no-copies"] * (not copies)
        scene.note(" ".join(["build", *options]))
        before, clean = scene.outputs(), scene.clean.build(defines)[2] | scene.users_files
        status, messages = reported_build(scene, *options)
        assert status == 0, messages
        after = scene.outputs()
        for path in before.keys() | after.keys() | clean.keys():
            is_selected = not only or f"/{only}." in path or path not in clean
            right = clean if is_selected and (copies or not _is_copy(path)) else before
            assert after.get(path) == right.get(path), f"{path} is wrong after a build with {options}"
    yield


@_accident(doors=_NOT_WATCH, also_mid_build=False)
def report_before_the_build(scene, door):
    """Edits one shader and deletes another, and runs a command that reports, which must change no file."""
    scene.remove(scene.any_shader())
    scene.edit(scene.any_shader())
    before, command = scene.outputs(), scene.chance.choice(["report", "explain"])
    scene.note(command)
    done = scene.cli(command, "-j1", "--json", *scene.chance.choice([[], ["-DEXTRA=1"], ["--no-copies"]]))
    assert done.returncode == 0, done.stderr
    assert scene.outputs() == before, f"{command} has changed the outputs"
    yield


# Links and read-only folders


@_accident(also_mid_build=False)
def output_behind_a_link(scene, door):
    """Moves a module or a copy away and leaves a link in its place, through which an edit must be written."""
    link = _any_output(scene, lambda path: path.endswith(".spv"))
    scene.note("make a link of", link)
    point(link, moved := shutil.copy(link, scene.outside / "moved.spv"))
    scene.edit(scene.config)
    yield
    assert link.is_symlink(), f"the link {link} has been replaced"
    os.replace(moved, link)
    scene.edit(scene.config)
    yield


@_accident(doors=_NOT_WATCH, shows_in_times=False, also_mid_build=False)
def outputs_behind_a_link(scene, door):
    """Moves a target's outputs or copies into the project, leaves a link, and later deletes both."""
    link = _any_output(scene, lambda path: "vulkan1.3/" in path and "/held.comp." in path).parent
    scene.rename(link, moved := scene.root / "moved")
    point(link, moved)
    if scene.chance.randrange(2):
        scene.edit(scene.any_header())
    yield
    scene.remove(scene.any_shader())
    yield
    for path in [path for path in scene.users_files if scene.place(path).is_relative_to(link)]:
        _remove_users_file(scene, path)
    scene.remove(link)
    shutil.rmtree(moved)  # Moved back, copies could not be told from the user's own modules, and would stay.
    door.excuse()
    yield


@_accident(also_mid_build=False)
def linked_shader_out_of_reach(scene, door):
    """Adds a link to a shader, and takes that file away for one build, whose outputs must stay."""
    point(
        link := scene.root / "linked.comp",
        target := scene.create(scene.outside / "drive/a.comp", scene.shader()),
    )
    yield
    scene.rename(target, away := target.with_name("away"))
    yield "leads to no file"
    scene.rename(away, target)
    scene.remove(link)
    yield


@_accident(also_mid_build=False)
def folder_read_only(scene, door):
    """Edits or deletes a shader while the folder of its outputs or copies is read-only for one build."""
    own = f"/{(shader := scene.any_shader()).relative_to(scene.root).as_posix()}."
    folder = _any_output(scene, lambda path: own in path).parent
    scene.note("make read-only", folder)
    folder.chmod(0o555)
    try:
        if scene.chance.randrange(2):
            scene.edit(shader)
            yield "cannot write"
        else:
            scene.remove(shader)
            gone = [path for path in scene.last_good if own in path and scene.place(path).parent != folder]
            scene.last_good = {path: data for path, data in scene.last_good.items() if path not in gone}
            yield "cannot remove"
    finally:
        folder.chmod(0o755)
    yield


# The ledger and the cache. Their loss shows only when there is work, so each comes with some.


def _flip_bits(scene, path, places):
    """Flips bits of a file in place. `places` has the offset of a byte and the number of a bit for each."""
    with path.open("r+b", buffering=0) as file:
        for place, bit in places:
            if byte := os.pread(file.fileno(), 1, place):
                os.pwrite(file.fileno(), bytes([byte[0] ^ 1 << bit]), place)
    scene.note("flip bits in", path)


def _any_bits(scene, size, count):
    """Returns `count` random places for `_flip_bits`, in a file of this size.

    It draws as often whatever the size is, so that a seed gives the same steps each time.
    """
    return [(int(scene.chance.random() * size), scene.chance.randrange(8)) for _ in range(count)]


def _ledger(scene):
    return scene.out / ".shader-assets/.ledger"


def _work_for_the_ledger(scene, door, removed):
    """Deletes the shader `removed` and edits another, so that the next build needs its ledger."""
    scene.remove(removed)
    scene.edit(scene.any_shader())
    yield
    if isinstance(door, Watch):
        # Its outputs are right a moment before its ledger is. One more build shows that this one has ended.
        scene.edit(scene.any_shader())
        yield


@_accident()
def ledger_lines_lost(scene, door):
    """Removes lines from the ledger, among them those of a shader that is then deleted."""
    shader, lines = scene.any_shader(), _ledger(scene).read_bytes().splitlines(keepends=True)
    lost = {int(scene.chance.random() * len(lines)) for _ in range(2)}
    name = _output_stem(scene, shader).encode()
    kept = [line for index, line in enumerate(lines) if index not in lost and name not in line]
    _ledger(scene).write_bytes(b"".join(kept))
    yield from _work_for_the_ledger(scene, door, shader)


@_accident()
def ledger_bits_flipped(scene, door):
    """Flips random bits in the ledger."""
    size = (ledger := _ledger(scene)).stat().st_size
    _flip_bits(scene, ledger, _any_bits(scene, size, scene.chance.choice([1, 10, 40])))
    yield from _work_for_the_ledger(scene, door, scene.any_shader())


@_accident()
def ledger_deleted(scene, door):
    """Deletes the ledger."""
    scene.remove(_ledger(scene))
    yield from _work_for_the_ledger(scene, door, scene.any_shader())


def _stored(scene):
    """Returns the cache's file and its bytes. A watcher whose cache was deleted may have made no new one."""
    store = scene.cache / "cache.sqlite"
    return store, store.read_bytes() if store.exists() else b""


@_accident()
def cache_schema_damaged(scene, door):
    """Damages the definition of the cache's table."""
    store, data = _stored(scene)
    if data:
        _flip_bits(scene, store, [(found.start() + 2, 7) for found in re.finditer(b"TABLE", data)])
    scene.edit(scene.any_header())
    yield


@_accident()
def cache_damaged(scene, door):
    """Cuts the cache's file short, or flips random bits in it."""
    store, data = _stored(scene)
    places, cut = _any_bits(scene, len(data), 30), scene.chance.randrange(3) == 0
    if data and cut:
        scene.note("cut short", store)
        os.truncate(store, len(data) // 2)
    elif data:
        _flip_bits(scene, store, places)
    scene.edit(scene.any_header())
    yield


@_accident()
def cache_deleted(scene, door):
    """Deletes the cache folder."""
    shutil.rmtree(scene.cache, ignore_errors=True)
    scene.edit(scene.any_header())
    yield


# The build server


_at_a_server = _accident(doors=SERVED_DOORS, also_mid_build=False)


@_at_a_server
def server_killed_while_idle(scene, door):
    """Kills the server between two builds."""
    door.kill_server()
    scene.edit(scene.any_source())
    yield


@_at_a_server
def worker_killed_while_idle(scene, door):
    """Kills the server's workers between two builds, after a build that starts some if there are none."""
    if not door.kill_workers():
        scene.edit(scene.held)
        yield
        door.kill_workers()
    scene.edit(scene.any_header())
    yield


def _lose_server(scene, door, end_it):
    """Calls `end_it` in the middle of a build, which must succeed all the same."""
    scene.edit(scene.any_header())
    with door.held(right_status=0):
        end_it()
    wrong = scene.clean.expected().differences(scene.outputs())
    assert not wrong, f"the build that lost its server is wrong: {wrong}"
    yield


@_at_a_server
def server_killed_while_it_builds(scene, door):
    """Kills the server in the middle of a build."""
    yield from _lose_server(scene, door, door.kill_server)


@_at_a_server
def server_stopped_while_it_builds(scene, door):
    """Runs `shader-assets stop` in the middle of a build."""
    yield from _lose_server(scene, door, lambda: scene.cli("stop").check_returncode())


@_at_a_server
def client_killed_while_it_builds(scene, door):
    """Kills the command in the middle of its build."""
    scene.edit(scene.any_header())
    door.signal_client(signal.SIGKILL)
    yield


@_at_a_server
def client_interrupted_while_it_builds(scene, door):
    """Presses Ctrl-C in the middle of a build."""
    scene.edit(scene.any_header())
    door.signal_client(signal.SIGINT)
    yield


@_at_a_server
def build_without_the_server(scene, door):
    """Makes a change, builds it with `--no-server`, and mostly takes it back before the server sees it."""
    text = (source := scene.any_source()).read_text()
    added = scene.chance.randrange(2) and scene.create(scene.free_shader(), scene.shader())
    if not added:
        scene.edit(source)
    status, messages = reported_build(scene, "--no-server")
    assert status == 0, messages
    if scene.chance.randrange(4):
        scene.remove(added) if added else scene.overwrite(source, text)
    yield


@_at_a_server
def four_clients_at_once(scene, door):
    """Makes a change, and starts four builds of it. Sometimes they also race to start the server."""
    if scene.chance.randrange(3) == 0:
        door.kill_server()
    for error in scene.chance.choice([edit_in_place, shader_renamed, shader_broken_and_fixed])(scene, door):
        door.judge_crowd(scene.clean.expected(error), 4)
        yield error
