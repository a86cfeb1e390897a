RWStructuredBuffer<float> values;

[shader("compute")]
[numthreads(4, 1, 1)]
void clear(uint3 id : SV_DispatchThreadID) { values[id.x] = 0; }
