//! The formulas that routines come down to, with the code that runs each.

use enq_kit::{Implementations, Provider, Vendor};

/// Calls `$then!` with a row for each formula: its name, its properties, and its function in `cpu`,
/// `kernels` and `vendor`, as far as it has those.
///
/// Beyond [`LEVEL_1`], a device that has the vendor's library uses that function.
/// `nrm2`, `iamax`, `iamin`, `rotg` and `rotmg` leave the vendors' out: those differ on NaN, or
/// overflow on the way to a result that exists.
macro_rules! with_operations {
    ($then:ident) => {
        $then! {
            /// `c ← alpha·a + c`.
            Axpy [LEVEL_1] cpu vectors::axpy, kernel axpy, vendor level1::axpy;
            /// `c ← alpha·c`, where `alpha` may be real.
            Scal [LEVEL_1] cpu vectors::scal, vendor level1::scal;
            /// `c ← a`.
            Copy [LEVEL_1 OVERWRITES] cpu combine::combine, kernel combine, vendor level1::copy;
            /// `c ↔ d`.
            Swap [LEVEL_1] cpu vectors::swap, vendor level1::swap;
            /// `c ← aᵀ·b`.
            Dot [LEVEL_1 OVERWRITES] cpu vectors::dot, vendor level1::dot;
            /// `c ← aᵀ·b + alpha`, summed in `f64`.
            WideDot [LEVEL_1 OVERWRITES] cpu vectors::wide_dot;
            /// `c ← ‖a‖₂`.
            Nrm2 [LEVEL_1 OVERWRITES] cpu vectors::nrm2;
            /// `c ← Σ |re a| + |im a|`.
            Asum [LEVEL_1 OVERWRITES] cpu vectors::asum, vendor level1::asum;
            /// `c ←` the index of the largest term of that sum.
            Iamax [LEVEL_1 OVERWRITES] cpu vectors::extreme;
            /// `c ←` the index of the smallest.
            Iamin [LEVEL_1 OVERWRITES] cpu vectors::extreme;
            /// Rotates `c` and `d` by the cosine `alpha` and the sine `beta`.
            Rot [LEVEL_1] cpu rotations::rot, vendor level1::rotate;
            /// Rotates `a` and `b`, and gives the cosine in `c` and the sine in `d`.
            Rotg [LEVEL_1] cpu rotations::rotg;
            /// Transforms `c` and `d` by the parameters `a`.
            Rotm [LEVEL_1] cpu rotations::rotm, vendor level1::rotate;
            /// Gives the parameters `d` from the scales `a` and `b`, and the vector of `c` and `alpha`.
            Rotmg [LEVEL_1] cpu rotations::rotmg;
            /// `c ← alpha·a + beta·b`, where a term may be absent, and one whose factor is 0 is not read.
            /// Either may be `c` itself.
            Combine [] cpu combine::combine, kernel combine;
            /// `c ← beta·c` for a Hermitian `c`: unless `beta` is 1, its diagonal becomes real. The kernel
            /// also adds `alpha·a`, if there is an `a`.
            ScaleHermitian [] cpu combine::scale_hermitian, kernel combine;
            /// `c ← a∘b`, element by element.
            Hadamard [OVERWRITES] cpu combine::hadamard, kernel combine;
            /// `c ← alpha·a`, where the two may overlap in any way.
            Rearrange [] cpu combine::combine, kernel combine;
            /// `c ← alpha·a·b + beta·c`, for vectors `b` and `c`.
            Gemv [PRODUCT ACCUMULATES VENDOR_BATCH] cpu products::gemv, kernel product, vendor level2::gemv;
            /// The same, for a Hermitian `a`.
            Hemv [ACCUMULATES] cpu lines::multiply, vendor level2::hemv;
            /// `c ← a·c`, for a triangular `a` and a vector.
            Trmv [] cpu lines::multiply, vendor level2::triangular;
            /// `c ← a⁻¹·c`, likewise.
            Trsv [PRODUCT] cpu products::trsv, vendor level2::triangular;
            /// `c ← alpha·a·bᵀ + c`, for vectors `a` and `b`.
            Ger [PRODUCT] cpu products::ger, vendor level2::ger;
            /// `c ← alpha·a·aᴴ + c`, for a vector `a`.
            Her [] cpu lines::update, vendor level2::update;
            /// `c ← alpha·a·bᴴ + conj(alpha)·b·aᴴ + c`, for vectors `a` and `b`.
            Her2 [] cpu lines::update, vendor level2::update;
            /// `c ← alpha·a·b + beta·c`, where `c` may be a triangle.
            Gemm [LEVEL_3 ACCUMULATES VENDOR_BATCH] cpu products::gemm, kernel product, vendor products::gemm;
            /// `c ← alpha·(a - offsets[0])·(b - offsets[1]) + beta·c + d`, for narrow `a` and `b`. Only
            /// integers have offsets and `d`.
            Mixed [LEVEL_3 ACCUMULATES VENDOR_BATCH] cpu products::gemm, kernel product, vendor products::mixed;
            /// `c ← alpha·a·b + beta·c`, for a symmetric `a`.
            Symm [LEVEL_3 ACCUMULATES] cpu products::symm, vendor level3::symm;
            /// The same, for a Hermitian `a`.
            Hemm [LEVEL_3 ACCUMULATES] cpu products::symm, vendor level3::symm;
            /// `c ← alpha·a·aᵀ + beta·c`.
            Syrk [LEVEL_3 ACCUMULATES VENDOR_BATCH] cpu products::update, kernel product, vendor level3::syrk;
            /// `c ← alpha·a·aᴴ + beta·c`.
            Herk [LEVEL_3] cpu products::update, vendor level3::update;
            /// `c ← alpha·(a·bᵀ + b·aᵀ) + beta·c`.
            Syr2k [LEVEL_3 ACCUMULATES] cpu products::update, vendor level3::update;
            /// `c ← alpha·a·bᴴ + conj(alpha)·b·aᴴ + beta·c`.
            Her2k [LEVEL_3] cpu products::update, vendor level3::update;
            /// `c ← alpha·a·c`, for a triangular `a`.
            Trmm [LEVEL_3] cpu products::trmm, vendor level3::triangular;
            /// `c ← alpha·a⁻¹·c`, likewise.
            Trsm [LEVEL_3 VENDOR_BATCH] cpu products::trsm, vendor level3::triangular;
        }
    };
}
pub(crate) use with_operations;

