#version 450

// Assigns its parameter, so without `by-value` it would come out as `inout`.
float ease_body(float t) {
    t = clamp(t, 0.0, 1.0);
    return t * t * (3.0 - 2.0 * t);
}

// 13 is a length that nothing else in the library has. `specialize-length` replaces it.
float nearest_body(vec2 points[13], int count, vec2 at) {
    float least = 1.0e30;
    for (int i = 0; i < count; i++) {
        vec2 apart = points[i] - at;
        least = min(least, dot(apart, apart));
    }
    return least;
}

float export_ease(float t) { return ease_body(t); }
float export_nearest(vec2 points[13], int count, vec2 at) { return nearest_body(points, count, at); }
