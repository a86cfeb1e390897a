"""Helpers for calling Vulkan through cffi: allocating structs, checking results and reading outputs.

They use the `vulkan` package's C declarations, and not its slow Python wrappers.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import vulkan as vk
from vulkan import ffi, lib

NULL = ffi.NULL


class VulkanError(Exception):
    """A Vulkan call failed. The text is the name of its result, such as VK_ERROR_INCOMPATIBLE_DRIVER."""


def check(result: int | None) -> None:
    """Raises VulkanError if a VkResult is an error code. None, from a void function, passes."""
    if result and result < 0:
        names = (name for name, value in vars(vk).items() if name.startswith("VK_ERROR_") and value == result)
        raise VulkanError(next(names, f"error {result}"))


@cache
def constant(name: str) -> int:
    """Returns the Vulkan constant with this name: `format_r32_sint` gives `VK_FORMAT_R32_SINT`."""
    return int(getattr(vk, f"VK_{name.upper()}"))


@cache
def _header(type_name: str) -> dict[str, int]:
    """Returns the `sType` field that the Vulkan type with this name must have, or {} if it has none."""
    if "sType" not in dict(getattr(ffi.typeof(type_name), "fields", ())):
        return {}
    words = re.sub(r"(?<=[a-z])(?=[A-Z0-9])", "_", type_name.partition("Vk")[2])
    return {"sType": constant(f"structure_type_{words}")}


@cache
def _pointee(struct_name: str, field: str) -> tuple[str, str]:
    """Returns the type that a Vulkan struct's pointer field points to, and the name of the field before it.

    If the pointer is to an array, that field is the array's length.
    """
    fields = dict(ffi.typeof(struct_name).fields)
    return fields[field].type.item.cname, dict(pairwise(reversed(fields)))[field]


def text(characters: Any) -> str:
    """Returns a C string that Vulkan has filled in, such as a device's name, as Python text."""
    return str(ffi.string(characters).decode(errors="replace"))


class Memory:
    """Allocates C data for Vulkan calls, and keeps it alive for as long as this object lives.

    A pointer that is stored in a C struct does not keep its target from being freed.
    """

    def __init__(self) -> None:
        self._kept: list[Any] = []

    def array(self, kind: str, items: bytes | Sequence[object]) -> Any:
        """Returns a C array of the type `kind`, filled with `items`."""
        self._kept.append(made := ffi.new(f"{kind}[]", items))
        return made

    def struct(self, kind: str, **fields: object) -> Any:
        """Returns a pointer to a new Vulkan struct with these fields, its `sType`, and zero elsewhere.

        `kind` is the struct's C name, such as `VkPipelineInfoKHR`. A pointer field may be given as a dict,
        which becomes the struct that it points to. It may also be a list, which becomes an array and sets the
        count before it: `pBindings=[...]` sets `bindingCount`.
        """
        self._kept.append(made := ffi.new(f"{kind}*", self._initializer(kind, fields)))
        return made

    def _initializer(self, kind: str, value: object) -> object:
        """Returns what cffi takes for a value of the type `kind`, allocating whatever a struct points to."""
        if not isinstance(value, dict):
            return value
        fields = _header(kind) | value
        for name, given in value.items():
            if isinstance(given, dict):
                fields[name] = self.struct(_pointee(kind, name)[0], **given)
            elif isinstance(given, list):
                item, count = _pointee(kind, name)
                fields[name] = self.array(item, [self._initializer(item, element) for element in given])
                fields[count] = len(given)
        return fields

    def words(self, data: bytes) -> Any:
        """Returns a copy of SPIR-V bytes as an aligned C array of 32-bit words."""
        self._kept.append(made := ffi.new("uint32_t[]", len(data) // 4))
        ffi.memmove(made, data, len(data))
        return made

    def string(self, value: str) -> Any:
        """Returns text as a null-terminated C string in UTF-8."""
        return self.array("char", value.encode())


def made_by(function: Callable[..., int | None], kind: str, *arguments: object) -> Any:
    """Calls a Vulkan function, and returns the handle or struct of type `kind` that it writes as its output.

    The output is the function's last parameter, and `arguments` are all the others. Raises VulkanError.
    """
    check(function(*arguments, result := ffi.new(f"{kind}*")))
    return result[0]


def listed_by(function: Callable[..., int | None], kind: str, *arguments: object) -> Any:
    """Calls a Vulkan function that enumerates something, and returns the C array of `kind` that it fills.

    The function is called twice: for the count, and then for the items. `arguments` are those before the
    count. Raises VulkanError.
    """
    check(function(*arguments, count := ffi.new("uint32_t*"), NULL))
    items = ffi.new(f"{kind}[]", [_header(kind)] * count[0] if _header(kind) else count[0])
    check(function(*arguments, count, items))
    return items


def function_of(device: Any, name: str) -> Any:
    """Returns an extension's function for a VkDevice, looked up by its name with vkGetDeviceProcAddr."""
    return ffi.cast(f"PFN_{name}", lib.vkGetDeviceProcAddr(device, name.encode()))
