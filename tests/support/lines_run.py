"""Counts the lines of Python that some work runs, to tell how its cost grows without a clock."""

import gc
import sys


def lines_run(work):
    count = 0

    def trace(_frame, event, _argument):
        nonlocal count
        count += event == "line"
        return trace

    earlier = sys.gettrace()
    gc.disable()  # The finalizers of other tests' garbage would be counted.
    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(earlier)
        gc.enable()
    return count


def assert_linear(work_of_size, size=100):
    """Asserts that 4 times the size runs under 5 times the lines. `work_of_size` gives a function."""
    work_of_size(3)()  # Imports and patterns are paid for once.
    small, large = (lines_run(work_of_size(n)) for n in (size, 4 * size))
    assert large < 5 * small
