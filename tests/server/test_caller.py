"""The server takes on its caller's terminal, signals and umask, and keeps nothing of the caller's."""

import gc
import io
import os
import pty
import signal
import stat
from pathlib import Path

import click
import psutil
import pytest

from shader_assets.server.call import Call
from tests.support import faults
from tests.support.projects import compute, wait_for
from tests.support.resident import ServedWorkspace


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_build_has_stopped_when_its_command_returns(project, how):
    process, gate = project.held()
    worker, _ = faults.paused(gate)
    process.send_signal(how)
    assert (process.communicate(timeout=30), process.returncode) == (("", ""), 128 + how)
    assert project.was_served and not faults.is_running(worker)


def test_a_terminal_shows_the_progress_bar(project):
    ours, theirs = pty.openpty()
    process, gate = project.held(stderr=theirs, env={"TERM": "xterm", "COLUMNS": "100"})
    os.close(theirs)
    shown = b""
    while b"Building" not in shown:
        shown += os.read(ours, 1000)
    gate.touch()
    assert process.communicate(timeout=60)[0].startswith("compiled 2 modules")
    assert b"\x1b[" in shown and project.was_served
    os.close(ours)


def test_a_wait_for_the_output_folder_is_said_at_once(project):
    first, gate = project.held(env={"SHADER_ASSETS_SERVER": "0"})
    second = project.start("build")
    assert "waiting for another build" in second.stderr.readline()
    gate.touch()
    assert (first.wait(60), second.communicate(timeout=60)[0], project.was_served) == (
        0,
        "up to date\n",
        True,
    )


def test_a_command_that_was_suspended_while_its_long_output_came_gets_it_whole(project):
    project.write(
        {"a.comp": compute(1, "".join(f"#extension GL_A{n}_{'x' * 900} : warn\n" for n in range(400)))}
    )
    process, gate = project.held()
    (client := psutil.Process(process.pid)).suspend()
    try:
        gate.touch()
        wait_for((project.out / "vulkan1.3/shaders_spirv.h").exists)
        # The server turns to another build once it has given up on sending.
        other = ServedWorkspace(project.top / "other", project.servers).write({"c.comp": compute()})
        wait_for(lambda: other.cli("build").returncode == 0 and other.was_served)
        client.resume()
        messages = process.communicate(timeout=60)[1]
    finally:
        process.kill()
    assert (process.returncode, messages.count("x" * 900)) == (0, 400)


def test_files_get_each_callers_umask(project):
    for size, umask in enumerate([0o022, 0o077, 0o022], 2):
        project.write({"b.comp": compute(size)}).served(umask=umask)
        assert stat.S_IMODE((project.out / "vulkan1.3/shaders/b.comp.spv").stat().st_mode) == 0o666 & ~umask


def test_it_holds_no_pipe_file_or_folder_and_no_port(project):
    reading, writing = os.pipe()
    project.served(pass_fds=[writing])
    os.close(writing)
    assert os.read(reading, 1) == b""
    os.close(reading)
    for process in (server := project.servers.process(), *server.children(recursive=True)):
        held = [process.cwd(), *(file.path for file in process.open_files())]
        assert not [path for path in held if Path(path).is_relative_to(project.top)]
        assert process.net_connections("inet") == []
    assert not list(project.cache.glob("workers-*"))


def test_only_its_owner_can_reach_it(project):
    project.served()
    (address,) = project.servers.addresses()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (address.parent, address)] == [0o700, 0o600]
    address.parent.chmod(0o755)
    assert (project.cli("build").returncode, project.was_served) == (0, False)
    address.parent.chmod(0o700)


def test_a_path_that_names_the_callers_own_stream_reaches_it(project):
    assert "far/n.h" in project.cli("build", "--depfile=/dev/stdout").stdout


def test_a_closed_pipe_ends_the_command_quietly(project):
    reading, writing = os.pipe()
    os.close(reading)
    process = project.start("build", stdout=writing)
    os.close(writing)
    assert (process.communicate(timeout=60)[1], process.returncode, project.was_served) == ("", 1, True)


def test_starting_it_gives_no_warning(project):
    assert project.served(env={"PYTHONWARNINGS": "default"}).stderr == ""


def test_a_commands_output_is_not_kept_after_it():
    def streams():
        return sum(isinstance(each, io.TextIOWrapper) for each in gc.get_objects())

    before = streams()
    for line in "one", "two":
        call = Call(None, ([], os.getcwd(), dict(os.environ), (False, False)))
        with call.in_place_of_client():
            click.echo(line)
        assert b"".join(data for _, data in call.output) == f"{line}\n".encode()
    assert streams() <= before


def test_a_full_disk_for_temporary_files_means_no_server(project):
    code = "from shader_assets.server import address; address._ROOM_BYTES = 2**70\n"
    project.command = (*project.command[:-1], code + project.command[-1])
    assert (project.cli("build").returncode, project.was_served, project.servers.addresses()) == (
        0,
        False,
        [],
    )
