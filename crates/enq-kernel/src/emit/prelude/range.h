// The range of a launch whose axes may have been moved: three sizes, and the word of `launch/walk.rs`.
typedef enq_array<u64, 4> enq_range_sizes;

ENQ_FN bool enq_range_is_flat(const enq_range_sizes& size) { return size.e[3] >> 8 & 1; }

// The work-item at these coordinates, with the axes that the program gave.
ENQ_FN enq_item enq_range_item(u64 x, u64 y, u64 z, const enq_range_sizes& size) {
  enq_item item;
#pragma unroll
  for (u32 axis = 0; axis < 3; ++axis) {
    const u32 from = ((u32)size.e[3] >> 2 * axis & 3) ^ axis;
    item.id[axis] = from == 0 ? x : from == 1 ? y : z;
    item.size[axis] = from == 0 ? size.e[0] : from == 1 ? size.e[1] : size.e[2];
  }
  return item;
}

// Neighbouring elements of any size, with the alignment that their total size gives them.
template <class T, u64 N, u64 ALIGN> struct alignas(ALIGN) enq_range_pack { T e[N]; };
