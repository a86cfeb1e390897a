"""Builds git.exe, glslang.exe and SPIRV-Tools' programs in the folder that is the one argument.

Each of them runs the Linux program of its name. The folder also gets record_status.exe, and the package's
metadata for `--version`.
"""

import importlib.metadata
import json
import subprocess
import sys
from pathlib import Path

from shader_assets.toolchain import install
from tools.windows import parts


def main(folder: Path) -> None:
    """Fills the empty folder `folder`."""
    tools = ("glslang", "spirv-as", "spirv-dis", "spirv-opt", "spirv-val")
    programs = {f"toolchain/bin/{name}.exe": str(install.program(name)) for name in tools}
    programs["bin/git.exe"] = parts.system_program("git")
    (metadata := folder / "metadata" / "shader_assets-0.dist-info").mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Version: {importlib.metadata.version('shader-assets')}\n")
    compiler = [parts.system_program("x86_64-w64-mingw32-gcc"), "-municode", "-O1", "-s"]
    subprocess.run(
        [*compiler, "-o", folder / "record_status.exe", parts.HERE / "record_status.c"], check=True
    )
    for name, linux_program in programs.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        code_page = "CP_UTF8" if name == "bin/git.exe" else "CP_ACP"
        defines = [f"-DPROGRAM={json.dumps(linux_program)}", f"-DCODE_PAGE={code_page}"]
        subprocess.run([*compiler, *defines, "-o", folder / name, parts.HERE / "linux_program.c"], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
