"""The jobs that load a driver. They run in workers, where a driver's crash costs one job."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec import Struct

from shader_assets.base import startup
from shader_assets.engine.files import Digest
from shader_assets.engine.job import Context, Job
from shader_assets.errors import ToolchainError
from shader_assets.gpu.installed import WITHOUT_GPUS, Installed, find
from shader_assets.gpu.model import Driver, Measurement
from shader_assets.steps.values import layout_loader
from shader_assets.toolchain import system
from shader_assets.tracking.recorder import Recorder

if TYPE_CHECKING:
    from shader_assets.gpu.driver import Gpu

_PACKAGES = {
    "debian": "run `sudo apt-get install mesa-vulkan-drivers libvulkan1`",
    "fedora": "run `sudo dnf install mesa-vulkan-drivers vulkan-loader`",
    "arch": "run `sudo pacman -S vulkan-radeon vulkan-icd-loader`",
}


def missing_radv() -> str:
    how = system.advice(_PACKAGES, "install Mesa's Vulkan drivers, on Linux")
    return f"`gpus` names an AMD chip, which needs Mesa's Vulkan driver, RADV: {how}, {WITHOUT_GPUS}"


@startup.once
def _opened(name: str, vulkan: int) -> "tuple[Gpu, Installed]":
    from shader_assets.toolchain import native

    native.load_runtime()
    found = find(name, Recorder())
    if not found.build:
        raise ToolchainError(missing_radv())
    try:
        from shader_assets.gpu.driver import Gpu
    except OSError:
        how = system.advice(_PACKAGES, "install it with your GPU's driver")
        raise ToolchainError(f"`gpus` needs Vulkan's loader, libvulkan: {how}, {WITHOUT_GPUS}") from None
    return Gpu(name, found, vulkan), found


class ProbeDriver(Job[Driver], frozen=True):
    """Opens a driver, to learn that it works and which it is."""

    returns = Driver
    gpu: str
    vulkan: int
    build: str
    boot: str

    def weight(self) -> int:
        return 2**62  # All that is measured waits for it.

    def run(self, context: Context) -> Driver:
        gpu, found = _opened(self.gpu, self.vulkan)
        if found.build != self.build:
            raise ToolchainError(f"a worker has another driver for `{self.gpu}` than the build's own machine")
        gpu.prepare()
        return gpu.driver


class Member(Struct, frozen=True, array_like=True):
    spirv: Digest
    layout: Digest


class MeasurePipeline(Job[list[list[Measurement]]], frozen=True):
    """Gives the measurements of each member. Unless they are `listed`, there is one."""

    returns = list[list[Measurement]]
    driver: Driver
    vulkan: int
    """The target's minor version."""
    members: tuple[Member, ...]
    listed: bool
    size: int
    """Of all the members."""

    def blobs(self) -> Iterable[Digest]:
        return [blob for each in self.members for blob in (each.spirv, each.layout)]

    def weight(self) -> int:
        return self.size - 2**62  # No output waits for it.

    def run(self, context: Context) -> list[list[Measurement]]:
        gpu, _ = _opened(self.driver.gpu, self.vulkan)
        if gpu.driver != self.driver:
            raise ToolchainError(f"a worker has another driver, {gpu.driver.description}")
        from shader_assets.gpu import measure

        layout = layout_loader(context.load)
        modules = [
            measure.LoadedModule(context.load(member.spirv), layout(member.layout)) for member in self.members
        ]
        return measure.together(gpu, modules) if self.listed else [measure.alone(gpu, *modules)]
