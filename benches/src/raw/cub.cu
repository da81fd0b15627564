// CUB's device-wide algorithms, behind one C signature. With no scratch memory, a call only sets `bytes`.
#define ALGORITHM(name, In, Out) \
  extern "C" int name(void* scratch, size_t& bytes, const In* const* in, Out* const* out, int n, cudaStream_t stream)

#ifdef SORTS
#include <cub/device/device_radix_sort.cuh>

ALGORITHM(sort_keys_u32, unsigned, unsigned) {
  return cub::DeviceRadixSort::SortKeys(scratch, bytes, in[0], out[0], n, 0, 32, stream);
}

ALGORITHM(sort_pairs_u32, unsigned, unsigned) {
  return cub::DeviceRadixSort::SortPairs(scratch, bytes, in[0], out[0], in[1], out[1], n, 0, 32, stream);
}
#else
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

ALGORITHM(sum_f32, float, float) { return cub::DeviceReduce::Sum(scratch, bytes, in[0], out[0], n, stream); }

// The outputs are the index, of 64 bits, and the value.
ALGORITHM(argmax_f32, float, void) {
  return cub::DeviceReduce::ArgMax(scratch, bytes, in[0], (float*)out[1], (long long*)out[0], n, stream);
}

// 256 bins from -1 to 1.
ALGORITHM(histogram_f32, float, unsigned) {
  return cub::DeviceHistogram::HistogramEven(scratch, bytes, in[0], out[0], 257, -1.0f, 1.0f, n, stream);
}

ALGORITHM(histogram_u8, unsigned char, unsigned) {
  return cub::DeviceHistogram::HistogramEven(scratch, bytes, in[0], out[0], 257, 0, 256, n, stream);
}

ALGORITHM(inclusive_sum_u32, unsigned, unsigned) {
  return cub::DeviceScan::InclusiveSum(scratch, bytes, in[0], out[0], n, stream);
}

struct IsEven {
  __host__ __device__ bool operator()(unsigned x) const { return x % 2 == 0; }
};

// The second output is the count.
ALGORITHM(select_even_u32, unsigned, unsigned) {
  return cub::DeviceSelect::If(scratch, bytes, in[0], out[0], out[1], n, IsEven(), stream);
}
#endif
