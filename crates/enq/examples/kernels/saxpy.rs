//! `y ← a·x + y`, over a plain range. Each work-item is given its own elements, so there is no
//! index to get wrong.

use anyhow::{Result, ensure};
use enq::prelude::*;

#[kernel]
pub(crate) fn saxpy<T: Float>(a: T, x: &T, y: &mut T) {
    *y = a.mul_add(*x, *y);
}

pub(crate) fn example(q: &Queue) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let [x, y] = [(); 2].map(|()| (0..1_000_003).map(|_| rng.f32()).collect::<Vec<_>>());

    let mut result = q.upload(&y)?;
    q.launch(x.len(), saxpy(0.3, &q.upload(&x)?, &mut result))?;

    let want: Vec<_> = x.iter().zip(y).map(|(&x, y)| 0.3_f32.mul_add(x, y)).collect();
    ensure!(q.download(&result)?.wait()? == want, "the result is wrong");
    Ok(())
}
