"""The main loop of a driver's process, which answers the calls of `process.DriverProcess`."""

import os
import pickle
import sys
from collections.abc import Callable
from functools import partial

from shader_assets.base import processes
from shader_assets.engine.worker import receive, send, take_pipes
from shader_assets.errors import ToolchainError
from shader_assets.gpu.installed import WITHOUT_GPUS, how_to_install
from shader_assets.gpu.process import About, NoDeviceError

_calls: dict[str, Callable[..., object]] = {}


def _open(name: str, vulkan: int) -> About:
    """Opens the GPU with this name in `gpus`, for all later calls. Raises ToolchainError or NoDeviceError."""
    try:
        from shader_assets.gpu.driver import Gpu
    except OSError:
        how = how_to_install() if sys.platform == "linux" else f"install your GPU's driver, {WITHOUT_GPUS}"
        raise ToolchainError(f"`gpus` needs Vulkan's loader, libvulkan: {how}") from None
    from shader_assets.gpu.calls import VulkanError
    from shader_assets.gpu.pipeline import compile_pipeline

    try:
        gpu = Gpu(name, vulkan)
    except (OSError, VulkanError) as error:
        raise NoDeviceError(str(error)) from None
    _calls.update(compile=partial(compile_pipeline, gpu), require=gpu.require)
    return gpu.about


def main() -> None:
    """Answers each request on standard input with a value or an exception, until that input closes.

    The first request has the arguments of `_open`, and each later one a name in `_calls` and its arguments.
    """
    requests, replies = take_pipes()
    while message := receive(requests):
        first, *rest = pickle.loads(message)
        try:
            answer = _calls[first](*rest) if _calls else _open(first, *rest)
        except Exception as error:
            if processes.is_library_crash(error):
                raise
            answer = error
        send(replies, answer)
    os._exit(0)  # Drivers can hang or crash while they are unloaded.
