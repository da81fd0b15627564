// The kernels of the batch rows' baselines. Each does what its namesake in Rust does.

extern "C" __global__ void step_by(unsigned* x, unsigned n, unsigned term) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = x[i] * 1664525u + term;
}

extern "C" __global__ void twice(const float* a, float* t) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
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

typedef unsigned short f16;
enum { WIDTH = 256, HEAD = 64 };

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

template <int N, bool MAX> __device__ inline float reduce(float x) {
    __shared__ float parts[N / 32];
    for (int d = 16; d; d /= 2) {
        float y = __shfl_xor_sync(~0u, x, d);
        x = MAX ? fmaxf(x, y) : x + y;
    }
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = x;
    __syncthreads();
    x = parts[0];
    for (int i = 1; i < N / 32; i++) x = MAX ? fmaxf(x, parts[i]) : x + parts[i];
    return x;
}

extern "C" __global__ void assign(const f16* from, f16* to) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = from[i];
}

extern "C" __global__ void normalize(const f16* x, f16* y) {
    float own = wide(x[threadIdx.x]);
    y[threadIdx.x] = narrow(own / sqrtf(reduce<WIDTH, false>(own * own) / WIDTH + 1e-5f));
}

extern "C" __global__ void attend(const f16* query, const f16* cache, unsigned len, f16* y) {
    __shared__ float weights[HEAD];
    unsigned t = threadIdx.x, head = blockIdx.x * HEAD;
    float score = -1e30f;
    if (t < len) {
        score = 0;
        for (int d = 0; d < HEAD; d++) score += wide(query[head + d]) * wide(cache[2 * WIDTH * t + head + d]);
    }
    float weight = expf((score - reduce<HEAD, true>(score)) / 8);
    weights[t] = weight;
    float total = reduce<HEAD, false>(weight), sum = 0;
    for (unsigned at = 0; at < len; at++) sum += weights[at] * wide(cache[2 * WIDTH * at + WIDTH + head + t]);
    y[head + t] = narrow(sum / total);
}

extern "C" __global__ void rectify(f16* x) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] = narrow(fmaxf(wide(x[i]), 0));
}
