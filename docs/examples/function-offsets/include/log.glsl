layout(set = 7, binding = 0, std430) buffer Log { uint used; uvec2 entries[]; } log_buffer;

const uint kDivideByZero = 1u;
const uint kNotFinite = 2u;
