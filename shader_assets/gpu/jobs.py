"""The jobs that call a Vulkan driver: to learn which it is, and to have it compile a pipeline."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from shader_assets.engine.files import Digest, digest
from shader_assets.engine.job import Context, Job
from shader_assets.errors import ToolchainError
from shader_assets.gpu import installed
from shader_assets.gpu.model import Driver, Measurement
from shader_assets.steps.values import layout_loader
from shader_assets.tracking.recorder import Recorder

if TYPE_CHECKING:
    from shader_assets.gpu.process import DriverProcess

_running: "dict[tuple[str, int], tuple[Driver, DriverProcess]]" = {}
"""This worker's drivers, by the GPU's name and the minor version of Vulkan."""


def _start(name: str, vulkan: int, found: installed.Installed) -> "tuple[Driver, DriverProcess]":
    """Starts the driver for a name in `gpus`, in place of any earlier one. Returns its identity and process.

    `vulkan` is the target's minor version. Raises ShaderAssetsError if the GPU cannot be opened.
    """
    from shader_assets.gpu.opening import open_driver

    if earlier := _running.pop((name, vulkan), None):
        earlier[1].close()
    process = open_driver(name, vulkan, found)
    build = digest(msgspec.msgpack.encode([found.build, process.about.numbers]))
    return _running.setdefault((name, vulkan), (Driver(name, process.about.description, build), process))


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
        found = installed.find(self.gpu, Recorder())
        driver, _ = _start(self.gpu, self.vulkan, found)
        if found.build != self.build:
            raise ToolchainError(f"a worker has another driver for `{self.gpu}` than the build's own machine")
        return driver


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
        name = self.driver.gpu
        driver, gpu = _running.get((name, self.vulkan), (None, None))
        if driver != self.driver or not (gpu and gpu.is_alive):
            driver, gpu = _start(name, self.vulkan, installed.find(name, Recorder()))
        if driver != self.driver:
            raise ToolchainError(f"a worker has another driver, {driver.description}")
        from shader_assets.gpu import measure

        layout = layout_loader(context.load)
        modules = [
            measure.LoadedModule(context.load(member.spirv), layout(member.layout)) for member in self.members
        ]
        return measure.together(gpu, modules) if self.listed else [measure.alone(gpu, *modules)]