/// A set of an operation's properties.
type Properties = u8;

/// It gives every element of its output a value, and reads none first.
pub(crate) const OVERWRITES: Properties = 1;
/// It has the form `c ← term + beta·c`. So it overwrites `c` if `beta` is 0, and only scales `c` if the
/// term is an empty product.
pub(crate) const ACCUMULATES: Properties = 1 << 1;
/// Its work grows with the columns of `a` as well as with the size of `c`, and faer shares it among threads.
pub(crate) const PRODUCT: Properties = 1 << 2;
/// It is a [`PRODUCT`] of matrices. Some vendors' functions for those wait for factors on the device.
pub(crate) const LEVEL_3: Properties = PRODUCT | 1 << 3;
/// A GPU passes its arrays of pointers to the vendor's library, which assumes that they are aligned.
pub(crate) const VENDOR_BATCH: Properties = 1 << 4;
/// A GPU runs it as a kernel, unless the queue's provider is the vendor. For single vectors, the routine
/// launches that kernel itself, and makes no problem.
pub(crate) const LEVEL_1: Properties = 1 << 5;

macro_rules! define {
    ($($(#[$doc:meta])* $name:ident [$($property:ident)*] cpu $cpu:path
        $(, kernel $kernel:ident)? $(, vendor $vendor:path)?;
    )*) => {
        /// A formula. Its output is `c`. Ops, sides, triangles and storage are in the operands.
        #[derive(Clone, Copy, PartialEq, Eq)]
        #[repr(u8)]
        pub(crate) enum Operation {
            $($(#[$doc])* $name,)*
        }

        impl Operation {
            /// Whether it has this property.
            #[inline(always)]
            pub(crate) const fn has(self, property: Properties) -> bool {
                let all = match self {
                    $(Self::$name => 0 $(| $property)*,)*
                };
                all & property == property
            }

            /// The kinds of code that it has.
            #[inline(always)]
            pub(crate) const fn implementations(self) -> Implementations {
                match self {
                    $(Self::$name if self.has(LEVEL_1) => level1(&[$(stringify!($vendor))?]),)*
                    $(Self::$name => {
                        implementations(&[$(stringify!($kernel))?], &[$(stringify!($vendor))?])
                    })*
                }
            }
        }
    };
}
with_operations!(define);

/// Host code and a kernel, and on request the vendor's function if the row names one.
#[inline(always)]
const fn level1(vendor: &[&str]) -> Implementations {
    let own = Implementations::NONE.host().kernel();
    if vendor.is_empty() { own } else { own.provider(Provider::Vendor) }
}

/// Host code, and each of the other two kinds for which a row names a function.
#[inline(always)]
const fn implementations(kernel: &[&str], vendor: &[&str]) -> Implementations {
    let host = Implementations::NONE.host();
    let own = if kernel.is_empty() { host } else { host.kernel() };
    if vendor.is_empty() { own } else { own.vendor(Vendor::Nvidia).vendor(Vendor::Amd) }
}
