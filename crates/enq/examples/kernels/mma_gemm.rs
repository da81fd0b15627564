//! A product of `f16` matrices on tensor cores. Each team computes 64 × 64 elements. Slices of `a` and
//! `b`, 64 deep, are copied into a ring of stages in local memory, ahead of their use.

use anyhow::{Result, ensure};
use enq::prelude::*;

type Piece = Vec8<f16>;

/// The vectors of a stage's slice of `a`, which has 128 rows. Its slice of `b` follows.
const OF_A: u32 = 128 * 8;

/// Where a vector lies in a slice whose rows have `width`. Neighbouring rows have it in different banks.
#[device_fn]
fn place(row: u32, column: u32, width: u32) -> u32 {
    row * width + (column ^ (row % 8))
}

/// Starts to copy `ROWS` rows of `width` vectors into the ring. The rows lie `stride` apart in `from`.
#[device_fn]
fn fetch<const ROWS: u32>(
    g: Group,
    ring: Local<Piece>,
    at: u32,
    width: u32,
    from: &[Piece],
    first: u32,
    stride: u32,
) {
    let (t, len) = (g.local_index() as u32, g.group_len() as u32);
    let (row, column, rows) = (t / width, t % width, len / width);
    #[unroll]
    for i in 0..ROWS / rows {
        let to = at + place(row, column, width) + i * len;
        g.copy_async(ring, to, from, first + (row + i * rows) * stride + column);
    }
}

/// A team's operands for the 16 terms from `16 * part` on, in the stage at `at`.
#[device_fn]
fn operands(
    g: Group,
    ring: Local<Piece>,
    at: u32,
    width: u32,
    part: u32,
) -> ([MatrixA<f16>; 4], [MatrixB<f16>; 4]) {
    let (team, (row, half)) = ((g.local_index() / TEAM_SIZE) as u32, g.row_major_piece());
    let (of_a, of_b) = (at + team % 2 * 64 * 8, at + OF_A + team / 2 * 8);
    let (mut a, mut b) = ([MatrixA::ZERO; 4], [MatrixB::ZERO; 4]);
    #[unroll]
    for i in 0..4 {
        a[i] = g.gather_row_major(ring, of_a + place(row, 2 * part + half, 8) + i * 16 * 8);
        b[i] = g.gather_row_major(ring, of_b + place(row, 2 * i + half, width) + part * 16 * width);
    }
    (a, b)
}

/// A work-group computes 128 rows of `GROUP` columns, with a ring of `LEN` vectors. `n` and `k` count
/// vectors. Axis 0 runs down a band of rows, whose slices then stay in the cache, and axis 2 over the bands.
#[kernel(group_size = GROUP)]
fn product<const GROUP: usize, const LEN: usize>(
    g: Group,
    n: u32,
    k: u32,
    a: &[Piece],
    b: &[Piece],
    c: Cells<Piece>,
) {
    let (ring, width) = (g.local::<Piece, LEN>(), GROUP as u32 / 8);
    let stage = OF_A + 64 * width;
    let (stages, steps) = (LEN as u32 / stage, k / 8);
    let top = (g.group_id(2) * g.group_count(0) + g.group_id(0)) as u32 * 128;
    let left = g.group_id(1) as u32 * width;
    #[unroll]
    for step in 0..stages - 1 {
        if step < steps {
            fetch::<128>(g, ring, step * stage, 8, a, top * k + step * 8, k);
            fetch::<64>(g, ring, step * stage + OF_A, width, b, step * 64 * n + left, n);
        }
        g.commit_copies();
    }
    g.wait_for_copies(stages - 2);
    g.barrier();

    // Operands are loaded one product ahead, so a step's last part already needs the next stage.
    let (mut sums, mut loaded) = ([[Accumulator::ZERO; 4]; 4], operands(g, ring, 0, width, 0));
    #[unroll(1)]
    for step in 0..steps {
        let next = step + stages - 1;
        #[unroll]
        for part in 0..4 {
            if part == 3 {
                g.commit_copies();
                g.wait_for_copies(stages - 2);
                g.barrier();
            }
            let (x, y) = loaded;
            loaded =
                operands(g, ring, (step + (part + 1) / 4) % stages * stage, width, (part + 1) % 4);
            if part == 0 && next < steps {
                fetch::<128>(g, ring, next % stages * stage, 8, a, top * k + next * 8, k);
            }
            if part == 1 && next < steps {
                fetch::<64>(
                    g,
                    ring,
                    next % stages * stage + OF_A,
                    width,
                    b,
                    next * 64 * n + left,
                    n,
                );
            }
            #[unroll]
            for i in 0..16 {
                sums[i / 4][i % 4] = g.mma(x[i / 4], y[i % 4], sums[i / 4][i % 4]);
            }
        }
    }

    // The results pass through local memory, so that each work-item stores whole vectors.
    let (team, member) =
        ((g.local_index() / TEAM_SIZE) as u32, (g.local_index() % TEAM_SIZE) as u32);
    let (own, corner) = (team * 16 * 9, (top + team % 2 * 64) * n + left + team / 2 * 8);
    g.barrier();
    #[unroll]
    for i in 0..4 {
        #[unroll]
        for j in 0..4 {
            g.store_row_major(ring, own + 2 * j, 9, g.to_operand(sums[i][j]));
        }
        g.sub_group_barrier();
        #[unroll]
        for j in 0..4 {
            let (row, column) = (4 * j + member / 8, member % 8);
            c[corner + (16 * i + row) * n + column] = ring[own + row * 9 + column];
        }
        g.sub_group_barrier();
    }
}

