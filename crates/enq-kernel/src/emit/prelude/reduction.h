// The partial results of a launch's slots are combined in a binary tree of neighbours. `live` always
// counts the values that exist, so no identity takes part, and the tree does not depend on the grid.

// Combines the first `live` of `values`.
template <u32 N, class T, class F> ENQ_FN T enq_reduce_array(T (&values)[N], u32 live, F merge) {
#pragma unroll
  for (u32 by = 1; by < N; by *= 2) {
#pragma unroll
    for (u32 i = 0; i + by < N; i += 2 * by) {
      if (i + by < live) values[i] = merge(values[i], values[i + by]);
    }
  }
  return values[0];
}

// Combines the values of the first `live` of `width` lanes, for the first lane.
template <class T, class F> ENQ_FN T enq_reduce_lanes(T value, u32 width, u32 live, F merge) {
  const u32 lane = enq_lane();
  // hipRTC learns the sub-group's size too late to unroll this, and would warn.
#if !ENQ_HIP
#pragma unroll
#endif
  for (u32 by = 1; by < width; by *= 2) {
    const T other = enq_joint_from(value, lane ^ by);
    if (lane % (2 * by) == 0 && lane + by < live) value = merge(value, other);
  }
  return value;
}

// How many of `live` things lie at or after `first`.
ENQ_FN u32 enq_reduce_rest(u32 live, u32 first) { return live > first ? live - first : 0; }

// Combines the values of the work-group's first `live` threads, for the first thread.
template <class T, class F> ENQ_FN T enq_reduce_group(T value, u32 live, F merge) {
  __shared__ T heads[ENQ_SIZE_X / 32];
  const u32 own = threadIdx.x, width = ENQ_SIZE_X / ENQ_LANES;
  value = enq_reduce_lanes(value, ENQ_LANES, enq_reduce_rest(live, own - enq_lane()), merge);
  if (enq_lane() == 0) heads[enq_sub_group_id()] = value;
  __syncthreads();
  if (own < ENQ_LANES) value = enq_reduce_lanes(heads[own % width], width, own < width ? (live + ENQ_LANES - 1) / ENQ_LANES : 0, merge);
  return value;
}

// Combines the values of the grid's first `live` threads. It returns true for the one thread that then
// has the result in `value`.
//
// Each work-group leaves its result in the stream's scratch memory, and takes a ticket. Whichever is the
// last of a batch of work-groups combines that batch's results, and so on, so none ever waits.
template <class T, class F> ENQ_FN bool enq_reduce_grid(const enq_launch& launch, T& value, u32 live, F merge) {
  constexpr u32 GROUP = ENQ_SIZE_X, WORDS = (sizeof(T) + 3) / 4, EACH = ENQ_REDUCE_BATCH / GROUP;
  const u32 own = threadIdx.x;
  u32 groups = gridDim.x, group = blockIdx.x;
  live = enq_reduce_rest(live, group * GROUP);
  // These are read ahead of their use.
  u8* const scratch = groups > 1 ? (u8*)launch.branch->scratch : 0;
  const u64 epoch = enq_command(launch) << 16;
#pragma unroll 1
  for (u32 first_ticket = 0, first_result = 0;;) {
    value = enq_reduce_group(value, live, merge);
    if (groups == 1) return own == 0;

    volatile u32* const results = (u32*)(scratch + ENQ_REDUCE_RESULTS) + first_result * WORDS;
    const u32 batch = group / ENQ_REDUCE_BATCH, rest = groups - batch * ENQ_REDUCE_BATCH;
    const u32 members = rest < ENQ_REDUCE_BATCH ? rest : ENQ_REDUCE_BATCH;
    bool is_last = false;
    if (own == 0) {
      u64* const ticket = (u64*)(scratch + (first_ticket + batch) * ENQ_REDUCE_TICKET_PITCH);
      const u64 left = *(volatile u64*)ticket;
      enq_joint_bits<T> bits = {value};
#pragma unroll
      for (u32 word = 0; word < WORDS; ++word) results[group * WORDS + word] = bits.words[word];
      __threadfence();
      // A launch that a fault has ended may have left a count, so a count belongs to one command.
      if ((left ^ epoch) >> 16) atomicCAS(ticket, left, epoch);
      is_last = atomicAdd(ticket, 1ull) == epoch + members - 1;
      __threadfence();
      // Two fused kernels may have the same number.
      if (is_last) *(volatile u64*)ticket = 0;
    }
    if (!__syncthreads_or(is_last)) return false;

    T parts[EACH];
    const u32 mine = enq_reduce_rest(members, own * EACH);
#pragma unroll
    for (u32 i = 0; i < EACH; ++i) {
      // Every load is made, so that they overlap.
      const u32 from = batch * ENQ_REDUCE_BATCH + (i < mine ? own * EACH + i : 0);
      enq_joint_bits<T> bits;
#pragma unroll
      for (u32 word = 0; word < WORDS; ++word) bits.words[word] = results[from * WORDS + word];
      parts[i] = bits.value;
    }
    value = enq_reduce_array(parts, mine, merge);
    live = (members + EACH - 1) / EACH;
    first_result += groups;
    groups = (groups + ENQ_REDUCE_BATCH - 1) / ENQ_REDUCE_BATCH;
    first_ticket += groups;
    group = batch;
  }
}

