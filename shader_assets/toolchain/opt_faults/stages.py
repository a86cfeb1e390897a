"""Runs the optimiser in stages, so that a module can be changed just before a pass that would get it wrong.

For `-O` and a module with nested loops, the first stage ends before `--ssa-rewrite`. Most modules can meet no
known fault, and are not even parsed.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from shader_assets.spirv.editor import Editor
from shader_assets.spirv.module import Module
from shader_assets.toolchain import opt_flags
from shader_assets.toolchain.opt_faults import (
    equal_blocks,
    globals_in_calls,
    loop_values,
    negated_division,
    unrolling,
    volatile_reads,
)

Run = Callable[[bytes, Sequence[str]], bytes]
"""Runs the bare optimiser on a module, with these flags."""


class Prepared(NamedTuple):
    """A module that is part of the way through the optimiser, and past the last place where it needs help."""

    spirv: bytes
    flags: Sequence[str]
    """The flags for the rest of the way."""
    was_at_risk: bool
    """Whether it had to be changed. If not, the bare optimiser would have met none of the known faults."""


def prepare(spirv: bytes, flags: Sequence[str], run: Run) -> Prepared:
    """Runs `flags` on a module as far as the last pass that may get it wrong, and avoids each fault."""
    options = [flag for flag in flags if _name(flag) in opt_flags.OPTIONS]
    passes = [part for flag in flags if flag not in options for part in opt_flags.GROUPS.get(flag, [flag])]
    names = set(map(_name, passes))
    faults = [
        fault
        for fault in (
            negated_division,
            loop_values,
            unrolling,
            globals_in_calls,
            equal_blocks,
            volatile_reads,
        )
        if not names.isdisjoint(fault.PASSES)
        # Where a list of flags has this pass, it may come before any inlining.
        and (fault.may_apply(spirv) or (fault is globals_in_calls and fault.PASSES[0] in flags))
    ]
    if not faults:
        return Prepared(spirv, flags, False)
    done, was_at_risk = 0, False

    def run_until(end: int, module: bytes) -> bytes:
        """Returns a module after the passes that are not yet done, up to the one at the index `end`."""
        return run(module, [*options, *passes[done:end]]) if end > done else module

    for at, name in enumerate(map(_name, passes)):
        for fault in faults:
            # The change to divisions lasts through all passes, and needs no stage of its own.
            if not (at == 0 if fault is negated_division else name in fault.PASSES):
                continue
            spirv, done = run_until(at, spirv), at
            if fault is volatile_reads:
                if after := volatile_reads.hidden_from(partial(run_until, at + 1), spirv):
                    spirv, done, was_at_risk = after, at + 1, True
            elif fault.avoid(editor := Editor(Module.parse(spirv))):
                spirv, was_at_risk = editor.module.to_bytes(), True
    return Prepared(spirv, [*options, *passes[done:]] if done else flags, was_at_risk)


def may_have_gone_wrong(optimized: bytes) -> bool:
    """Returns whether a module from the bare optimiser shows a sign of a fault. Those in loops leave none."""
    signs = (globals_in_calls.may_apply, volatile_reads.may_apply, negated_division.may_have_applied)
    return any(shows(optimized) for shows in signs)


def _name(flag: str) -> str:
    """Returns a flag without its value."""
    return flag.partition("=")[0]
