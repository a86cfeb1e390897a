#version 450
layout(local_size_x = 8) in;
layout(set = 0, binding = 0) buffer Values { float values[]; };
float blend(float a, float b) { return a + b * float(TAPS); }
void main() { values[0] = blend(values[1], values[2]); }
