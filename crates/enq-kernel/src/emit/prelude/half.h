struct f16 { u16 bits; };
struct bf16 { u16 bits; };

ENQ_FN f32 enq_widen(bf16 x) { return __uint_as_float((u32)x.bits << 16); }

ENQ_FN f32 enq_widen(f16 x) {
#if ENQ_HIP
  return (f32)__builtin_bit_cast(_Float16, x.bits);
#else
  f32 wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
#endif
}

ENQ_FN f16 enq_narrow_f16(f32 x) {
  f16 narrow;
#if ENQ_HIP
  narrow.bits = __builtin_bit_cast(u16, (_Float16)x);
#else
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
#endif
  return narrow;
}

ENQ_FN bf16 enq_narrow_bf16(f32 x) {
  bf16 narrow;
#if !ENQ_HIP && __CUDA_ARCH__ >= 800
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
#else
  const u32 bits = __float_as_uint(x);
  narrow.bits = x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
  return narrow;
}

ENQ_FN void enq_narrow(f16& to, f32 x) { to = enq_narrow_f16(x); }
ENQ_FN void enq_narrow(bf16& to, f32 x) { to = enq_narrow_bf16(x); }

// A vector of 16-bit floats is copied, and computed with, as words of two lanes. Given separate lanes, a
// compiler keeps each in a register of its own, and spends an instruction on taking each word apart.
#define ENQ_PACKED(T, N) \
  template <> struct alignas(N < 8 ? 2 * N : 16) enq_vector<T, N> { union { u32 w[N / 2]; T e[N]; }; };
ENQ_PACKED(f16, 2) ENQ_PACKED(f16, 4) ENQ_PACKED(f16, 8) ENQ_PACKED(f16, 16)
ENQ_PACKED(bf16, 2) ENQ_PACKED(bf16, 4) ENQ_PACKED(bf16, 8) ENQ_PACKED(bf16, 16)

template <class T> ENQ_FN u32 enq_pair(T low, T high) { return low.bits | (u32)high.bits << 16; }
template <class T> ENQ_FN T enq_half_of(u32 word, u32 half) { return T{(u16)(word >> 16 * half)}; }
template <class T, u64 N> ENQ_FN T enq_half_at(const enq_vector<T, N>& v, u64 lane) {
  return enq_half_of<T>(v.w[lane / 2], lane % 2);
}

#if !ENQ_HIP && __CUDA_ARCH__ >= 800
ENQ_FN u32 enq_narrow_pair_f16(f32 low, f32 high) {
  u32 word;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

ENQ_FN u32 enq_narrow_pair_bf16(f32 low, f32 high) {
  u32 word;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}
#else
ENQ_FN u32 enq_narrow_pair_f16(f32 low, f32 high) { return enq_pair(enq_narrow_f16(low), enq_narrow_f16(high)); }
ENQ_FN u32 enq_narrow_pair_bf16(f32 low, f32 high) { return enq_pair(enq_narrow_bf16(low), enq_narrow_bf16(high)); }
#endif

// The operations on words. These are the definitions, for a device without an instruction.
#define ENQ_PAIRS(name, result) \
  template <class T> ENQ_FN T enq_##name##_halves(T x, T y) { \
    const f32 a = enq_widen(x), b = enq_widen(y); \
    enq_narrow(x, result); \
    return x; \
  } \
  template <class T> ENQ_FN u32 enq_##name##_pairs(u32 a, u32 b) { \
    return enq_pair(enq_##name##_halves(enq_half_of<T>(a, 0), enq_half_of<T>(b, 0)), \
                    enq_##name##_halves(enq_half_of<T>(a, 1), enq_half_of<T>(b, 1))); \
  }
ENQ_PAIRS(add, a + b) ENQ_PAIRS(sub, a - b) ENQ_PAIRS(mul, a * b) ENQ_PAIRS(min, fminf(a, b)) ENQ_PAIRS(max, fmaxf(a, b))

// An `f32` has more than twice the digits of either type, so a sum or a product that is rounded to it
// first ends up with the bits of one that is rounded once. These instructions keep subnormal numbers,
// and their `.rn` forbids fusing them.
#if !ENQ_HIP
#define ENQ_INSTRUCTION(name, T, on_halves, on_pairs) \
  template <> __device__ __forceinline__ T enq_##name##_halves<T>(T a, T b) { \
    asm(on_halves " %0, %1, %2;" : "=h"(a.bits) : "h"(a.bits), "h"(b.bits)); \
    return a; \
  } \
  template <> __device__ __forceinline__ u32 enq_##name##_pairs<T>(u32 a, u32 b) { \
    asm(on_pairs " %0, %1, %2;" : "=r"(a) : "r"(a), "r"(b)); \
    return a; \
  }
#if __CUDA_ARCH__ >= 530
ENQ_INSTRUCTION(add, f16, "add.rn.f16", "add.rn.f16x2")
ENQ_INSTRUCTION(sub, f16, "sub.rn.f16", "sub.rn.f16x2")
ENQ_INSTRUCTION(mul, f16, "mul.rn.f16", "mul.rn.f16x2")
#endif
#if __CUDA_ARCH__ >= 800
ENQ_INSTRUCTION(min, f16, "min.f16", "min.f16x2")
ENQ_INSTRUCTION(max, f16, "max.f16", "max.f16x2")
ENQ_INSTRUCTION(min, bf16, "min.bf16", "min.bf16x2")
ENQ_INSTRUCTION(max, bf16, "max.bf16", "max.bf16x2")
#endif
#if __CUDA_ARCH__ >= 900
ENQ_INSTRUCTION(add, bf16, "add.rn.bf16", "add.rn.bf16x2")
ENQ_INSTRUCTION(sub, bf16, "sub.rn.bf16", "sub.rn.bf16x2")
ENQ_INSTRUCTION(mul, bf16, "mul.rn.bf16", "mul.rn.bf16x2")
#endif
#endif
