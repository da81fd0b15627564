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
