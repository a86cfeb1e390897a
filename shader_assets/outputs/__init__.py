"""The output formats. A row in kinds.py names the file whose `add_steps(plan, kind)` plans it."""
