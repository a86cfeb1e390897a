"""Compiles a random program with DXC and through Slang, runs both modules on lavapipe, and compares them."""

import hashlib
import math
import multiprocessing
import os
import pickle
import re
import struct
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

from shader_assets.compilers.languages import HLSL_BY_SLANG
from shader_assets.compilers.unit import CompileOptions, HlslOptions, Unit
from shader_assets.errors import ShaderError
from shader_assets.toolchain import spirv_tools
from tests.support.dxc import DXC, run_many
from tests.support.hlsl_programs.programs import BUFFERS, NUMBERED, Program, bound_buffers

_FILE = "random.hlsl"
_ERROR = re.compile(r"^(?:\S*\.hlsl:(\d+):\d+: )?(?:fatal )?error: (.*)", re.MULTILINE)
_PATIENCE = 300
"""The seconds after which a compile or a run is taken to hang."""


class Errors(list):
    """Why a program gave no values: the line, or None, and the text of each error."""


class Refusal(NamedTuple):
    """Why a case gave no values."""

    text: str
    has_line: bool


class Outcome(NamedTuple):
    """What one compiler made of a program, by the numbers of the cases."""

    values: dict[int, dict[str, float]]
    """For each case that ran, what it stored in each element, such as `outInt[3]`."""
    refusals: dict[int, Refusal]


class Difference(NamedTuple):
    """A case for which the two modules stored different values."""

    program: Program
    """The program with only that case."""
    values: dict[str, tuple[float | None, float | None]]
    """DXC's value and Slang's for each element that differs. None means that nothing was stored."""

    def __str__(self):
        ((number, case),) = self.program.cases.items()
        values = [f"// {place}: DXC {dxcs}, Slang {slangs}" for place, (dxcs, slangs) in self.values.items()]
        flags = " ".join(_flags(self.program.dialect))
        return "\n".join([f"// {case.subject}, {flags}", case.code(number), *values])


def _flags(dialect):
    """Returns DXC's arguments for a dialect, written from its manual and not taken from the product."""
    return [
        "-HV",
        str(dialect.version),
        *["-enable-16bit-types"] * dialect.types_16bit,
        *["-Zpr"] * dialect.row_major,
    ]


def _all_by_dxc(programs, level="-O3"):
    """Returns DXC's module, or its `Errors`, for each program. The default `level` is DXC's own."""
    words = ["-spirv", "-fspv-target-env=vulkan1.3", "-T", "cs_6_6", "-no-warnings", level]
    with tempfile.TemporaryDirectory() as folder:
        commands = []
        for at, program in enumerate(programs):
            Path(folder, f"{at}.hlsl").write_text(program.source()[0])
            commands.append([*words, *_flags(program.dialect), f"{at}.hlsl", "-Fo", f"{at}.spv"])
        return [
            _dxcs_errors(log) if status else Path(folder, f"{at}.spv").read_bytes()
            for at, (status, log) in enumerate(run_many(folder, commands))
        ]


def _dxcs_errors(log):
    found = [(int(line) if line else None, text) for line, text in _ERROR.findall(log)]
    return Errors(found or [(None, log or "a crash")])


def _by_slang(source, dialect):
    """Returns the module that a build without a DXC gives, or its `Errors`."""
    matrices = "row-major" if dialect.row_major else "column-major"
    hlsl = HlslOptions(version=dialect.version, types_16bit=dialect.types_16bit, matrices=matrices)
    unit = Unit(_FILE, "compute", "vulkan1.3", CompileOptions(hlsl=hlsl), "main", "hlsl")
    try:
        spirv = HLSL_BY_SLANG.load().compile_unit(unit, source.encode(), {_FILE: source.encode()}.get).spirv
        spirv_tools.validate(spirv, unit.target)
    except ShaderError as error:
        errors = [diagnostic for diagnostic in error.diagnostics if diagnostic.level == "error"]
        return Errors((each.line if each.path == _FILE else None, each.text) for each in errors)
    return spirv


