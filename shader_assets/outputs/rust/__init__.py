"""The output format `rust`: modules and their layouts as one Rust file."""
