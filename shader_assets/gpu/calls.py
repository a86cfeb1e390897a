"""Vulkan's structs and functions. It uses the `vulkan` package's declarations, and not its slow wrappers."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

import vulkan as vk
from vulkan import ffi, lib

NULL = ffi.NULL


class VulkanError(Exception):
    """Its text is the name of a result, such as VK_ERROR_INCOMPATIBLE_DRIVER."""


def check(result: int | None) -> None:
    if result and result < 0:
        names = (name for name, value in vars(vk).items() if name.startswith("VK_ERROR_") and value == result)
        raise VulkanError(next(names, f"error {result}"))


@cache
def constant(name: str) -> int:
    """Of `format_r32_sint`, `VK_FORMAT_R32_SINT`."""
    return int(getattr(vk, f"VK_{name.upper()}"))


@cache
def _header(kind: str) -> dict[str, int]:
    """The `sType` of a struct that has one."""
    if "sType" not in dict(ffi.typeof(kind).fields):
        return {}
    words = re.sub(r"(?<=[a-z])(?=[A-Z0-9])", "_", kind.removeprefix("Vk"))
    return {"sType": constant(f"structure_type_{words}")}


def text(characters: Any) -> str:
    return str(ffi.string(characters).decode(errors="replace"))


class Memory:
    """Keeps what it makes alive, since a pointer in a struct does not."""

    def __init__(self) -> None:
        self._kept: list[Any] = []

    def array(self, kind: str, items: Iterable[object]) -> Any:
        self._kept.append(made := ffi.new(f"{kind}[]", items if isinstance(items, bytes) else list(items)))
        return made

    def structs(self, kind: str, items: Iterable[Mapping[str, object]]) -> Any:
        return self.array(kind, [{**_header(kind), **fields} for fields in items])

    def struct(self, kind: str, **fields: object) -> Any:
        self._kept.append(made := ffi.new(f"{kind}*", {**_header(kind), **fields}))
        return made

    def words(self, data: bytes) -> Any:
        self._kept.append(made := ffi.new("uint32_t[]", len(data) // 4))
        ffi.memmove(made, data, len(data))
        return made

    def string(self, value: str) -> Any:
        return self.array("char", value.encode())


def made_by(function: Callable[..., int | None], kind: str, *arguments: object) -> Any:
    """The handle or number that a function writes to its last parameter."""
    check(function(*arguments, result := ffi.new(f"{kind}*")))
    return result[0]


def listed_by(function: Callable[..., int | None], kind: str, *arguments: object) -> Any:
    """The array that a function fills once it has been asked for the length."""
    check(function(*arguments, count := ffi.new("uint32_t*"), NULL))
    is_struct = ffi.typeof(kind).kind == "struct"
    items = ffi.new(f"{kind}[]", [_header(kind)] * count[0] if is_struct else count[0])
    check(function(*arguments, count, items))
    return items


def function_of(device: Any, name: str) -> Any:
    """One that an extension adds."""
    return ffi.cast(f"PFN_{name}", lib.vkGetDeviceProcAddr(device, name.encode()))