// Combines the marked results of the first `groups` work-groups of a batch, for the first thread, and leaves
// zeros in their place.
template <class T, class F> ENQ_FN T enq_reduce_marks(volatile u64* results, u32 groups, F merge) {
  constexpr u32 WORDS = (sizeof(T) + 3) / 4, EACH = ENQ_REDUCE_BATCH / ENQ_SIZE_X;
  const u32 members = groups < ENQ_REDUCE_BATCH ? groups : ENQ_REDUCE_BATCH;
  const u32 first = threadIdx.x * EACH, mine = enq_reduce_rest(members, first);
  T parts[EACH] = {};
  if (mine > 0) {
    for (bool has_all = false; !has_all;) {
      has_all = true;
#pragma unroll
      for (u32 i = 0; i < EACH; ++i) {
        enq_joint_bits<T> bits;
#pragma unroll
        for (u32 word = 0; word < WORDS; ++word) {
          // Every load is made, so that they overlap.
          const u64 marked = results[(first + i) * WORDS + word];
          bits.words[word] = (u32)marked;
          has_all &= (i >= mine) | (marked >> 32 != 0);
        }
        parts[i] = bits.value;
      }
    }
#pragma unroll
    for (u32 word = 0; word < EACH * WORDS; ++word) results[first * WORDS + word] = 0;
  }
  return enq_reduce_group(enq_reduce_array(parts, mine, merge), (members + EACH - 1) / EACH, merge);
}

// `enq_reduce_grid` without its fences, for small values and at most BATCHES batches of work-groups that all
// come here. A fence would wait for the work-group's stores, and empty the cache that its neighbours are using.
//
// Each word of a work-group's result is stored together with a mark. The last to take a ticket knows that all
// marks are on their way, whatever the other work-groups do next, and loads until it has them. It leaves the
// ticket and the marks as zeros.
template <u32 BATCHES, class T, class F> ENQ_FN bool enq_reduce_marked_grid(u8* scratch, T& value, u32 live, F merge) {
  constexpr u32 WORDS = (sizeof(T) + 3) / 4;
  const u32 own = threadIdx.x, groups = gridDim.x;
  value = enq_reduce_group(value, enq_reduce_rest(live, blockIdx.x * ENQ_SIZE_X), merge);
  if (groups == 1) return own == 0;

  u32* const ticket = (u32*)(scratch + ENQ_REDUCE_MARKED);
  volatile u64* const results = (u64*)(scratch + ENQ_REDUCE_MARKED + ENQ_REDUCE_TICKET_PITCH);
  bool is_last = false;
  if (own == 0) {
    enq_joint_bits<T> bits = {value};
#pragma unroll
    for (u32 word = 0; word < WORDS; ++word) results[blockIdx.x * WORDS + word] = 1ull << 32 | bits.words[word];
    is_last = atomicAdd(ticket, 1u) == groups - 1;
    if (is_last) *(volatile u32*)ticket = 0;
  }
  if (!__syncthreads_or(is_last)) return false;

  if (BATCHES == 1) {
    value = enq_reduce_marks<T>(results, groups, merge);
    return own == 0;
  }
  __shared__ T batches[BATCHES];
  u32 count = 0;
#pragma unroll 1
  for (u32 first = 0; first < groups; first += ENQ_REDUCE_BATCH, ++count) {
    value = enq_reduce_marks<T>(results + first * WORDS, groups - first, merge);
    if (own == 0) batches[count] = value;
    __syncthreads();
  }
  if (count > 1 && own < ENQ_LANES) value = enq_reduce_lanes(batches[own < count ? own : 0], BATCHES, count, merge);
  return own == 0;
}
