"""Starts the driver for a name in `gpus`, in a way that the installed Mesa has, or says what is missing."""

import re
from collections.abc import Iterator

from shader_assets.errors import Crash, ShaderError, ToolchainError
from shader_assets.gpu import intel_shim
from shader_assets.gpu.chips import AMD, DEVICE, Chip, chip_named, unknown_chip
from shader_assets.gpu.installed import WITHOUT_GPUS, Installed
from shader_assets.gpu.process import DriverProcess, NoDeviceError
from shader_assets.toolchain import system

_UNKNOWN_CHIP = re.compile(
    "Unknown family|Failed to find amdgpu|FD_GPU_ID unrecognized|not support the 0x|INTEL_FORCE_PROBE"
)
"""What Mesa's drivers and shims print about a chip that they do not know."""
_BROKEN_DRIVER = re.compile("crashed|Failed loading library")
"""Matches a failure that a shim would not cure."""


def open_driver(name: str, vulkan: int, installed: Installed) -> DriverProcess:
    """Returns a process in which the `installed` driver has opened the GPU with this name.

    Raises ShaderError if the fault is the name's, and ToolchainError or Crash if it is the machine's.
    """
    if installed.problem:
        raise ToolchainError(installed.problem)
    if name == DEVICE:
        try:
            return DriverProcess(name, vulkan, installed.variables)
        except NoDeviceError as why:
            problem = f"`{DEVICE}` needs a GPU, and there is none ({why}): install its Vulkan driver"
            raise ToolchainError(f"{problem}, {WITHOUT_GPUS}") from None
    chip, is_unknown = chip_named(name), False
    shim = installed.shim if chip.vendor.shim else intel_shim.library()
    faults = []
    for variables, preloaded in _ways(chip, shim):
        try:
            return DriverProcess(name, vulkan, installed.variables | variables, preloaded)
        except (NoDeviceError, Crash) as why:
            words = why.diagnostics[0].text if isinstance(why, Crash) else str(why)
            if _UNKNOWN_CHIP.search(words):
                is_unknown = True
            elif preloaded or _BROKEN_DRIVER.search(words):
                faults.append(words)
    if faults:
        raise ShaderError(f"this Mesa cannot compile for `{name}`: {faults[0]}")
    if is_unknown:
        raise ShaderError(unknown_chip(name))
    how = system.advice(
        {"debian": "run `sudo apt-get install mesa-drm-shim`"},
        "build Mesa with -Dtools=drm-shim, and put the shims' folder on LD_LIBRARY_PATH",
    )
    raise ToolchainError(
        f"`gpus` needs Mesa's drm-shim, which stands in for the chips: {how}, {WITHOUT_GPUS}"
    )


def _ways(chip: Chip, shim: str) -> Iterator[tuple[dict[str, str], str]]:
    """Yields each way to make a driver compile for a chip: environment variables, and a shim to preload.

    The shim comes first, since it describes a real chip. Before Mesa 26, RADV can also do without one.
    """
    if shim:
        yield from (({chip.vendor.variable: chip_id}, shim) for chip_id in chip.ids)
    if chip.vendor is AMD:
        yield from (({"RADV_FORCE_FAMILY": chip_id}, "") for chip_id in chip.ids)
