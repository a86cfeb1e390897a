"""The output formats.

Each has a row in kinds.py, which names the file whose `add_steps(plan, kind)` plans it.
"""
