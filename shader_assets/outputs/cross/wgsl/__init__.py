"""The output format `wgsl`, for WebGPU."""
