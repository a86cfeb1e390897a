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
    numbers = {}
    for owner in [*root.iterfind("feature"), *root.iterfind("extensions/extension")]:
        for each in owner.iterfind("require/enum[@extends='VkStructureType']"):
            if "offset" in each.attrib:
                extension = int(each.get("extnumber") or owner.attrib["number"])
                numbers[each.attrib["name"]] = 10**9 + (extension - 1) * 1000 + int(each.attrib["offset"])
            elif "value" in each.attrib:
                numbers[each.attrib["name"]] = int(each.attrib["value"])
    return numbers


def owners(root: ElementTree.Element) -> tuple[dict[str, int], dict[str, set[str]]]:
    """For each struct, the minor version that took it in, and the extensions that have it."""
    real = {each.get("name"): each.attrib["alias"] for each in root.iterfind("types/type[@alias]")}
    minors: dict[str, int] = {}
    extensions: dict[str, set[str]] = {}
    for version in root.iterfind("feature"):
        if "vulkan" in version.attrib["api"].split(","):
            for each in version.iterfind("require/type"):
                minors.setdefault(each.attrib["name"], int(version.attrib["number"][-1]))
    for extension in root.iterfind("extensions/extension"):
        for each in extension.iterfind("require/type"):
            name = each.attrib["name"]
            extensions.setdefault(real.get(name, name), set()).add(extension.attrib["name"])
    return minors, extensions


def main() -> None:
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
        flags = [each.findtext("name") for each in members if each.findtext("type") == "VkBool32"]
        features = {flag: index for index, flag in enumerate(flags) if flag in wanted}
        # A device is measured from Vulkan 1.2 on.
        if features and row.get("until", 3) > 2:
            rows.append(json.dumps(row | {"length": len(flags), "features": features}, separators=(",", ":")))
    (PACKAGE / "gpu" / "feature_structs.json").write_text("[\n" + ",\n".join(rows) + "\n]\n")


if __name__ == "__main__":
    main()
