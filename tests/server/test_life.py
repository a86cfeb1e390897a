"""When a server starts and ends, and that no build fails because of it."""

import shutil

import psutil
import pytest

import shader_assets
from shader_assets.toolchain import install
from tests.support import faults
from tests.support.projects import compute, wait_for
from tests.support.resident import ServedWorkspace


def with_settings(project, code):
    """Returns the variables under which a server runs `code` first."""
    text = f"import sys\nif 'serve(' in ' '.join(sys.orig_argv):\n    {code}\n"
    project.write({"../site/sitecustomize.py": text})
    return {"PYTHONPATH": str(project.top / "site")}


@pytest.mark.parametrize(
    ("options", "variables"),
    [
        (["--no-server"], {}),
        ([], {"SHADER_ASSETS_SERVER": "0"}),
        ([], {"SHADER_ASSETS_SERVER": "", "CI": "true"}),
        ([], {"VK_DRIVER_FILES": "drivers/mine.json"}),
    ],
)
def test_it_is_not_started_in_ci_when_turned_off_or_with_a_relative_path(project, options, variables):
    assert project.cli("build", *options, env=variables).returncode == 0
    assert (project.was_served, project.servers.addresses()) == (False, [])


def test_the_first_build_starts_it_and_stop_ends_it_with_its_workers(project):
    project.served(env={"SHADER_ASSETS_SERVER": "", "CI": ""})
    family = [server := project.servers.process(), *server.children()]
    assert project.cli("stop").stdout == "stopped the server\n"
    wait_for(lambda: not any(faults.is_running(each.pid) for each in family))
    assert (len(family) > 1, project.servers.addresses()) == (True, [])
    assert project.cli("stop").stdout == "no server is running\n"


def test_a_busy_server_leaves_a_build_to_its_own_process(project):
    first, gate = project.held()
    other = ServedWorkspace(project.top / "other", project.servers).write({"c.comp": compute()})
    assert (other.cli("build").returncode, other.was_served) == (0, False)
    gate.touch()
    assert (first.communicate(timeout=60)[1], first.returncode, project.was_served) == ("", 0, True)


def test_a_build_outlives_its_server_and_the_next_starts_another(project):
    process, gate = project.held()
    (server := project.servers.process()).kill()
    gate.touch()
    printed, messages = process.communicate(timeout=120)
    assert (process.returncode, messages, printed.count("\n"), project.was_served) == (0, "", 1, False)
    assert project.outputs() == project.clean_outputs()
    project.served()
    assert project.servers.ids() != [server.pid]


def test_a_killed_client_takes_its_build_along(project):
    process, gate = project.held()
    worker, _ = faults.paused(gate)
    process.kill()
    process.communicate()
    wait_for(lambda: not faults.is_running(worker))
    gate.touch()
    assert project.cli("build").returncode == 0
    assert project.outputs() == project.clean_outputs()


@pytest.mark.posix
def test_a_stuck_server_is_killed_and_gives_up_the_output_folder(project):
    process, gate = project.held()
    (server := project.servers.process()).suspend()
    gate.touch()
    assert (process.communicate(timeout=120)[1], process.returncode) == ("", 0)
    assert not faults.is_running(server.pid)


@pytest.mark.posix
@pytest.mark.parametrize("harm", [psutil.Process.kill, psutil.Process.suspend])
def test_a_worker_that_came_to_harm_between_builds_fails_no_shader(project, harm):
    project.configure("include = ['far']\nout = '../out'\ntimeout = 4").served("-j1")
    harm(*project.servers.process().children())
    assert project.write({"b.comp": compute(9)}).served("-j1").stderr == ""
    assert project.workgroup("b.comp") == 9


@pytest.mark.posix
def test_it_ends_when_the_package_changes(project):
    package = project.top / "site/shader_assets"
    shutil.copytree(shader_assets.__path__[0], package)
    variables = {"PYTHONPATH": str(package.parent)}
    project.served(env=variables)
    server, file = project.servers.process(), package / "cli/progress.py"
    file.write_text(file.read_text().replace('"up to date"', '"all done"').replace('"wrote"', '"made"'))
    done = project.write({"b.comp": compute(2)}).cli("build", env=variables)
    assert ("made" in done.stdout, project.was_served) == (True, False)
    wait_for(lambda: not faults.is_running(server.pid))
    assert project.served(env=variables).stdout == "all done\n"


