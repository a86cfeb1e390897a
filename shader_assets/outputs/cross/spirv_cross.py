"""SPIRV-Cross's C API. The library aborts on some valid modules, so builds call it only in workers."""

import ctypes
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_ubyte, c_uint, c_void_p
from enum import IntEnum
from typing import Any

from msgspec import Struct

from shader_assets.base import startup
from shader_assets.errors import ShaderError
from shader_assets.outputs.cross import find_spirv_cross
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Decoration
from shader_assets.toolchain import native

_COMMON, _GLSL, _HLSL, _MSL = (1 << bit for bit in range(24, 28))
_TAKE_OWNERSHIP = 1
_BUILTIN = re.compile(r"(?<=builtin in HLSL: )\d+")
PUSH_CONSTANTS = (0xFFFFFFFF, 0)
"""The set and binding by which the library knows the push block."""
ARGUMENT_BUFFER_BINDING, BUFFER_SIZES_BINDING = 0xFFFFFFFC, 0xFFFFFFFD


class Backend(IntEnum):
    GLSL = 1
    HLSL = 2
    MSL = 3
    JSON = 5


class Option(IntEnum):
    FORCE_TEMPORARY = _COMMON | 1
    FLATTEN_MULTIDIMENSIONAL_ARRAYS = _COMMON | 2
    FIXUP_DEPTH_CONVENTION = _COMMON | 3
    FLIP_VERTEX_Y = _COMMON | 4
    FORCE_ZERO_INITIALIZED_VARIABLES = _COMMON | 54
    GLSL_SEPARATE_SHADER_OBJECTS = _GLSL | 6
    GLSL_VERSION = _GLSL | 8
    GLSL_ES = _GLSL | 9
    GLSL_VULKAN_SEMANTICS = _GLSL | 10
    GLSL_ES_DEFAULT_FLOAT_PRECISION_HIGHP = _GLSL | 11
    GLSL_ES_DEFAULT_INT_PRECISION_HIGHP = _GLSL | 12
    GLSL_EMIT_PUSH_CONSTANT_AS_UNIFORM_BUFFER = _GLSL | 33
    GLSL_OVR_MULTIVIEW_VIEW_COUNT = _GLSL | 77
    HLSL_SHADER_MODEL = _HLSL | 13
    HLSL_POINT_SIZE_COMPAT = _HLSL | 14
    HLSL_POINT_COORD_COMPAT = _HLSL | 15
    HLSL_SUPPORT_NONZERO_BASE_VERTEX_BASE_INSTANCE = _HLSL | 16
    HLSL_ENABLE_16BIT_TYPES = _HLSL | 60
    HLSL_FLATTEN_MATRIX_VERTEX_INPUT_SEMANTICS = _HLSL | 71
    MSL_VERSION = _MSL | 17
    MSL_PLATFORM = _MSL | 31
    MSL_ARGUMENT_BUFFERS = _MSL | 32
    MSL_FORCE_ACTIVE_ARGUMENT_BUFFER_RESOURCES = _MSL | 50
    MSL_IOS_USE_SIMDGROUP_FUNCTIONS = _MSL | 72


class ResourceType(IntEnum):
    UNIFORM_BUFFER = 1
    STORAGE_BUFFER = 2
    STAGE_INPUT = 3
    STAGE_OUTPUT = 4
    SUBPASS_INPUT = 5
    STORAGE_IMAGE = 6
    SAMPLED_IMAGE = 7
    PUSH_CONSTANT = 9
    SEPARATE_IMAGE = 10


class Resource(Struct, frozen=True):
    id: int
    base_type: int


class Pair(Struct, frozen=True):
    """A variable that the library made of an image and a sampler."""

    id: int
    image: int
    sampler: int | None
    """None for the dummy that serves an image which is read without one."""


class _Resource(ctypes.Structure):
    _fields_ = (("id", c_uint), ("base_type", c_uint), ("type", c_uint), ("name", c_char_p))


