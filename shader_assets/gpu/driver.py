"""Opens the Vulkan driver for a name in `gpus`, and creates devices that have what a pipeline needs."""

import contextlib
import os
import re
import time
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import msgspec
from vulkan import lib

from shader_assets.base import folders, startup
from shader_assets.engine.files import digest
from shader_assets.errors import ToolchainError, first_few
from shader_assets.gpu import features
from shader_assets.gpu.calls import NULL, Memory, VulkanError, constant, function_of, listed_by, made_by, text
from shader_assets.gpu.installed import DEVICE, WITHOUT_GPUS, Installed
from shader_assets.gpu.model import Driver, NotMeasuredError
from shader_assets.gpu.statistics import RADV
from shader_assets.layout.device import DeviceNeeds, combined_needs, device_needs, needs_of_sets
from shader_assets.layout.model import Layout, SetLayout

_STATISTICS = "VK_KHR_pipeline_executable_properties"
_GPU_TYPES = [constant(f"physical_device_type_{kind}_gpu") for kind in ("discrete", "integrated", "virtual")]
"""The types of physical device that `device` may mean, best first. One that runs on the CPU is no GPU."""
_OLDEST_MINOR = 2
_HIDDEN_VARIABLES = re.compile(r"(?i)VK_|RADV_|ACO_|NIR_|AMD_|MESA_|ANV_|INTEL_|NVK_|NAK_|DRI_PRIME")
"""Matches the environment variables that can change a driver's code, or which driver is loaded."""
_WARM_SECONDS = 0.06
"""The CPU time past which RADV must have compiled its internal shaders while it created a device.

With those shaders in its disk cache, it takes a quarter of this. Without them it takes up to 0.5 s.
"""
_NO_LAYERS_OR_CACHES = {
    "VK_LOADER_LAYERS_DISABLE": "~all~",
    "MESA_SHADER_CACHE_DISABLE": "true",
    "__GL_SHADER_DISK_CACHE": "0",
}
"""The environment variables that turn off Vulkan's layers and the drivers' shader caches."""


class Device:
    """A VkDevice, with the names of its enabled features and the functions that read pipeline statistics."""

    def __init__(self, handle: Any, enabled: frozenset[str]) -> None:
        self.handle, self.features = handle, enabled
        self.programs = function_of(handle, "vkGetPipelineExecutablePropertiesKHR")
        self.statistics = function_of(handle, "vkGetPipelineExecutableStatisticsKHR")