@pytest.mark.posix
def test_it_ends_when_a_tool_changes(project):
    def install_glslang(size):
        project.write({"../glslang": f'#!/bin/sh\nexec {install.program("glslang")} -DM={size} "$@"\n'})
        (project.top / "glslang").chmod(0o755)

    install_glslang(2)
    project.configure("out = '../out'\ninclude = ['far']\ntools.glslang = '../glslang'")
    project.write({"b.comp": compute("M")}).served()
    server = project.servers.process()
    install_glslang(3)
    assert (project.cli("build").returncode, project.workgroup("b.comp")) == (0, 3)
    wait_for(lambda: not faults.is_running(server.pid))


@pytest.mark.posix
@pytest.mark.parametrize(
    "code",
    [
        "from shader_assets.server import main; main.IDLE_SECONDS = 2",
        "from shader_assets.server import health; health.SERVER_BYTES = 2**20",
    ],
)
def test_it_ends_when_it_has_been_idle_or_has_grown_too_large(project, code):
    project.served(env=with_settings(project, code))
    wait_for(lambda: not any(project.servers.folder.glob("*/*")))


@pytest.mark.posix
def test_workers_that_have_grown_too_large_are_ended(project):
    code = "from shader_assets.server import health; health.WORKER_BYTES = 2**20"
    project.served(env=(variables := with_settings(project, code)))
    wait_for(lambda: not project.servers.process().children())
    assert project.write({"b.comp": compute(2)}).served(env=variables).returncode == 0


@pytest.mark.posix
def test_a_server_that_cannot_start_costs_no_build(project):
    done = project.cli("build", env=with_settings(project, "import os; os._exit(1)"))
    assert (done.returncode, done.stderr, project.was_served) == (0, "", False)


@pytest.mark.posix
def test_a_client_waits_for_an_address_that_is_refused_at_first_as_on_windows(project):
    code = """
from shader_assets.server import channel
def connect(address, real=channel.connect, errors=[PermissionError, FileNotFoundError]):
    if errors:
        raise errors.pop()
    return real(address)
channel.connect = connect
"""
    project.write({"../site/sitecustomize.py": code}).served(env={"PYTHONPATH": str(project.top / "site")})


@pytest.mark.posix
def test_only_the_latest_projects_keep_their_workers(project):
    for number in range(4):
        other = ServedWorkspace(project.top / f"other{number}", project.servers)
        other.write({"c.comp": compute(number + 1)}).served("-j1")
    assert len(project.servers.process().children()) == 2


@pytest.mark.posix
def test_only_the_latest_servers_stay(project):
    project.served(env={"PYTHONHASHSEED": "0"})
    first = project.servers.process()
    for seed in "1234":
        project.served(env={"PYTHONHASHSEED": seed})
    wait_for(lambda: not faults.is_running(first.pid))
    assert len(project.servers.ids()) == 4


@pytest.mark.posix
def test_a_server_that_has_run_out_of_descriptors_costs_no_build(project):
    code = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (14, 14))"
    done = project.cli("build", env=with_settings(project, code))
    assert (done.returncode, done.stderr, project.was_served) == (0, "", False)


@pytest.mark.posix
def test_it_leaves_the_download_of_slang_to_the_command(project):
    code = "from shader_assets.toolchain import slang_wheel; slang_wheel.VERSION = '0'"
    project.write({"c.slang": '[shader("compute")] [numthreads(1, 1, 1)] void main() {}'})
    done = project.cli("build", env=with_settings(project, code) | {"PIP_NO_INDEX": "1"})
    assert (done.returncode, done.stderr, project.was_served) == (0, "", False)


@pytest.mark.posix
def test_stop_leaves_no_file_after_the_last_worker_has_crashed(project):
    project.configure("out = '../out'\n" + faults.rule("b.comp", "crash"))
    assert "crashed" in project.served("-j1", "--select", "b.comp").stderr
    project.cli("stop")
    assert not list(project.servers.folder.glob("*/*"))
