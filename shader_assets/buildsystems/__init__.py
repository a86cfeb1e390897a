"""Lets CMake, Make, Ninja and Cargo run a shader build at the right times."""
