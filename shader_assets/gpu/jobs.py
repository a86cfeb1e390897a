"""The jobs that load a Vulkan driver. They run in workers, where a driver's crash costs only one job."""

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
    """Returns the error message for a machine without RADV, with the command that installs it."""
    how = system.advice(_PACKAGES, "install Mesa's Vulkan drivers, on Linux")
    return f"`gpus` names an AMD chip, which needs Mesa's Vulkan driver, RADV: {how}, {WITHOUT_GPUS}"


@startup.once
def _open_gpu(name: str, vulkan: int) -> "tuple[Gpu, Installed]":
    """Loads the driver for a name in `gpus`, once a worker, and returns the GPU and its installed driver.

    `vulkan` is the target's minor version. Raises ToolchainError if the driver or Vulkan's loader is missing.
    """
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
    """A job that opens one GPU's driver, to learn that it works and which device and version it is."""

    returns = Driver
    gpu: str
    vulkan: int
    """The target's minor version of Vulkan."""
    build: str
    boot: str
    """This and `build` are from the main process's `Installed`, so another driver is probed afresh."""

    def weight(self) -> int:
        """Returns a scheduling priority above that of any other job."""
        return 2**62  # All that is measured waits for it.

    def run(self, context: Context) -> Driver:
        """Opens the driver and returns its identity. Raises ToolchainError if it is not `build`."""
        gpu, found = _open_gpu(self.gpu, self.vulkan)
        if found.build != self.build:
            raise ToolchainError(f"a worker has another driver for `{self.gpu}` than the build's own machine")
        gpu.prepare()
        return gpu.driver


class Member(Struct, frozen=True, array_like=True):
    """One module of a pipeline, as the cache's digests of its SPIR-V and of its reflected layout."""

    spirv: Digest
    layout: Digest


class MeasurePipeline(Job[list[list[Measurement]]], frozen=True):
    """A job that has a driver compile a pipeline, and returns the measurements of each module."""

    returns = list[list[Measurement]]
    driver: Driver
    vulkan: int
    """The target's minor version of Vulkan."""
    members: tuple[Member, ...]
    listed: bool
    """Whether the settings list the members as a pipeline. If not, there is one member, measured alone."""
    size: int
    """The bytes of SPIR-V in all the members."""

    def blobs(self) -> Iterable[Digest]:
        """Returns the digests of the cached data that the job reads: each member's SPIR-V and layout."""
        return [blob for member in self.members for blob in (member.spirv, member.layout)]

    def weight(self) -> int:
        """Returns a scheduling priority below that of other jobs. Among pipelines, the largest goes first."""
        return self.size - 2**62  # No output waits for it.

    def run(self, context: Context) -> list[list[Measurement]]:
        """Returns each member's measurements. Raises ToolchainError if this worker has another driver."""
        gpu, _ = _open_gpu(self.driver.gpu, self.vulkan)
        if gpu.driver != self.driver:
            raise ToolchainError(f"a worker has another driver, {gpu.driver.description}")
        from shader_assets.gpu import measure

        layout = layout_loader(context.load)
        modules = [
            measure.LoadedModule(context.load(member.spirv), layout(member.layout)) for member in self.members
        ]
        return measure.together(gpu, modules) if self.listed else [measure.alone(gpu, *modules)]
