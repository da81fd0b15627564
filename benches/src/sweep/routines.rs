//! enq's side of each routine of the BLAS and LAPACK: the kinds of its arguments, in their order.

use anyhow::{Result, bail};
use enq::blas::{self, Byte, Complex32, Complex64, Mixed, Numeric, Scalar, Tf32, bf16, f16};
use enq::lapack;

use super::arguments::{Arguments, Case, Outcome};
use super::plain::Plain;
use super::{algorithms, commands, signals, sparse, tensors};

/// Makes one call, and times it.
pub(super) type Entry = fn(&mut Arguments) -> Result<()>;

/// An argument of each kind. A capital letter is for an operand that is written.
#[rustfmt::skip]
macro_rules! argument {
    // A mode; a factor of the routine's type, of its real type, or of any other.
    ($a:ident e) => { $a.plain()? };
    ($a:ident s) => { $a.plain::<T>()? };
    ($a:ident r) => { $a.plain::<T::Real>()? };
    ($a:ident ($number:ty)) => { $a.plain::<$number>()? };
    // A view, a vector, a matrix or batch, an optional matrix, pivots, and a tensor.
    ($a:ident w) => { &$a.view()? };
    ($a:ident W) => { &mut $a.view()? };
    ($a:ident v) => { &$a.vector()? };
    ($a:ident V) => { &mut $a.vector()? };
    ($a:ident m) => { &$a.matrix()? };
    ($a:ident M) => { &mut $a.matrix_mut()? };
    ($a:ident O) => { $a.optional()? };
    ($a:ident p) => { &$a.pivots()?[0] };
    ($a:ident t) => { &mut $a.tensor()? };
    // The items of a group of the BLAS.
    ($a:ident iw) => { &mut $a.items(|item, _| Ok(item))? };
    ($a:ident iv) => { &mut $a.items(|item, shape| item.into_matrix_with(shape)?.into_column(0))? };
    ($a:ident im) => { &mut $a.items(|item, shape| item.into_matrix_with(shape))? };
    // The runs of a group of LAPACK.
    ($a:ident ge) => { &$a.modes()? };
    ($a:ident gw) => { &mut $a.views()? };
    ($a:ident gm) => { &mut $a.batches()? };
    ($a:ident gO) => { &mut $a.optional_batches()? };
    ($a:ident gp) => { &$a.pivots()? };
}

/// The entry of the routine called `$name`, among those listed.
macro_rules! entries {
    ($name:expr, $family:ident $generics:tt: $($($routine:ident)|+: $kinds:tt)*) => {
        match $name.strip_prefix(concat!(stringify!($family), "/")) {
            $($(Some(stringify!($routine)) => Some(entries!(@one $family $routine $generics $kinds)),)+)*
            _ => None,
        }
    };
    (@one $family:ident $routine:ident [$($generic:ty),*] ($($kind:tt)*)) => {
        (|a| $family::$routine::<$($generic),*>(a.q, $(argument!(a $kind)),*)?.finish(a)) as Entry
    };
}

fn of_any_type<T: Scalar<Real: Plain> + Plain>(name: &str) -> Option<Entry> {
    let blas = entries! { name, blas [T]:
        axpy: (s v V)  axpy_batch: (s m M)  axpy_group: (s iv iv)  axpby: (s v s V)
        scal: (s V)  scal_real: (r V)  swap: (V V)  rot: (V V r r)  rotg: (W W W W)
        copy: (v V)  copy_batch: (m M)  copy_group: (iv iv)
        dot | dotu | dotc: (v v W)  nrm2 | asum | iamax | iamin: (v W)
        gemv: (e s m v s V)  gemv_batch: (e s m m s M)  gemv_group: (e s im iv s iv)
        gbmv: (e e e s m v s V)
        trmv | tbmv | trsv | tbsv: (e e e m V)  tpmv | tpsv: (e e e e w V)
        gemm | gemm_batch: (e e s m m s M)  gemm_group: (e e s im im s im)  gemmt: (e e e s m m s M)
        symm | syr2k: (e e s m m s M)  syrk | syrk_batch: (e e s m s M)  syrk_group: (e e s im s im)
        trmm | trsm | trsm_batch: (e e e e s m M)  trsm_group: (e e e e s im im)
        dgmm: (e m v M)  dgmm_batch: (e m m M)  dgmm_group: (e im iv im)
        omatcopy | omatcopy_batch: (e s m M)  omatcopy_group: (e s im im)  omatcopy2: (e s m e M e)
        imatcopy | imatcopy_batch: (e s W e e)  imatcopy_group: (e s iw e e)
        omatadd | omatadd_batch: (e e s m s m M)  omatadd_group: (e e s im s im im)
    };
    blas.or(entries! { name, lapack [T]:
        getrf | getrf_batch | inverse | inverse_batch: (M)  getrf_group | inverse_group: (gm)
        getrs | getrs_batch: (e m p M)  getrs_group: (ge gm gp gm)
        getri | getri_batch: (M p)  getri_group: (gm gp)  laswp: (p M)
        potrf | potrf_batch | potri: (e M)  potrf_group: (ge gm)
        potrs | potrs_batch: (e m M)  potrs_group: (ge gm gm)
        trtrs: (e e e m M)  sytrf | hetrf: (e M W)
        solve | solve_batch: (m M)  solve_group: (gm gm)
        least_squares | least_squares_batch: (m m M)  least_squares_group: (gm gm gm)
        geqrf | geqrf_batch | gerqf: (M W)  orgqr | orgqr_batch: (M w)
        geqrf_group | orgqr_group: (gm gw)  ormqr | ormqr_batch | ormrq: (e e m w M)
        lange | lansy: (e m W)  gecon | pocon: (e m w W)  trcon: (e e e m W)
        syevd | syevd_batch: (e e M W)  syevd_group: (ge ge gm gw)  sygvd: (e e e M M W)
        symmetric_eigen | symmetric_eigen_batch: (e m W O)  symmetric_eigen_group: (ge gm gw gO)
        gesvd | gesvd_batch: (M W O O)  svd | svd_batch: (m W O O)
        gesvd_group | svd_group: (gm gw gO gO)
        sytrd: (e M W W W)  orgtr: (e M w)  ormtr: (e e e m w M)  gebrd: (M W W W W)  orgbr: (e e M w)
    })
}

