// The kernels of `kernels.rs`, which defines the name of the one to compile.

#if defined(BLAS_COMBINE) || defined(BLAS_COMBINE_TILES)
// `alpha·a + beta·b`, or another formula of `Kind` that goes element by element.
struct Formula {
  T alpha, beta;
  bool uses_a, uses_b;
};

FN Formula formula_of(const Problem& p) {
  T alpha = factor(p.alpha), beta = factor(p.beta);
  return {alpha, beta, p.a.type != ABSENT && !is(alpha, 0), p.b.type != ABSENT && !is(beta, 0)};
}

FN T get(const Operand& x, Place place) { return conj_if(at<T>(x, place), x.conj); }

// A factor of 1 leaves infinities as they are.
FN T times(T factor, T x) { return is(factor, 1) ? x : factor * x; }

FN T apply(const Problem& p, const Formula& f, Place place, T a, T b) {
  if (p.kind == HADAMARD) return a * b;
  if (p.kind == SCALE_HERMITIAN && place.row == place.col && !is(f.beta, 1)) b = real_part(b);
  if (f.uses_a && f.uses_b) return times(f.alpha, a) + times(f.beta, b);
  return f.uses_a ? times(f.alpha, a) : f.uses_b ? times(f.beta, b) : T();
}
#endif

#ifdef BLAS_COMBINE
// A work-item loads all its elements before it stores any, so that the loads overlap.
KERNEL(blas_combine) {
  wait_for_inputs();
  const int AT_ONCE = 4;
  Formula f = formula_of(p);
  u64 len = p.c.rows * p.c.cols * p.c.count, width = (u64)gridDim.x * GROUP;
  for (u64 first = (u64)blockIdx.x * GROUP + threadIdx.x; first < len; first += AT_ONCE * width) {
    T *to[AT_ONCE] = {}, values[AT_ONCE];
#pragma unroll
    for (int i = 0; i < AT_ONCE; i++) {
      if (first + i * width >= len) continue;
      Place place = place_of(first + i * width, p.c.rows, p.c.cols);
      if (!may_touch(p.c, place)) continue;
      values[i] = apply(p, f, place, f.uses_a ? get(p.a, place) : T(), f.uses_b ? get(p.b, place) : T());
      to[i] = &at<T>(p.c, place);
    }
#pragma unroll
    for (int i = 0; i < AT_ONCE; i++) {
      if (to[i]) *to[i] = values[i];
    }
  }
}
#endif

#ifdef BLAS_COMBINE_TILES
// Reads a square of `x` along its lines, into `tile[col][row]`.
FN void load_tile(const Problem& p, const Operand& x, Place corner, T (*tile)[TILE + 1]) {
#pragma unroll
  for (int i = 0; i < TILE; i += GROUP / TILE) {
    int along = threadIdx.x % TILE, line = threadIdx.x / TILE + i;
    int row = x.row_major ? line : along, col = x.row_major ? along : line;
    Place place = {corner.row + row, corner.col + col, corner.item};
    if (may_touch(p.c, place)) tile[col][row] = get(x, place);
  }
}

// For a column-major output, with an input that is not.
KERNEL(blas_combine_tiles) {
  __shared__ T a[TILE][TILE + 1], b[TILE][TILE + 1];
  wait_for_inputs();
  Formula f = formula_of(p);
  u64 down = (p.c.rows + TILE - 1) / TILE, across = (p.c.cols + TILE - 1) / TILE;
  for (u64 index = blockIdx.x; index < down * across * p.c.count; index += gridDim.x) {
    Place tile = place_of(index, down, across), corner = {tile.row * TILE, tile.col * TILE, tile.item};
    if (f.uses_a) load_tile(p, p.a, corner, a);
    if (f.uses_b) load_tile(p, p.b, corner, b);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < TILE; i += GROUP / TILE) {
      int row = threadIdx.x % TILE, col = threadIdx.x / TILE + i;
      Place place = {corner.row + row, corner.col + col, corner.item};
      if (may_touch(p.c, place)) {
        at<T>(p.c, place) = apply(p, f, place, f.uses_a ? a[col][row] : T(), f.uses_b ? b[col][row] : T());
      }
    }
    __syncthreads();
  }
}
#endif

