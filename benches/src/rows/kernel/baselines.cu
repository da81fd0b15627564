// The examples' algorithms in CUDA C++, with the same tiles and no bounds checks.

#define KERNEL extern "C" __global__ void __launch_bounds__(256)
#define UNROLL _Pragma("unroll")
constexpr unsigned ALL_LANES = ~0u;

__device__ float4 operator+(float4 a, float4 b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }
__device__ float4 operator*(float4 a, float b) { return {a.x * b, a.y * b, a.z * b, a.w * b}; }
__device__ unsigned total_of(uint4 v) { return v.x + v.y + v.z + v.w; }

KERNEL saxpy(int n, float a, const float4* __restrict__ x, float4* __restrict__ y) {
    const int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n) y[i] = x[i] * a + y[i];
}

KERNEL reduce(int n, const uint4* __restrict__ x, unsigned* __restrict__ total) {
    __shared__ unsigned parts[8];
    const int t = threadIdx.x, first = blockIdx.x * 256 * 8 + t;
    uint4 loaded[8] = {};
    UNROLL for (int k = 0; k < 8; ++k) {
        if (first + k * 256 < n) loaded[k] = x[first + k * 256];
    }
    unsigned sum = 0;
    UNROLL for (int k = 0; k < 8; ++k) sum += total_of(loaded[k]);
    sum = __reduce_add_sync(ALL_LANES, sum);
    if (t % 32 == 0) parts[t / 32] = sum;
    __syncthreads();
    if (t == 0) {
        UNROLL for (int k = 1; k < 8; ++k) sum += parts[k];
        atomicAdd(total, sum);
    }
}

KERNEL stencil(int width, int height, const float4* __restrict__ old, float4* __restrict__ next) {
    const int x = blockIdx.x * 64 + threadIdx.x, y = blockIdx.y * 4 + threadIdx.y;
    if (x >= width || y >= height) return;
    const float4 own = old[y * width + x];
    const float4 above = old[(y == 0 ? height - 1 : y - 1) * width + x];
    const float4 below = old[(y + 1 == height ? 0 : y + 1) * width + x];
    const float4 left = {old[y * width + (x == 0 ? width - 1 : x - 1)].w, own.x, own.y, own.z};
    const float4 right = {own.y, own.z, own.w, old[y * width + (x + 1 == width ? 0 : x + 1)].x};
    next[y * width + x] = (own + above + below + left + right) * 0.2f;
}

KERNEL nbody(const float4* __restrict__ bodies, float4* __restrict__ pulls) {
    __shared__ float4 tile[256];
    const int t = threadIdx.x, i = blockIdx.x * 256 + t;
    const float4 own = bodies[i];
    float4 sum = {};
    for (int group = 0; group < gridDim.x; ++group) {
        tile[t] = bodies[group * 256 + t];
        __syncthreads();
#pragma unroll 32
        for (int k = 0; k < 256; ++k) {
            const float4 other = tile[k];
            const float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
            const float near = rsqrtf(x * x + (y * y + (z * z + 0.01f)));
            const float force = other.w * near * near * near;
            sum.x += x * force;
            sum.y += y * force;
            sum.z += z * force;
        }
        __syncthreads();
    }
    pulls[i] = sum;
}

// With `__restrict__`, the compiler moves the early loads past the barrier and most of the arithmetic.
KERNEL matmul(int n, const float4* a, const float4* b, float4* c) {
    __shared__ float4 slice_a[256], slice_b[256];
    const int top = blockIdx.x * 32, left = blockIdx.y * 128, stride = n / 4;
    const int t = threadIdx.x, row = t % 16, column = t / 16;
    a += t / 32 * stride + top + t % 32;
    b += (left + t / 2) * stride + t % 2;
    float4 next_a = *a, next_b = *b, sums[8][2] = {};
    for (int step = 1; step <= n / 8; ++step) {
        slice_a[t] = next_a;
        slice_b[t] = next_b;
        if (step < n / 8) {
            next_a = a[step * 8 * stride];
            next_b = b[step * 2];
        }
        __syncthreads();
        UNROLL for (int half = 0; half < 2; ++half) {
            float4 x[4][2];
            UNROLL for (int k = 0; k < 4; ++k) {
                UNROLL for (int i = 0; i < 2; ++i) x[k][i] = slice_a[(half * 4 + k) * 32 + i * 16 + row];
            }
            UNROLL for (int j = 0; j < 8; ++j) {
                const float4 v = slice_b[(j * 16 + column) * 2 + half];
                const float y[4] = {v.x, v.y, v.z, v.w};
                UNROLL for (int k = 0; k < 4; ++k) {
                    UNROLL for (int i = 0; i < 2; ++i) sums[j][i] = x[k][i] * y[k] + sums[j][i];
                }
            }
        }
        __syncthreads();
    }
    UNROLL for (int j = 0; j < 8; ++j) {
        UNROLL for (int i = 0; i < 2; ++i) c[(left + j * 16 + column) * stride + top + i * 16 + row] = sums[j][i];
    }
}

typedef unsigned long long Word;
constexpr Word ALONE = 1ull << 32, SO_FAR = 2ull << 32;

__device__ unsigned look_back(volatile Word* board, int tile, int lane, unsigned total) {
    if (lane == 0) board[1 + tile] = ALONE | total;
    unsigned sum = 0;
    for (int left = tile;; left -= 32) {
        Word word;
        do word = lane < left ? board[left - lane] : SO_FAR;
        while (__any_sync(ALL_LANES, word == 0));
        const unsigned complete = __ballot_sync(ALL_LANES, word >= SO_FAR);
        sum += __reduce_add_sync(ALL_LANES, complete == 0 || lane < __ffs(complete) ? (unsigned)word : 0);
        if (complete != 0) break;
    }
    if (lane == 0) board[1 + tile] = SO_FAR | (sum + total);
    return sum;
}

KERNEL scan(const uint4* __restrict__ x, uint4* __restrict__ sums, Word* board) {
    __shared__ unsigned ticket, runs[8], earlier_tiles;
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    if (threadIdx.x == 0) ticket = atomicAdd(board, 1);
    __syncthreads();
    const int tile = ticket, first = (tile * 256 + warp * 32) * 8 + lane;
    uint4 own[8];
    UNROLL for (int k = 0; k < 8; ++k) own[k] = x[first + k * 32];
    unsigned run = 0;
    UNROLL for (int k = 0; k < 8; ++k) {
        const uint4 v = own[k];
        unsigned end = total_of(v);
        UNROLL for (int by = 1; by < 32; by *= 2) {
            const unsigned below = __shfl_up_sync(ALL_LANES, end, by);
            if (lane >= by) end += below;
        }
        end += run;
        own[k] = {end - v.w - v.z - v.y, end - v.w - v.z, end - v.w, end};
        run = __shfl_sync(ALL_LANES, end, 31);
    }
    if (lane == 0) runs[warp] = run;
    __syncthreads();
    unsigned earlier = 0;
    UNROLL for (int k = 0; k < 7; ++k) earlier += k < warp ? runs[k] : 0;
    if (warp == 7) {
        const unsigned sum = look_back(board, tile, lane, earlier + run);
        if (lane == 0) earlier_tiles = sum;
    }
    __syncthreads();
    earlier += earlier_tiles;
    UNROLL for (int k = 0; k < 8; ++k) {
        sums[first + k * 32] = {own[k].x + earlier, own[k].y + earlier, own[k].z + earlier, own[k].w + earlier};
    }
}
