#version 460
layout(lines_adjacency) in;
layout(points, max_vertices = 1) out;
layout(location = 0) in vec4 ends[];
layout(location = 0) out vec4 tint;
void main() { gl_Position = tint = ends[0] + ends[3]; EmitVertex(); }
