//! The values themselves are checked through the operators, by the cases of `enq check`.

use enq_faer::{Matrix, Op, Routines, Vector};

/// A product large enough to be split over threads along the dimension that is summed.
fn product() -> Vec<u32> {
    const N: usize = 1100;
    let mut a: Vec<f32> = (0..N * N).map(|i| (i as f32).sin()).collect();
    let mut x: Vec<f32> = (0..N).map(|i| (i as f32).cos()).collect();
    let mut y = vec![0.0_f32; N];
    let (ptr, col_stride) = (a.as_mut_ptr(), N as isize);
    let a = Matrix { ptr, rows: N, cols: N, row_stride: 1, col_stride };
    let vector = |v: &mut [f32]| Vector { ptr: v.as_mut_ptr(), len: N, stride: 1 };
    // SAFETY: three separate, live vectors of the sizes described.
    unsafe { f32::gemv(1.0, Op::None, a, vector(&mut x), 0.0, vector(&mut y)) };
    y.into_iter().map(f32::to_bits).collect()
}

#[test]
fn the_bits_do_not_depend_on_which_threads_of_a_pool_take_part() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(5).build().unwrap();
    let first = pool.install(product);
    assert!(first.iter().any(|&bits| bits != 0));
    assert!(pool.broadcast(|_| product()).iter().all(|bits| *bits == first));
}

#[test]
fn the_global_pool_is_never_started() {
    product();
    assert!(rayon::ThreadPoolBuilder::new().build_global().is_ok());
}
