// Shared by the shaders that move particles and those that draw them.
module particle;

public struct Particle {
    public float3 position;
    public float age;
    public float3 velocity;
    public float lifetime;

    public bool alive() {
        return age < lifetime;
    }

    // Rises quickly after birth, and falls slowly to the end.
    public float opacity() {
        float spent = age / max(lifetime, 1e-4);
        return smoothstep(0.0, 0.1, spent) * (1.0 - smoothstep(0.4, 1.0, spent));
    }
}

// A PCG generator.
public struct Random {
    uint state;

    public __init(uint seed) {
        state = seed;
    }

    [mutating]
    public float next() {
        state = state * 747796405u + 2891336453u;
        uint word = ((state >> ((state >> 28u) + 4u)) ^ state) * 277803737u;
        return float((word >> 22u) ^ word) / 4294967296.0;
    }

    [mutating]
    public float3 direction() {
        float height = next() * 2.0 - 1.0;
        float angle = next() * 6.2831853;
        float ring = sqrt(1.0 - height * height);
        return float3(ring * cos(angle), height, ring * sin(angle));
    }
}
