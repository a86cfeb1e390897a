import particle;

struct Emitter {
    float3 origin;
    float speed;
    float3 gravity;
    float drag;
    float seconds;
    float lifetime;
    uint seed;
    uint count;
}

[[vk::push_constant]] ConstantBuffer<Emitter> emitter;
[[vk::binding(0, 1)]] RWStructuredBuffer<Particle> particles;

[shader("compute")]
[numthreads(64, 1, 1)]
void respawn(uint index : SV_DispatchThreadID) {
    if (index >= emitter.count || particles[index].alive())
        return;
    var random = Random(index * 9781u + emitter.seed);
    float3 heading = normalize(random.direction() + float3(0.0, 1.5, 0.0));
    float lifetime = emitter.lifetime * (0.5 + random.next());
    particles[index] = Particle(emitter.origin, 0.0, heading * emitter.speed, lifetime);
}

[shader("compute")]
[numthreads(64, 1, 1)]
void advance(uint index : SV_DispatchThreadID) {
    if (index >= emitter.count)
        return;
    Particle moved = particles[index];
    moved.velocity = (moved.velocity + emitter.gravity * emitter.seconds) * exp(-emitter.drag * emitter.seconds);
    moved.position += moved.velocity * emitter.seconds;
    moved.age += emitter.seconds;
    if (moved.position.y < 0.0) {
        moved.position.y = 0.0;
        moved.velocity *= float3(0.8, -0.4, 0.8);
    }
    particles[index] = moved;
}
