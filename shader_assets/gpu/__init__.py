"""What a module costs on a GPU, as the Vulkan driver that compiles it says."""