@startup.once
def _library() -> ctypes.CDLL:
    handle = c_void_p
    return native.load(
        find_spirv_cross.library(),
        {
            "spvc_context_create": (c_int, c_void_p),
            "spvc_context_destroy": (None, handle),
            "spvc_context_get_last_error_string": (c_char_p, handle),
            "spvc_context_parse_spirv": (c_int, handle, c_char_p, c_size_t, c_void_p),
            "spvc_context_create_compiler": (c_int, handle, c_int, handle, c_int, c_void_p),
            "spvc_compiler_create_compiler_options": (c_int, handle, c_void_p),
            "spvc_compiler_options_set_uint": (c_int, handle, c_int, c_uint),
            "spvc_compiler_install_compiler_options": (c_int, handle, handle),
            "spvc_compiler_compile": (c_int, handle, c_void_p),
            "spvc_compiler_set_entry_point": (c_int, handle, c_char_p, c_int),
            "spvc_compiler_get_active_interface_variables": (c_int, handle, c_void_p),
            "spvc_compiler_set_enabled_interface_variables": (c_int, handle, handle),
            "spvc_compiler_create_shader_resources": (c_int, handle, c_void_p),
            "spvc_resources_get_resource_list_for_type": (c_int, handle, c_int, c_void_p, c_void_p),
            "spvc_compiler_has_decoration": (c_ubyte, handle, c_uint, c_int),
            "spvc_compiler_get_decoration": (c_uint, handle, c_uint, c_int),
            "spvc_compiler_set_decoration": (None, handle, c_uint, c_int, c_uint),
            "spvc_compiler_unset_decoration": (None, handle, c_uint, c_int),
            "spvc_compiler_unset_member_decoration": (None, handle, c_uint, c_uint, c_int),
            "spvc_compiler_get_name": (c_char_p, handle, c_uint),
            "spvc_compiler_set_name": (None, handle, c_uint, c_char_p),
            "spvc_compiler_get_remapped_declared_block_name": (c_char_p, handle, c_uint),
            "spvc_compiler_require_extension": (c_int, handle, c_char_p),
            "spvc_compiler_flatten_buffer_block": (c_int, handle, c_uint),
            "spvc_compiler_build_dummy_sampler_for_combined_images": (c_int, handle, c_void_p),
            "spvc_compiler_build_combined_image_samplers": (c_int, handle),
            "spvc_compiler_get_combined_image_samplers": (c_int, handle, c_void_p, c_void_p),
            "spvc_compiler_hlsl_add_resource_binding": (c_int, handle, c_void_p),
            "spvc_compiler_hlsl_remap_num_workgroups_builtin": (c_uint, handle),
            "spvc_compiler_msl_add_resource_binding": (c_int, handle, c_void_p),
            "spvc_compiler_msl_add_discrete_descriptor_set": (c_int, handle, c_uint),
        },
    )


