// The instructions of tensor cores and of asynchronous copies, with the layouts that the PTX manual gives.
inline bool __isGlobal(const void* address) { return fake::is_global(address); }

namespace fake::ptx {

inline void cvt_rn_f16x2_f32(U32& to, float high, float low) {
  unsigned short halves[2];
  cvt_rn_f16_f32(halves[0], low), cvt_rn_f16_f32(halves[1], high);
  to = halves[0] | U32{halves[1]} << 16;
}
inline void cvt_rn_bf16x2_f32(U32& to, float high, float low) {
  unsigned short halves[2];
  cvt_rn_bf16_f32(halves[0], low), cvt_rn_bf16_f32(halves[1], high);
  to = halves[0] | U32{halves[1]} << 16;
}

// A copy reads at once, and writes only when it is waited for. If it reads no bytes, it writes zeros.
template <class T> void copy_as(U32 offset, Size address, U32 read) {
  if (read != 0 && read != sizeof(T)) fail("the fake device copies all bytes or none");
  T* const target = (T*)shared_address(offset);
  const T value = read ? *(const T*)address : 0;
  // The write is checked now, and leaves what no kernel may rely on.
  *target = ~value;
  start_copy(target, &value, sizeof value);
}
inline void cp_async_cg_shared_global(U32 offset, Size address, U32 bytes, U32 read) {
  if (bytes != 16) fail("`cp.async` cannot copy that many bytes");
  copy_as<unsigned __int128>(offset, address, read);
}
inline void cp_async_ca_shared_global(U32 offset, Size address, U32 bytes, U32 read) {
  if (bytes == 4) return copy_as<U32>(offset, address, read);
  if (bytes == 8) return copy_as<Size>(offset, address, read);
  cp_async_cg_shared_global(offset, address, bytes, read);
}
inline void cp_async_commit_group() { commit_copies(); }
inline void cp_async_wait_group(U32 pending) { wait_for_copies(pending); }
inline void cp_async_wait_all() { commit_copies(), wait_for_copies(0); }

// The thread's lane. An instruction with `.sync.aligned` is undefined unless its whole warp is there.
inline U32 lane_of_whole_warp() {
  if (ballot(~0u, true) != ~0u) fail("a matrix instruction lacks a part of its warp");
  return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32;
}

// Calls `visit(i, half, element)` for the halves of this thread's four registers. Threads 8i to 8i + 7 give
// the rows of matrix i, and a thread has columns 2 (lane % 4) and the next of row lane / 4.
template <class F> void visit_matrices(U32 offset, bool is_transposed, F visit) {
  const U32 lane = lane_of_whole_warp();
  if (offset % 16 != 0) fail("a row of a matrix is not aligned to 16 bytes");
  for (U32 i = 0; i < 4; ++i) {
    for (U32 half = 0; half < 2; ++half) {
      const U32 row = lane / 4, column = lane % 4 * 2 + half;
      const U32 start = shuffle(~0u, offset, 8 * i + (is_transposed ? column : row));
      visit(i, half, ((unsigned short*)shared_address(start))[is_transposed ? row : column]);
    }
  }
}

#define FAKE_MATRIX_MOVES(how, is_transposed)                                                                        \
  inline void ldmatrix_sync_aligned_m8n8_x4##how##_shared_b16(U32& x, U32& y, U32& z, U32& w, U32 offset) {          \
    U32 words[4] = {};                                                                                               \
    visit_matrices(offset, is_transposed, [&](U32 i, U32 half, U32 element) { words[i] |= element << 16 * half; });  \
    x = words[0], y = words[1], z = words[2], w = words[3];                                                          \
  }                                                                                                                  \
  inline void stmatrix_sync_aligned_m8n8_x4##how##_shared_b16(U32 offset, U32 x, U32 y, U32 z, U32 w) {              \
    const U32 words[] = {x, y, z, w};                                                                                \
    visit_matrices(offset, is_transposed, [&](U32 i, U32 half, unsigned short& to) { to = words[i] >> 16 * half; }); \
  }
FAKE_MATRIX_MOVES(, false)
FAKE_MATRIX_MOVES(_trans, true)

inline float from_f16(U32 bits) { return __builtin_bit_cast(_Float16, (unsigned short)bits); }
inline float from_bf16(U32 bits) { return __uint_as_float(bits << 16); }

// With group = lane / 4 and pair = 2 (lane % 4), a thread has these pairs of neighbours:
//   A: (group, pair), (group + 8, pair), (group, pair + 8), (group + 8, pair + 8), along rows;
//   B: (pair, group), (pair + 8, group), along columns;
//   C: (group, pair), (group + 8, pair), along rows.
FAKE_UNCHECKED inline void multiply_m16n8k16(float (&sums)[4], const U32 (&a)[4], const U32 (&b)[2], float (*widen)(U32)) {
  const U32 lane = lane_of_whole_warp();
  for (U32 k = 0; k < 16; k += 2) {
    U32 rows[2], columns[2];
    for (U32 i = 0; i < 2; ++i) {
      rows[i] = shuffle(~0u, a[k / 8 * 2 + i], lane / 4 * 4 + k % 8 / 2);
      columns[i] = shuffle(~0u, b[k / 8], (lane % 4 * 2 + i) * 4 + k % 8 / 2);
    }
    for (U32 i = 0; i < 4; ++i) {
      const U32 x = rows[i / 2], y = columns[i % 2];
      sums[i] += widen(x) * widen(y) + widen(x >> 16) * widen(y >> 16);
    }
  }
}

#define FAKE_MMA(type)                                                                                           \
  inline void mma_sync_aligned_m16n8k16_row_col_f32_##type##_##type##_f32(                                       \
      float& d0, float& d1, float& d2, float& d3, U32 a0, U32 a1, U32 a2, U32 a3, U32 b0, U32 b1, float c0,      \
      float c1, float c2, float c3) {                                                                            \
    float sums[] = {c0, c1, c2, c3};                                                                             \
    multiply_m16n8k16(sums, {a0, a1, a2, a3}, {b0, b1}, from_##type);                                            \
    d0 = sums[0], d1 = sums[1], d2 = sums[2], d3 = sums[3];                                                      \
  }
FAKE_MMA(f16)
FAKE_MMA(bf16)

}  // namespace fake::ptx
