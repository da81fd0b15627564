// The work-items of this sub-group: fewer in a work-group's last.
ENQ_FN u32 enq_joint_lanes() {
  const u32 rest = enq_group_len() - enq_sub_group_id() * ENQ_LANES;
  return enq_group_len() % ENQ_LANES == 0 || rest > ENQ_LANES ? ENQ_LANES : rest;
}

#if ENQ_HIP
ENQ_FN u32 enq_joint_word(u32 word, u32 lane) { return __builtin_amdgcn_ds_bpermute(lane << 2, word); }
ENQ_FN u64 enq_joint_ballot(bool holds) { return __ballot(holds); }
ENQ_FN void enq_joint_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
#else
ENQ_FN u32 enq_joint_mask() { return ~0u >> (32 - enq_joint_lanes()); }
ENQ_FN u32 enq_joint_word(u32 word, u32 lane) { return __shfl_sync(enq_joint_mask(), word, lane); }
ENQ_FN u64 enq_joint_ballot(bool holds) { return __ballot_sync(enq_joint_mask(), holds); }
ENQ_FN void enq_joint_barrier() { __syncwarp(enq_joint_mask()); }
#endif

template <class T> union enq_joint_bits { T value; u32 words[(sizeof(T) + 3) / 4]; };

// `lane` is one of the sub-group's.
template <class T> ENQ_FN T enq_joint_from(T value, u32 lane) {
  enq_joint_bits<T> bits;
  bits.words[sizeof(bits) / 4 - 1] = 0;
  bits.value = value;
#pragma unroll
  for (u32 i = 0; i < sizeof(bits) / 4; ++i) bits.words[i] = enq_joint_word(bits.words[i], lane);
  return bits.value;
}

template <class T> ENQ_FN T enq_joint_shuffle(T value, u64 lane) { return enq_joint_from(value, lane < enq_joint_lanes() ? (u32)lane : enq_lane()); }
template <class T> ENQ_FN T enq_joint_shuffle_up(T value, u64 by) { return enq_joint_from(value, by <= enq_lane() ? enq_lane() - (u32)by : enq_lane()); }
template <class T> ENQ_FN T enq_joint_shuffle_down(T value, u64 by) { return enq_joint_shuffle(value, by < ENQ_LANES ? enq_lane() + (u32)by : ENQ_LANES); }
template <class T> ENQ_FN T enq_joint_shuffle_xor(T value, u64 mask) { return enq_joint_shuffle(value, enq_lane() ^ mask); }

template <class T> ENQ_FN T enq_joint_sub_group_broadcast(T value, u64 lane) {
  return enq_joint_from(value, lane < enq_joint_lanes() ? (u32)lane : enq_joint_lanes() - 1);
}

template <class T, class F> ENQ_FN T enq_joint_sub_group_inclusive_scan(T value, T, F combine) {
#pragma unroll
  for (u32 by = 1; by < ENQ_LANES; by *= 2) {
    const T below = enq_joint_shuffle_up(value, by);
    if (enq_lane() >= by) value = combine(below, value);
  }
  return value;
}

template <class T, class F> ENQ_FN T enq_joint_sub_group_exclusive_scan(T value, T identity, F combine) {
  const T below = enq_joint_shuffle_up(enq_joint_sub_group_inclusive_scan(value, identity, combine), 1);
  return enq_lane() == 0 ? identity : below;
}

template <class T, class F> ENQ_FN T enq_joint_sub_group_reduce(T value, T identity, F combine) {
  return enq_joint_from(enq_joint_sub_group_inclusive_scan(value, identity, combine), enq_joint_lanes() - 1);
}

// One number for each sub-group.
ENQ_FN u64* enq_joint_slots() {
  __shared__ u64 slots[32];
  return slots;
}

template <class T> ENQ_FN T* enq_joint_slots_for() {
  if constexpr (sizeof(T) <= sizeof(u64)) {
    return (T*)enq_joint_slots();
  } else {
    __shared__ T wide[32];
    return wide;
  }
}

// Combines the totals of the first `count` sub-groups, and `identity` if there are none.
template <class T, class F> ENQ_FN T enq_joint_totals(T scanned, u32 count, T identity, F combine) {
  T* totals = enq_joint_slots_for<T>();
  if (enq_lane() == enq_joint_lanes() - 1) totals[enq_sub_group_id()] = scanned;
  __syncthreads();
  T sum = count == 0 ? identity : totals[0];
  for (u32 i = 1; i < enq_sub_group_count(); ++i) {
    if (i < count) sum = combine(sum, totals[i]);
  }
  __syncthreads();
  return sum;
}

template <class T, class F> ENQ_FN T enq_joint_reduce(T value, T identity, F combine) {
  return enq_joint_totals(enq_joint_sub_group_inclusive_scan(value, identity, combine), enq_sub_group_count(), identity, combine);
}

template <class T, class F> ENQ_FN T enq_joint_inclusive_scan(T value, T identity, F combine) {
  const T scanned = enq_joint_sub_group_inclusive_scan(value, identity, combine);
  const T before = enq_joint_totals(scanned, enq_sub_group_id(), identity, combine);
  return enq_sub_group_id() == 0 ? scanned : combine(before, scanned);
}

template <class T, class F> ENQ_FN T enq_joint_exclusive_scan(T value, T identity, F combine) {
  const T scanned = enq_joint_sub_group_inclusive_scan(value, identity, combine);
  const T below = enq_joint_shuffle_up(scanned, 1);
  const T before = enq_joint_totals(scanned, enq_sub_group_id(), identity, combine);
  return enq_lane() == 0 ? before : enq_sub_group_id() == 0 ? below : combine(before, below);
}

template <class T> ENQ_FN T enq_joint_broadcast(T value, u64 from) {
  T* slot = enq_joint_slots_for<T>();
  if (enq_local_index() == (from < enq_group_len() ? from : enq_group_len() - 1)) *slot = value;
  __syncthreads();
  value = *slot;
  __syncthreads();
  return value;
}
