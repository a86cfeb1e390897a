"""Random compute shaders, each made of cases that share nothing but the buffers.

A compiler's refusal of one case therefore costs only that case.
"""

import math
import random
import re
import struct
from typing import NamedTuple

from tests.support.hlsl_programs.cases import SUBJECTS
from tests.support.hlsl_programs.expressions import Dialect
from tests.support.hlsl_programs.statements import RESULTS_PER_CASE, Statements, lines
from tests.support.hlsl_programs.values import INPUTS, buffer_name

CASES = 8
"""The number of cases in a program."""
MARKS = re.compile("«[^¦]*¦|»")
_FORMATS = {"int": "i", "uint": "I", "float": "f", "int64_t": "q", "uint64_t": "Q", "double": "d"}
NUMBERED = struct.pack("1024f", *range(1, 1025))


class Buffer(NamedTuple):
    """A buffer that every case may use. Its binding is its place in `BUFFERS`."""

    name: str
    type: str
    format: str
    """The letter with which `struct` reads an element."""
    contents: bytes
    per_case: int = 0
    """The number of elements that each case may write."""


def _input(name, scalar, values):
    letter = _FORMATS[scalar]
    return Buffer(name, f"StructuredBuffer<{scalar}>", letter, struct.pack(f"{len(values)}{letter}", *values))


def _output(name, kind, letter, per_case=RESULTS_PER_CASE):
    return Buffer(name, kind, letter, b"\x55" * struct.calcsize(letter) * per_case * CASES, per_case)


_OUTPUTS = {
    "Int": "int",
    "Uint": "uint",
    "Float": "float",
    "Near": "float",
    "Int64": "int64_t",
    "Double": "double",
}
BUFFERS = [
    *(_input(buffer_name(scalar), scalar, values) for scalar, values in INPUTS.items()),
    _input("special", "float", (math.nan, math.inf)),
    Buffer("bytes", "ByteAddressBuffer", "f", NUMBERED),
    *(
        _output(f"out{name}", f"RWStructuredBuffer<{kind}>", _FORMATS[kind])
        for name, kind in _OUTPUTS.items()
    ),
    _output("raw", "RWByteAddressBuffer", "I", 256),
]


class Case(NamedTuple):
    """Global declarations and the function `case_@`, with the reducer's marks."""

    subject: str
    text: str

    def code(self, number):
        """Returns the HLSL of the case, as the one with this number in its program."""
        text = MARKS.sub("", self.text).replace("@", str(number))
        text = re.sub(r"\$(\d+)", lambda found: str(number * RESULTS_PER_CASE + int(found[1])), text)
        return re.sub(r"\n\s*\n", "\n", text).strip()


class Program(NamedTuple):
    """A compute shader. `cases` are by their numbers, which are below `CASES`."""

    dialect: Dialect
    cases: dict[int, Case]

    def only(self, numbers):
        """Returns the program with only the cases that have these numbers."""
        return self._replace(cases={number: self.cases[number] for number in sorted(numbers)})

    def source(self):
        """Returns the HLSL, and for each of its lines the number of its case, or None."""
        parts = {number: case.code(number) for number, case in self.cases.items()}
        words = set(re.findall(r"\w+", lines(parts.values())))
        head = [
            f"[[vk::binding({binding})]] {buffer.type} {buffer.name};"
            for binding, buffer in enumerate(BUFFERS)
            if buffer.name in words
        ]
        main = f"[numthreads(1, 1, 1)] void main() {{ {' '.join(f'case_{number}();' for number in parts)} }}"
        owners = [number for number, text in parts.items() for _ in text.split("\n")]
        return lines([*head, *parts.values(), main, ""]), [*[None] * len(head), *owners, None]


def bound_buffers(source):
    """Returns the contents of the buffers that a source declares, by set and binding.

    A case's own buffer has the case's number as its binding. Set 1 is read-only, 2 constant and 3 writable.
    """
    found = re.findall(r"vk::binding\((\d+)(?:, (\d))?\)", source)
    return {(int(set_ or 0), int(at)): NUMBERED if set_ else BUFFERS[int(at)].contents for at, set_ in found}


def generate(seed, subjects=()):
    """Returns the program for a seed. With `subjects`, its cases are about those with these names only."""
    rng = random.Random(seed)
    dialect = Dialect(rng.choice([2021, 2021, 2018]), *(rng.random() < share for share in (0.2, 0.3, 0.2)))
    weights = {subject: weight for subject, weight in SUBJECTS.items() if subject.__name__ in subjects}
    weights = weights or SUBJECTS
    cases = {}
    for number, subject in enumerate(rng.choices(list(weights), list(weights.values()), k=CASES)):
        head, body = subject(Statements(random.Random(f"{seed} {number}"), dialect))
        cases[number] = Case(subject.__name__, lines([*head, "void case_@() {", *body, "}"]))
    return Program(dialect, cases)