def _run(spirv, source):
    """Returns the contents of a program's buffers after one run on lavapipe."""
    from tests.support.gpu import run_compute  # It needs Vulkan's loader.

    buffers = bound_buffers(source)
    return run_compute(spirv, buffers, uniforms=[slot for slot in buffers if slot[0] == 2])


def _serve(connection):
    """Answers each call that `Worker` sends with its result."""
    # Each module runs once, so optimising or caching its machine code would only take time.
    os.environ.update(GALLIVM_PERF="nopt", MESA_SHADER_CACHE_DISABLE="true", LP_NUM_THREADS="0")
    # The toolchain's libstdc++ must be loaded before lavapipe loads the system's.
    spirv_tools.assemble(b"OpCapability Shader", "spv1.0")
    while call := connection.recv():
        try:
            connection.send(call())
        except Exception as error:
            connection.send(Errors([(None, f"traceback: {error!r}")]))


class Worker:
    """A long-lived process for Slang and lavapipe, which starts again after either has crashed."""

    def __init__(self):
        self._process = self._connection = None

    def call(self, function, *arguments):
        """Returns `function(*arguments)`. The result is `Errors` if that raises, crashes or hangs."""
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._connection, other = context.Pipe()
            self._process = context.Process(target=_serve, args=(other,), daemon=True)
            self._process.start()
            other.close()
        self._connection.send(partial(function, *arguments))
        try:
            if not self._connection.poll(_PATIENCE):
                raise EOFError
            return self._connection.recv()
        except EOFError:
            self.close()
            return Errors([(None, f"a crash or a hang in {function.__name__}")])

    def close(self):
        if self._process:
            self._process.kill()
            self._process.join()
            self._connection.close()
            self._process = None


class Comparison:
    """Compares programs, and counts what became of their cases. Use it in a `with`.

    `kept` is a folder that keeps DXC's values for later comparisons of the same programs.
    """

    def __init__(self, kept=None):
        self._kept, self._worker = kept, Worker()
        self.counts = Counter()
        self.refusals = {"DXC": [], "Slang": []}
        """Each refusal, with the program that has only its case."""
        self.optimiser_faults = []
        """The differences that DXC's optimiser alone makes: without it, DXC gives Slang's values."""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._worker.close()

    def compare(self, programs):
        """Yields the differences of each program, and adds to the counts. DXC takes them all at once."""
        for program, dxcs in zip(programs, self._dxcs_outcomes(programs), strict=True):
            (slangs,) = self._outcomes([program.only(dxcs.values)], self._all_by_slang)
            for name, outcome in (("DXC", dxcs), ("Slang", slangs)):
                self.refusals[name] += [(why, program.only([at])) for at, why in outcome.refusals.items()]
            found, faults = self._sorted_out(_differences(program, dxcs, slangs), slangs)
            self.optimiser_faults += faults
            self.counts.update(
                {
                    "programs": 1,
                    "cases": len(program.cases),
                    "refused by DXC": len(dxcs.refusals),
                    "refused through Slang": len(slangs.refusals),
                    "of those, without a line": sum(not why.has_line for why in slangs.refusals.values()),
                    "compared": len(slangs.values),
                    "values compared": sum(len(dxcs.values[number]) for number in slangs.values),
                    "faults of DXC's optimiser": len(faults),
                    "differing": len(found),
                }
            )
            yield found

    def summary(self):
        """Returns the counts so far, as one line."""
        return ", ".join(f"{name}: {count}" for name, count in self.counts.items())

    def differences(self, program):
        """Returns a program's differences, without counting."""
        (dxcs,) = self._dxcs_outcomes([program])
        (slangs,) = self._outcomes([program.only(dxcs.values)], self._all_by_slang)
        return self._sorted_out(_differences(program, dxcs, slangs), slangs)[0]

    def _sorted_out(self, differences, slangs):
        """Returns the differences that remain when DXC does not optimise, and then those that do not."""
        remaining, faults = [], []
        for difference in differences:
            (plain,) = self._outcomes([difference.program], partial(_all_by_dxc, level="-O0"))
            is_fault = plain.values and not _differences(difference.program, slangs, plain)
            (faults if is_fault else remaining).append(difference)
        return remaining, faults

    def _dxcs_outcomes(self, programs):
        if not self._kept:
            return self._outcomes(programs, _all_by_dxc)
        keys = (repr((str(DXC), program.dialect, program.source(), BUFFERS)) for program in programs)
        paths = [self._kept / hashlib.sha256(key.encode()).hexdigest() for key in keys]
        new = {path: program for path, program in zip(paths, programs, strict=True) if not path.exists()}
        for path, outcome in zip(new, self._outcomes(list(new.values()), _all_by_dxc), strict=True):
            path.write_bytes(pickle.dumps(outcome))
        return [pickle.loads(path.read_bytes()) for path in paths]

    def _all_by_slang(self, programs):
        return [self._worker.call(_by_slang, program.source()[0], program.dialect) for program in programs]

    def _outcomes(self, programs, compile_all):
        """Returns what a compiler makes of each program. `compile_all` gives their modules or `Errors`."""
        outcomes = [Outcome({}, {}) for _ in programs]
        waiting = list(zip(programs, outcomes, strict=True))
        while tried := [(program, outcome) for program, outcome in waiting if program.cases]:
            waiting = []
            for (program, outcome), result in zip(
                tried, compile_all([each for each, _ in tried]), strict=True
            ):
                if not isinstance(result, Errors):
                    result = self._worker.call(_run, result, program.source()[0])
                if isinstance(result, Errors):
                    waiting += [(part, outcome) for part in _after_errors(program, result, outcome.refusals)]
                else:
                    outcome.values.update({number: _stored(result, number) for number in program.cases})
        return outcomes


