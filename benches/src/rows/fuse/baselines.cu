// The kernels of the fusion rows' baselines. Each does what its namesake in Rust does.

// Waits for the kernel ahead. A small grid then lets the next one start, which does not pay for a large one.
__device__ inline void wait_for_inputs(const void* parameter) {
#ifdef DEPENDENT_LAUNCH
    // This test is never true. It makes the kernel fetch its parameters before the wait, not after.
    if ((unsigned long long)parameter == ~0ull) asm volatile("pmevent 0;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
    if (gridDim.x * gridDim.y <= 128) asm volatile("griddepcontrol.launch_dependents;");
#endif
}

__device__ inline unsigned item() { return blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" __global__ void scale_and_add(unsigned factor, uint4* x, uint4* y, unsigned vectors) {
    unsigned i = item();
    wait_for_inputs(x);
    if (i >= vectors) return;
    uint4 a = x[i], b = y[i];
    y[i] = {factor * b.x + a.x, factor * b.y + a.y, factor * b.z + a.z, factor * b.w + a.w};
}

// Shallow water. A state is three arrays of n cells, one after another, and n is even.
constexpr double GRAVITY = 9.81, VISCOSITY = 0.05, COURANT = 0.5;

extern "C" __global__ void __launch_bounds__(256) fastest_wave(double* u, double* fastest, unsigned n) {
    __shared__ double parts[8];
    wait_for_inputs(u);
    double speed = 0;
    for (unsigned i = item(); i < n; i += gridDim.x * 256) {
        speed = fmax(speed, fmax(fabs(u[n + i]), fabs(u[2 * n + i])) / u[i] + sqrt(GRAVITY * u[i]));
    }
    for (int d = 16; d; d /= 2) speed = fmax(speed, __shfl_xor_sync(~0u, speed, d));
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = speed;
    __syncthreads();
    if (threadIdx.x != 0) return;
    for (double part : parts) speed = fmax(speed, part);
    // Numbers that are not negative compare as their bits do.
    atomicMax((unsigned long long*)fastest, __double_as_longlong(speed));
}

extern "C" __global__ void choose_step(double* fastest, double* dt) {
    wait_for_inputs(fastest);
    *dt = COURANT / *fastest;
    *fastest = 0;
}

extern "C" __global__ void stage(double share, double* dt, double2* u, double2* k, double2* y, unsigned n) {
    unsigned i = item();
    wait_for_inputs(u);
    if (i >= n / 2) return;
    double step = share * *dt;
    double2 from = u[i], slope = k[i];
    y[i] = {from.x + step * slope.x, from.y + step * slope.y};
}

extern "C" __global__ void flux(double2* u, double2* f, unsigned n) {
    unsigned i = item(), half = n / 2;
    wait_for_inputs(u);
    if (i >= half) return;
    double2 h = u[i], a = u[half + i], b = u[n + i];
    double2 r = {1 / h.x, 1 / h.y}, p = {0.5 * GRAVITY * h.x * h.x, 0.5 * GRAVITY * h.y * h.y};
    f[i] = {a.x * a.x * r.x + p.x, a.y * a.y * r.y + p.y};
    f[half + i] = {a.x * b.x * r.x, a.y * b.y * r.y};
    f[n + i] = {b.x * b.x * r.x + p.x, b.y * b.y * r.y + p.y};
}

extern "C" __global__ void slope(double* u, double* f, double* k, unsigned side) {
    unsigned i = item(), j = blockIdx.y * blockDim.y + threadIdx.y, n = side * side, c = j * side + i;
    unsigned east = i + 1 == side ? c + 1 - side : c + 1, west = i == 0 ? c + side - 1 : c - 1;
    unsigned north = j + 1 == side ? i : c + side, south = j == 0 ? c + n - side : c - side;
    wait_for_inputs(u);
    auto rate = [&](double* field, double* along, double* across) {
        double diffusion = VISCOSITY * (field[east] + field[west] + field[north] + field[south] - 4 * field[c]);
        return diffusion - 0.5 * (along[east] - along[west] + across[north] - across[south]);
    };
    double dh = rate(u, u + n, u + 2 * n), da = rate(u + n, f, f + n), db = rate(u + 2 * n, f + n, f + 2 * n);
    k[c] = dh, k[n + c] = da, k[2 * n + c] = db;
}

extern "C" __global__ void advance(double* dt, double2* k1, double2* k2, double2* k3, double2* k4, double2* u, unsigned n) {
    unsigned i = item();
    wait_for_inputs(u);
    if (i >= n / 2) return;
    double step = *dt / 6;
    double2 a = k1[i], b = k2[i], c = k3[i], d = k4[i], from = u[i];
    u[i] = {from.x + step * (a.x + 2 * b.x + 2 * c.x + d.x), from.y + step * (a.y + 2 * b.y + 2 * c.y + d.y)};
}
