// The maths library, and the intrinsics on bits. They are declared here because `<cmath>` takes longer
// to compile than most kernels.
#define FAKE_UNARY(name)                                    \
  extern "C" double name(double) noexcept;                  \
  inline float name##f(float x) { return name((double)x); } \
  inline float name(float x) { return name##f(x); }
#define FAKE_BINARY(name)                                                       \
  extern "C" double name(double, double) noexcept;                              \
  inline float name##f(float x, float y) { return name((double)x, (double)y); } \
  inline float name(float x, float y) { return name##f(x, y); }

FAKE_UNARY(fabs) FAKE_UNARY(sqrt) FAKE_UNARY(floor) FAKE_UNARY(ceil) FAKE_UNARY(round) FAKE_UNARY(trunc)
FAKE_UNARY(rint) FAKE_UNARY(exp) FAKE_UNARY(exp2) FAKE_UNARY(expm1) FAKE_UNARY(log) FAKE_UNARY(log2)
FAKE_UNARY(log10) FAKE_UNARY(log1p) FAKE_UNARY(sin) FAKE_UNARY(cos) FAKE_UNARY(tan) FAKE_UNARY(asin)
FAKE_UNARY(acos) FAKE_UNARY(atan) FAKE_UNARY(sinh) FAKE_UNARY(cosh) FAKE_UNARY(tanh) FAKE_UNARY(asinh)
FAKE_UNARY(acosh) FAKE_UNARY(atanh) FAKE_UNARY(erf) FAKE_UNARY(erfc)
FAKE_BINARY(copysign) FAKE_BINARY(fmod) FAKE_BINARY(pow) FAKE_BINARY(atan2) FAKE_BINARY(hypot)

// The C library's `cbrt` is less accurate than a GPU's.
inline double cbrt(double x) { return __builtin_cbrtl(x); }
inline float cbrtf(float x) { return cbrt(x); }
inline void sincos(double x, double* sine, double* cosine) { *sine = sin(x), *cosine = cos(x); }
inline void sincosf(float x, float* sine, float* cosine) { *sine = sinf(x), *cosine = cosf(x); }
inline double rsqrt(double x) { return 1 / __builtin_sqrtl(x); }
inline float rsqrtf(float x) { return rsqrt(x); }
inline float __logf(float x) { return logf(x); }

// Unlike the C library's, these put -0 below 0.
inline double fmin(double x, double y) { return x < y || y != y || (x == y && __builtin_signbit(x)) ? x : y; }
inline double fmax(double x, double y) { return x > y || y != y || (x == y && __builtin_signbit(y)) ? x : y; }
inline float fminf(float x, float y) { return fmin((double)x, (double)y); }
inline float fmaxf(float x, float y) { return fmax((double)x, (double)y); }
inline float fmin(float x, float y) { return fminf(x, y); }
inline float fmax(float x, float y) { return fmaxf(x, y); }

inline double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
inline float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
inline float fma(float x, float y, float z) { return fmaf(x, y, z); }
inline double scalbn(double x, int exponent) { return __builtin_scalbn(x, exponent); }
inline float scalbn(float x, int exponent) { return __builtin_scalbnf(x, exponent); }
inline int ilogb(double x) { return __builtin_ilogb(x); }

template <class T> T min(T x, T y) { return y < x ? y : x; }
template <class T> T max(T x, T y) { return y > x ? y : x; }
inline double min(double x, double y) { return fmin(x, y); }
inline double max(double x, double y) { return fmax(x, y); }
inline float min(float x, float y) { return fmin(x, y); }
inline float max(float x, float y) { return fmax(x, y); }

inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }

inline unsigned long long __brevll(unsigned long long x) {
  unsigned long long reversed = 0;
  for (int bit = 0; bit < 64; ++bit) reversed = reversed << 1 | (x >> bit & 1);
  return reversed;
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }

inline long long __mul64hi(long long x, long long y) { return (__int128)x * y >> 64; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) { return (unsigned __int128)x * y >> 64; }
