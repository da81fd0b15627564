use enq_kernel::prelude::*;

#[kernel]
fn a_product_in_a_branch(g: Group) {
    if g.lane() < 16 {
        let _sums = g.mma(MatrixA::<f16>::ZERO, MatrixB::ZERO, Accumulator::ZERO);
    }
}

#[kernel]
fn a_load_by_half_of_a_sub_group_of_64(g: Group, x: &[f16]) {
    if g.local_index() < TEAM_SIZE {
        let _a: MatrixA<f16> = g.load_row_major(x, 0, 16);
    }
}

#[kernel]
fn a_store_that_depends_on_an_element(g: Group, y: Cells<f32>) {
    let sums: Accumulator = g.load_row_major(y, 0, 16);
    if sums[0] > 0.0 {
        g.store_col_major(y, 0, 16, sums);
    }
}

#[device_fn]
fn totals(g: Group, sums: Accumulator) -> [f32; 2] {
    g.reduce_rows(sums, Sum)
}

#[kernel]
fn a_call_in_a_branch(g: Group) {
    if g.element_position(0).0 == 0 {
        totals(g, Accumulator::ZERO);
    }
}

fn main() {}
