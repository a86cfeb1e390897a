"""The installer's child process, which downloads a tool into `WORK/tool`, for later use at `DESTINATION`.

    fetch.py WORK DESTINATION conda_packages LOCK_FILE
    fetch.py WORK DESTINATION wheel_files REQUIREMENT PYTHON_VERSION PREFIX...

It has a process of its own because rattler's threads cannot be stopped in any other way, and because pip
can only be run as a program. It ends when its standard input closes, so it never outlives its parent.
It gives the reason for a failure on standard error.
"""

import os
import runpy
import sys
import threading
import tomllib
import zipfile
from pathlib import Path

from shader_assets import limits
from shader_assets.base import processes


def _heartbeat() -> None:
    """Tells the installer that the download is making progress, by a byte on standard output."""
    os.write(1, b".")


def conda_packages(work: Path, destination: Path, lock_file: str) -> None:
    """Installs the conda packages of a lock file, such as `lock.toml`, into `work/tool`.

    If the file lists this platform's packages, exactly those are taken, and checked against its hashes.
    Otherwise its `specs` are solved against the channel. Mirrors, proxies and credentials come from rattler's
    own configuration files.
    """
    import asyncio

    import rattler

    lock = tomllib.loads(Path(lock_file).read_text())
    config = rattler.Config.load_from_default_locations("shader-assets")
    channel, subdir = rattler.Channel(lock["channel"]), str(rattler.Subdir.current())

    def record(file: str, sha256: str) -> rattler.RepoDataRecord:
        """Returns rattler's record for a locked package, from its file name `name-version-build.conda`."""
        name, version, build = file.removesuffix(".conda").rsplit("-", 2)
        package = rattler.PackageRecord(
            name, version, rattler.BuildString(build), 0, subdir, sha256=bytes.fromhex(sha256)
        )
        return rattler.RepoDataRecord(package, file, f"{channel.base_url}{subdir}/{file}", channel.base_url)

    class Reporter(rattler.InstallerReporter):
        def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
            """Signals that the installation is still alive, whenever rattler reports more of a download."""
            _heartbeat()  # A package is unpacked as it arrives, so its files may not grow for a long time.

    _heartbeat()
    if subdir in lock["files"]:
        records = [record(file, sha256) for file, sha256 in lock["files"][subdir].items()]
    else:
        gateway = rattler.Gateway.from_config(config, cache_dir=work / "index")
        system = rattler.VirtualPackage.detect()
        records = asyncio.run(
            rattler.solve([channel], lock["specs"], gateway=gateway, virtual_packages=system)
        )
    asyncio.run(
        rattler.install(
            records,
            work / "tool",
            cache_dir=work / "packages",
            alternative_target_prefix=destination,
            show_progress=False,
            config=config,
            reporter=Reporter(),  # type: ignore[abstract]  # the other hooks do nothing by default
        )
    )


def wheel_files(work: Path, _destination: Path, requirement: str, python: str, *prefixes: str) -> None:
    """Downloads a wheel with the user's own pip settings, and unpacks some of its files into `work/tool`.

    `requirement` is a line of a requirements file, with a hash, and `python` the version that the wheel is
    for. Each file's path loses its first folder, and the file is kept if the rest starts with one of
    `prefixes`.
    """
    (work / "wanted.txt").write_text(requirement)
    sys.argv[1:] = ["download", "-qq", "--no-input", "--no-cache-dir", "--disable-pip-version-check"]
    sys.argv += ["--retries=1", f"--timeout={limits.SILENT_SECONDS}", f"--python-version={python}"]
    sys.argv += ["--no-deps", "--only-binary=:all:", "--require-hashes"]
    sys.argv += [f"--requirement={work / 'wanted.txt'}", f"--dest={work}"]
    try:
        runpy.run_module("pip", run_name="__main__")  # Here, so that it ends with this process.
    except SystemExit as ended:
        if ended.code:
            raise
    with zipfile.ZipFile(next(work.glob("*.whl"))) as archive:
        for member in archive.infolist():
            member.filename = member.filename.partition("/")[2]
            if member.filename.startswith(prefixes):
                archive.extract(member, work / "tool")


def _end_with_parent(pipe: int) -> None:
    """Waits until the pipe from the installer closes, as it does when that dies, and ends this process."""
    os.read(pipe, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, args=[processes.take_standard_input()], daemon=True).start()
    work, destination, source, *arguments = sys.argv[1:]
    try:
        globals()[source](Path(work), Path(destination), *arguments)
    except Exception as error:  # rattler's errors share no base class
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # rattler's threads may still call into Python, which an orderly exit would not survive.
