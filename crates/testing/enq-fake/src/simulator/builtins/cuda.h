// What only NVRTC has, as for a card of compute capability 9.0.
#define __CUDA_ARCH__ 900
#define __grid_constant__

inline unsigned __shfl_sync(unsigned members, unsigned word, int lane) { return fake::shuffle(members, word, lane); }
inline unsigned __ballot_sync(unsigned members, int holds) { return fake::ballot(members, holds); }
inline void __syncwarp(unsigned members) { fake::ballot(members, false); }

// Only the upper half of the operand counts, and only that of the result is set. Subnormal numbers are taken for zero.
inline double __nvvm_rcp_approx_ftz_d(double x) {
  const auto cut = [](double x) {
    const auto bits = __builtin_bit_cast(unsigned long long, x);
    return __builtin_bit_cast(double, bits & (bits >> 52 & 0x7ff ? ~0ull << 32 : 1ull << 63));
  };
  return x != x ? x : cut(1 / cut(x));
}

inline fake::Size __cvta_generic_to_shared(const void* address) { return fake::shared_offset(address); }
inline fake::Size __cvta_generic_to_global(const void* address) { return fake::global_address(address); }

// The instructions of inline PTX, with underscores for their dots. Each takes its operands in the
// order in which PTX writes them. To teach the fake device another instruction, add a function here.
namespace fake::ptx {

using U32 = unsigned;
struct alignas(16) Quad { U32 x, y, z, w; };

inline void exit() { end_work_item(); }
inline void pmevent(int) {}
inline void griddepcontrol_wait() { wait_for_predecessor(); }
inline void griddepcontrol_launch_dependents() { trigger_successor(); }

inline unsigned long long globaltimer() { return nanoseconds(); }
inline void mov_u64(unsigned long long& to, unsigned long long from) { to = from; }

inline void fence_acq_rel_cta() { __threadfence_block(); }
inline void fence_acq_rel_gpu() { __threadfence(); }
inline void fence_acq_rel_sys() { __threadfence_system(); }
inline void ld_acquire_gpu_u32(U32& to, const U32* address) { to = *(const volatile U32*)address; }
inline void atom_add_release_gpu_u32(U32& old, U32* address, U32 term) { old = update(address, [=](U32 x) { return x + term; }); }

inline void ld_volatile_global_v4_u32(U32& x, U32& y, U32& z, U32& w, Size address) {
  const volatile Quad& from = *(const Quad*)address;
  x = from.x, y = from.y, z = from.z, w = from.w;
}
inline void ld_volatile_shared_v4_u32(U32& x, U32& y, U32& z, U32& w, U32 offset) {
  ld_volatile_global_v4_u32(x, y, z, w, (Size)shared_address(offset));
}
inline void st_global_v4_u32(Size address, U32 x, U32 y, U32 z, U32 w) { *(Quad*)address = {x, y, z, w}; }
inline void st_volatile_global_v4_u32(Size address, U32 x, U32 y, U32 z, U32 w) { st_global_v4_u32(address, x, y, z, w); }
inline void st_volatile_shared_v4_u32(U32 offset, U32 x, U32 y, U32 z, U32 w) {
  st_global_v4_u32((Size)shared_address(offset), x, y, z, w);
}

inline void cvt_f32_f16(float& to, unsigned short bits) { to = __builtin_bit_cast(_Float16, bits); }
inline void cvt_rn_f16_f32(unsigned short& to, float x) { to = x != x ? 0x7fff : __builtin_bit_cast(unsigned short, (_Float16)x); }
inline void cvt_rn_bf16_f32(unsigned short& to, float x) {
  const U32 kept = __float_as_uint(x) >> 16, rest = __float_as_uint(x) & 0xffff;
  to = x != x ? 0x7fff : kept + (rest > 0x8000 || (rest == 0x8000 && kept % 2));
}

inline void cvt_f32_bf16(float& to, unsigned short bits) { to = __uint_as_float((U32)bits << 16); }

// Arithmetic on one 16-bit float, and on a word of two. A float holds enough digits to round as they do.
#define FAKE_HALVES(name, type, result)                                              \
  inline void name##_##type(unsigned short& to, unsigned short x, unsigned short y) { \
    float a, b;                                                                      \
    cvt_f32_##type(a, x), cvt_f32_##type(b, y), cvt_rn_##type##_f32(to, result);     \
  }                                                                                  \
  inline void name##_##type##x2(U32& to, U32 x, U32 y) {                             \
    unsigned short low, high;                                                        \
    name##_##type(low, x, y), name##_##type(high, x >> 16, y >> 16);                 \
    to = low | (U32)high << 16;                                                      \
  }
#define FAKE_HALF_TYPE(type)                                                                         \
  FAKE_HALVES(add_rn, type, a + b) FAKE_HALVES(sub_rn, type, a - b) FAKE_HALVES(mul_rn, type, a * b) \
  FAKE_HALVES(min, type, fminf(a, b)) FAKE_HALVES(max, type, fmaxf(a, b))
FAKE_HALF_TYPE(f16) FAKE_HALF_TYPE(bf16)

inline void ex2_approx_ftz_f32(float& to, float x) { to = flushed(exp2f(x)); }
inline void lg2_approx_ftz_f32(float& to, float x) { to = log2f(flushed(x)); }
inline void rcp_approx_ftz_f32(float& to, float x) { to = flushed(1 / flushed(x)); }
inline void rcp_approx_f32(float& to, float x) { to = 1 / x; }
inline void sqrt_approx_f32(float& to, float x) { to = sqrtf(x); }

}  // namespace fake::ptx
