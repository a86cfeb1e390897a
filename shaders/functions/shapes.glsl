#version 460

// Signed distances: negative inside the shape.
float circle(vec2 point, float radius) {
    return length(point) - radius;
}

float rounded_box(vec2 point, vec2 half_size, float corner) {
    vec2 beyond = abs(point) - half_size + corner;
    return length(max(beyond, 0.0)) + min(max(beyond.x, beyond.y), 0.0) - corner;
}

float smooth_union(float a, float b, float width) {
    float overlap = max(1.0 - abs(a - b) / width, 0.0);
    return min(a, b) - 0.25 * width * overlap * overlap;
}
