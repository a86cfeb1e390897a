"""The drop-in for the Vulkan Validation Layers' generate_spirv.py."""
