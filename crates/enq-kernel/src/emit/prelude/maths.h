template <class T> ENQ_FN T enq_math_power(T base, u32 exponent) {
  T result = 1;
  for (; exponent; exponent >>= 1, base *= base) {
    if (exponent & 1) result *= base;
  }
  return result;
}

template <class T> ENQ_FN T enq_math_powi(T base, i32 exponent) {
  const T result = enq_math_power(base, exponent < 0 ? 0u - (u32)exponent : (u32)exponent);
  return exponent < 0 ? 1 / result : result;
}

// The first factor is not multiplied by one, which would change zeros and infinities.
template <class T, class F> ENQ_FN T enq_math_complex_power(T base, i32 exponent, T result, F multiply) {
  bool is_first = true;
  for (u32 rest = exponent < 0 ? 0u - (u32)exponent : (u32)exponent; rest; rest >>= 1, base = multiply(base, base)) {
    if (rest & 1) result = is_first ? base : multiply(result, base), is_first = false;
  }
  return result;
}

// The sine and then the cosine, from one reduction of the angle.
ENQ_FN enq_complex<f32> enq_math_sin_cos(f32 x) { enq_complex<f32> both; sincosf(x, &both.m0, &both.m1); return both; }
ENQ_FN enq_complex<f64> enq_math_sin_cos(f64 x) { enq_complex<f64> both; sincos(x, &both.m0, &both.m1); return both; }

// The native functions are one instruction each, which takes subnormal numbers for zero.
#if ENQ_HIP
ENQ_FN f32 enq_math_exp2_native(f32 x) { return __builtin_amdgcn_exp2f(x); }
ENQ_FN f32 enq_math_log2_native(f32 x) { return __builtin_amdgcn_logf(x); }
ENQ_FN f32 enq_math_recip_native(f32 x) { return __builtin_amdgcn_rcpf(x); }
ENQ_FN f32 enq_math_recip_approx(f32 x) { return 1 / x; }
ENQ_FN f32 enq_math_sqrt_approx(f32 x) { return sqrtf(x); }
#else
ENQ_FN f32 enq_math_exp2_native(f32 x) { asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
ENQ_FN f32 enq_math_log2_native(f32 x) { asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
ENQ_FN f32 enq_math_recip_native(f32 x) { asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
ENQ_FN f32 enq_math_recip_approx(f32 x) { asm("rcp.approx.f32 %0, %0;" : "+f"(x)); return x; }
ENQ_FN f32 enq_math_sqrt_approx(f32 x) { asm("sqrt.approx.f32 %0, %0;" : "+f"(x)); return x; }
#endif

// The root of a subnormal result is normal.
ENQ_FN f32 enq_math_exp_approx(f32 x) {
  const f32 root = enq_math_exp2_native(x * 0.72134752f);
  return root * root;
}

ENQ_FN f32 enq_math_rsqrt_approx(f32 x) { return rsqrtf(x); }

// The hardware's logarithm has only an absolute bound near 1, where a series takes over.
ENQ_FN f32 enq_math_ln_approx(f32 x) {
  const f32 t = x - 1;
  return fabsf(t) < 0.04f ? t * fmaf(t, fmaf(t, fmaf(t, -0.25f, 0.333333333f), -0.5f), 1) : __logf(x);
}

// Near 0 the quotient would cancel.
ENQ_FN f32 enq_math_tanh_approx(f32 x) {
  const f32 far = fmaf(-2, enq_math_recip_native(enq_math_exp2_native(2.88539008f * fabsf(x)) + 1), 1);
  const f32 square = x * x, near = x * fmaf(square, fmaf(square, 0.133333333f, -0.333333333f), 1);
  return fabsf(x) < 0.15f ? near : copysignf(far, x);
}
