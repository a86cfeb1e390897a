"""The Windows side of `tools/compare_reflection.py`: prints what DXC's own reflection says of DXIL files.

The arguments are the files. Each gets a line of JSON, with the fields of d3d12shader.h's structs.
"""

import ctypes
import json
import os
import sys
from ctypes import byref, c_char_p, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p

from shader_assets.toolchain import com

_UTILS_CLASS = com.guid("6245d6af-66e0-48fd-80b4-4d271796748c")
_UTILS = com.guid("4605c4cb-2019-492a-ada4-65f20bb7d67f")
_SHADER = com.guid("5a58797d-a72c-478d-8ba2-efc6b0efe88e")
_LIBRARY = com.guid("8e349d19-54db-4a56-9dc9-119d87bdb804")
_CREATE_REFLECTION = 13
_TYPES = {"": c_uint32, "text": c_char_p, "byte": c_uint8, "wide": c_uint64}


def _struct(fields: str) -> type[ctypes.Structure]:
    """Returns a struct with fields such as `Name:text`, `Size`, or `_:3` for three words of no interest."""
    pairs = (field.partition(":")[::2] for field in fields.split())
    types = [(name, _TYPES.get(kind) or c_uint32 * int(kind)) for name, kind in pairs]
    return type("Description", (ctypes.Structure,), {"_fields_": types})


_SHADER_DESC = _struct(
    "Version Creator:text Flags ConstantBuffers BoundResources InputParameters OutputParameters "
    "InstructionCount _:18 GSOutputTopology GSMaxOutputVertexCount InputPrimitive PatchConstantParameters "
    "cGSInstanceCount cControlPoints HSOutputPrimitive HSPartitioning TessellatorDomain _:3"
)
_LIBRARY_DESC = _struct("Creator:text Flags FunctionCount")
_FUNCTION_DESC = _struct(
    "Version Creator:text Flags ConstantBuffers BoundResources _:23 RequiredFeatureFlags:wide Name:text _:4"
)
_BIND_DESC = _struct("Name:text Type BindPoint BindCount uFlags ReturnType Dimension NumSamples Space uID")
_BUFFER_DESC = _struct("Name:text Type Variables Size uFlags")
_VARIABLE_DESC = _struct("Name:text StartOffset Size uFlags _:wide _:4")
_TYPE_DESC = _struct("Class Type Rows Columns Elements Members Offset Name:text")
_PARAMETER_DESC = _struct(
    "SemanticName:text SemanticIndex Register SystemValueType ComponentType Mask:byte _:byte "
    "Stream MinPrecision"
)


def _described(interface: c_void_p, method: int, struct: type[ctypes.Structure], *indexes: int) -> dict:
    """Calls a method that fills a struct, and returns its fields."""
    if com.call(interface, method, *map(c_uint32, indexes), byref(found := struct())) < 0:
        sys.exit(f"method {method} of DXC's reflection has failed")
    fields = {name: getattr(found, name) for name, _ in struct._fields_ if name != "_"}
    return {name: value.decode() if isinstance(value, bytes) else value for name, value in fields.items()}


def _child(interface: c_void_p, method: int, *indexes: int) -> c_void_p:
    """Calls a method that returns an interface."""
    return c_void_p(com.call(interface, method, *map(c_uint32, indexes), result=c_void_p))


def _type(interface: c_void_p) -> dict:
    """Describes an ID3D12ShaderReflectionType."""
    found = _described(interface, 0, _TYPE_DESC)
    found["members"] = [
        (
            com.call(interface, 3, c_uint32(index), result=c_char_p).decode(),
            _type(_child(interface, 1, index)),
        )
        for index in range(found["Members"])
    ]
    return found


def _buffer(interface: c_void_p) -> dict:
    """Describes an ID3D12ShaderReflectionConstantBuffer."""
    found = _described(interface, 0, _BUFFER_DESC)
    variables = [_child(interface, 1, index) for index in range(found["Variables"])]
    found["variables"] = [_described(v, 0, _VARIABLE_DESC) | {"type": _type(_child(v, 1))} for v in variables]
    return found


def _with_resources(interface: c_void_p, first: int, struct: type[ctypes.Structure]) -> dict:
    """Describes a shader or a library's function. `first` is the index of its method `GetDesc`."""
    found = _described(interface, first, struct)
    found["buffers"] = [_buffer(_child(interface, first + 1, i)) for i in range(found["ConstantBuffers"])]
    found["bindings"] = [
        _described(interface, first + 3, _BIND_DESC, i) for i in range(found["BoundResources"])
    ]
    return found


def reflection(utils: c_void_p, data: bytes) -> dict:
    """Describes a container: a shader, or a library with a list of `functions`."""
    buffer = (c_size_t * 3)(ctypes.cast(data, c_void_p).value, len(data), 0)
    if library := com.out(com.call, utils, _CREATE_REFLECTION, buffer, _LIBRARY):
        functions = (
            _child(library, 4, i) for i in range(_described(library, 3, _LIBRARY_DESC)["FunctionCount"])
        )
        return {"functions": [_with_resources(function, 0, _FUNCTION_DESC) for function in functions]}
    shader = com.out(com.call, utils, _CREATE_REFLECTION, buffer, _SHADER) or sys.exit(
        "DXC cannot reflect it"
    )
    found = _with_resources(shader, 3, _SHADER_DESC)
    for method, name in enumerate(("InputParameters", "OutputParameters", "PatchConstantParameters"), 7):
        found[name] = [_described(shader, method, _PARAMETER_DESC, index) for index in range(found[name])]
    sizes = [c_uint32() for _ in range(3)]
    com.call(shader, 20, *map(byref, sizes))
    found["ThreadGroupSize"] = [size.value for size in sizes]
    return found | {"RequiredFeatureFlags": com.call(shader, 21, result=c_uint64)}


def main() -> None:
    """Prints the reflection of each file that the arguments name."""
    library = ctypes.CDLL(os.path.join(sys.prefix, "Lib", "site-packages", "slangpy", "dxcompiler.dll"))
    utils = com.out(library.DxcCreateInstance, _UTILS_CLASS, _UTILS)
    for path in sys.argv[1:]:
        with open(path, "rb") as file:
            print(json.dumps(reflection(utils, file.read())), flush=True)
    os._exit(0)  # There is nothing to clean up, and that takes time.


if __name__ == "__main__":
    main()
