// Cooperative matrices, as `lang::matrix` describes them. An operand is a struct whose field `m0` has a
// word for each block of 8 x 8. Without tensor cores, shuffles do the same work on the same layout.
typedef enq_array<f32, 8> enq_matrix_sums;

ENQ_FN u32 enq_matrix_member() { return enq_local_index() % 32; }

// A sub-group of 64 is two teams.
template <class T> ENQ_FN T enq_matrix_from(T value, u32 member) { return enq_joint_from(value, (enq_lane() & 32) | member); }

#ifdef ENQ_STOPS
// Ends the rest of a team of which a fault has ended one. On AMD a whole wavefront ends at once.
ENQ_FN void enq_matrix_muster(enq_context& cx) {
#if !ENQ_HIP
  const bool was_whole = cx.is_team_whole;
  cx.is_team_whole = true;
  if (was_whole) return;
  enq_publish(cx);
  if (__ballot_sync(~0u, true) != ~0u) enq_stop(cx);
#endif
}
#endif

// Elements and rows.

template <class Pair> ENQ_FN Pair enq_matrix_position(u32 element) {
  const u32 member = enq_matrix_member();
  return {element / 2 % 2 * 8 + member / 4, element / 4 % 2 * 8 + member % 4 * 2 + element % 2};
}

template <class H> ENQ_FN f32 enq_matrix_number(H, u32 word, u32 half) { return enq_widen(H{(u16)(word >> 16 * half)}); }

#if ENQ_TENSOR
#define ENQ_MATRIX_PACK(H) asm("cvt.rn." #H "x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low))
#else
#define ENQ_MATRIX_PACK(H) word = enq_narrow_##H(low).bits | (u32)enq_narrow_##H(high).bits << 16
#endif
ENQ_FN void enq_matrix_pack(f16, u32& word, f32 low, f32 high) { ENQ_MATRIX_PACK(f16); }
ENQ_FN void enq_matrix_pack(bf16, u32& word, f32 low, f32 high) { ENQ_MATRIX_PACK(bf16); }

template <class A, class H> ENQ_FN A enq_matrix_narrow(H kind, enq_matrix_sums sums) {
  A a;
#pragma unroll
  for (u32 block = 0; block < 4; ++block) enq_matrix_pack(kind, a.m0.e[block], sums.e[2 * block], sums.e[2 * block + 1]);
  return a;
}

template <class H, class A> ENQ_FN enq_matrix_sums enq_matrix_widen(H kind, A a) {
  enq_matrix_sums sums;
#pragma unroll
  for (u32 i = 0; i < 8; ++i) sums.e[i] = enq_matrix_number(kind, a.m0.e[i / 2], i % 2);
  return sums;
}

template <class To, class From> ENQ_FN To enq_matrix_transposed(From x) { return {{{x.m0.e[0], x.m0.e[2], x.m0.e[1], x.m0.e[3]}}}; }

ENQ_FN enq_matrix_sums enq_matrix_scale_rows(enq_matrix_sums sums, enq_array<f32, 2> factors) {
#pragma unroll
  for (u32 i = 0; i < 8; ++i) sums.e[i] *= factors.e[i / 2 % 2];
  return sums;
}

// Combines `value` with those of the members that differ only in the bits from FIRST to LAST.
template <u32 FIRST, u32 LAST, class F> ENQ_FN f32 enq_matrix_among(f32 value, F combine) {
#pragma unroll
  for (u32 bit = FIRST; bit <= LAST; bit *= 2) value = combine(value, enq_matrix_from(value, enq_matrix_member() ^ bit));
  return value;
}

template <class F> ENQ_FN enq_array<f32, 2> enq_matrix_reduce_rows(enq_matrix_sums x, F combine) {
  const auto row = [&](u32 i) { return enq_matrix_among<1, 2>(combine(combine(x.e[i], x.e[i + 1]), combine(x.e[i + 4], x.e[i + 5])), combine); };
  return {{row(0), row(2)}};
}

template <class F> ENQ_FN enq_array<f32, 4> enq_matrix_reduce_columns(enq_matrix_sums x, F combine) {
  const auto column = [&](u32 i) { return enq_matrix_among<4, 16>(combine(x.e[i], x.e[i + 2]), combine); };
  return {{column(0), column(1), column(4), column(5)}};
}

// The product.

