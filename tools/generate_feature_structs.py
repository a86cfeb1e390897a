"""Regenerates gpu/feature_structs.json from Vulkan's registry, whose vk.xml is the one argument.

Run it after generate_device_needs.py: it covers the features in that table.
"""

import json
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

PACKAGE = Path(__file__).parent.parent / "shader_assets"
# Those that layout/device.py and gpu/ ask for by name.
FURTHER_FEATURES = {
    "dualSrcBlend",
    "fragmentStoresAndAtomics",
    "meshShader",
    "pipelineExecutableInfo",
    "taskShader",
    "vertexPipelineStoresAndAtomics",
}


def structure_types(root: ElementTree.Element) -> dict[str, int]:
    """Returns the number of each VkStructureType that a version or an extension adds, by its name."""
    numbers = {}
    for owner in [*root.iterfind("feature"), *root.iterfind("extensions/extension")]:
        for enum in owner.iterfind("require/enum[@extends='VkStructureType']"):
            if "offset" in enum.attrib:
                extension = int(enum.get("extnumber") or owner.attrib["number"])
                numbers[enum.attrib["name"]] = 10**9 + (extension - 1) * 1000 + int(enum.attrib["offset"])
            elif "value" in enum.attrib:
                numbers[enum.attrib["name"]] = int(enum.attrib["value"])
    return numbers


def owners(root: ElementTree.Element) -> tuple[dict[str, int], dict[str, set[str]]]:
    """Returns two tables by struct name: the minor version of Vulkan that took it in, and its extensions."""
    real = {
        declared.get("name"): declared.attrib["alias"] for declared in root.iterfind("types/type[@alias]")
    }
    minors: dict[str, int] = {}
    extensions: dict[str, set[str]] = {}
    for version in root.iterfind("feature"):
        if "vulkan" in version.attrib["api"].split(","):
            for required in version.iterfind("require/type"):
                minors.setdefault(required.attrib["name"], int(version.attrib["number"][-1]))
    for extension in root.iterfind("extensions/extension"):
        for required in extension.iterfind("require/type"):
            name = required.attrib["name"]
            extensions.setdefault(real.get(name, name), set()).add(extension.attrib["name"])
    return minors, extensions


def main() -> None:
    """Writes a row to feature_structs.json for each struct with a feature that modules can need."""
    root = ElementTree.parse(sys.argv[1]).getroot()
    needs = json.loads((PACKAGE / "layout" / "device_needs.json").read_text())
    wanted = FURTHER_FEATURES.union(*(features for rows in needs.values() for features, _ in rows))
    numbers, (minors, extensions) = structure_types(root), owners(root)
    rows = []
    for struct in root.iterfind("types/type[@category='struct']"):
        name, members = struct.attrib["name"], struct.findall("member")
        if name == "VkPhysicalDeviceFeatures":
            row = {"type": numbers["VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2"], "since": 0}
        elif "VkPhysicalDeviceFeatures2" in struct.get("structextends", "").split(","):
            row = {"type": numbers.get(members[0].attrib["values"])}
            if re.fullmatch(r"VkPhysicalDeviceVulkan1\dFeatures", name):
                row["since"] = minors[name]
            else:
                row["extensions"] = sorted(extensions.get(name, ()))
                row |= {"until": minors[name]} if name in minors else {}
        else:
            continue
        flags = [member.findtext("name") for member in members if member.findtext("type") == "VkBool32"]
        features = {flag: index for index, flag in enumerate(flags) if flag in wanted}
        # A device is measured from Vulkan 1.2 on.
        if features and row.get("until", 3) > 2:
            rows.append(json.dumps(row | {"length": len(flags), "features": features}, separators=(",", ":")))
    (PACKAGE / "gpu" / "feature_structs.json").write_text("[\n" + ",\n".join(rows) + "\n]\n")


if __name__ == "__main__":
    main()
