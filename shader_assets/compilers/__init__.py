"""The shader compilers, one folder each. `languages.py` says which one a source file goes to."""
