"""What Windows knows about files and drivers, and Python's `os` does not tell. Only Windows imports this."""

import contextlib
import ctypes
import msvcrt
import os
import sys
import winreg

assert sys.platform == "win32"

_kernel = ctypes.WinDLL("kernel32")
_kernel.CreateFileW.restype = ctypes.c_ssize_t
_READ_ATTRIBUTES, _SHARE_ALL, _OPEN_EXISTING, _FOLDERS_TOO = 0x80, 7, 3, 0x02000000
_TICKS_BEFORE_1970 = 116_444_736 * 10**9
"""Windows counts time in ticks of 100 ns since 1601."""
_ALWAYS_IN_REACH = 255
_DRIVER_CLASSES = ("{4d36e968-e325-11ce-bfc1-08002be10318}", "{5c4c3332-344d-483c-8739-259e934c9cc8}")
"""The classes of device that may bring a Vulkan driver: display adapters, and software components."""


def last_change(file: str | int) -> int:
    """Returns when a file or folder last changed, in ns since 1970, or 0 on a drive that does not say (FAT).

    `file` is a path or a file descriptor. This is what `st_ctime` is on other systems: a program that
    restores the time of the last write, as `robocopy` and unpackers do, does not restore this one.
    """
    if isinstance(file, int):
        return _last_change(msvcrt.get_osfhandle(file))
    handle = _kernel.CreateFileW(file, _READ_ATTRIBUTES, _SHARE_ALL, None, _OPEN_EXISTING, _FOLDERS_TOO, None)
    if handle == -1:
        return 0
    try:
        return _last_change(handle)
    finally:
        _kernel.CloseHandle(ctypes.c_void_p(handle))


def _last_change(handle: int) -> int:
    """Returns the `ChangeTime` of an open file in ns since 1970, or 0 if it has none."""
    times = (ctypes.c_int64 * 5)()  # FILE_BASIC_INFO, which is of the class 0
    _kernel.GetFileInformationByHandleEx(ctypes.c_void_p(handle), 0, times, ctypes.sizeof(times))
    return max(int(times[3]) - _TICKS_BEFORE_1970, 0) * 100


def is_out_of_reach(path: str) -> bool:
    """Returns whether a path that Windows has called missing is there, and only too long.

    Unless long paths are enabled, Windows finds nothing beyond 260 characters.
    """
    whole = os.path.abspath(path)
    unlimited = rf"\\?\UNC{whole[1:]}" if whole.startswith("\\\\") else rf"\\?\{whole}"
    return len(whole) > _ALWAYS_IN_REACH and os.path.exists(unlimited)


def vulkan_drivers() -> tuple[tuple[str, str], ...]:
    """Returns each Vulkan driver that the registry lists, as the path of its JSON manifest and its version.

    A GPU's driver is listed with its device, and any other under Khronos' key, where it has no version.
    """
    found = [(path, "") for path in _registry_key(r"SOFTWARE\Khronos\Vulkan\Drivers")[1]]
    for devices in (rf"SYSTEM\CurrentControlSet\Control\Class\{name}" for name in _DRIVER_CLASSES):
        for device in _registry_key(devices)[0]:
            values = _registry_key(rf"{devices}\{device}")[1]
            named = values.get("VulkanDriverName", [])
            paths = named if isinstance(named, list) else [named]
            found += [(str(path), str(values.get("DriverVersion"))) for path in paths]
    return tuple(found)


def _registry_key(path: str) -> tuple[list[str], dict[str, object]]:
    """Returns the subkeys and the values of a key under HKEY_LOCAL_MACHINE, or none if it cannot be read."""
    with contextlib.suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
        subkeys, values, _ = winreg.QueryInfoKey(key)
        names = [winreg.EnumKey(key, index) for index in range(subkeys)]
        return names, dict(winreg.EnumValue(key, index)[:2] for index in range(values))
    return [], {}
