// The kernels of fft/spectral-step's baseline. Each does what its namesake in Rust does.

constexpr float DT = 0.01f, COUPLING = 0.5f, LEN = 128 * 128;

// Waits for the kernel ahead, lets the next one start, and gives the thread's element.
__device__ inline unsigned start(const void* parameter) {
#ifdef DEPENDENT_LAUNCH
    // This test is never true. It makes the kernel fetch its parameters before the wait, not after.
    if ((unsigned long long)parameter == ~0ull) asm volatile("pmevent 0;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
    return blockIdx.x * blockDim.x + threadIdx.x;
}

extern "C" __global__ void density(float2* psi, float* energy) {
    unsigned i = start(psi);
    float2 z = psi[i];
    energy[i] = COUPLING * (z.x * z.x + z.y * z.y);
}

extern "C" __global__ void add(float* trap, float* energy) {
    unsigned i = start(trap);
    energy[i] += trap[i];
}

extern "C" __global__ void rotate(float* energy, float2* psi) {
    unsigned i = start(psi);
    float2 z = psi[i], turn;
    sincosf(-DT * energy[i], &turn.y, &turn.x);
    psi[i] = {z.x * turn.x - z.y * turn.y, z.x * turn.y + z.y * turn.x};
}

extern "C" __global__ void damp(float* factor, float2* psi) {
    unsigned i = start(psi);
    float2 z = psi[i];
    float by = factor[i];
    psi[i] = {z.x * by, z.y * by};
}

// enq's inverse transform does this itself.
extern "C" __global__ void normalize(float2* from, float2* to) {
    unsigned i = start(from);
    float2 z = from[i];
    to[i] = {z.x / LEN, z.y / LEN};
}
