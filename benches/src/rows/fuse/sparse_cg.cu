// An iteration of conjugate gradients on a sparse matrix, fused by hand into three kernels. It follows
// `baselines.cu`. A sum is left as one part for each block, which its readers add up.

__device__ inline double warp_sum(double value) {
    for (int by = 16; by > 0; by /= 2) value += __shfl_xor_sync(~0u, value, by);
    return value;
}

__device__ inline void leave_part(double value, double* parts) {
    __shared__ double heads[32];
    value = warp_sum(value);
    if (threadIdx.x % 32 == 0) heads[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x < 32) value = warp_sum(threadIdx.x < blockDim.x / 32 ? heads[threadIdx.x] : 0);
    if (threadIdx.x == 0) parts[blockIdx.x] = value;
}

__device__ inline double total(double* parts) {
    double sum = 0;
    for (unsigned i = threadIdx.x % 32; i < gridDim.x; i += 32) sum += parts[i];
    return warp_sum(sum);
}

#define KERNEL extern "C" __global__ void __launch_bounds__(1024, 2)
#define EACH_ROW for (unsigned i = item(); i < n; i += gridDim.x * blockDim.x)

KERNEL cg_begin(double* b, double* x, double* r, double* p, double* squares, unsigned n) {
    wait_for_inputs(b);
    double sum = 0;
    EACH_ROW {
        double value = b[i];
        x[i] = 0, r[i] = value, p[i] = value, sum += value * value;
    }
    leave_part(sum, squares);
}

KERNEL cg_product(unsigned* starts, unsigned* columns, double* values, double* p, double* product, double* curvature, unsigned n) {
    wait_for_inputs(starts);
    double sum = 0;
    EACH_ROW {
        double row = 0;
        for (unsigned at = starts[i]; at < starts[i + 1]; ++at) row += values[at] * p[columns[at]];
        product[i] = row, sum += row * p[i];
    }
    leave_part(sum, curvature);
}

KERNEL cg_residual(double* squares, double* curvature, double* product, double* r, double* next, unsigned n) {
    wait_for_inputs(squares);
    double step = total(squares) / total(curvature), sum = 0;
    EACH_ROW {
        double value = r[i] - step * product[i];
        r[i] = value, sum += value * value;
    }
    leave_part(sum, next);
}

KERNEL cg_direction(double* squares, double* curvature, double* next, double* r, double* x, double* p, unsigned n) {
    wait_for_inputs(squares);
    double before = total(squares), step = before / total(curvature), turn = total(next) / before;
    EACH_ROW {
        double direction = p[i];
        x[i] += step * direction, p[i] = r[i] + turn * direction;
    }
}
