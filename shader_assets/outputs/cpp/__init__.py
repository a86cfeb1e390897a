"""The output formats `cpp` and `cpp-layout`: modules as C++ arrays, and their layouts as C++ structs."""
