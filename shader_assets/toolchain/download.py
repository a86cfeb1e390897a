"""Installs the packages of a lock file from conda-forge, without root."""

import asyncio
import tempfile
import tomllib
from pathlib import Path

import rattler
from rich.console import Console
from rich.progress import Progress

from shader_assets.errors import ToolchainError


def _record(channel: rattler.Channel, subdir: str, file: str, sha256: str) -> rattler.RepoDataRecord:
    name, version, build = file.removesuffix(".conda").rsplit("-", 2)
    package = rattler.PackageRecord(
        name, version, rattler.BuildString(build), 0, subdir, sha256=bytes.fromhex(sha256)
    )
    return rattler.RepoDataRecord(package, file, f"{channel.base_url}{subdir}/{file}", channel.base_url)


async def _install(lock_file: Path, work: Path, destination: Path, progress: Progress) -> None:
    lock = tomllib.loads(lock_file.read_text())
    channel, subdir = rattler.Channel(lock["channel"]), str(rattler.Subdir.current())
    if subdir in lock["files"]:
        records = [_record(channel, subdir, file, sha256) for file, sha256 in lock["files"][subdir].items()]
    else:
        records = await rattler.solve(
            [channel],
            lock["specs"],
            gateway=rattler.Gateway(cache_dir=work / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
    bar = progress.add_task("Installing glslang and SPIRV-Tools", total=len(records))

    class Reporter(rattler.InstallerReporter):
        def on_link_complete(self, index: int) -> None:
            progress.advance(bar)

    await rattler.install(
        records,
        work / "prefix",
        cache_dir=work / "packages",
        alternative_target_prefix=destination,
        show_progress=False,
        reporter=Reporter(),  # type: ignore[abstract]  # the other hooks do nothing by default
    )


def download(lock_file: Path, destination: Path) -> None:
    """Creates `destination` whole or not at all, so that several processes may race to do it."""
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with (
            tempfile.TemporaryDirectory(dir=destination.parent) as work,
            Progress(console=Console(stderr=True)) as progress,
        ):
            asyncio.run(_install(lock_file, Path(work), destination, progress))
            Path(work, "prefix").rename(destination)
    except Exception as error:  # rattler's errors share no base class
        if not destination.is_dir():
            raise ToolchainError(
                f"cannot install the toolchain into {destination}: {error}\n"
                "On an offline machine, set SHADER_ASSETS_TOOLCHAIN to a folder that holds "
                "glslang and SPIRV-Tools."
            ) from error
