"""Reads source-level debug information back from spirv-dis's text, with none of the product's parsing."""

import re
import subprocess

from shader_assets.toolchain import install

_LINE = re.compile(r'^(?:(%\d+) = )?(Op\w+)((?:"(?:[^"\\]|\\.)*"|[^\n"])*)', re.MULTILINE | re.DOTALL)


def run_tool(name, spirv, *words):
    """What one of SPIRV-Tools' programs prints for a module."""
    done = subprocess.run([install.program(name), *words, "-"], input=spirv, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


class DebugInfo:
    def __init__(self, spirv):
        self.text = run_tool("spirv-dis", spirv, "--raw-id", "--no-indent").decode().replace("\r\n", "\n")
        self._all = {}
        for result, op, rest in _LINE.findall(self.text):
            if op == "OpString":
                self._all[result] = re.sub(r"\\(.)", r"\1", rest.strip()[1:-1])
            elif op == "OpConstant" and rest.split()[1].isdecimal():
                self._all[result] = int(rest.split()[1])
            elif op == "OpExtInst":
                self._all[result] = rest.split()[2:]

    def _each(self, *kinds):
        found = (value for value in self._all.values() if isinstance(value, list) and value[0] in kinds)
        return [[value[0], *(self._all.get(word) for word in value[1:])] for value in found]

    def _type(self, kind):
        name, first, *rest = kind[0], *(self._all.get(word) for word in kind[1:])
        if name == "DebugTypeVector":
            return f"{self._type(first)}{rest[0]}"
        if name == "DebugTypeArray":
            return f"{self._type(first)}[{rest[0]}]"
        return first if isinstance(first, str) else self._type(first)

    def declared(self, kind):
        """Each declaration of a kind, such as DebugLocalVariable, as `file:line: type name`."""
        return {
            f"{self._all[source[1]]}:{line}: {self._type(of)} {name}"
            for _, name, of, source, line, *_ in self._each(kind)
        }

    def places(self, kind):
        """Each declaration of a kind, such as DebugFunction, as `file:line: name`."""
        return {f"{self._all[source[1]]}:{line}: {name}" for _, name, _, source, line, *_ in self._each(kind)}

    def files(self):
        """The embedded text of each file, by name."""
        texts = {}
        for kind, *parts in self._each("DebugSource", "DebugSourceContinued"):
            if kind == "DebugSource":
                texts[name := parts.pop(0)] = ""
            texts[name] += "".join(parts)
        return texts
