"""Regenerates layout/device_needs.json from Vulkan's registry, whose vk.xml is the one argument.

Vulkan-Headers has that file. toolchain/lock.toml names the last version that was used.
"""

import json
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

OUTPUT = Path(__file__).parent.parent / "shader_assets" / "layout" / "device_needs.json"
MINORS = range(5)
# Features that the specification's text asks for, and the registry's tables of SPIR-V do not.
FURTHER_FEATURES = {
    "ShaderClockKHR": ["shaderDeviceClock", "shaderSubgroupClock"],
    "ShaderInvocationReorderEXT": ["rayTracingInvocationReorder"],
    "ShaderInvocationReorderNV": ["rayTracingInvocationReorder"],
    # Once the memory model is enabled, every module's atomics need this one, and not only its own.
    "VulkanMemoryModel": ["vulkanMemoryModelDeviceScope"],
    "SPV_AMD_shader_early_and_late_fragment_tests": ["shaderEarlyAndLateFragmentTests"],
    "SPV_HUAWEI_subpass_shading": ["subpassShading"],
    "SPV_KHR_relaxed_extended_instruction": ["shaderRelaxedExtendedInstruction"],
    "VariablePointers": ["variablePointersStorageBuffer"],
    "SPV_KHR_maximal_reconvergence": ["shaderMaximalReconvergence"],
    "SPV_KHR_subgroup_uniform_control_flow": ["shaderSubgroupUniformControlFlow"],
    "SPV_KHR_terminate_invocation": ["shaderTerminateInvocation"],
}
# Features that have no SPIR-V capability, which layout/ works out, and their extensions.
OTHER_FEATURES = {
    **{
        f"shader{memory}Float{bits}Atomics": "VK_EXT_shader_atomic_float" + "2" * (bits == 16)
        for memory in ("Buffer", "Shared")
        for bits in (16, 32, 64)
    },
    "shaderImageFloat32Atomics": "VK_EXT_shader_atomic_float",
    "cooperativeMatrixWorkgroupScope": "VK_NV_cooperative_matrix2",
    "dynamicRenderingLocalRead": "VK_KHR_dynamic_rendering_local_read",
    "maintenance5": "VK_KHR_maintenance5",
    "maintenance8": "VK_KHR_maintenance8",
    "maintenance9": "VK_KHR_maintenance9",
    "mutableDescriptorType": "VK_EXT_mutable_descriptor_type",
    "primitiveFragmentShadingRateMeshShader": "VK_EXT_mesh_shader",
    "shaderSubgroupRotateClustered": "VK_KHR_shader_subgroup_rotate",
    "shaderUniformBufferUnsizedArray": "VK_EXT_shader_uniform_buffer_unsized_array",
    "shaderZeroInitializeWorkgroupMemory": "VK_KHR_zero_initialize_workgroup_memory",
    "subgroupBroadcastDynamicId": "",
    "tileShadingAtomicOps": "VK_QCOM_tile_shading",
    "tileShadingFragmentStage": "VK_QCOM_tile_shading",
    "tileShadingImageProcessing": "VK_QCOM_tile_shading",
    "accelerationStructure": "VK_KHR_acceleration_structure",
    "maintenance4": "VK_KHR_maintenance4",
    "scalarBlockLayout": "VK_EXT_scalar_block_layout",
    "shaderSubgroupExtendedTypes": "VK_KHR_shader_subgroup_extended_types",
    "uniformBufferStandardLayout": "VK_KHR_uniform_buffer_standard_layout",
}
# Features that a module can need without their capability. Each gets that capability's rows.
UNDECLARED = re.compile(r".*(Indexing|WithoutFormat|BitAccess)|storage(PushConstant|InputOutput)\d+")
# The registry's names for what spirv/grammar.json knows by an older one.
OLDER_NAMES = {"RayTracingOpacityMicromapKHR": "RayTracingOpacityMicromapEXT"}
# Far newer than their alternatives, and so no way to ask less of a device.
AVOIDED = "VK_KHR_extended_flags"
RARE = "VK_KHR_opacity_micromap"