fn of_real_type<T: Scalar<Real = T> + Plain>(name: &str) -> Option<Entry> {
    of_any_type::<T>(name).or(entries! { name, blas [T]:
        rotm: (V V w)  rotmg: (W W W s W)  symv | sbmv: (e s m v s V)  spmv: (e e s w v s V)
        ger: (s v v M)  syr: (e s v M)  syr2: (e s v v M)  spr: (e e s v W)  spr2: (e e s v v W)
    })
}

fn of_complex_type<T: Scalar<Real: Plain> + Plain>(name: &str) -> Option<Entry> {
    of_any_type::<T>(name).or(entries! { name, blas [T]:
        hemv | hbmv: (e s m v s V)  hpmv: (e e s w v s V)  geru | gerc: (s v v M)
        her: (e r v M)  her2: (e s v v M)  hpr: (e e r v W)  hpr2: (e e s v v W)
        hemm: (e e s m m s M)  herk: (e e r m r M)  her2k: (e e s m m r M)
    })
}

fn of_mixed_types<I: Mixed<O, S>, O: Numeric, S: Numeric + Plain>(name: &str) -> Option<Entry> {
    entries! { name, blas [I, O, S]:
        gemm_mixed | gemm_mixed_batch: (e e (S) m m (S) M)  gemm_mixed_group: (e e (S) im im (S) im)
        matmul: (e e (S) t t (S) t)
    }
}

fn of_halves<I: Mixed<O, f32>, O: Numeric>(name: &str) -> Option<Entry> {
    of_mixed_types::<I, O, f32>(name).or(entries! { name, blas [I, O, f32]:
        gemv_mixed: (e (f32) m v (f32) V)  gemv_mixed_batch: (e (f32) m m (f32) M)
        gemv_mixed_group: (e (f32) im iv (f32) iv)
    })
}

fn of_bytes<A: Byte + Plain, B: Byte + Plain>(name: &str) -> Option<Entry> {
    entries! { name, blas [A, B]: gemm_bias: (e e (f32) m e m e (f32) M m) }
}

pub(super) fn entry(case: &Case) -> Result<Entry> {
    let (name, element) = (case.routine.as_str(), case.element.as_str());
    let linear = match element {
        "f32" => of_real_type::<f32>(name)
            .or(entries! { name, blas []: dsdot: (v v W)  sdsdot: ((f32) v v W) }),
        "f64" => of_real_type::<f64>(name),
        "c32" => of_complex_type::<Complex32>(name),
        "c64" => of_complex_type::<Complex64>(name),
        "f16,f16,f32" => of_halves::<f16, f16>(name),
        "f16,f32,f32" => of_halves::<f16, f32>(name),
        "f16,f16,f16" => of_mixed_types::<f16, f16, f16>(name),
        "bf16,bf16,f32" => of_halves::<bf16, bf16>(name),
        "bf16,f32,f32" => of_halves::<bf16, f32>(name),
        "f32,f32,f32" => of_mixed_types::<f32, f32, f32>(name),
        "f32,f32,tf32" => of_mixed_types::<f32, f32, Tf32>(name),
        "f64,f64,f64" => of_mixed_types::<f64, f64, f64>(name),
        "i8,i32,i32" => of_mixed_types::<i8, i32, i32>(name),
        "i8,i32,f32" => of_mixed_types::<i8, i32, f32>(name),
        "i8,f32,f32" => of_mixed_types::<i8, f32, f32>(name),
        "i8,i8" => of_bytes::<i8, i8>(name),
        "i8,u8" => of_bytes::<i8, u8>(name),
        "u8,i8" => of_bytes::<u8, i8>(name),
        "u8,u8" => of_bytes::<u8, u8>(name),
        _ => None,
    };
    let others =
        [algorithms::entry, commands::entry, signals::entry, sparse::entry, tensors::entry];
    match linear.or_else(|| others.iter().find_map(|entry| entry(name, element))) {
        Some(entry) => Ok(entry),
        None => bail!("the sweep has no entry for {name} in {element}"),
    }
}
