"""The built-in passes. Each file is named as its pass, and has a function `run`."""
