"""The model of host code that the C++ and Rust formats share: names, structs, constants and tables.

The host is the program that runs the shaders. `listing` orders and names a set's embedded modules.
`declarations` turns its layouts into the language-neutral declarations of `tree`, which `outputs/cpp` and
`outputs/rust` only print.
"""
