"""Makes a Wine prefix in the folder that is the one argument."""

import os
import subprocess
import sys
from pathlib import Path

from tools.windows import parts, run

SETTINGS = [
    (r"HKCU\Software\Wine", "Version", "win10"),
    (r"HKCU\Software\Wine\Drivers", "Graphics", "null"),
    # Otherwise a program that crashes waits for a debugger.
    (r"HKLM\Software\Microsoft\Windows NT\CurrentVersion\AeDebug", "Debugger", ""),
]


def main(prefix: Path) -> None:
    """Fills the empty folder `prefix`, and waits until Wine has written its registry there."""
    wine, environment = parts.system_program("wine"), os.environ | run.wine_variables(prefix)
    commands = [[wine, "wineboot", "--init"]]
    commands += [[wine, "reg", "add", key, "/v", name, "/d", value, "/f"] for key, name, value in SETTINGS]
    commands += [[parts.system_program("wineserver"), "--wait"]]
    for command in commands:
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
    (prefix / "drive_d").mkdir()
    (prefix / "dosdevices" / "d:").unlink(missing_ok=True)
    (prefix / "dosdevices" / "d:").symlink_to("../drive_d")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