#ifdef BLAS_LIST_ADDRESSES
FN u64 address_of(const Operand& x, u64 item) {
  u64 size = x.type == C64 ? 16 : x.type == F64 || x.type == C32 ? 8 : x.type == F32 ? 4 : 2;
  return x.listed ? ((u64*)x.address)[item] : x.address + item * x.stride * size;
}

// The columns of `c` get the addresses of the matrices of `a` and of `b`, which hold floats.
KERNEL(blas_list_addresses) {
  wait_for_inputs();
  EACH(item, p.c.rows) {
    at<u64>(p.c, {item, 0, 0}) = address_of(p.a, item);
    at<u64>(p.c, {item, 1, 0}) = address_of(p.b, item);
  }
}
#endif

#ifdef BLAS_COUNT_FROM_ZERO
KERNEL(blas_count_from_zero) {
  wait_for_inputs();
  EACH(only, 1) {
    u64& index = at<u64>(p.c, {0, 0, 0});
    index -= index > 0;
  }
}
#endif

#ifdef BLAS_WIDE_DOT
// Each group writes its part of `aᵀ·b`, or without `b` of the sum of `a`, plus any `alpha`.
KERNEL(blas_wide_dot) {
  __shared__ double sums[GROUP];
  wait_for_inputs();
  double sum = 0;
  EACH(i, p.a.rows) {
    Place place = {i, 0, 0};
    sum += p.b.type == ABSENT ? at<double>(p.a, place) : (double)at<float>(p.a, place) * at<float>(p.b, place);
  }
  sums[threadIdx.x] = sum;
  for (unsigned half = GROUP / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x > 0) return;
  sum = sums[0] + (p.alpha.type == ABSENT ? 0 : real_factor(p.alpha));
  if (p.c.type == F32) {
    at<float>(p.c, {blockIdx.x, 0, 0}) = (float)sum;
  } else {
    at<double>(p.c, {blockIdx.x, 0, 0}) = sum;
  }
}
#endif

#ifdef BLAS_PACK_BYTES
// `c` gets `a` as signed bytes, then a column of ones, and zeros around them. Four bytes a step.
KERNEL(blas_pack_bytes) {
  wait_for_inputs();
  EACH(index, p.c.rows / 4 * p.c.cols * p.c.count) {
    Place first = place_of(index, p.c.rows / 4, p.c.cols);
    first.row *= 4;
    unsigned word = 0;
    for (int i = 0; i < 4; i++) {
      Place place = {first.row + i, first.col, first.item};
      if (place.row >= p.a.rows || place.col > p.a.cols) break;
      unsigned byte = place.col == p.a.cols ? 1 : at<u8>(p.a, place) ^ (p.a.type == U8 ? 128 : 0);
      word |= byte << 8 * i;
    }
    *(unsigned*)&at<u8>(p.c, first) = word;
  }
}
#endif

#ifdef BLAS_FINISH_INTEGERS
// `a` is the product of what was packed: beyond the sizes of `c` lie the sums of rows and columns.
KERNEL(blas_finish_integers) {
  wait_for_inputs();
  double alpha = real_factor(p.alpha), beta = real_factor(p.beta);
  unsigned of_a = p.offsets[0], of_b = p.offsets[1], inner = (unsigned)p.b.rows;
  EACH(index, p.c.rows * p.c.cols * p.c.count) {
    Place place = place_of(index, p.c.rows, p.c.cols);
    unsigned row_sum = at<unsigned>(p.a, {place.row, p.c.cols, place.item});
    unsigned col_sum = at<unsigned>(p.a, {p.c.rows, place.col, place.item});
    int product = (int)(at<unsigned>(p.a, place) - of_b * row_sum - of_a * col_sum + of_a * of_b * inner);
    double old = beta == 0 ? 0 : beta * (p.c.type == F32 ? (double)at<float>(p.c, place) : (double)at<int>(p.c, place));
    double result = alpha * product + old + (p.d.type == ABSENT ? 0 : at<int>(p.d, place));
    if (p.c.type == F32) {
      at<float>(p.c, place) = (float)result;
    } else {
      at<int>(p.c, place) = result != result ? 0 : (int)fmin(fmax(rint(result), -2147483648.0), 2147483647.0);
    }
  }
}
#endif
