// The kernels of the batch rows' baselines. Each does what its namesake in Rust does.

// With programmatic dependent launch, a kernel starts before the one ahead of it has ended. It waits
// here for that kernel's results, and then lets the next one start. `parameter` is one of its own.
__device__ inline void wait_for_inputs(const void* parameter) {
#ifdef DEPENDENT_LAUNCH
    // This test is never true. It makes the kernel fetch its parameters before the wait, not after.
    if ((unsigned long long)parameter == ~0ull) asm volatile("pmevent 0;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

template <class T> __device__ inline T warp_sum(T x) {
    for (int d = 16; d; d /= 2) x += __shfl_xor_sync(~0u, x, d);
    return x;
}

extern "C" __global__ void step_by(unsigned* x, unsigned n, unsigned term) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    wait_for_inputs(x);
    if (i < n) x[i] = x[i] * 1664525u + term;
}

enum { SIDE = 128, CELLS = SIDE * SIDE };

extern "C" __global__ void mix_neighbours(const unsigned* from, unsigned* to) {
    unsigned cell = blockIdx.x * blockDim.x + threadIdx.x, x = cell % SIDE, row = cell - x;
    wait_for_inputs(from);
    unsigned across = from[row + (x + 1) % SIDE] + 3 * from[row + (x + SIDE - 1) % SIDE];
    unsigned down = 5 * from[(cell + SIDE) % CELLS] + 7 * from[(cell + CELLS - SIDE) % CELLS];
    to[cell] = from[cell] * 1664525u + (across ^ down);
}

extern "C" __global__ void twice(const float* a, float* t) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    wait_for_inputs(a);
    t[i] = 2 * a[i];
}

// The scalars of conjugate gradients, which cuBLAS cannot divide.
enum { ONE, ZERO, BEFORE, CURVATURE, AFTER, STEP, MINUS_STEP, TURN };

extern "C" __global__ void cg_step(double* s) {
    s[STEP] = s[BEFORE] / s[CURVATURE];
    s[MINUS_STEP] = -s[STEP];
}

extern "C" __global__ void cg_turn(double* s) {
    s[TURN] = s[AFTER] / s[BEFORE];
    s[BEFORE] = s[AFTER];
}

// The fused kernels of conjugate gradients run as one block, with a thread for each element.
enum { CG_WARPS = 16 };

// Every thread gets the sum. Each call in a kernel needs `parts` of its own.
__device__ inline double block_sum(double x, double* parts) {
    unsigned lane = threadIdx.x % 32;
    x = warp_sum(x);
    if (lane == 0) parts[threadIdx.x / 32] = x;
    __syncthreads();
    return warp_sum(lane < CG_WARPS ? parts[lane] : 0.0);
}

extern "C" __global__ void __launch_bounds__(32 * CG_WARPS)
cg_begin(unsigned n, const double* b, double* x, double* r, double* p, double* squared_residual) {
    __shared__ double parts[CG_WARPS];
    unsigned i = threadIdx.x;
    wait_for_inputs(b);
    double residual = i < n ? b[i] : 0.0, squares = block_sum(residual * residual, parts);
    if (i < n) x[i] = 0, r[i] = p[i] = residual;
    if (i == 0) *squared_residual = squares;
}

// All of an iteration but `product = A·p`. The sums are barriers, so every thread has read
// `squared_residual` before the first thread writes it.
extern "C" __global__ void __launch_bounds__(32 * CG_WARPS)
cg_advance(unsigned n, const double* product, double* x, double* r, double* p, double* squared_residual) {
    __shared__ double parts[2][CG_WARPS];
    unsigned i = threadIdx.x;
    wait_for_inputs(product);
    double before = *squared_residual, image = 0, solution = 0, residual = 0, direction = 0;
    if (i < n) image = product[i], solution = x[i], residual = r[i], direction = p[i];
    double step = before / block_sum(direction * image, parts[0]);
    residual -= step * image;
    double after = block_sum(residual * residual, parts[1]);
    if (i < n) {
        x[i] = solution + step * direction;
        r[i] = residual;
        p[i] = residual + after / before * direction;
    }
    if (i == 0) *squared_residual = after;
}

typedef unsigned short f16;
enum { WIDTH = 256, HEAD = 32, POSITIONS = 16 };

__device__ inline float wide(f16 x) {
    float y;
    asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x));
    return y;
}

__device__ inline f16 narrow(float x) {
    f16 y;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x));
    return y;
}

extern "C" __global__ void assign(const f16* from, f16* to) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    wait_for_inputs(from);
    to[i] = from[i];
}

extern "C" __global__ void normalize(const f16* x, f16* y) {
    __shared__ float parts[WIDTH / 32];
    wait_for_inputs(x);
    float own = wide(x[threadIdx.x]), part = warp_sum(own * own), squares = 0;
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = part;
    __syncthreads();
    for (int i = 0; i < WIDTH / 32; i++) squares += parts[i];
    y[threadIdx.x] = narrow(own / sqrtf(squares / WIDTH + 1e-5f));
}

extern "C" __global__ void attend(const f16* queries, const f16* cache, unsigned len, f16* y) {
    unsigned own = blockIdx.x * HEAD + threadIdx.x;
    wait_for_inputs(queries);
    float query = wide(queries[own]), scores[POSITIONS], values[POSITIONS], most = -1e30f, sum = 0, total = 0;
    for (unsigned at = 0; at < POSITIONS; at++) {
        unsigned key = 2 * WIDTH * min(at, len - 1) + own;
        scores[at] = wide(cache[key]);
        values[at] = wide(cache[key + WIDTH]);
    }
    for (unsigned at = 0; at < POSITIONS; at++) {
        scores[at] = warp_sum(query * scores[at]) * 0.17677669f;
        most = fmaxf(most, scores[at]);
    }
    for (unsigned at = 0; at < POSITIONS; at++) {
        float weight = at < len ? expf(scores[at] - most) : 0;
        sum += weight * values[at];
        total += weight;
    }
    y[own] = narrow(sum / total);
}

extern "C" __global__ void rectify(f16* x) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    wait_for_inputs(x);
    x[i] = narrow(fmaxf(wide(x[i]), 0));
}
