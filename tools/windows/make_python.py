"""Installs conda-forge's Python for Windows, with the project's dependencies, in the folder that is the one
argument.
"""

import ast
import asyncio
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import rattler

from tools.windows import parts

UV_VARIABLES = {"index-url": "UV_DEFAULT_INDEX", "cert": "SSL_CERT_FILE"}
"""The environment variable that tells uv each of these settings of pip's."""


async def install_python(folder: Path, scratch: Path) -> None:
    """Installs Python itself, through any mirror that rattler is configured with."""
    config = rattler.Config.load_from_default_locations("shader-assets")
    windows = rattler.PackageName("__win"), rattler.Version("10"), rattler.BuildString("0")
    records = await rattler.solve(
        ["conda-forge"],
        [f"python {parts.PYTHON_VERSION}.*"],
        gateway=rattler.Gateway.from_config(config, cache_dir=scratch / "index"),
        platforms=["win-64", "noarch"],
        virtual_packages=[rattler.GenericVirtualPackage(*windows)],
    )
    await rattler.install(
        records,
        folder,
        cache_dir=scratch / "packages",
        platform=rattler.Subdir("win-64"),
        show_progress=False,
        config=config,
    )


def install_wheels(folder: Path, scratch: Path) -> None:
    """Installs the Windows wheels from pip's index. That takes uv: pip cannot resolve for another system."""
    pip = [sys.executable, "-m", "pip"]
    subprocess.run([*pip, "install", "-qq", "--target", scratch / "uv", "uv"], check=True)
    environment = dict(os.environ)
    for line in subprocess.check_output([*pip, "config", "list"], text=True).splitlines():
        setting, _, value = line.partition("=")
        if variable := UV_VARIABLES.get(setting.rpartition(".")[2]):
            environment.setdefault(variable, ast.literal_eval(value))
    command = [scratch / "uv" / "bin" / "uv", "pip", "install", "--quiet", "--python", sys.executable]
    command += ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", parts.PYTHON_VERSION]
    command += ["--cache-dir", scratch / "wheels", "--target", folder / "Lib" / "site-packages"]
    subprocess.run([*command, *parts.requirements()], env=environment, check=True)


def main(folder: Path) -> None:
    """Fills the empty folder `folder`."""
    compiler = parts.system_program("x86_64-w64-mingw32-gcc")
    library = ["-shared", "-o", folder / "bcryptprimitives.dll", parts.HERE / "process_prng.c"]
    subprocess.run([compiler, *library], check=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        asyncio.run(install_python(folder, Path(scratch)))
        install_wheels(folder, Path(scratch))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
