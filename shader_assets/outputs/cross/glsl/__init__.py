"""The output formats `glsl` and `essl`, for OpenGL and OpenGL ES."""
