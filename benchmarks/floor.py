"""The least that a build can cost: `python floor.py PLAN.json`, in the project's folder.

Forked workers compile, optimise if asked, validate and write each module through the C APIs, and no more.
This shares no code with shader-assets, so that waste in the product cannot raise its own yardstick.
"""

import ctypes
import json
import os
import sys
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

_Include = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_char_p, c_char_p, c_size_t)
_GLSL = _VULKAN = _SPIRV = _NO_PROFILE = 1
_SPIRV_AND_VULKAN_RULES = 1 << 3 | 1 << 4


class _Input(ctypes.Structure):
    _fields_ = (
        ("languages_and_versions", c_int * 6),
        ("code", c_char_p),
        ("defaults_and_messages", c_int * 5),
        ("resource", c_void_p),
        ("include_system", _Include),
        ("include_local", _Include),
        ("rest", c_void_p * 2),
    )


class _Included(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("data", c_char_p), ("length", c_size_t))


class _Binary(ctypes.Structure):
    _fields_ = (("words", c_void_p), ("count", c_size_t))


def _pointer(function: Any, *arguments: object) -> c_void_p:
    function.restype = c_void_p
    return c_void_p(function(*arguments))


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read().removeprefix(b"\xef\xbb\xbf")


class _Tools:
    def __init__(self, libraries: list[str]) -> None:
        *_, self._glslang, limits, self._core, self._opt = map(ctypes.CDLL, libraries)
        self._glslang.glslang_initialize_process()
        self._resource = _pointer(limits.glslang_default_resource)
        self._contexts: dict[int, c_void_p] = {}

    def compile(self, task: dict[str, Any]) -> bytes:
        api, text, alive = self._glslang, _read(task["source"]), []

        def include(_: int, header: bytes, parent: bytes, _depth: int) -> int | None:
            for folder in (os.path.dirname(os.fsdecode(parent) or task["source"]), *task["include"]):
                if os.path.isfile(path := os.path.join(folder, os.fsdecode(header))):
                    alive.append(_Included(os.fsencode(path), data := _read(path), len(data)))
                    return ctypes.addressof(alive[-1])
            return None

        request = _Input(
            (_GLSL, task["stage"], _VULKAN, task["vulkan"], _SPIRV, task["spirv"]),
            text,
            (100, _NO_PROFILE, False, False, _SPIRV_AND_VULKAN_RULES),
            self._resource,
            *[_Include(include)] * 2,
        )
        shader = _pointer(api.glslang_shader_create, byref(request))
        api.glslang_shader_set_preamble(shader, preamble := task["preamble"].encode())
        if b"include" in text:  # Only the preprocessor takes an includer.
            api.glslang_shader_preprocess(shader, byref(request))
            text = ctypes.string_at(_pointer(api.glslang_shader_get_preprocessed_code, shader))
            # It echoes the preamble's extension line, which may not stand before #version.
            text = text[text.find(b"#version") :]
            preamble = b"".join(line for line in preamble.splitlines(True) if line.startswith(b"#extension"))
            api.glslang_shader_set_preamble(shader, preamble)
        api.glslang_shader_set_preprocessed_code(shader, text)
        program = _pointer(api.glslang_program_create)
        api.glslang_program_add_shader(program, shader)
        if not (
            api.glslang_shader_parse(shader, byref(request))
            and api.glslang_program_link(program, _SPIRV_AND_VULKAN_RULES)
            and api.glslang_program_map_io(program)
        ):
            sys.exit(f"{task['source']} does not compile")
        without_optimizer = (c_bool * 128)(False, False, True)
        api.glslang_program_SPIRV_generate_with_options(program, task["stage"], without_optimizer)
        size = 4 * api.glslang_program_SPIRV_get_size(program)
        spirv = ctypes.string_at(_pointer(api.glslang_program_SPIRV_get_ptr, program), size)
        api.glslang_program_delete(program)
        api.glslang_shader_delete(shader)
        return spirv

    def edit(self, spirv: bytes, task: dict[str, Any]) -> bytes:
        core, opt, env, result = self._core, self._opt, task["env"], POINTER(_Binary)()
        if env not in self._contexts:
            self._contexts[env] = _pointer(core.spvContextCreate, env)
        rules = _pointer(core.spvValidatorOptionsCreate)
        core.spvValidatorOptionsSetScalarBlockLayout(rules, task["scalar_layout"])
        core.spvValidatorOptionsSetFriendlyNames(rules, False)
        if not task["optimize"]:
            given = _Binary(ctypes.cast(spirv, c_void_p), len(spirv) // 4)
            self._validate(byref(given), rules, task)
            return spirv
        options = _pointer(core.spvOptimizerOptionsCreate)  # By default, it validates its input.
        core.spvOptimizerOptionsSetValidatorOptions(options, rules)
        optimizer = _pointer(opt.spvOptimizerCreate, env)
        opt.spvOptimizerRegisterPerformancePasses(optimizer)
        if opt.spvOptimizerRun(optimizer, spirv, c_size_t(len(spirv) // 4), byref(result), options):
            sys.exit(f"{task['source']} cannot be optimised")
        self._validate(result, rules, task)
        spirv = ctypes.string_at(result.contents.words, 4 * result.contents.count)
        core.spvBinaryDestroy(result)
        opt.spvOptimizerDestroy(optimizer)
        return spirv

    def _validate(self, binary: object, rules: c_void_p, task: dict[str, Any]) -> None:
        if self._core.spvValidateWithOptions(self._contexts[task["env"]], rules, binary, None):
            sys.exit(f"{task['source']} is not valid")


def main(plan_file: str) -> int:
    plan = json.loads(_read(plan_file))
    tools, (tickets, giver) = _Tools(plan["libraries"]), os.pipe()
    for _ in range(plan["jobs"]):
        if os.fork() == 0:
            os.close(giver)
            while ticket := os.read(tickets, 4):
                task = plan["tasks"][int.from_bytes(ticket)]
                spirv = tools.edit(tools.compile(task), task)
                os.makedirs(os.path.dirname(task["output"]), exist_ok=True)
                with open(task["output"], "wb") as file:
                    file.write(spirv)
            os._exit(0)
    os.close(tickets)
    with open(giver, "wb") as queue:
        queue.write(b"".join(index.to_bytes(4) for index in range(len(plan["tasks"]))))
    return sum(os.wait()[1] != 0 for _ in range(plan["jobs"]))


if __name__ == "__main__":
    os._exit(main(sys.argv[1]))
