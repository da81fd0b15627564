//! Level 1, which refuses nothing. A negative length is 0.

use enq::prelude::*;
use enq::{Element, Result};

use super::{C, Real, Z};
use crate::frame::{Array, Int, export};

/// The number that `reduce` writes.
fn result<R: Element>(q: &Queue, reduce: impl FnOnce(&mut Buffer<R>) -> Result<()>) -> Result<R> {
    // No test expects a number with these bits.
    let mut result =
        q.upload(&[enq::bytemuck::pod_read_unaligned(&[0xff; 16][..size_of::<R>()])])?;
    reduce(&mut result)?;
    Ok(q.download(&result)?.wait()?[0])
}

macro_rules! dots {
    ($($routine:ident [$($ty:ty: $name:literal),*] -> $result:ty;)*) => {$(export! {
        [$($ty: $name),*] (n: Int, x: *mut T, incx: Int, y: *mut T, incy: Int) -> $result, refuses [], |q| {
            let (x, y) = (Array::vector(q, x, *n, *incx)?, Array::vector(q, y, *n, *incy)?);
            result(q, |to| blas::$routine(q, &x.v()?, &y.v()?, to))?
        }
    })*};
}

dots! {
    dot [f32: "sdot", f64: "ddot"] -> T;
    dotu [C: "cdotu", Z: "zdotu"] -> T;
    dotc [C: "cdotc", Z: "zdotc"] -> T;
    dsdot [f32: "dsdot"] -> f64;
}

/// The parts of two vectors that views can be. None has an increment of 0, so there each element
/// is a part.
fn stretches<T>(n: i32, vectors: [(*mut T, i32); 2]) -> Vec<(i32, [(*mut T, i32); 2])> {
    if vectors.iter().all(|&(_, increment)| increment != 0) {
        return vec![(n, vectors)];
    }
    let element = |(x, increment): (*mut T, i32), i: i32| {
        let from_lowest = if increment < 0 { i + 1 - n } else { i } * increment;
        (x.wrapping_offset(from_lowest as isize), 1)
    };
    (0..n).map(|i| (1, vectors.map(|x| element(x, i)))).collect()
}

/// Routines that may change both of two vectors, which their other arguments follow.
macro_rules! pairs {
    ($($names:tt ($($more:ident: $type:ty),*) |$q:ident, $x:ident, $y:ident| $call:expr;)*) => {$(export! {
        $names (n: Int, x: *mut T, incx: Int, y: *mut T, incy: Int $(, $more: $type)*), refuses [], |$q| {
            for (n, [(x, incx), (y, incy)]) in stretches(*n, [(x, *incx), (y, *incy)]) {
                let (mut x, mut y) = (Array::vector($q, x, n, incx)?, Array::vector($q, y, n, incy)?);
                let ($x, $y) = (&mut x.v_mut()?, &mut y.v_mut()?);
                $call?;
                x.store($q).and(y.store($q))?;
            }
        }
    })*};
}

pairs! {
    [f32: "scopy", f64: "dcopy", C: "ccopy", Z: "zcopy"] () |q, x, y| blas::copy(q, x, y);
    [f32: "sswap", f64: "dswap", C: "cswap", Z: "zswap"] () |q, x, y| blas::swap(q, x, y);
    [f32: "srot", f64: "drot"] (c: &T, s: &T) |q, x, y| blas::rot(q, x, y, *c, *s);
    [f32: "srotm", f64: "drotm"] (param: &[T; 5]) |q, x, y| blas::rotm(q, x, y, &q.upload(param)?);
}

export! {
    [f32: "saxpy", f64: "daxpy", C: "caxpy", Z: "zaxpy"]
    (n: Int, alpha: &T, x: *mut T, incx: Int, y: *mut T, incy: Int), refuses [], |q| {
        let (x, mut y) = (Array::vector(q, x, *n, *incx)?, Array::vector(q, y, *n, *incy)?);
        blas::axpy(q, *alpha, &x.v()?, &mut y.v_mut()?)?;
        y.store(q)?
    }

    [f32: "sscal", f64: "dscal", C: "cscal", Z: "zscal"] (n: Int, alpha: &T, x: *mut T, incx: Int), refuses [], |q| {
        let mut x = Array::vector(q, x, *n, *incx)?;
        blas::scal(q, *alpha, &mut x.v_mut()?)?;
        x.store(q)?
    }

    [C: "csscal", Z: "zdscal"] (n: Int, alpha: &Real<T>, x: *mut T, incx: Int), refuses [], |q| {
        let mut x = Array::vector(q, x, *n, *incx)?;
        blas::scal_real(q, *alpha, &mut x.v_mut()?)?;
        x.store(q)?
    }

    [f32: "sdsdot"] (n: Int, sb: &T, x: *mut T, incx: Int, y: *mut T, incy: Int) -> T, refuses [], |q| {
        let (x, y) = (Array::vector(q, x, *n, *incx)?, Array::vector(q, y, *n, *incy)?);
        result(q, |to| blas::sdsdot(q, *sb, &x.v()?, &y.v()?, to))?
    }

    [f32: "snrm2", f64: "dnrm2", C: "scnrm2", Z: "dznrm2"] (n: Int, x: *mut T, incx: Int) -> Real<T>, refuses [], |q| {
        result(q, |to| blas::nrm2(q, &Array::vector(q, x, *n, *incx)?.v()?, to))?
    }

    [f32: "sasum", f64: "dasum", C: "scasum", Z: "dzasum"] (n: Int, x: *mut T, incx: Int) -> Real<T>, refuses [], |q| {
        result(q, |to| blas::asum(q, &Array::vector(q, x, *n, *incx)?.v()?, to))?
    }

    [f32: "isamax", f64: "idamax", C: "icamax", Z: "izamax"] (n: Int, x: *mut T, incx: Int) -> i32, refuses [], |q| {
        let index = result(q, |to| blas::iamax(q, &Array::vector(q, x, *n, *incx)?.v()?, to))?;
        i32::try_from(index)? + i32::from(*n > 0)
    }

    [f32: "srotg", f64: "drotg"] (a: &mut T, b: &mut T, c: &mut T, s: &mut T), refuses [], |q| {
        let mut all = q.upload(&[*a, *b, *c, *s])?;
        let [w, x, y, z] = &mut all.scalars_mut()?;
        blas::rotg(q, w, x, y, z)?;
        [*a, *b, *c, *s] = q.download(&all)?.wait()?[..].try_into()?;
    }

    [f32: "srotmg", f64: "drotmg"] (d1: &mut T, d2: &mut T, x1: &mut T, y1: &T, param: *mut T), refuses [], |q| {
        let (mut all, mut param) = (q.upload(&[*d1, *d2, *x1])?, Array::vector(q, param, 5, 1)?);
        let [x, y, z] = &mut all.scalars_mut()?;
        blas::rotmg(q, x, y, z, *y1, &mut param.buffer)?;
        [*d1, *d2, *x1] = q.download(&all)?.wait()?[..].try_into()?;
        param.store(q)?
    }
}
