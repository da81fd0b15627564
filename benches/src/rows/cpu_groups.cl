// The kernels of `cpu_groups.rs`, line for line. The sizes are defined by the compiler's options.

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void group_sums(global const float *restrict x, global float *restrict sums) {
    local float partial[GROUP];
    size_t own = get_local_id(0);
    partial[own] = x[get_global_id(0)];
    for (size_t distance = GROUP / 2; distance > 0; distance /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own < distance) partial[own] += partial[own + distance];
    }
    if (own == 0) sums[get_group_id(0)] = partial[0];
}

kernel __attribute__((reqd_work_group_size(TILE, TILE, 1)))
void tiled_product(global const float *restrict a, global const float *restrict b, global float *restrict c) {
    local float tile_a[TILE * TILE], tile_b[TILE * TILE];
    size_t x = get_local_id(0), y = get_local_id(1);
    size_t row = get_global_id(0), column = get_global_id(1), n = get_global_size(0);
    float sum = 0.0f;
    for (size_t step = 0; step < n / TILE; step++) {
        tile_a[y * TILE + x] = a[(step * TILE + y) * n + row];
        tile_b[y * TILE + x] = b[column * n + step * TILE + x];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (size_t k = 0; k < TILE; k++) sum = fma(tile_a[k * TILE + x], tile_b[y * TILE + k], sum);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[column * n + row] = sum;
}

#define PITCH (WIDE + 2)

kernel __attribute__((reqd_work_group_size(WIDE, HIGH, 1)))
void smooth(global const float *restrict old, global float *restrict new) {
    local float tile[PITCH * (HIGH + 2)];
    size_t x = get_local_id(0), y = get_local_id(1);
    size_t pitch = get_global_size(0) + 2;
    size_t from = (get_global_id(1) + 1) * pitch + get_global_id(0) + 1, at = (y + 1) * PITCH + x + 1;
    tile[at] = old[from];
    if (x == 0) tile[at - 1] = old[from - 1];
    if (x == WIDE - 1) tile[at + 1] = old[from + 1];
    if (y == 0) tile[at - PITCH] = old[from - pitch];
    if (y == HIGH - 1) tile[at + PITCH] = old[from + pitch];
    barrier(CLK_LOCAL_MEM_FENCE);
    new[from] = 0.2f * (tile[at] + tile[at - 1] + tile[at + 1] + tile[at - PITCH] + tile[at + PITCH]);
}
