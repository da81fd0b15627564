//! The routines that are both kernels of enq's own and functions of the vendor's library.
//!
//! The other cases leave the choice to enq. Those here repeat them on the vendor's library, and check
//! what only the kernels can do.

use enq_conformance::operators::{Checked, all, check_fuses, ensure, pairs, scale_and_shift};
use enq_conformance::{Case, Outcome, Target, skip};
use enq_core::Provider;
use enq_kit::Vendor;

use super::dense::{Dense, NAN, Number, ONE, ZERO};
use super::rig::{Rig, list, within};
use crate as blas;

pub(super) const CASES: &[Case] = list!("blas", for_each_type:
    a_term_whose_factor_is_zero_is_left_out;
    once: the_vendor_provides_level_1, the_vendor_provides_small_products,
    the_vendor_provides_the_rest_of_levels_2_and_3, the_vendor_gives_the_same_bits_on_every_path, only_the_vendors_calls_take_a_path,
    level_1_fuses_with_kernels_and_is_patched);

/// Runs the cases whose names start with one of `names`, with the vendor as the provider.
fn on_vendor(target: &Target, names: &[&str]) -> Checked {
    if Vendor::of(target.device().info()).is_none() {
        return Err(skip("the device has no vendor's library"));
    }
    let (target, cases) = (target.with_provider(Provider::Vendor), super::cases());
    all(names.iter().map(|name| {
        let prefix = format!("blas/{name}");
        let mut found = cases.iter().filter(|case| case.name().starts_with(&prefix)).peekable();
        ensure!(found.peek().is_some(), "no case's name starts with {prefix}");
        all(found.map(|case| match case.run(&target) {
            Outcome::Failed(reason) => Err(format!("{}: {reason}", case.name()).into()),
            _ => Ok(()),
        }))
    }))
}

fn the_vendor_provides_level_1(target: &Target) -> Checked {
    on_vendor(target, LEVEL_1)
}

fn the_vendor_provides_small_products(target: &Target) -> Checked {
    on_vendor(target, PRODUCTS)
}

fn the_vendor_provides_the_rest_of_levels_2_and_3(target: &Target) -> Checked {
    on_vendor(
        target,
        &[
            "gbmv-",
            "general-updates-",
            "hermitian-",
            "triangular-",
            "syrk-",
            "other-updates-",
            "trmm-",
            "trsm-",
        ],
    )
}

fn the_vendor_gives_the_same_bits_on_every_path(target: &Target) -> Checked {
    on_vendor(target, &["every-path-", "no-routine-waits-"])
}

#[rustfmt::skip]
const LEVEL_1: &[&str] = &[
    "axpy-and-copy-", "scal-", "swap-", "dot-", "asum-", "rot-", "rotm-", "norms-keep-",
    "a-reversed-vector-", "a-host-scalar-", "results-feed-", "only-overwritten-",
];

#[rustfmt::skip]
const PRODUCTS: &[&str] = &[
    "gemv-", "gemm-", "matmul-is-", "unequal-items-", "a-zero-beta-", "a-nan-times-zero-", "no-partial-sum-",
];

fn only_the_vendors_calls_take_a_path(target: &Target) -> Checked {
    let q = target.queue()?;
    let (x, mut y) = (q.filled(3, 1.0_f32)?, q.zeros(3)?);
    let (is_host, vendor) = (q.device().has_host_memory(), Vendor::of(q.device().info()));
    for provider in [Provider::Enq, Provider::Vendor] {
        let calls = || q.stats().native_commands + q.stats().host_tasks;
        let before = calls();
        // A command group and a batch both pass the provider on.
        q.with_provider(provider)
            .batch(|q| Ok(q.submit(|group| blas::axpy(group, 2.0, &x, &mut y))?))?;
        q.wait()?;
        let is_call = is_host || (provider == Provider::Vendor && vendor.is_some());
        let made = calls() - before;
        ensure!(made == u64::from(is_call), "with {provider:?}, axpy made {made} calls");
    }
    let got = q.download(&y)?.wait()?;
    ensure!(got == [4.0; 3], "y is {got:?}");
    Ok(())
}

/// The reference BLAS return at once from `axpy` if `alpha` is 0.
fn a_term_whose_factor_is_zero_is_left_out<T: Number>(rig: &mut Rig<T>) -> Checked {
    let (nans, ones) = (Dense::filled(3, 1, NAN), Dense::filled(3, 1, ONE));
    let trials = pairs(&["axpy", "axpby's x", "axpby's y"], &[false, true]);
    rig.sweep("(term, on the device)", trials, |rig, (term, on_device)| {
        let (zero, one) = (rig.factor("0", ZERO, on_device)?, rig.factor("1", ONE, on_device)?);
        let (x, y) = if term == "axpby's y" { (&ones, &nans) } else { (&nans, &ones) };
        let (x, mut output) = (rig.any_vector("x", x)?, rig.any_vector("y", y)?);
        let (q, x, y) = (&rig.q, &x.vector()?, &mut output.vector_mut()?);
        match term {
            "axpy" => blas::axpy(q, zero.arg(), x, y),
            "axpby's x" => blas::axpby(q, zero.arg(), x, one.arg(), y),
            _ => blas::axpby(q, one.arg(), x, zero.arg(), y),
        }?;
        within("y", &output.read(q)?, &ones, 0.0)
    })
}

fn level_1_fuses_with_kernels_and_is_patched(target: &Target) -> Checked {
    // The seven commands before the dot product make one kernel, and the three after it another.
    check_fuses(target, 8, |q, alpha, [x, y, number]| {
        blas::axpy(q, alpha, x, y)?;
        scale_and_shift(q, 0.5, alpha, y)?;
        blas::scal(q, -alpha, x)?;
        blas::rot(q, x, y, 0.6, alpha)?;
        blas::axpby(q, alpha, y, 0.25, x)?;
        blas::swap(q, x, y)?;
        scale_and_shift(q, alpha, 1.0, x)?;
        blas::dot(q, x, y, number)?;
        blas::axpy(q, &*number, x, y)?;
        scale_and_shift(q, 0.125, alpha, y)?;
        blas::copy(q, y, x)
    })
}
