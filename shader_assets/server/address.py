"""Decides whether a command may use a build server, and where to find one that suits it.

A server takes each caller's arguments, current folder and environment. Whatever else a process is born with,
such as its umask or its limits, cannot be taken over. All that is hashed into the server's address, so a
caller that differs in any of it gets a server of its own.

Every build loads this module first, so it imports little.
"""

import os
import stat
import sys
import zlib

from shader_assets.base import folders

SWITCH = "SHADER_ASSETS_SERVER"
"""An environment variable. With 0 no server is used, and with 1 one is used even in CI."""
SUFFIX = ".server"
_ROOM_BYTES = 2**28
_COMMANDS = (["build"], ["cmake", "build"])
_ALONE = {"--no-server", "--watch", "--check", "--scheduler", "--help", "-h"}
"""The options with which a command runs in its own process."""
_LOADED_FROM = (
    "SHADER_ASSETS_TOOLCHAIN",
    "SHADER_ASSETS_SPIRV_CROSS",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
)
_READ_AT_START = (*_LOADED_FROM, "PYTHON", "LD_", "DYLD_", "GLIBC_", "MALLOC_")
"""How the names start of the environment variables that take effect only when a process starts."""
_PLACES = (
    *_LOADED_FROM,
    *("SHADER_ASSETS_HOME", "XDG_CACHE_HOME", "TMPDIR", "PYTHONPYCACHEPREFIX", "LD_PRELOAD"),
    *("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_ADD_DRIVER_FILES"),
)
"""The variables with paths that the server or its workers follow from another folder than the caller's."""


def wants_server(arguments: list[str]) -> bool:
    """Returns whether the command line with these arguments should be handed to a server."""
    variable = os.environ.get
    if (variable(SWITCH) or ("0" if variable("CI") else "1")).strip().lower() in ("0", "false", "no", "off"):
        return False
    if not any(arguments[: len(command)] == command for command in _COMMANDS):
        return False
    words = [word for argument in arguments for word in argument.split("=", 1)]
    # A path such as /dev/stdout means something else to each process.
    if any(
        word in _ALONE or word.startswith(("/dev/std", "/dev/fd", "/dev/tty", "/proc/")) for word in words
    ):
        return False
    places = (place for name in _PLACES for place in variable(name, "").split(os.pathsep))
    return all(map(os.path.isabs, filter(None, places)))


def folder() -> str:
    """Returns the folder with the addresses of this user's servers, and makes it if need be.

    Raises OSError if it cannot be made, or if anybody else may enter it.
    """
    if sys.platform == "win32":
        os.makedirs(path := os.path.join(folders.home(), "servers"), exist_ok=True)
        return path
    # Not in the home folder, which machines may share, and whose path may be too long for a socket's.
    path = os.path.abspath(os.path.join(os.environ.get("TMPDIR") or "/tmp", f"shader-assets-{os.geteuid()}"))
    try:
        os.mkdir(path, 0o700)
    except FileExistsError:
        found = os.lstat(path)
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
            raise PermissionError(f"{path} is not a folder that only this user may enter") from None
    return path


def for_this_process() -> str:
    """Returns the path at which a server for this process listens, if there is one. Raises OSError."""
    variables = sorted((name, os.environ[name]) for name in os.environ if name.startswith(_READ_AT_START))
    python = sys.executable, sys.version, sys.path, sys.getfilesystemencoding()
    places = folders.PACKAGE, folders.home(), os.path.expanduser("~")
    own = folder()
    if sys.platform != "win32":  # The workers' temporary files go there, and a tool may have to run one.
        disk = os.statvfs(own)
        if disk.f_flag & getattr(os, "ST_NOEXEC", 0) or disk.f_bavail * disk.f_frsize < _ROOM_BYTES:
            raise OSError(f"{own} is no place for temporary files")
    text = ascii([python, places, variables, _rights_and_limits()]).encode()
    return os.path.join(own, f"{zlib.crc32(text):08x}{zlib.adler32(text):08x}{SUFFIX}")


def everyone() -> list[str]:
    """Returns the addresses of all this user's servers, dead ones too. Raises OSError."""
    return [entry.path for entry in os.scandir(folder()) if entry.name.endswith(SUFFIX)]


def _rights_and_limits() -> list[object]:
    """Returns what this process may do and see, as far as the processes that it starts inherit that."""
    if sys.platform == "win32":
        import ctypes

        return [ctypes.windll.shell32.IsUserAnAdmin()]
    import resource

    os.umask(umask := os.umask(0o077))
    root = os.stat("/")
    found: list[object] = [umask, os.getegid(), os.getgroups(), os.nice(0), root.st_dev, root.st_ino]
    found += [resource.getrlimit(number) for name, number in vars(resource).items() if "RLIMIT_" in name]
    if sys.platform == "linux":
        # A container or a sandbox may share this folder, and yet see other files or have fewer rights.
        found += [os.readlink(f"/proc/self/ns/{space}") for space in ("mnt", "pid")]
        with open("/proc/self/status", "rb") as status:
            found += [line for line in status if line.startswith((b"Cap", b"NoNew", b"Seccomp", b"Cpus_"))]
    return found
