"""Regenerates layout/device_needs.json from Vulkan's registry, whose vk.xml is the one argument.

conda-forge's libvulkan-headers has that file.
"""

import json
import sys
from pathlib import Path
from xml.etree import ElementTree

OUTPUT = Path(__file__).parent.parent / "shader_assets" / "layout" / "device_needs.json"
MINORS = range(5)


class Registry:
    def __init__(self, root: ElementTree.Element, minor: int) -> None:
        self._extensions = {each.get("name"): each for each in root.iterfind("extensions/extension")}
        self._minor = minor

    def is_core(self, name: str) -> bool:
        if name.startswith("VK_VERSION_"):
            return int(name[-1]) <= self._minor
        promoted = self._extensions[name].get("promotedto", "")
        return promoted.startswith("VK_VERSION_") and self.is_core(promoted)

    def extensions(self, expression: str) -> set[str] | None:
        """The fewest device extensions that make `a+(b,c)` true. None if it takes a later Vulkan."""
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
        if expression.startswith("VK_VERSION_"):
            return None
        extension = self._extensions[expression]
        further = self.extensions(extension.get("depends", "")) or set()
        return further | ({expression} if extension.get("type") == "device" else set())

    def needs(self, item: ElementTree.Element) -> list[list[str]]:
        """The features and extensions of the cheapest way to enable a capability or a SPIR-V extension."""
        ways = []
        for way in item.iterfind("enable"):
            condition = way.get("requires") or way.get("version") or way.get("extension") or ""
            found = self.extensions(condition)
            # Taken into a version, an extension may have become a feature that is off by default.
            if way.get("extension") and found is not None:
                found.add(condition)
            ways.append((found is None, len(found or ()), "feature" in way.attrib, sorted(found or ()), way))
        best = min(each[:3] for each in ways)
        extensions = next(each[3] for each in ways if each[:3] == best)
        chosen = [each[4] for each in ways if each[:4] == (*best, extensions)]
        return [sorted({way.get("feature", "") for way in chosen} - {""}), extensions]


def _split(expression: str, separator: str) -> list[str]:
    parts, depth = [""], 0
    for character in expression:
        depth += (character == "(") - (character == ")")
        if character == separator and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return parts


def main() -> None:
    root = ElementTree.parse(sys.argv[1]).getroot()
    registries = [Registry(root, minor) for minor in MINORS]
    lines = []
    for item in [*root.iterfind("spirvcapabilities/*"), *root.iterfind("spirvextensions/*")]:
        rows = [registry.needs(item) for registry in registries]
        while len(rows) > 1 and rows[-1] == rows[-2]:
            rows.pop()
        if rows != [[[], []]]:
            lines.append(f"{json.dumps(item.get('name'))}: {json.dumps(rows, separators=(',', ':'))}")
    OUTPUT.write_text("{\n" + ",\n".join(sorted(lines)) + "\n}\n")


if __name__ == "__main__":
    main()
