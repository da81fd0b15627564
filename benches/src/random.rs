//! Random inputs, seeded by their names, so that every run and both contenders get the same.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;

use fastrand::Rng;

pub(crate) fn u32s(name: &str, len: usize) -> Rc<[u32]> {
    draw(name, len, |rng| rng.u32(..))
}

/// Uniform between -1 and 1.
pub(crate) fn f32s(name: &str, len: usize) -> Rc<[f32]> {
    draw(name, len, |rng| 2.0 * rng.f32() - 1.0)
}

/// Uniform between -1 and 1.
pub(crate) fn f64s(name: &str, len: usize) -> Rc<[f64]> {
    draw(name, len, |rng| 2.0 * rng.f64() - 1.0)
}

fn draw<T>(name: &str, len: usize, next: impl Fn(&mut Rng) -> T) -> Rc<[T]> {
    let mut rng = Rng::with_seed(BuildHasherDefault::<DefaultHasher>::new().hash_one(name));
    (0..len).map(|_| next(&mut rng)).collect()
}
