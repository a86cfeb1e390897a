"""The output formats `cpp` and `cpp-layout`, and `header_to`: modules as arrays, and layouts as structs."""