/// Three stages of 256 columns take 144 KiB. Two of 128 take 64 KiB, which AMD's GPUs have too.
const LARGE: usize = 3 * (OF_A as usize + 8 * 256);
const SMALL: usize = 2 * (OF_A as usize + 8 * 128);

fn launch<const GROUP: usize, const LEN: usize>(
    q: &Queue,
    [m, n, k]: [usize; 3],
    [a, b]: [&Buffer<f16>; 2],
    c: &mut Buffer<f16>,
) -> Result<()> {
    ensure!(m % 128 == 0 && n % GROUP == 0 && k % 64 == 0, "the sizes are not whole tiles");
    let band = 1 << (m / 128).trailing_zeros().min(4);
    let range = NdRange::groups([band, n / GROUP, m / 128 / band], GROUP);
    let (n, k, a, b) = (n as u32 / 8, k as u32 / 8, a.cast()?, b.cast()?);
    Ok(q.launch(range, product::<GROUP, LEN>(n, k, &a, &b, &mut c.cast_mut()?))?)
}

/// `c ← a·b`, for row-major matrices of `m × k` and `k × n`, with the largest tiles that fit the device.
pub(crate) fn multiply(
    q: &Queue,
    sizes: [usize; 3],
    inputs: [&Buffer<f16>; 2],
    c: &mut Buffer<f16>,
) -> Result<()> {
    let bytes = q.device().info().launch_limits.map_or(0, |limits| limits.local_bytes as usize);
    if bytes >= LARGE * size_of::<Piece>() && sizes[1].is_multiple_of(256) {
        launch::<256, LARGE>(q, sizes, inputs, c)
    } else {
        launch::<128, SMALL>(q, sizes, inputs, c)
    }
}

pub(crate) fn example(q: &Queue) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    for sizes @ [m, n, k] in [[128, 256, 256], [256, 128, 192]] {
        // Sums of small integers are exact, in whatever order a device adds them.
        let [a, b] = [m * k, k * n].map(|len| (0..len).map(|_| rng.i8(-2..=2)).collect::<Vec<_>>());
        let upload = |x: &[i8]| q.upload(&x.iter().copied().map(f16::from).collect::<Vec<_>>());

        let mut c = q.zeros(m * n)?;
        multiply(q, sizes, [&upload(&a)?, &upload(&b)?], &mut c)?;

        let element = |i, j| (0..k).map(|l| f32::from(a[i * k + l] * b[l * n + j])).sum();
        let want: Vec<_> = (0..m * n).map(|at| f16::from_f32(element(at / n, at % n))).collect();
        ensure!(q.download(&c)?.wait()? == want, "the product is wrong");
    }
    Ok(())
}
