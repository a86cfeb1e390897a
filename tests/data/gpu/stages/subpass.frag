#version 460
layout(input_attachment_index = 1, set = 2, binding = 0) uniform usubpassInput ids;
layout(input_attachment_index = 2, set = 2, binding = 1) uniform subpassInputMS lights[2];
layout(location = 0) out vec4 colour;
void main() { colour = vec4(subpassLoad(ids)) + subpassLoad(lights[1], 2); }
