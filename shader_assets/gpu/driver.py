"""Opens a GPU through Vulkan, and creates devices that have what a pipeline needs.

It runs in the driver's own process, whose environment has chosen the driver and the chip.
"""

import contextlib
import ctypes
import os
import re
import time
from collections.abc import Iterable
from functools import cache, partial
from typing import Any

from vulkan import lib

from shader_assets.errors import ToolchainError, first_few
from shader_assets.gpu import features
from shader_assets.gpu.calls import NULL, Memory, VulkanError, constant, function_of, listed_by, made_by, text
from shader_assets.gpu.chips import DEVICE, NVIDIA
from shader_assets.gpu.model import NotMeasuredError
from shader_assets.gpu.process import About, NoDeviceError
from shader_assets.gpu.statistics import RADV
from shader_assets.layout.device import DeviceNeeds, combined_needs, device_needs, needs_of_sets
from shader_assets.layout.model import Layout, SetLayout

_STATISTICS = "VK_KHR_pipeline_executable_properties"
_GPU_TYPES = [constant(f"physical_device_type_{kind}_gpu") for kind in ("discrete", "integrated", "virtual")]
"""The types of physical device that `device` may mean, best first. One that runs on the CPU is no GPU."""
_OLDEST_MINOR = 2
_WARM_SECONDS = 0.06
"""The CPU time past which RADV must have compiled its internal shaders while it created a device.

With those shaders in its disk cache, it takes a quarter of this. Without them it takes up to 0.5 s.
"""


class Device:
    """A VkDevice, with the names of its enabled features and the functions that read pipeline statistics."""

    def __init__(self, handle: Any, enabled: frozenset[str]) -> None:
        self.handle, self.features = handle, enabled
        self.programs = function_of(handle, "vkGetPipelineExecutablePropertiesKHR")
        self.statistics = function_of(handle, "vkGetPipelineExecutableStatisticsKHR")


class Gpu:
    """One GPU from `gpus`, with its driver loaded: a VkPhysicalDevice, its limits, and devices made from it.

    It is opened as by a program for Vulkan 1.`vulkan`, and at least 1.2, since NVIDIA's code depends on that
    version. Raises NoDeviceError if there is no such GPU, and ToolchainError if its driver gives no
    statistics.
    """

    def __init__(self, name: str, vulkan: int) -> None:
        vulkan = max(vulkan, _OLDEST_MINOR)
        self._memory = memory = Memory()
        self._physical = _physical_device(name, vulkan, memory)
        driver = memory.struct("VkPhysicalDeviceDriverProperties")
        whole = memory.struct("VkPhysicalDeviceProperties2", pNext=driver)
        lib.vkGetPhysicalDeviceProperties2(self._physical, whole)
        listed = listed_by(
            lib.vkEnumerateDeviceExtensionProperties, "VkExtensionProperties", self._physical, NULL
        )
        self._extensions = {text(extension.extensionName) for extension in listed}
        properties = whole.properties
        self.limits, self.minor = properties.limits, min(properties.apiVersion >> 12 & 0x3FF, vulkan)
        # NVK's shim gives its chips no name, only a number.
        device = f"{text(properties.deviceName)}{os.environ.get(NVIDIA.variable, '')}"
        description = f"{device}, {text(driver.driverName)} {text(driver.driverInfo)}"
        numbers = [properties.deviceID, properties.driverVersion, *properties.pipelineCacheUUID]
        self.about = About(description, numbers, driver.driverID, self.limits.maxComputeSharedMemorySize)
        if self.minor < _OLDEST_MINOR or _STATISTICS not in self._extensions:
            raise ToolchainError(f"{description} gives no figures: that takes Vulkan 1.2 and {_STATISTICS}")
        self._device = cache(self._warm_device)
        self._device(DeviceNeeds())  # This proves that the driver works, and most modules need no other.

    def require(self, layout: Layout) -> None:
        """Raises NotMeasuredError if the driver lacks an extension or a feature that a module needs."""
        self.device_for([layout])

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
        start, device = time.process_time(), self._new_device(needs)
        if self.about.driver_id != RADV or time.process_time() - start < _WARM_SECONDS:
            return device
        with contextlib.suppress(OSError):
            os.makedirs(os.environ["XDG_CACHE_HOME"], exist_ok=True)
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


def _physical_device(name: str, vulkan: int, memory: Memory) -> Any:
    """Creates a Vulkan instance, and returns the VkPhysicalDevice for a name in `gpus`.

    For `device` that is the machine's best GPU, and otherwise the named chip. `vulkan` is the minor version
    to ask for. Raises NoDeviceError if there is no such device.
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
    if name == DEVICE:
        fitting = [device for kind in _GPU_TYPES for device in found if described[device].deviceType == kind]
    elif family := os.environ.get("RADV_FORCE_FAMILY"):  # A Mesa that ignores it offers the machine's GPU.
        fitting = [device for device in found if re.search(rf"RADV {family.upper()}\b", names[device])]
    else:
        ctypes.CDLL(os.environ["LD_PRELOAD"])  # A shim that cannot be loaded was passed over, and raises now.
        fitting = found
    if not fitting:
        raise NoDeviceError(why or f"Vulkan has only {first_few(list(names.values())) or 'no device'}")
    return fitting[0]
