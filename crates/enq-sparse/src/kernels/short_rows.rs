//! A product with a vector, with a work-item for each row.
//!
//! The kernel's own element is that of `y`, so a batch fuses it with what comes next. It is assembled for
//! the length of the longest row, and has no loop and no bounds checks.

use std::marker::PhantomData;

use enq_core::view::Strided;
use enq_core::{Overwritten, Queue, Result, ScalarArg, Value};
use enq_kernel::prelude::*;
use enq_kit::kernel::assembly::{
    self, Address, Assembly, Expr, Parameter, Range, branch, constant, parameter, traced,
};

use super::operands::multiply_add;
use crate::analysis::Part;
use crate::field::Field;
use crate::formulas::{INDEX, ZERO, entry, term, updated};
use crate::problem::Product;

/// The most entries whose loads are in flight together.
const STEP: usize = 9;

/// What is compiled into the kernel.
struct ShortRows<T> {
    /// The entries of each step, and the steps.
    width: u8,
    steps: u8,
    is_direct: bool,
    /// Whether it reads `Distances` in the place of the columns.
    is_narrow: bool,
    is_x_dense: bool,
    reads_y: bool,
    element: PhantomData<T>,
}

/// The parameters through which a work-item finds its terms.
struct Operands {
    item: Expr<Item>,
    end: Expr<u32>,
    columns: Expr<Address>,
    places: Expr<Address>,
    values: Expr<Address>,
    x: Expr<Address>,
    x_step: Expr<i64>,
    reading: Expr<u32>,
}

pub(super) fn spmv<T: Field>(q: &Queue, product: Product<T, Strided>) -> Result<()> {
    let Product { alpha, a, b: x, beta, c: y, .. } = product;
    let (table, longest) = (&a.indices.table, a.indices.longest);
    let steps = longest.div_ceil(STEP);
    let kernel = ShortRows::<T> {
        width: longest.div_ceil(steps.max(1)) as u8,
        steps: steps as u8,
        is_direct: a.indices.is_direct,
        is_narrow: table.len(Part::Distances) > 0,
        is_x_dense: x.stride() == 1,
        reads_y: beta.on_host() != Some(T::ZERO),
        element: PhantomData,
    };
    let (starts, mut range) = (table.part(Part::Starts), Range::new([y.len(), 1, 1]));
    let ends =
        [starts.into_slice(..y.len())?, starts.into_slice(1..)?].map(|own| own.erase_shape());
    let (numbers, y_strides) = ([x.stride() as i64, a.reading.into()], [y.stride(), 0, 0]);
    let (x, y) = (x.erase_shape(), y.erase_shape());
    ends.iter().for_each(|own| range.add_elements(own.as_ptr().addr(), [1, 0, 0]));
    range.add_elements(y.as_ptr().addr(), y_strides);
    // An entry with no stored value loads the first one, and ignores it. So there has to be one.
    let values = if a.values.is_empty() { x } else { a.values.erase_shape() };
    let scalar = |own: ScalarArg<'_, T>| Value(own.on_host().unwrap_or(T::ZERO));
    let arguments = (
        ends.map(|own| (own, Value([1_isize, 0, 0]))),
        (Overwritten::when(!kernel.reads_y, y), Value(y_strides)),
        [alpha, beta].map(|own| (own.on_device().map(|view| view.erase_shape()), scalar(own))),
        [if kernel.is_narrow { Part::Distances } else { Part::Columns }, Part::Places]
            .map(|part| table.part(part).erase_shape()),
        (values, x, Value(numbers)),
    );
    // SAFETY: these are its parameters. The indices are those of a checked structure, with which the vectors agree.
    unsafe { assembly::launch(q, &kernel, &range, arguments) }
}

impl<T: Field> Assembly for ShortRows<T> {
    fn name(&self) -> &'static str {
        "sparse_spmv"
    }

    fn variant(&self) -> usize {
        let flags = [self.is_direct, self.is_narrow, self.is_x_dense, self.reads_y];
        let flags = flags.into_iter().fold(0, |all, flag| all << 1 | u8::from(flag));
        u32::from_le_bytes([self.width, self.steps, flags, 0]) as usize
    }

    fn parameters(&self) -> Vec<Parameter> {
        use Parameter::{Address, Item, Own, OwnMut, Reference, Scalar};
        vec![Item, Own, Own, OwnMut, Scalar, Scalar, Address, Address, Address, Address, Reference]
    }

    fn body(&self) {
        let item = parameter::<Item>("item");
        let (first, end) = (parameter::<&u32>("first"), parameter::<&u32>("end"));
        let y = parameter::<&mut T>("y");
        let [alpha, beta] = ["alpha", "beta"].map(parameter::<T>);
        let [columns, places, values, x] = ["columns", "places", "values", "x"].map(parameter);
        let numbers = parameter::<&[i64; 2]>("numbers");
        let x_step = if self.is_x_dense { constant(1) } else { traced!(x_step_of)(numbers) };
        let (end, reading) = (traced!(read)(end), traced!(reading_of)(numbers));
        let operands = Operands { item, end, columns, places, values, x, x_step, reading };
        self.add_steps(&operands, self.steps, traced!(read)(first), constant(T::ZERO), &|sum| {
            match self.reads_y {
                true => traced!(update)(y, alpha, sum, beta),
                false => traced!(overwrite)(y, alpha, sum),
            };
        });
    }
}

