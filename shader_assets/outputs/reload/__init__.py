"""The output formats `cpp-reload` and `rust-reload`, with which a running program takes edited shaders.

`steps.py` plans them, `lists.py` writes the two lists that a reloader compares, and `code.py` fills in the
reloaders' own text, which is in the `reloader.*` files. docs/reference/hot-reload.md has the rules.
"""
