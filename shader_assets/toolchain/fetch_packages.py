"""A program that installs a lock file's packages into `WORK/prefix`, for use at `DESTINATION`.

    fetch_packages.py LOCK WORK DESTINATION

It has a process of its own because rattler's threads cannot be stopped in any other way. At each sign of
progress it prints how many packages are done, and of how many. It ends when its standard input closes.
"""

import asyncio
import os
import sys
import threading
import tomllib
from pathlib import Path

import rattler


def _record(channel: rattler.Channel, subdir: str, file: str, sha256: str) -> rattler.RepoDataRecord:
    name, version, build = file.removesuffix(".conda").rsplit("-", 2)
    package = rattler.PackageRecord(
        name, version, rattler.BuildString(build), 0, subdir, sha256=bytes.fromhex(sha256)
    )
    return rattler.RepoDataRecord(package, file, f"{channel.base_url}{subdir}/{file}", channel.base_url)


def _report(done: int, total: int) -> None:
    os.write(1, f"{done} {total}\n".encode())


async def _install(lock_file: Path, work: Path, destination: Path) -> None:
    lock = tomllib.loads(lock_file.read_text())
    channel, subdir = rattler.Channel(lock["channel"]), str(rattler.Subdir.current())
    _report(0, 0)
    if subdir in lock["files"]:
        records = [_record(channel, subdir, file, sha256) for file, sha256 in lock["files"][subdir].items()]
    else:
        records = await rattler.solve(
            [channel],
            lock["specs"],
            gateway=rattler.Gateway(cache_dir=work / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
    linked: list[int] = []

    class Reporter(rattler.InstallerReporter):
        def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
            _report(len(linked), len(records))

        def on_link_complete(self, index: int) -> None:
            linked.append(index)
            _report(len(linked), len(records))

    await rattler.install(
        records,
        work / "prefix",
        cache_dir=work / "packages",
        alternative_target_prefix=destination,
        show_progress=False,
        reporter=Reporter(),  # type: ignore[abstract]  # the other hooks do nothing by default
    )


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        asyncio.run(_install(*map(Path, sys.argv[1:])))
    except Exception as error:  # rattler's errors share no base class
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # Its threads may still call into Python, which an orderly exit would not survive.
