"""Keeps SPIRV-Tools' optimiser from the faults that it is known to have.

Each fault has a file, which names the faulty `PASSES`. Its `may_apply` looks quickly at the bytes that the
optimiser is given. Most have an `avoid`, which changes a module just before such a pass, and returns whether
it had to. `stages` stops the optimiser at those places. Only `half_constants` mends the result instead.
docs/reference/tool-faults.md describes the faults.
"""
