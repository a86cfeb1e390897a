#ifndef MATHS_GLSL
#define MATHS_GLSL

const float PI = 3.14159265359;
const float GOLDEN_ANGLE = 2.39996322973;

float saturate(float x) {
    return clamp(x, 0.0, 1.0);
}

// In [0, 1), and different for neighbouring pixels.
float pixel_noise(vec2 pixel) {
    return fract(52.9829189 * fract(dot(pixel, vec2(0.06711056, 0.00583715))));
}

// One of `count` points that cover the unit disc evenly.
vec2 spiral_point(int index, int count, float turn) {
    float angle = float(index) * GOLDEN_ANGLE + turn * 2.0 * PI;
    return sqrt((float(index) + 0.5) / float(count)) * vec2(cos(angle), sin(angle));
}

#endif
