// The few kernels that LAPACK needs besides the vendor's. Each is compiled alone, with REAL, PARTS
// (2 for a complex type) and its own name in capitals defined.
//
// A `result` is pinned memory that starts as zeros, so only a failure has to cross the bus.

typedef long long i64;
typedef REAL R;
struct alignas(sizeof(R) * PARTS) T { R part[PARTS]; };
struct Header { unsigned long long record, words, command; unsigned kernel, local_bytes; };
struct Dims { i64 rows, cols, count, down, across, stride, start, element_bytes; };

#define FN static __device__ __forceinline__
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
// Grids are limited, so each thread takes every so many indices.
#define EACH(index, count) \
  for (i64 index = (i64)blockIdx.x * blockDim.x + threadIdx.x; index < (count); index += (i64)gridDim.x * blockDim.x)
// The same over the elements (i, j) of each item whose row less column is within the band.
#define EACH_IN_BAND(d, least, greatest) \
  EACH(at, d.rows * d.cols * d.count) \
  if (const i64 line = at / d.rows, i = at - line * d.rows, item = line / d.cols, j = line - item * d.cols; \
      i - j >= least && i - j <= greatest)
#define EACH_GROUP(index, count) for (i64 index = blockIdx.x; index < (count); index += gridDim.x)

// A kernel may start before the one ahead of it has ended, and must not touch memory until then.
FN void wait_for_inputs() {
#if !defined(__AMDGCN__) && !defined(__HIPCC_RTC__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

FN T from_real(R re) { T z = {}; z.part[0] = re; return z; }
FN T conjugated(T z) { if (PARTS == 2) z.part[PARTS - 1] = -z.part[PARTS - 1]; return z; }
FN T scaled(T z, R by) { for (int p = 0; p < PARTS; p++) z.part[p] *= by; return z; }
FN bool is_zero(T z) { return z.part[0] == 0 && z.part[PARTS - 1] == 0; }
FN bool is_nan(T z) { return z.part[0] != z.part[0] || z.part[PARTS - 1] != z.part[PARTS - 1]; }

// z - x * conj(y)
FN T less_product(T z, T x, T y) {
  const int im = PARTS - 1;
  z.part[0] = fma(-x.part[0], y.part[0], z.part[0]);
  if (PARTS == 2) {
    z.part[0] = fma(-x.part[im], y.part[im], z.part[0]);
    z.part[im] = fma(x.part[0], y.part[im], fma(-x.part[im], y.part[0], z.part[im]));
  }
  return z;
}

#ifdef REARRANGE
// Copies the elements within the band. With no source, writes the identity.
KERNEL(256) rearrange(Header, T* to, Dims t, const T* from, Dims f, int conjugate, i64 least, i64 greatest) {
  wait_for_inputs();
  EACH_IN_BAND(t, least, greatest) {
    T value = from ? from[f.start + i * f.down + j * f.across + item * f.stride] : from_real(i == j);
    to[i * t.down + j * t.across + item * t.stride] = conjugate ? conjugated(value) : value;
  }
}
#endif

#ifdef ADDRESSES
// The address of each item of two batches, whose strides are in bytes.
KERNEL(256) addresses(Header, i64* to, i64 count, i64 first, i64 first_stride, i64 second, i64 second_stride) {
  wait_for_inputs();
  EACH(item, count) {
    to[item] = first + item * first_stride;
    to[count + item] = second + item * second_stride;
  }
}
#endif

#ifdef PASS_ON
KERNEL(256) pass_on(Header, int* result, const int* info, i64 count) {
  wait_for_inputs();
  EACH(item, count) if (info[item]) result[item] = info[item];
}
#endif

#ifdef INSPECT
// Passes on `info`, or if that is absent or 0, the position of the first flaw: a NaN, or else a zero.
// With `pivots`, a zero counts only where they are positive.
KERNEL(128) inspect(Header, int* result, const int* info, const T* values, Dims v, int seeks_nan, const int* pivots) {
  __shared__ unsigned first;
  wait_for_inputs();
  EACH_GROUP(item, v.count) {
    int reported = info ? info[item] : 0;
    if (threadIdx.x == 0) first = ~0u;
    __syncthreads();
    unsigned own = ~0u;
    for (i64 i = threadIdx.x; i < v.rows; i += 128) {
      T value = values[item * v.stride + i * v.down];
      if ((seeks_nan ? is_nan(value) : is_zero(value) && (!pivots || pivots[i] > 0)) && i < own) own = i;
    }
    if (own != ~0u) atomicMin(&first, own);
    __syncthreads();
    if (threadIdx.x == 0 && (reported || first + 1)) result[item] = reported ? reported : (int)(first + 1);
  }
}
#endif

#ifdef RESCALE
// In direction 0 it finds the largest exponent, plus BIAS, in the band of each column or matrix. Infinities
// and NaN do not count. In direction 1 it scales them so that this is within LIMIT, and in -1 back.
KERNEL(256) rescale(Header, T* matrices, Dims d, i64 least, i64 greatest, int* exponents, int by_column, int direction) {
  const int BIAS = 2000, LIMIT = 30;
  // Only a Hermitian matrix is read as a triangle, and its diagonal's imaginary parts may be anything.
  const bool is_hermitian = !least || !greatest;
  wait_for_inputs();
  EACH_IN_BAND(d, least, greatest) {
    T& value = matrices[i * d.down + j * d.across + item * d.stride];
    int* largest = exponents + (by_column ? line : item);
    if (direction == 0) {
      for (int p = 0; p < (is_hermitian && i == j ? 1 : PARTS); p++) {
        R part = value.part[p];
        // All that are within the limit count alike, so few have anything to add.
        int exponent = part != 0 && part - part == 0 ? ilogb(part) : -BIAS;
        exponent = BIAS + (exponent >= -LIMIT && exponent <= LIMIT ? 0 : exponent);
        if (exponent > *(volatile int*)largest) atomicMax(largest, exponent);
      }
    } else if (const int exponent = *largest - BIAS; exponent != 0 && exponent != -BIAS) {
      const int by = (exponent > 0 ? LIMIT : -LIMIT) - exponent;
      for (int p = 0; p < PARTS; p++) value.part[p] = scalbn(value.part[p], direction * by);
    }
  }
}
#endif

#ifdef CHOLESKY
// Factors the lower triangle of each matrix of order 32 or less. A thread keeps one row in registers.
KERNEL(32) cholesky(Header, T* matrices, Dims d, int* result) {
  __shared__ struct alignas(16) { T values[32]; } columns[2];
  const int i = threadIdx.x, n = d.rows;
  wait_for_inputs();
  EACH_GROUP(item, d.count) {
    T* own = matrices + item * d.stride + i * d.down;
    T row[32];
#pragma unroll
    for (int j = 0; j < 32; j++) row[j] = j <= i && i < n ? own[j * d.across] : from_real(0);
    int minor = 0;
#pragma unroll
    for (int j = 0; j < 32; j++) {
      if (j < n) {
        T* column = columns[j & 1].values;
        column[i] = row[j];
        __syncthreads();
        R pivot = column[j].part[0], root = sqrt(pivot), inverse = 1 / root;
        if (!(pivot > 0) && !minor) minor = j + 1;
        T done = i == j ? from_real(root) : scaled(row[j], inverse), factor = scaled(done, inverse);
        if (j <= i && i < n) own[j * d.across] = done;
#pragma unroll
        for (int k = j + 1; k < 32; k++) row[k] = less_product(row[k], factor, column[k]);
      }
    }
    if (i == 0 && minor) result[item] = minor;
    __syncthreads();
  }
}
#endif

#ifdef LU
// x / y, without squaring y.
FN T quotient(T x, T y) {
  if (PARTS == 1) return from_real(x.part[0] / y.part[0]);
  R larger = fmax(fabs(y.part[0]), fabs(y.part[PARTS - 1]));
  for (int p = 0; p < PARTS; p++) x.part[p] /= larger, y.part[p] /= larger;
  T z = less_product(from_real(0), x, y);
  R norm = less_product(from_real(0), y, y).part[0];
  for (int p = 0; p < PARTS; p++) z.part[p] /= norm;
  return z;
}

// Factors each square matrix of order 32 or less, with LAPACK's choice of pivots. A thread keeps one row
// in registers, and an exchange changes only the place where that row will be stored.
KERNEL(32) lu(Header, T* matrices, Dims d, int* pivots, int* result) {
  __shared__ struct alignas(16) { T row[32]; R sizes[32]; } shared;
  const int i = threadIdx.x, n = d.rows;
  wait_for_inputs();
  EACH_GROUP(item, d.count) {
    T* matrix = matrices + item * d.stride;
    T row[32];
#pragma unroll
    for (int j = 0; j < 32; j++) row[j] = j < n && i < n ? matrix[i * d.down + j * d.across] : from_real(0);
    int place = i, exchange = 0, zero = 0;
#pragma unroll
    for (int j = 0; j < 32; j++) {
      if (j < n) {
        // Rows past the last are never chosen, whatever they have become.
        shared.sizes[place] = i < n ? fabs(row[j].part[0]) + (PARTS == 2 ? fabs(row[j].part[PARTS - 1]) : 0) : 0;
        __syncthreads();
        int best = j;
        R largest = shared.sizes[j];
#pragma unroll
        for (int k = j + 1; k < 32; k++) if (shared.sizes[k] > largest) largest = shared.sizes[best = k];
        if (i == j) exchange = best + 1;
        place = place == best ? j : place == j ? best : place;
        if (place == j) {
#pragma unroll
          for (int k = j; k < 32; k++) shared.row[k] = row[k];
        }
        __syncthreads();
        if (largest == 0) {
          if (!zero) zero = j + 1;
        } else if (place > j && i < n) {
          row[j] = quotient(row[j], shared.row[j]);
#pragma unroll
          for (int k = j + 1; k < 32; k++) row[k] = less_product(row[k], row[j], conjugated(shared.row[k]));
        }
      }
    }
#pragma unroll
    for (int j = 0; j < 32; j++) if (j < n && i < n) matrix[place * d.down + j * d.across] = row[j];
    if (i < n) pivots[item * n + i] = exchange;
    if (i == 0 && zero) result[item] = zero;
  }
}
#endif
