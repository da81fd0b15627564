// Causal flash attention over heads of 64 in f16, with mma, ldmatrix and cp.async. It needs sm_80.
// A warp has BANDS x 16 queries, and takes 64 keys a step from two swizzled buffers.
#ifndef BANDS
#define BANDS 2
#define WARPS 4
#define RESIDENT 2
#endif
#define EACH(i, n) _Pragma("unroll") for (int i = 0; i < (n); i++)
#define INLINE static __device__ __forceinline__

INLINE void mma(float (&c)[4], uint4 a, unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
}

template <bool TRANSPOSED> INLINE uint4 ldmatrix(unsigned at) {
  uint4 v;
  if (TRANSPOSED) asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "r"(at));
  else asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "r"(at));
  return v;
}

INLINE void copy16(unsigned to, const void* from) { asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"(to), "l"(from)); }

INLINE unsigned pack(float low, float high) {
  unsigned word;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

INLINE float ex2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// The byte at which 8 numbers of a row lie in a buffer.
INLINE unsigned place(int row, int piece) { return row * 128 + (piece ^ row & 7) * 16; }

// The grid is heads x blocks of queries. The longest blocks come first.
extern "C" __global__ void __launch_bounds__(32 * WARPS, RESIDENT)
attention(int tokens, const unsigned* __restrict__ q, const uint4* __restrict__ k, const uint4* __restrict__ v, unsigned* __restrict__ out) {
  constexpr int QUERIES = 16 * BANDS * WARPS, THREADS = 32 * WARPS, TILE = 64 * 128;
  constexpr float SCALE = 0.125f * 1.44269504f;
  __shared__ __align__(128) char buffers[4 * TILE];
  const int t = threadIdx.x, lane = t % 32, block = gridDim.y - 1 - blockIdx.y, steps = (block + 1) * QUERIES / 64;
  const int first = block * QUERIES + t / 32 * 16 * BANDS, own = (blockIdx.x * tokens + first + lane / 4) * 32 + lane % 4;
  const unsigned base = __cvta_generic_to_shared(buffers), target = base + place(t / 8, t % 8);
  k += blockIdx.x * tokens * 8 + t, v += blockIdx.x * tokens * 8 + t;
  auto fetch = [&](unsigned buffer) {
    EACH(i, 512 / THREADS) copy16(target + buffer + i * THREADS * 16, k + i * THREADS);
    EACH(i, 512 / THREADS) copy16(target + buffer + TILE + i * THREADS * 16, v + i * THREADS);
    k += 512, v += 512;
  };
  fetch(0);

  uint4 queries[BANDS][4];
  float sums[BANDS][8][4] = {}, totals[BANDS][2] = {}, greatest[BANDS][2];
  EACH(b, BANDS) EACH(d, 4) {
    const unsigned* at = q + own + b * 512 + d * 8;
    queries[b][d] = {at[0], at[256], at[4], at[260]};
    greatest[b][d % 2] = __int_as_float(0xff800000);
  }
  unsigned buffer = 0;
  for (int step = 0; step < steps; step++, buffer ^= 2 * TILE) {
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    if (step + 1 < steps) fetch(buffer ^ 2 * TILE);

    float scores[BANDS][8][4] = {};
    EACH(d, 4) EACH(j, 4) {
      const uint4 keys = ldmatrix<false>(base + buffer + j * 2048 + place(lane / 16 * 8 + lane % 8, 2 * d + lane / 8 % 2));
      EACH(b, BANDS) mma(scores[b][2 * j], queries[b][d], keys.x, keys.y), mma(scores[b][2 * j + 1], queries[b][d], keys.z, keys.w);
    }
    if (step >= steps - QUERIES / 64) {
      const int visible = first + lane / 4 - step * 64 - lane % 4 * 2;
      EACH(b, BANDS) EACH(j, 8) EACH(e, 4) if (8 * j + e % 2 - 16 * b - e / 2 * 8 > visible) scores[b][j][e] = __int_as_float(0xff800000);
    }
    EACH(b, BANDS) EACH(r, 2) {
      float most = greatest[b][r];
      EACH(j, 8) most = fmaxf(most, fmaxf(scores[b][j][2 * r], scores[b][j][2 * r + 1]));
      EACH(bit, 2) most = fmaxf(most, __shfl_xor_sync(~0u, most, 1 << bit));
      const float offset = -most * SCALE, fade = ex2(fmaf(greatest[b][r], SCALE, offset));
      greatest[b][r] = most, totals[b][r] *= fade;
      EACH(j, 8) EACH(e, 2) {
        totals[b][r] += scores[b][j][2 * r + e] = ex2(fmaf(scores[b][j][2 * r + e], SCALE, offset));
        sums[b][j][2 * r + e] *= fade;
      }
    }
    EACH(j, 4) {
      uint4 weights[BANDS];
      EACH(b, BANDS) {
        const float *x = scores[b][2 * j], *y = scores[b][2 * j + 1];
        weights[b] = {pack(x[0], x[1]), pack(x[2], x[3]), pack(y[0], y[1]), pack(y[2], y[3])};
      }
      EACH(d, 4) {
        const uint4 values = ldmatrix<true>(base + buffer + TILE + j * 2048 + place(lane % 16, 2 * d + lane / 16));
        EACH(b, BANDS) mma(sums[b][2 * d], weights[b], values.x, values.y), mma(sums[b][2 * d + 1], weights[b], values.z, values.w);
      }
    }
  }
  EACH(b, BANDS) EACH(r, 2) {
    EACH(bit, 2) totals[b][r] += __shfl_xor_sync(~0u, totals[b][r], 1 << bit);
    const float factor = __fdividef(1, totals[b][r]);
    EACH(j, 8) out[own + b * 512 + r * 256 + j * 4] = pack(sums[b][j][2 * r] * factor, sums[b][j][2 * r + 1] * factor);
  }
}
