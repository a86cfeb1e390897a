"""The output format `msl`, for Metal."""
