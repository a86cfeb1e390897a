struct Flags { uint kind : 3; uint level : 5; };
RWStructuredBuffer<Flags> flags;

[shader("compute")]
[numthreads(1, 1, 1)]
void mark() { flags[0].kind = 1; }