class Compiler:
    """One module on its way to one language. Failures raise ShaderError with the library's words."""

    def __init__(self, context: c_void_p, spirv: bytes, backend: Backend) -> None:
        self._context, self._handle, self._model = context, c_void_p(), 0
        parsed = c_void_p()
        self._check(_library().spvc_context_parse_spirv(context, spirv, len(spirv) // 4, byref(parsed)))
        create = _library().spvc_context_create_compiler
        self._check(create(context, backend, parsed, _TAKE_OWNERSHIP, byref(self._handle)))

    def _check(self, status: int) -> None:
        if status:
            message = _library().spvc_context_get_last_error_string(self._context)
            text = message.decode(errors="replace").strip().rstrip(".")
            raise ShaderError(_BUILTIN.sub(lambda match: grammar.name_of("BuiltIn", int(match[0])), text))

    def _ask(self, name: str, *arguments: object) -> Any:
        return getattr(_library(), f"spvc_compiler_{name}")(self._handle, *arguments)

    def _do(self, name: str, *arguments: object) -> None:
        self._check(self._ask(name, *arguments))

    def choose(self, entry: str, model: int) -> None:
        self._model = model
        self._do("set_entry_point", entry.encode(), model)

    def configure(self, values: Mapping[Option, int], *, remove_unused: bool) -> None:
        options, active = c_void_p(), c_void_p()
        self._do("create_compiler_options", byref(options))
        for option, value in values.items():
            self._check(_library().spvc_compiler_options_set_uint(options, option, value))
        self._do("install_compiler_options", options)
        if remove_unused:
            self._do("get_active_interface_variables", byref(active))
            self._do("set_enabled_interface_variables", active)

    def resources(self, kind: ResourceType) -> list[Resource]:
        everything, items, count = c_void_p(), POINTER(_Resource)(), c_size_t()
        self._do("create_shader_resources", byref(everything))
        select = _library().spvc_resources_get_resource_list_for_type
        self._check(select(everything, kind, byref(items), byref(count)))
        return [Resource(items[index].id, items[index].base_type) for index in range(count.value)]

    def decoration(self, target: int, decoration: int) -> int | None:
        has = self._ask("has_decoration", target, decoration)
        return int(self._ask("get_decoration", target, decoration)) if has else None

    def decorate(self, target: int, decoration: int, value: int) -> None:
        self._ask("set_decoration", target, decoration, value)

    def allow_writes(self, buffer: Resource) -> None:
        self._ask("unset_decoration", buffer.id, Decoration.NonWritable)
        # A block is read-only if all its members are.
        self._ask("unset_member_decoration", buffer.base_type, 0, Decoration.NonWritable)

    def binding(self, variable: int) -> tuple[int, int]:
        number = self.decoration(variable, Decoration.DescriptorSet)
        return number or 0, self.decoration(variable, Decoration.Binding) or 0

    def name(self, target: int) -> str:
        return str(self._ask("get_name", target).decode(errors="replace"))

    def block_name(self, variable: int) -> str:
        """The name under which the compiled text declares a block."""
        return str(self._ask("get_remapped_declared_block_name", variable).decode(errors="replace"))

    def rename(self, target: int, name: str) -> None:
        self._ask("set_name", target, name.encode())

    def require(self, extension: str) -> None:
        self._do("require_extension", extension.encode())

    def flatten(self, variable: int) -> None:
        self._do("flatten_buffer_block", variable)

    def combine_samplers(self) -> list[Pair]:
        dummy, items, count = c_uint(), POINTER(c_uint * 3)(), c_size_t()
        self._do("build_dummy_sampler_for_combined_images", byref(dummy))
        if dummy.value:
            self.decorate(dummy.value, Decoration.DescriptorSet, 0)
            self.decorate(dummy.value, Decoration.Binding, 0)
        self._do("build_combined_image_samplers")
        self._do("get_combined_image_samplers", byref(items), byref(count))
        triples = (items[index] for index in range(count.value))
        return [Pair(ids[0], ids[1], None if ids[2] == dummy.value else ids[2]) for ids in triples]

    def bind_hlsl(self, place: tuple[int, int], registers: list[tuple[int, int]]) -> None:
        """`registers` has the (space, number) of the resource as a CBV, a UAV, an SRV and a sampler."""
        numbers = [number for register in registers for number in register]
        self._do("hlsl_add_resource_binding", (c_uint * 11)(self._model, *place, *numbers))

    def workgroup_count_buffer(self) -> int:
        """Makes a constant buffer stand for NumWorkgroups, which HLSL lacks. Gives its id, or 0."""
        return int(self._ask("hlsl_remap_num_workgroups_builtin"))

    def bind_msl(self, place: tuple[int, int], count: int, numbers: Sequence[int]) -> None:
        """`numbers` has the resource's first slot as a buffer, a texture and a sampler."""
        # A library that has this function takes the length of an array in an argument buffer from it.
        if counted := getattr(_library(), "spvc_compiler_msl_add_resource_binding_2", None):
            self._check(counted(self._handle, (c_uint * 7)(self._model, *place, count, *numbers)))
        else:
            self._do("msl_add_resource_binding", (c_uint * 6)(self._model, *place, *numbers))

    def keep_discrete(self, number: int) -> None:
        self._do("msl_add_discrete_descriptor_set", number)

    def compile(self) -> str:
        text = c_char_p()
        self._do("compile", byref(text))
        return (text.value or b"").decode(errors="replace")


@contextmanager
def compiler(spirv: bytes, backend: Backend) -> Iterator[Compiler]:
    context = c_void_p()
    _library().spvc_context_create(byref(context))
    try:
        yield Compiler(context, spirv, backend)
    finally:
        _library().spvc_context_destroy(context)