#if ENQ_TENSOR
#define ENQ_MATRIX_MMA(H)                                                                                                    \
  ENQ_FN void enq_matrix_mma_half(H, f32* c, const u32* a, const u32* b) {                                                   \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." #H "." #H ".f32 "                                                  \
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                           \
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1])); \
  }
ENQ_MATRIX_MMA(f16)
ENQ_MATRIX_MMA(bf16)

template <class H, class A, class B> ENQ_FN enq_matrix_sums enq_matrix_mma(H kind, A a, B b, enq_matrix_sums sums) {
  enq_matrix_mma_half(kind, sums.e, a.m0.e, b.m0.e);
  enq_matrix_mma_half(kind, sums.e + 4, a.m0.e, b.m0.e + 2);
  return sums;
}
#else
// With a copy of this in each place, NVRTC takes a quarter of a minute for a tiled product.
template <class H, class A, class B> static __device__ ENQ_COLD enq_matrix_sums enq_matrix_mma(H kind, A a, B b, enq_matrix_sums sums) {
  // Four neighbouring members have a row of `a`, or a column of `b`. Each turn takes the terms of one.
  const u32 member = enq_matrix_member();
#pragma unroll 1
  for (u32 turn = 0; turn < 4; ++turn) {
    u32 left[4], right[2][4];
#pragma unroll
    for (u32 block = 0; block < 4; ++block) {
      left[block] = enq_matrix_from(a.m0.e[block], member / 4 * 4 + turn);
      right[0][block] = enq_matrix_from(b.m0.e[block], member % 4 * 8 + turn);
      right[1][block] = enq_matrix_from(b.m0.e[block], member % 4 * 8 + 4 + turn);
    }
#pragma unroll
    for (u32 term = 0; term < 32; ++term) {
      const u32 i = term % 8, depth = term / 16, half = term / 8 % 2;
      const f32 x = enq_matrix_number(kind, left[2 * depth + i / 2 % 2], half);
      sums.e[i] = fmaf(x, enq_matrix_number(kind, right[i % 2][i / 4 * 2 + depth], half), sums.e[i]);
    }
  }
  return sums;
}
#endif

// Loads and stores.

template <bool ROWS> ENQ_FN u32 enq_matrix_line(u32 piece) { return ROWS ? piece % 16 : piece / 16 * 8 + piece % 8; }
template <bool ROWS> ENQ_FN u32 enq_matrix_half(u32 piece) { return ROWS ? piece / 16 : piece / 8 % 2; }

template <class Pair, bool ROWS> ENQ_FN Pair enq_matrix_own_piece() {
  return {enq_matrix_line<ROWS>(enq_matrix_member()), enq_matrix_half<ROWS>(enq_matrix_member())};
}

// A matrix in memory whose elements are of the type E. Its numbers are moved as unsigned integers N.
template <enq_space SPACE_, class N, bool ROWS, bool RIGHT, bool STRIDED, class F, class E, class I> struct enq_matrix_place {
  typedef N number;
  static constexpr enq_space SPACE = SPACE_;
  // Whether a member's two elements of a block lie in different lines.
  static constexpr bool ACROSS = ROWS == RIGHT;
  // `ldmatrix` and `stmatrix` move such a matrix, if its pieces are aligned to 16 bytes.
  static constexpr bool IS_NATIVE = SPACE == ENQ_LOCAL && sizeof(N) == 2;
  static constexpr u32 ALIGNMENT = alignof(E);

  F fail;
  enq_slice<E> memory;
  I at, stride;

  // Whether a piece lies inside the memory. It starts `skipped` numbers after the element `index`, which
  // the caller sets unless there is a stride.
  __device__ __forceinline__ bool find(u32 line, u32 half, I& index, u32& skipped) const {
    if (STRIDED) index = (I)((u64)at + line * (u64)stride);
    skipped = STRIDED ? 8 * half : 0;
    return enq_span_inside<((STRIDED ? 16 : 8) * sizeof(N) + sizeof(E) - 1) / sizeof(E)>(fail, index, memory.n);
  }

  // Whether all of this member's elements lie inside the memory. If so, `addresses` are theirs.
  __device__ __forceinline__ bool find_elements(N* (&addresses)[8]) const {
    bool is_inside = true;
#pragma unroll
    for (u32 i = 0; i < 8; ++i) {
      if (!ACROSS && i % 2 == 1) {
        addresses[i] = addresses[i - 1] + 1;
        continue;
      }
      const u32 quad = enq_matrix_member() / 4, paired = enq_matrix_member() % 4 * 2 + i % 2;
      const u32 block = i / 2, within = ACROSS ? paired : quad;
      I index = STRIDED ? at : enq_matrix_from(at, 8 * block + within);
      u32 skipped;
      is_inside &= find(enq_matrix_line<ROWS>(8 * block) + within, enq_matrix_half<ROWS>(8 * block), index, skipped);
      addresses[i] = (N*)(SPACE == ENQ_LOCAL ? memory.p + (u32)index : memory.p + index) + (ACROSS ? quad : paired) + skipped;
    }
    return is_inside;
  }

  static __device__ __forceinline__ bool starts_pair(N* p) { return ALIGNMENT >= 2 * sizeof(N) || (u64)p % (2 * sizeof(N)) == 0; }

#if ENQ_TENSOR
  // Whether the pieces of all members are aligned, which the elements' type may show. `address` is this
  // member's, or the start of local memory after a bad index.
  __device__ __forceinline__ bool is_aligned(u32& address, bool& is_inside) const {
    I index = at;
    u32 skipped;
    is_inside = find(enq_matrix_line<ROWS>(enq_matrix_member()), enq_matrix_half<ROWS>(enq_matrix_member()), index, skipped);
    const u32 offset = (u32)((u64)memory.p - (u64)enq_local_memory) + (u32)index * (u32)sizeof(E) + skipped * 2;
    address = (u32)__cvta_generic_to_shared(enq_local_memory) + (is_inside ? offset : 0);
    return ALIGNMENT >= 16 || __ballot_sync(~0u, address % 16 != 0) == 0;
  }
#endif
};

template <enq_space SPACE, class N, bool ROWS, bool RIGHT, bool STRIDED, class F, class E, class I>
ENQ_FN enq_matrix_place<SPACE, N, ROWS, RIGHT, STRIDED, F, E, I> enq_matrix_at(F fail, enq_slice<E> memory, I at, I stride = 0) {
  return {fail, memory, at, stride};
}

// A member's two elements of a block, as one integer.
template <class N> using enq_matrix_pair = typename enq_cell_word<2 * sizeof(N)>::type;

// A slice may be a work-item's own array, which it has written as another type, so it is read by
// `memcpy`.
template <enq_space SPACE, class W> ENQ_FN W enq_matrix_read(const W* p) {
  if constexpr (SPACE != ENQ_READ_ONLY) return enq_cell_load<SPACE == ENQ_LOCAL>(p);
  W word;
  memcpy(&word, __builtin_assume_aligned(p, sizeof(W)), sizeof(W));
  return word;
}

template <class M, class P> ENQ_FN M enq_matrix_load(P place) {
  typedef typename P::number N;
  typedef enq_matrix_pair<N> Pair;
  M matrix;
#if ENQ_TENSOR
  if constexpr (P::IS_NATIVE) {
    u32 address, *w = matrix.m0.e;
    bool is_inside;
    if (place.is_aligned(address, is_inside)) {
#define ENQ_MATRIX_LOAD(HOW) \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" HOW ".shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3]) : "r"(address) : "memory")
      if constexpr (P::ACROSS) ENQ_MATRIX_LOAD(".trans");
      else ENQ_MATRIX_LOAD("");
      return matrix;
    }
  }
#endif
  N* at[8];
  if (!place.find_elements(at)) return M{};
#pragma unroll
  for (u32 block = 0; block < 4; ++block) {
    N *const first = at[2 * block], *const second = at[2 * block + 1];
    Pair pair;
    if (!P::ACROSS && P::starts_pair(first)) pair = enq_matrix_read<P::SPACE>((Pair*)first);
    else pair = enq_matrix_read<P::SPACE>(first) | (Pair)enq_matrix_read<P::SPACE>(second) << 8 * sizeof(N);
    if constexpr (sizeof(N) == 2) matrix.m0.e[block] = pair;
    else matrix.e[2 * block] = __uint_as_float((u32)pair), matrix.e[2 * block + 1] = __uint_as_float((u32)(pair >> 32));
  }
  return matrix;
}

template <class P, class M> ENQ_FN void enq_matrix_store(P place, M matrix) {
  typedef typename P::number N;
  typedef enq_matrix_pair<N> Pair;
  constexpr bool LOCAL = P::SPACE == ENQ_LOCAL;
#if ENQ_TENSOR && __CUDA_ARCH__ >= 900
  if constexpr (P::IS_NATIVE) {
    u32 address, *w = matrix.m0.e;
    bool is_inside;
    if (place.is_aligned(address, is_inside)) {
      if (__ballot_sync(~0u, !is_inside) != 0) return;
#define ENQ_MATRIX_STORE(HOW) \
  asm volatile("stmatrix.sync.aligned.m8n8.x4" HOW ".shared.b16 [%4], {%0, %1, %2, %3};" :: "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3]), "r"(address) : "memory")
      if constexpr (P::ACROSS) ENQ_MATRIX_STORE(".trans");
      else ENQ_MATRIX_STORE("");
      return;
    }
  }
#endif
  N* at[8];
  if (!place.find_elements(at)) return;
#pragma unroll
  for (u32 block = 0; block < 4; ++block) {
    Pair pair;
    if constexpr (sizeof(N) == 2) pair = matrix.m0.e[block];
    else pair = __float_as_uint(matrix.e[2 * block]) | (u64)__float_as_uint(matrix.e[2 * block + 1]) << 32;
    N *const first = at[2 * block], *const second = at[2 * block + 1];
    if (!P::ACROSS && P::starts_pair(first)) enq_cell_store<LOCAL>((Pair*)first, pair);
    else enq_cell_store<LOCAL>(first, (N)pair), enq_cell_store<LOCAL>(second, (N)(pair >> 8 * sizeof(N)));
  }
}
