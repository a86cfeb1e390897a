#version 450
layout(local_size_x = 64) in;
struct Spark { vec3 place; float age; };
layout(set = 1, binding = 0) buffer Pool { uint count; Spark sparks[]; } pool;
void main() { pool.sparks[gl_GlobalInvocationID.x].age += 1.0; }