impl<T: Field> ShortRows<T> {
    /// Adds the code of so many `steps` from the entry `at` on, and then that which `finish` has for the sum.
    fn add_steps(
        &self,
        row: &Operands,
        steps: u8,
        at: Expr<u32>,
        sum: Expr<T>,
        finish: &dyn Fn(Expr<T>),
    ) {
        if steps == 0 {
            return finish(sum);
        }
        let step = || {
            let entries =
                Vec::from_iter((0..self.width.into()).map(|j| traced!(plus)(at, constant(j))));
            // Past the row's end its last entry is loaded again, which needs no branch.
            let clamped = entries.iter().map(|&k| traced!(before)(k, row.end));
            let located = Vec::from_iter(clamped.map(|k| self.locate(row, k)));
            let terms = Vec::from_iter(located.into_iter().map(|(value, column)| {
                (value, element::<T>(row.x, traced!(times)(column, row.x_step)))
            }));
            let sum = entries.iter().zip(terms).fold(sum, |sum, (&k, (value, factor))| {
                traced!(add_if)(traced!(is_less)(k, row.end), value, factor, sum)
            });
            self.add_steps(
                row,
                steps - 1,
                traced!(plus)(at, constant(self.width.into())),
                sum,
                finish,
            );
        };
        branch(traced!(is_less)(at, row.end), &step, &|| finish(sum));
    }

    /// The value and the column of entry `k`.
    fn locate(&self, row: &Operands, k: Expr<i64>) -> (Expr<T>, Expr<u32>) {
        let column = match self.is_narrow {
            true => traced!(from_own_row)(row.item, assembly::load(row.columns, k, 1)[0]),
            false => assembly::load(row.columns, k, 1)[0],
        };
        if self.is_direct {
            return (element(row.values, k), column);
        }
        let place = assembly::load(row.places, k, 1)[0];
        let stored = element::<T>(row.values, traced!(index_of)(place));
        (traced!(value_of)(stored, place, row.reading), column)
    }
}

/// The code of the kernels at the two ends of the family.
#[cfg(test)]
pub(super) fn sources<T: Field>() -> Result<Vec<enq_kit::kernel::Source>> {
    let ends = [(5, 1, true), (8, 4, false)].map(|(width, steps, is_direct)| {
        let (is_narrow, is_x_dense, reads_y) = (is_direct, is_direct, !is_direct);
        let element = PhantomData::<T>;
        ShortRows { width, steps, is_direct, is_narrow, is_x_dense, reads_y, element }
    });
    ends.iter().map(|kernel| Ok(assembly::sources(kernel)?.remove(0))).collect()
}

/// Loads an element, with one access.
fn element<T: Field>(first: Expr<Address>, index: Expr<i64>) -> Expr<T> {
    let count = 1 + usize::from(T::IS_COMPLEX);
    let parts =
        assembly::load::<T::Part>(first, traced!(times)(constant(count as u32), index), count);
    traced!(joined)(parts[0], parts[count - 1])
}

#[device_fn]
fn joined<T: Field>(re: T::Part, im: T::Part) -> T {
    T::from_parts(re, im)
}

#[device_fn]
fn read(own: &u32) -> u32 {
    *own
}

#[device_fn]
fn x_step_of(numbers: &[i64; 2]) -> i64 {
    numbers[0]
}

#[device_fn]
fn reading_of(numbers: &[i64; 2]) -> u32 {
    numbers[1] as u32
}

#[device_fn]
fn from_own_row(item: Item, distance: i16) -> u32 {
    item.global_index() as u32 + distance as u32
}

#[device_fn]
fn plus(a: u32, b: u32) -> u32 {
    a + b
}

#[device_fn]
fn times(a: u32, b: i64) -> i64 {
    a as i64 * b
}

#[device_fn]
fn is_less(a: u32, b: u32) -> bool {
    a < b
}

/// `k`, or the last number before `end` if that is less.
#[device_fn]
fn before(k: u32, end: u32) -> i64 {
    k.min(end - 1) as i64
}

#[device_fn]
fn index_of(place: u32) -> i64 {
    (if place < ZERO { place & INDEX } else { 0 }) as i64
}

#[device_fn]
fn value_of<T: Field>(loaded: T, place: u32, reading: u32) -> T {
    entry(if place < ZERO { loaded } else { T::ZERO }, place, reading)
}

#[device_fn]
fn add_if<T: Field>(exists: bool, value: T, factor: T, sum: T) -> T {
    let more = multiply_add(value, factor, sum);
    if exists { more } else { sum }
}

#[device_fn]
fn update<T: Field>(y: &mut T, alpha: T, sum: T, beta: T) {
    *y = updated(alpha, sum, beta, *y);
}

#[device_fn]
fn overwrite<T: Field>(y: &mut T, alpha: T, sum: T) {
    *y = term(alpha, sum);
}
