"""Downloads that stall, crawl or are interrupted, from a channel on this machine."""

import hashlib
import io
import itertools
import json
import signal
import subprocess
import sys
import tarfile
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest
from filelock import FileLock, Timeout

from shader_assets.errors import ToolchainError
from shader_assets.toolchain import installer
from shader_assets.toolchain.install import download
from tests.support import faults
from tests.support.projects import compute, wait_for

TOOL = b"a tool"
BUILD_WITH_LOCK = """
import pathlib, sys
from shader_assets import cli
from shader_assets.toolchain import install
install.LOCK = pathlib.Path(sys.argv.pop())
cli.main()
"""


def _tar_zst(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, data in files.items():
            (entry := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    tar = buffer.getvalue()
    # A Zstandard frame of one block that is not compressed.
    return b"\x28\xb5\x2f\xfd\x00\x38" + (len(tar) << 3 | 1).to_bytes(3, "little") + tar


def _package():
    index = {"name": "tool", "version": "1", "build": "0", "build_number": 0}
    paths = {"paths_version": 1, "paths": [{"_path": "bin/tool", "path_type": "hardlink"}]}
    info = {"info/index.json": json.dumps(index).encode(), "info/paths.json": json.dumps(paths).encode()}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("info-tool-1-0.tar.zst", _tar_zst(info))
        archive.writestr("pkg-tool-1-0.tar.zst", _tar_zst({"bin/tool": TOOL}))
    return buffer.getvalue()


PACKAGE = _package()


class Channel(BaseHTTPRequestHandler):
    def do_GET(self):
        server, manner = self.server, self.server.manner  # A test may change it once it has been asked.
        server.requests.append(self.path)
        server.asked.set()
        if manner == "quick" and not self.path.endswith(".conda"):
            return self.send_index()
        if manner != "silent":
            self.send_response(200)
            self.send_header("Content-Length", str(len(PACKAGE)))
            self.end_headers()
            for start in range(0, 1000 if manner == "halting" else len(PACKAGE), 1000):
                self.wfile.write(PACKAGE[start : start + 1000])
                time.sleep(0.12 if manner == "slow" else 0)
        return server.over.wait()

    def send_index(self):
        if not self.path.endswith("repodata.json"):
            return self.send_error(404)
        record = {"name": "tool", "version": "1", "build": "0", "build_number": 0, "depends": []}
        packages = {"tool-1-0.conda": record} if "noarch" not in self.path else {}
        self.send_response(200)
        self.end_headers()
        return self.wfile.write(json.dumps({"packages.conda": packages}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def channel(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Channel) as server:
        server.asked, server.over, server.lock = threading.Event(), threading.Event(), tmp_path / "lock.toml"
        server.requests = []
        server.lock.write_text(
            f'channel = "http://127.0.0.1:{server.server_port}/channel"\nspecs = ["tool"]\n'
            f'files.linux-64."tool-1-0.conda" = "{hashlib.sha256(PACKAGE).hexdigest()}"\n'
        )
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()


@pytest.mark.parametrize(
    ("manner", "platform"), [("silent", "linux-64"), ("halting", "linux-64"), ("silent", "one-that-solves")]
)
def test_a_stalled_download_is_an_error_and_leaves_nothing(channel, tmp_path, manner, platform):
    channel.manner = manner
    channel.lock.write_text(channel.lock.read_text().replace("linux-64", platform))
    with pytest.raises(ToolchainError, match=r"cannot install .*: the download made no progress for 0\.4 s"):
        download(channel.lock, tmp_path / "home/tools", patience=0.4)
    assert list((tmp_path / "home").iterdir()) == []


def test_a_slow_download_finishes(channel, tmp_path):
    channel.manner = "slow"
    download(channel.lock, tmp_path / "home/tools", patience=1.5)
    assert (tmp_path / "home/tools/bin/tool").read_bytes() == TOOL


@pytest.mark.parametrize("platform", ["linux-64", "one-that-solves"])
def test_packages_come_from_the_mirror_that_rattler_is_configured_with(
    channel, tmp_path, monkeypatch, platform
):
    channel.manner, address = "quick", f"http://127.0.0.1:{channel.server_port}"
    channel.lock.write_text(channel.lock.read_text().replace("linux-64", platform))
    (tmp_path / "config.toml").write_text(f'mirrors."{address}/channel" = ["{address}/mirror"]')
    monkeypatch.setenv("RATTLER_HOME", str(tmp_path))
    download(channel.lock, tmp_path / "home/tools")
    assert (tmp_path / "home/tools/bin/tool").read_bytes() == TOOL
    assert {path.split("/")[1] for path in channel.requests} == {"mirror"}


def test_a_mirror_with_other_bytes_is_refused(channel, tmp_path, monkeypatch):
    channel.manner, address = "quick", f"http://127.0.0.1:{channel.server_port}"
    channel.lock.write_text(channel.lock.read_text().replace(hashlib.sha256(PACKAGE).hexdigest(), "0" * 64))
    (tmp_path / "config.toml").write_text(f'mirrors."{address}/channel" = ["{address}/mirror"]')
    monkeypatch.setenv("RATTLER_HOME", str(tmp_path))
    with pytest.raises(ToolchainError, match=r"(?s)cannot install .*tool-1-0"):
        download(channel.lock, tmp_path / "home/tools")
    assert list((tmp_path / "home").iterdir()) == []


def test_a_stalled_wheel_is_an_error_and_leaves_nothing(channel, tmp_path, monkeypatch):
    channel.manner = "halting"
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    # pip is slow to start, which counts as progress here so that the stall is the download's.
    size, polls = installer._size, itertools.count(1)
    monkeypatch.setattr(
        installer, "_size", lambda work: size(work) if channel.asked.is_set() else next(polls)
    )
    wheel = f"http://127.0.0.1:{channel.server_port}/tool-1-py3-none-any.whl"
    source = ["wheel_files", f"tool @ {wheel} --hash=sha256:{'0' * 64}", "3.11", "bin"]
    with pytest.raises(
        ToolchainError, match=r"cannot install a tool .*no progress for 0\.4 s\n.*, give up\."
    ):
        installer.install("a tool", source, tmp_path / "home/tools", "give up", patience=0.4)
    assert list((tmp_path / "home").iterdir()) == []


def test_installations_into_one_folder_share_a_download(channel, tmp_path):
    channel.manner = "quick"
    with ThreadPoolExecutor() as threads:
        list(threads.map(download, [channel.lock] * 3, [tmp_path / "home/tools"] * 3))
    assert len(channel.requests) == 1
    assert (tmp_path / "home/tools/bin/tool").read_bytes() == TOOL


def test_an_installation_waits_for_another_as_long_as_that_one_makes_progress(channel, tmp_path, monkeypatch):
    other, destination, acquire = tmp_path / ".installing-other", tmp_path / "tools", FileLock.acquire
    other.mkdir()

    def acquire_after_three_timeouts(lock, *arguments, **options):
        if lock.lock_file.endswith("tools.lock") and not destination.exists():
            if (count := len(list(other.iterdir()))) < 3:
                (other / str(count)).write_text("more")
                raise Timeout(lock.lock_file)
            destination.mkdir()
        return acquire(lock, *arguments, **options)

    channel.manner = "quick"
    monkeypatch.setattr(FileLock, "acquire", acquire_after_three_timeouts)
    download(channel.lock, destination)
    assert channel.requests == []


def test_a_suspended_installation_does_not_hold_up_another(channel, tmp_path):
    channel.manner = "quick"
    with FileLock(tmp_path / ".installing-tools.lock"):
        download(channel.lock, tmp_path / "tools", patience=2)
    assert (tmp_path / "tools/bin/tool").read_bytes() == TOOL


def _downloading(channel, workspace):
    channel.manner = "halting"
    process = subprocess.Popen(
        [
            sys.executable,
            "-c",
            BUILD_WITH_LOCK,
            "build",
            workspace.write({"a.comp": compute()}).root,
            channel.lock,
        ],
        env={"SHADER_ASSETS_HOME": str(workspace.top), "PYTHONPATH": ":".join(sys.path)},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    assert channel.asked.wait(60)
    return process, [child.pid for child in psutil.Process(process.pid).children()]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_download_ends_quietly_and_leaves_nothing(channel, workspace, number):
    process, children = _downloading(channel, workspace)
    process.send_signal(number)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 128 + number
    assert list((workspace.top / "toolchain").iterdir()) == []
    assert not any(map(faults.is_running, children))


def test_the_next_download_removes_the_folder_of_a_killed_one_but_not_of_a_live_one(channel, workspace):
    process, children = _downloading(channel, workspace)
    folder = workspace.top / "toolchain"
    its_own = set(folder.iterdir())
    channel.manner = "quick"
    download(channel.lock, folder / "first")
    assert set(folder.iterdir()) == its_own | {folder / "first"}
    process.kill()
    process.communicate()
    wait_for(lambda: not any(map(faults.is_running, children)))
    download(channel.lock, folder / "second")
    assert set(folder.iterdir()) == {folder / "first", folder / "second"}