class Gpu:
    """One GPU from `gpus`, with its driver loaded: a VkPhysicalDevice, its limits, and devices made from it.

    It is opened as by a program for Vulkan 1.`vulkan`, and at least 1.2, since NVIDIA's code depends on that
    version. Call its driver only within `running`. Raises ToolchainError if there is no such GPU, or if its
    driver gives no statistics.
    """

    def __init__(self, name: str, installed: Installed, vulkan: int) -> None:
        vulkan = max(vulkan, _OLDEST_MINOR)
        self._folder = os.path.join(folders.home(), "drivers", name)
        own = _NO_LAYERS_OR_CACHES | {"XDG_CACHE_HOME": self._folder} | installed.variables
        if name != DEVICE:
            own["HOME"] = self._folder  # Mesa reads options from ~/.drirc.
        self._variables = dict.fromkeys(filter(_HIDDEN_VARIABLES.match, os.environ)) | own
        self._memory = memory = Memory()
        with self.running():
            self._physical = _physical_device(name, vulkan, memory)
            about = memory.struct("VkPhysicalDeviceDriverProperties")
            whole = memory.struct("VkPhysicalDeviceProperties2", pNext=about)
            lib.vkGetPhysicalDeviceProperties2(self._physical, whole)
            listed = listed_by(
                lib.vkEnumerateDeviceExtensionProperties, "VkExtensionProperties", self._physical, NULL
            )
        self._extensions = {text(extension.extensionName) for extension in listed}
        properties = whole.properties
        self.limits, self.driver_id = properties.limits, int(about.driverID)
        self.minor = min(properties.apiVersion >> 12 & 0x3FF, vulkan)
        description = f"{text(properties.deviceName)}, {text(about.driverName)} {text(about.driverInfo)}"
        numbers = [properties.deviceID, properties.driverVersion, *properties.pipelineCacheUUID]
        self.driver = Driver(name, description, digest(msgspec.msgpack.encode([installed.build, numbers])))
        if self.minor < _OLDEST_MINOR or _STATISTICS not in self._extensions:
            raise ToolchainError(f"{description} gives no figures: that takes Vulkan 1.2 and {_STATISTICS}")
        self._device = startup.once(self._warm_device)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """A context in which the process has this driver's environment variables in place of its own.

        They are not set for good, because a worker also runs other drivers, and programs.
        """
        before = {name: os.environ.get(name) for name in self._variables}
        _set_variables(self._variables)
        try:
            yield
        finally:
            _set_variables(before)

    def prepare(self) -> None:
        """Creates a basic device, to prove that the driver works. The device is kept for reuse."""
        self._device(DeviceNeeds())

    def device_for(self, layouts: Iterable[Layout], sets: Iterable[SetLayout] = ()) -> Device:
        """Returns a device with the extensions and features that modules and their descriptor `sets` need.

        The device has no further extension, since one that is merely enabled can change the code. Devices are
        reused. Raises NotMeasuredError if the driver lacks something.
        """
        target = f"vulkan1.{self.minor}"
        needs = combined_needs(
            [needs_of_sets(sets, target), *(device_needs(layout, target) for layout in layouts)]
        )
        if not (lacking := needs.extensions - self._extensions):
            device = self._device(DeviceNeeds(needs.features & features.ONLY_IF_NEEDED, needs.extensions))
            if not (lacking := needs.features - device.features):
                return device
        raise NotMeasuredError(f"the driver lacks {first_few(sorted(lacking))}")

    def _warm_device(self, needs: DeviceNeeds) -> Device:
        """Creates a device, and makes sure that RADV's disk cache has the internal shaders for the next one.

        RADV compiles shaders of its own for a device, and stores them only when that device is destroyed. So
        a device that was slow to create is destroyed, and created again.
        """
        with self.running():
            start, device = time.process_time(), self._new_device(needs)
            if self.driver_id != RADV or time.process_time() - start < _WARM_SECONDS:
                return device
            with contextlib.suppress(OSError):
                os.makedirs(self._folder, exist_ok=True)
            lib.vkDestroyDevice(device.handle, NULL)
            return self._new_device(needs)

    def _new_device(self, needs: DeviceNeeds) -> Device:
        """Creates a VkDevice with the extensions in `needs`, and the features that shaders can use."""
        memory, extensions = Memory(), needs.extensions | {_STATISTICS}
        needs = DeviceNeeds(needs.features, extensions)
        chain, enabled = features.supported(memory, self._physical, self.minor, needs)
        families = listed_by(
            lib.vkGetPhysicalDeviceQueueFamilyProperties, "VkQueueFamilyProperties", self._physical
        )
        queues = [{"pQueuePriorities": [1]}] if len(families) else []
        names = [memory.string(name) for name in sorted(extensions)]
        info = memory.struct(
            "VkDeviceCreateInfo", pNext=chain, pQueueCreateInfos=queues, ppEnabledExtensionNames=names
        )
        return Device(made_by(lib.vkCreateDevice, "VkDevice", self._physical, info, NULL), enabled)


def _set_variables(variables: dict[str, str | None]) -> None:
    """Sets these environment variables in this process, and removes those whose value is None."""
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _physical_device(name: str, vulkan: int, memory: Memory) -> Any:
    """Creates a Vulkan instance, and returns the VkPhysicalDevice for a name in `gpus`.

    For `device` that is the machine's best GPU, and otherwise RADV's null device for the named chip. `vulkan`
    is the minor version to ask for. Raises ToolchainError if there is no such device.
    """
    info = memory.struct("VkInstanceCreateInfo", pApplicationInfo={"apiVersion": 1 << 22 | vulkan << 12})
    try:
        instance = made_by(lib.vkCreateInstance, "VkInstance", info, NULL)
        found, why = list(listed_by(lib.vkEnumeratePhysicalDevices, "VkPhysicalDevice", instance)), ""
    except VulkanError as error:
        found, why = [], str(error)
    describe = partial(made_by, lib.vkGetPhysicalDeviceProperties, "VkPhysicalDeviceProperties")
    described = {physical: describe(physical) for physical in found}
    names = {physical: text(properties.deviceName) for physical, properties in described.items()}
    why = why or f"Vulkan has only {first_few(list(names.values())) or 'no device'}"
    if name == DEVICE:
        fitting = [device for kind in _GPU_TYPES for device in found if described[device].deviceType == kind]
        problem = f"`{DEVICE}` needs a GPU, and there is none ({why}): install its Vulkan driver"
    else:
        fitting = [physical for physical in found if re.search(rf"RADV {name.upper()}\b", names[physical])]
        problem = f"this Mesa's RADV does not compile for a chip that is absent ({why}): use one like 22.3"
    if not fitting:
        raise ToolchainError(f"{problem}, {WITHOUT_GPUS}")
    return fitting[0]