def _after_errors(program, errors, refusals):
    """Adds the cases that errors name to `refusals`, and returns the programs to try next.

    If the errors name no case, those are the program's two halves. A crash of DXC costs all the cases,
    since starting Wine again takes as long as many programs.
    """
    owners = dict(enumerate(program.source()[1], 1))
    named = {owners[line]: Refusal(text, True) for line, text in errors[::-1] if owners.get(line) is not None}
    rest = sorted(program.cases.keys() - named.keys())
    if named:
        refusals |= named
        return [program.only(rest)]
    if len(rest) == 1 or errors[0][1].startswith("dxc failed"):
        refusals |= dict.fromkeys(rest, Refusal(errors[0][1], False))
        return []
    return [program.only(rest[: len(rest) // 2]), program.only(rest[len(rest) // 2 :])]


def _stored(buffers, number):
    """Returns the value of each element that the case with this number has written."""
    values = {}
    if (3, number) in buffers:
        pairs = zip(*(struct.iter_unpack("I", data) for data in (buffers[3, number], NUMBERED)), strict=True)
        values |= {f"word {at} of its buffer": now[0] for at, (now, was) in enumerate(pairs) if now != was}
    for binding, buffer in enumerate(BUFFERS):
        if buffer.per_case and (0, binding) in buffers:
            (untouched,) = struct.unpack_from(buffer.format, buffer.contents)
            layout = struct.Struct(f"{buffer.per_case}{buffer.format}")
            own = enumerate(
                layout.unpack_from(buffers[0, binding], number * layout.size), number * buffer.per_case
            )
            values |= {f"{buffer.name}[{at}]": value for at, value in own if value != untouched}
    return values


def _is_same(place, a, b):
    """Returns whether two results agree. Only those in `outNear` may have been rounded differently."""
    if a is None or b is None:
        return False
    is_near = place.startswith("outNear") and math.isclose(a, b, rel_tol=2e-3, abs_tol=2e-3)
    return a == b or is_near or (math.isnan(a) and math.isnan(b))


def _differences(program, dxcs, slangs):
    found = []
    for number, values in slangs.values.items():
        pairs = {
            place: (dxcs.values[number].get(place), values.get(place))
            for place in dxcs.values[number] | values
        }
        if differing := {place: pair for place, pair in pairs.items() if not _is_same(place, *pair)}:
            found.append(Difference(program.only([number]), differing))
    return found
