#version 450
#include "log.glsl"

// The linker knows these functions by their order, so a new one goes last.
void report(const uint code, const uint site) {
    uint slot = atomicAdd(log_buffer.used, 1u);
    if (slot < log_buffer.entries.length()) log_buffer.entries[slot] = uvec2(code, site);
}

void check_divisor(const int divisor, const uint site) {
    if (divisor == 0) report(kDivideByZero, site);
}

void check_finite(const float value, const uint site) {
    if (isnan(value) || isinf(value)) report(kNotFinite, site);
}