class Registry:
    """Vulkan's registry (vk.xml), as it applies to a device of the version 1.`minor`."""

    def __init__(self, root: ElementTree.Element, minor: int) -> None:
        self._extensions = {item.get("name"): item for item in root.iterfind("extensions/extension")}
        self._minor = minor

    def is_core(self, name: str) -> bool:
        """Returns whether this Vulkan version includes `name`, an extension or a `VK_VERSION_1_x`."""
        if name.startswith("VK_VERSION_"):
            return int(name[-1]) <= self._minor
        promoted = self._extensions[name].get("promotedto", "")
        return promoted.startswith("VK_VERSION_") and self.is_core(promoted)

    def extensions(self, expression: str) -> set[str] | None:
        """Returns the fewest device extensions that satisfy a registry expression, with their dependencies.

        In an expression such as `a+(b,c)`, `+` is "and" and `,` is "or". The result is None if the expression
        takes a later Vulkan.
        """
        for separator in ",+":
            if len(parts := _split(expression, separator)) > 1:
                possible = [found for part in parts if (found := self.extensions(part)) is not None]
                if separator == ",":
                    return min(possible, key=len, default=None)
                return set().union(*possible) if len(possible) == len(parts) else None
        if expression.startswith("("):
            return self.extensions(expression[1:-1])
        if not expression or self.is_core(expression):
            return set()
        if expression.startswith("VK_VERSION_") or expression == AVOIDED:
            return None
        extension = self._extensions[expression]
        further = self.extensions(extension.get("depends", "")) or set()
        return further | ({expression} if extension.get("type") == "device" else set())

    def needs(self, item: ElementTree.Element) -> list[list[str]]:
        """Returns `[features, extensions]`: what a host enables for the capability or SPIR-V extension
        `item`.

        Of the registry's alternatives it takes the one with the most widely supported extensions, and then
        the fewest.
        """
        alternatives = []
        for enable in item.iterfind("enable"):
            condition = enable.get("requires") or enable.get("version") or enable.get("extension") or ""
            found = self.extensions(condition)
            # Taken into a version, an extension may have become a feature that is off by default.
            if enable.get("extension") and found is not None:
                found.add(condition)
            extensions = sorted(found or ())
            cost = (
                found is None,
                max(map(_rarity, extensions), default=0),
                len(extensions),
                "feature" in enable.attrib,
            )
            alternatives.append((cost, extensions, enable.get("feature")))
        best = min(alternatives, key=lambda option: option[0])
        features = {option[2] for option in alternatives if option[:2] == best[:2] and option[2]}
        return [sorted(features.union(FURTHER_FEATURES.get(item.get("name", ""), ()))), best[1]]


def _rarity(extension: str) -> int:
    """Returns a rank for how few devices have an extension: 0 for KHR, 1 for EXT, 2 for a vendor's."""
    return 2 if extension == RARE else {"KHR": 0, "EXT": 1}.get(extension.split("_")[1], 2)


def _split(expression: str, separator: str) -> list[str]:
    """Splits an expression at each `separator` that is outside all parentheses."""
    parts, depth = [""], 0
    for character in expression:
        depth += (character == "(") - (character == ")")
        if character == separator and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return parts


def main() -> None:
    """Writes device_needs.json: for each name, a row for each Vulkan version, without repeats at the end."""
    root = ElementTree.parse(sys.argv[1]).getroot()
    registries = [Registry(root, minor) for minor in MINORS]
    items = [*root.iterfind("spirvcapabilities/*"), *root.iterfind("spirvextensions/*")]
    table = {item.get("name"): [registry.needs(item) for registry in registries] for item in items}
    table = {OLDER_NAMES.get(name, name): rows for name, rows in table.items()}
    for rows in list(table.values()):
        table |= dict.fromkeys(filter(UNDECLARED.fullmatch, rows[0][0]), rows)
    for feature, extension in OTHER_FEATURES.items():
        table[feature] = [
            [[feature], sorted(registry.extensions(extension) or ())] for registry in registries
        ]
    lines = []
    for name, rows in table.items():
        while len(rows) > 1 and rows[-1] == rows[-2]:
            rows.pop()
        if rows != [[[], []]]:
            lines.append(f"{json.dumps(name)}: {json.dumps(rows, separators=(',', ':'))}")
    OUTPUT.write_text("{\n" + ",\n".join(sorted(lines)) + "\n}\n")


if __name__ == "__main__":
    main()
