#version 460

float cell_value(ivec2 cell) {
    uint bits = uint(cell.x) * 0x9e3779b1u ^ uint(cell.y) * 0x85ebca77u;
    bits = (bits ^ (bits >> 15)) * 0x2c1b3c6du;
    return float((bits ^ (bits >> 12)) >> 8) / 16777216.0;
}

float value_noise(vec2 point) {
    ivec2 cell = ivec2(floor(point));
    vec2 blend = smoothstep(0.0, 1.0, fract(point));
    float below = mix(cell_value(cell), cell_value(cell + ivec2(1, 0)), blend.x);
    float above = mix(cell_value(cell + ivec2(0, 1)), cell_value(cell + 1), blend.x);
    return mix(below, above, blend.y);
}

float fractal_noise(vec2 point, int octaves) {
    float sum = 0.0;
    for (int octave = 0; octave < octaves; ++octave) {
        float scale = exp2(float(octave));
        sum += 0.5 * value_noise(point * scale) / scale;
    }
    return sum;
}
