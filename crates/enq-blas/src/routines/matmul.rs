//! Products of the matrices in tensors, whose leading dimensions are batches.

use enq_core::view::{Access, Read, Write};
use enq_core::{MatrixShape, Queue, Result, ScalarArg};
use enq_kit::rules::{Checker, Form};
use enq_kit::tensor::{AsTensor, AsTensorMut, TensorArg, TensorLayout};
use smallvec::SmallVec;

use super::accesses::{Accesses, Argument};
use super::rules::Size::{K, M, N};
use super::rules::{Check, Rule};
use crate::problem::nest::{LEVELS, Level, Nest};
use crate::problem::{Operand, Operation, Problem};
use crate::{Mixed, Numeric, Op};

const NAME: &str = "blas::matmul";

/// Enqueues `C ← alpha·op_a(A)·op_b(B) + beta·C` for each matrix of a tensor, such as one of
/// sequences × heads.
///
/// A tensor's last two dimensions are the rows and the columns of its matrices, and one of them must
/// be contiguous. The dimensions before them are batches, each with a stride of its own. As in NumPy,
/// an input repeats along a dimension that it lacks or whose size is 1; a stride of 0 does the same.
/// The types are those of [`gemm_mixed`](crate::gemm_mixed).
///
/// ```
/// # #[cfg(feature = "cpu")] {
/// use enq_blas::{self as blas, Op::{NoTrans, Trans}};
/// use enq_cpu::prelude::*;
/// use enq_kit::tensor::{Tensor, TensorLayout, TensorMut};
///
/// // 2 sequences of 5 tokens, each with 3 heads of 4 numbers. The scores are x·xᵀ for each head.
/// let q = Queue::new(&enq_cpu::device()?)?;
/// let (x, mut scores) = (q.filled(2 * 5 * 3 * 4, 1.0_f32)?, q.zeros::<f32>(2 * 3 * 5 * 5)?);
/// let x = Tensor::new(&x, &TensorLayout::strided(&[2, 3, 5, 4], &[60, 4, 12, 1])?)?;
/// let mut to = TensorMut::new(&mut scores, &TensorLayout::row_major(&[2, 3, 5, 5])?)?;
/// blas::matmul(&q, NoTrans, Trans, 0.5, &x, &x, 0.0, &mut to)?;
/// assert_eq!(q.download(&scores)?.wait()?, [2.0; 150]);
/// # }
/// # Ok::<(), enq_cpu::Error>(())
/// ```
#[doc(alias("bmm", "gemm_nested"))]
#[expect(clippy::too_many_arguments, reason = "they are those of `gemm`")]
pub fn matmul<'a, I: Mixed<O, S>, O: Numeric, S: Numeric>(
    q: &Queue,
    op_a: Op,
    op_b: Op,
    alpha: impl Into<ScalarArg<'a, S>>,
    a: &impl AsTensor<I>,
    b: &impl AsTensor<I>,
    beta: impl Into<ScalarArg<'a, S>>,
    c: &mut impl AsTensorMut<O>,
) -> Result<()> {
    let (alpha, beta, check) = (alpha.into(), beta.into(), Check::new(q, NAME, Form::Single));
    let factors = Problem {
        alpha: check.factor("alpha", &alpha)?,
        beta: check.factor("beta", &beta)?,
        ..Operation::product_of(I::TYPE).blank()
    };
    let mut accesses = Accesses::default();
    for view in [alpha.on_device(), beta.on_device()].into_iter().flatten() {
        view.enter(&mut accesses);
    }
    run(
        q,
        accesses,
        &factors,
        [(op_a, a.tensor_arg()), (op_b, b.tensor_arg())],
        &mut c.tensor_arg_mut(),
    )
}

/// `accesses` has the borrows of the factors.
fn run<'a>(
    q: &Queue,
    mut accesses: Accesses<'a>,
    factors: &Problem,
    [(op_a, a), (op_b, b)]: [(Op, TensorArg<'a, Read>); 2],
    c: &'a mut TensorArg<'_, Write>,
) -> Result<()> {
    let (checker, mut check) =
        (Checker::new(NAME, q.device(), Form::Single), Check::new(q, NAME, Form::Single));
    let layouts = [a.layout(), b.layout(), c.layout()];
    let item = Problem {
        a: check
            .apply("a", first_matrix(&checker, "a", &a, &layouts[0])?, Rule::After(op_a, M, K))?
            .op(op_a),
        b: check
            .apply("b", first_matrix(&checker, "b", &b, &layouts[1])?, Rule::After(op_b, K, N))?
            .op(op_b),
        c: check.apply("c", first_matrix(&checker, "c", c, &layouts[2])?, Rule::Dims(M, N))?,
        ..*factors
    };
    let levels = levels(&checker, &layouts)?;
    let overwrites = item.overwrites() && c.has_no_gaps();
    // A kernel for a single product expects its matrices' borrows right after that of `alpha`.
    accesses.reads.insert_many(usize::from(item.alpha.address != 0), [a.memory(), b.memory()]);
    accesses.writes.push(c.memory_mut());
    accesses.check_devices(q, NAME, "an argument")?;
    if layouts[2].is_empty() {
        return Ok(());
    }
    let nest = Nest::new(&item, levels);
    accesses.submit(q, || accesses.encoder(q, NAME, overwrites).run_nest(&item, nest))
}

/// The matrix whose batch indices are all 0.
fn first_matrix<A: Access>(
    checker: &Checker<'_>,
    name: &str,
    tensor: &TensorArg<'_, A>,
    layout: &TensorLayout,
) -> Result<Operand> {
    let (&[.., rows, cols], &[.., down, across]) = (layout.dims(), layout.strides()) else {
        let problem = format!(
            "it has {} dimensions, and needs at least 2. Give it a layout or a matrix's shape",
            layout.dims().len()
        );
        return Err(checker.invalid(name, problem));
    };
    let shape = MatrixShape::from_strides(rows, cols, (down as isize, across as isize)).ok();
    let shape = shape.filter(|_| layout.blocks().is_empty()).ok_or_else(|| {
        let problem = format!(
            "in {layout:?}, neither the rows nor the columns of a matrix are contiguous and apart. Copy it to a plain layout first"
        );
        checker.invalid(name, problem)
    })?;
    Ok(Operand::matrix(tensor.element_type(), tensor.address(), shape))
}

/// A level for each batch dimension of `c`. All three layouts have at least 2 dimensions.
fn levels(checker: &Checker<'_>, layouts: &[TensorLayout; 3]) -> Result<SmallVec<[Level; LEVELS]>> {
    fn batches(layout: &TensorLayout) -> impl Iterator<Item = (&usize, &usize)> {
        layout.dims().iter().zip(layout.strides()).rev().skip(2)
    }
    let level = |(&count, &stride)| Level { count, strides: [0, 0, stride] };
    let mut levels: SmallVec<[Level; LEVELS]> = batches(&layouts[2]).map(level).collect();
    for (operand, name) in ["a", "b"].into_iter().enumerate() {
        for (index, (&count, &stride)) in batches(&layouts[operand]).enumerate() {
            match levels.get_mut(index) {
                _ if count == 1 => {}
                Some(level) if level.count == count => level.strides[operand] = stride,
                _ => {
                    let (has, wanted) = (layouts[operand].dims(), layouts[2].dims());
                    let problem = format!(
                        "its dimensions are {has:?}, and each before the last two must be 1 or that of `c`, which has {wanted:?}"
                    );
                    return Err(checker.invalid(name, problem));
                }
            }
        }
    }
    Ok(levels)
}
