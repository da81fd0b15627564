// A matrix of f16 times a vector, summed in f32: a warp for each row, with loads of 16 bytes.

constexpr int COLUMNS = 768, LOADS = COLUMNS / 8 / 32;

__device__ float2 widen(unsigned pair) {
    float2 wide;
    asm("{ .reg .f16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, high; }"
        : "=f"(wide.x), "=f"(wide.y) : "r"(pair));
    return wide;
}

__device__ float add_products(unsigned a, unsigned b, float sum) {
    const float2 u = widen(a), v = widen(b);
    return fmaf(u.x, v.x, fmaf(u.y, v.y, sum));
}

extern "C" __global__ void __launch_bounds__(256)
gemv(int rows, const uint4* __restrict__ matrix, const uint4* __restrict__ x, unsigned short* __restrict__ y) {
    const int row = (blockIdx.x * 256 + threadIdx.x) / 32, lane = threadIdx.x % 32;
    const uint4* const own = matrix + min(row, rows - 1) * (COLUMNS / 8) + lane;
#ifdef DEPENDENT_LAUNCH
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
    uint4 weights[LOADS];
#pragma unroll
    for (int k = 0; k < LOADS; ++k) weights[k] = __ldcs(own + 32 * k);
    float sum = 0;
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
        const uint4 a = weights[k], b = x[32 * k + lane];
        sum = add_products(a.x, b.x, add_products(a.y, b.y, sum));
        sum = add_products(a.z, b.z, add_products(a.w, b.w, sum));
    }
#pragma unroll
    for (int distance = 16; distance; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
    unsigned short result;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result) : "f"(sum));
    if (lane == 0 && row < rows) y[row] = result;
}
