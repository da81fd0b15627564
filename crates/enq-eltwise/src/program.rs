//! A call as a list of steps, each of which is one formula. A backward pass has two: the function's
//! derivative, and the product with the incoming gradient.

use enq_kit::ElementType;

use crate::element::needs_f64;
use crate::formula::Formula;
use crate::routines::operation::PostOpKind;
use crate::{Alg, Binary, Eltwise, Function, PostOp};

pub(crate) const STEPS: usize = 1 + Eltwise::MAX_POST_OPS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub(crate) enum Direction {
    Forward,
    Backward,
}

/// The steps that turn the first input into the output.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Program {
    pub(crate) signature: Signature,
    /// Each step's α, β and γ, as the bits of the float that is computed in.
    pub(crate) constants: [[u64; 3]; STEPS],
}

/// A program without its constants. A GPU compiles one kernel for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub(crate) struct Signature {
    /// The type of the output and of the first input.
    pub(crate) ty: ElementType,
    pub(crate) direction: Direction,
    /// Whether the steps compute in `f64`. If not, they compute in `f32`.
    pub(crate) in_f64: bool,
    len: u8,
    /// Makes the size a multiple of 8.
    padding: [u8; 2],
    steps: [Step; STEPS],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub(crate) struct Step {
    pub(crate) formula: Formula,
    /// If the formula is binary, the type of the next input.
    pub(crate) operand: ElementType,
}

impl Step {
    /// Whether it takes the next input. If not, it takes constants.
    #[inline]
    pub(crate) fn is_binary(self) -> bool {
        Formula::BINARY.contains(&self.formula)
    }
}

// SAFETY: it is made of bytes and then of words, and the assertion shows that nothing lies between.
unsafe impl enq_core::bytemuck::NoUninit for Program {}
const _: () = assert!(size_of::<Program>() == 6 + STEPS * (2 + 24));

/// An argument, and what is wrong with it.
pub(crate) type Refusal = (&'static str, String);

impl Signature {
    #[inline]
    pub(crate) fn new(ty: ElementType, direction: Direction) -> Self {
        let steps = [Step { formula: Formula::Linear, operand: ty }; STEPS];
        Self { ty, direction, in_f64: needs_f64(ty), len: 0, padding: [0; 2], steps }
    }

    #[inline]
    pub(crate) fn steps(&self) -> &[Step] {
        &self.steps[..self.len.into()]
    }

    /// The type of each input: the first, and then that of each binary step.
    pub(crate) fn input_types(&self) -> impl Iterator<Item = ElementType> {
        let binary = self.steps().iter().filter(|step| step.is_binary());
        [self.ty].into_iter().chain(binary.map(|step| step.operand))
    }

    #[inline]
    pub(crate) fn push(&mut self, formula: Formula, operand: ElementType) {
        self.steps[usize::from(self.len)] = Step { formula, operand };
        self.len += 1;
    }
}

impl Program {
    /// The steps of `op` on elements of the type `ty`, or the rule that it breaks.
    pub(crate) fn new(
        op: &Eltwise<'_>,
        ty: ElementType,
        direction: Direction,
    ) -> Result<Self, Refusal> {
        let backward = direction == Direction::Backward;
        let binary = op
            .post_ops
            .iter()
            .filter(|post_op| matches!(post_op.0, PostOpKind::Binary(..)))
            .count();
        let limits = [
            (op.post_ops.len(), if backward { 0 } else { Eltwise::MAX_POST_OPS }, "post-ops"),
            (binary, Eltwise::MAX_BINARY_POST_OPS, "binary post-ops"),
        ];
        if let Some((count, most, what)) = limits.into_iter().find(|(count, most, _)| count > most)
        {
            let problem = format!("there are {count} {what}, and this pass takes at most {most}");
            return Err(("post_ops", problem + ". Use a further call"));
        }

        // An integer result can be exact, so the float that is computed in must hold every operand exactly.
        let is_wide = |post_op: &PostOp| matches!(&post_op.0, PostOpKind::Binary(_, x) if needs_f64(x.element_type()));
        let in_f64 = needs_f64(ty) || (ty.is_integer() && op.post_ops.iter().any(is_wide));
        let signature = Signature { in_f64, ..Signature::new(ty, direction) };
        let mut program = Self { signature, constants: [[0; 3]; STEPS] };
        program.push(first_step(op.function, ty, in_f64, direction)?);
        if backward {
            program.signature.push(Formula::Mul, ty);
        }
        for post_op in op.post_ops {
            match &post_op.0 {
                PostOpKind::Eltwise(function) => {
                    program.push(
                        unary_step(*function, in_f64, direction)
                            .map_err(|problem| ("post_ops", problem))?,
                    );
                }
                PostOpKind::Binary(op, operand) => {
                    program.signature.push(binary_formula(*op), operand.element_type())
                }
            }
        }
        Ok(program)
    }

    fn push(&mut self, (formula, constants): UnaryStep) {
        self.constants[usize::from(self.signature.len)] = constants;
        self.signature.push(formula, self.signature.ty);
    }
}

/// A formula, with the bits of its constants.
pub(crate) type UnaryStep = (Formula, [u64; 3]);

/// The step of a call's own function.
#[inline]
pub(crate) fn first_step(
    function: Function,
    ty: ElementType,
    in_f64: bool,
    direction: Direction,
) -> Result<UnaryStep, Refusal> {
    use Alg::{Clip, ClipV2, ClipV2Dst, Linear, Relu, ReluDst};
    let is_piecewise = matches!(function.alg, Relu | ReluDst | Linear | Clip | ClipV2 | ClipV2Dst);
    if ty.is_integer() && (direction == Direction::Backward || !is_piecewise) {
        let problem = "integers have only the forward pass of relu, linear and clip. Use floats";
        return Err(("op", problem.into()));
    }
    unary_step(function, in_f64, direction).map_err(|problem| ("op", problem))
}

#[inline]
fn unary_step(function: Function, in_f64: bool, direction: Direction) -> Result<UnaryStep, String> {
    let round = |x: f64| if in_f64 { x } else { f64::from(x as f32) };
    let (alg, alpha, beta) = (function.alg, round(function.alpha), round(function.beta));
    if let Some(rule) = broken_rule(alg, alpha, beta) {
        return Err(format!("{alg} needs {rule}, and has α = {alpha} and β = {beta}"));
    }
    let (formula, constants) = match direction {
        Direction::Forward => value(alg, alpha, beta),
        Direction::Backward => slope(alg, alpha, beta).ok_or("round has no backward pass")?,
    };
    let bits = |x: f64| if in_f64 { x.to_bits() } else { (x as f32).to_bits().into() };
    Ok((formula, constants.map(bits)))
}

fn broken_rule(alg: Alg, alpha: f64, beta: f64) -> Option<&'static str> {
    use Alg::*;
    let (holds, rule) = match alg {
        Clip | ClipV2 | ClipV2Dst => (alpha <= beta, "α ≤ β"),
        ReluDst | EluDst => (alpha.is_finite() && alpha >= 0.0, "a finite α ≥ 0"),
        SoftRelu => (alpha.is_finite() && alpha != 0.0, "a finite α that is not 0"),
        Relu | Elu | Swish => (alpha.is_finite(), "a finite α"),
        Linear | Pow | HardSigmoid | HardSwish => {
            (alpha.is_finite() && beta.is_finite(), "a finite α and β")
        }
        _ => return None,
    };
    (!holds).then_some(rule)
}

/// A formula with its α, β and γ. For α = 0 a simpler formula is chosen, which never computes 0·∞.
type Choice = (Formula, [f64; 3]);

fn value(alg: Alg, alpha: f64, beta: f64) -> Choice {
    let with = |formula| (formula, [alpha, beta, 0.0]);
    match alg {
        Alg::Abs => with(Formula::Abs),
        Alg::Clip | Alg::ClipV2 | Alg::ClipV2Dst => with(Formula::Clip),
        Alg::Elu | Alg::EluDst => with(Formula::Elu),
        Alg::Exp | Alg::ExpDst => with(Formula::Exp),
        Alg::GeluErf => with(Formula::GeluErf),
        Alg::GeluTanh => with(Formula::GeluTanh),
        Alg::HardSigmoid if alpha == 0.0 => constant(beta.clamp(0.0, 1.0)),
        Alg::HardSigmoid => with(Formula::HardSigmoid),
        Alg::HardSwish if alpha == 0.0 => linear(beta.clamp(0.0, 1.0), -0.0),
        Alg::HardSwish => with(Formula::HardSwish),
        Alg::Linear => linear(alpha, beta),
        Alg::Log => with(Formula::Log),
        Alg::Logistic | Alg::LogisticDst => (Formula::Logistic, [1.0, 0.0, 0.0]),
        Alg::Mish => with(Formula::Mish),
        Alg::Pow => power(alpha, beta),
        Alg::Relu | Alg::ReluDst if alpha == 0.0 => with(Formula::Relu),
        Alg::Relu | Alg::ReluDst => with(Formula::LeakyRelu),
        Alg::Round => with(Formula::Round),
        Alg::SoftRelu => (Formula::SoftRelu, [alpha, alpha.recip(), 0.0]),
        Alg::Sqrt | Alg::SqrtDst => power(1.0, 0.5),
        Alg::Square => power(1.0, 2.0),
        Alg::Swish if alpha == 0.0 => linear(0.5, -0.0),
        Alg::Swish => with(Formula::Swish),
        Alg::Tanh | Alg::TanhDst => with(Formula::Tanh),
    }
}

fn slope(alg: Alg, alpha: f64, beta: f64) -> Option<Choice> {
    let with = |formula| (formula, [alpha, beta, 0.0]);
    Some(match alg {
        Alg::Abs => with(Formula::AbsSlope),
        Alg::Clip => with(Formula::ClipSlope),
        Alg::ClipV2 | Alg::ClipV2Dst => with(Formula::OpenClipSlope),
        Alg::Elu => with(Formula::EluSlope),
        Alg::EluDst => with(Formula::EluDstSlope),
        Alg::Exp => with(Formula::Exp),
        Alg::ExpDst => linear(1.0, -0.0),
        Alg::GeluErf => with(Formula::GeluErfSlope),
        Alg::GeluTanh => with(Formula::GeluTanhSlope),
        Alg::HardSigmoid => with(Formula::HardSigmoidSlope),
        Alg::HardSwish if alpha == 0.0 => constant(beta.clamp(0.0, 1.0)),
        Alg::HardSwish => with(Formula::HardSwishSlope),
        Alg::Linear => constant(alpha),
        Alg::Log => power(1.0, -1.0),
        Alg::Logistic => (Formula::LogisticSlope, [1.0, 1.0, 0.0]),
        Alg::LogisticDst => with(Formula::LogisticDstSlope),
        Alg::Mish => with(Formula::MishSlope),
        Alg::Pow if beta == 0.0 => constant(0.0),
        Alg::Pow => power(alpha * beta, beta - 1.0),
        Alg::Relu | Alg::ReluDst => with(Formula::ReluSlope),
        Alg::Round => return None,
        Alg::SoftRelu => with(Formula::Logistic),
        Alg::Sqrt => power(0.5, -0.5),
        Alg::SqrtDst => power(0.5, -1.0),
        Alg::Square => linear(2.0, -0.0),
        Alg::Swish if alpha == 0.0 => constant(0.5),
        Alg::Swish => with(Formula::SwishSlope),
        // tanh s = 2σ(2s) − 1.
        Alg::Tanh => (Formula::LogisticSlope, [2.0, 4.0, 0.0]),
        Alg::TanhDst => with(Formula::TanhDstSlope),
    })
}

fn constant(value: f64) -> Choice {
    (Formula::Constant, [value, 0.0, value])
}

fn linear(alpha: f64, beta: f64) -> Choice {
    if alpha == 0.0 { constant(beta) } else { (Formula::Linear, [alpha, beta, 0.0]) }
}

fn power(alpha: f64, beta: f64) -> Choice {
    let formula = match beta {
        0.0 => return constant(alpha),
        1.0 => return linear(alpha, -0.0),
        _ if alpha == 0.0 => Formula::Constant,
        2.0 => Formula::Square,
        0.5 => Formula::Sqrt,
        -0.5 => Formula::RecipSqrt,
        -1.0 => Formula::Recip,
        -8.0..=8.0 => Formula::Pow,
        _ => Formula::SteepPow,
    };
    let below_zero = match (beta % 2.0).abs() {
        0.0 => alpha,
        1.0 => -alpha,
        _ => f64::NAN,
    };
    (formula, [alpha, beta, below_zero])
}

fn binary_formula(op: Binary) -> Formula {
    macro_rules! same_name {
        ($($name:ident)*) => { match op { $(Binary::$name => Formula::$name,)* } };
    }
    same_name!(Add Sub Mul Div Min Max Ge Gt Le Lt Eq Ne)
}
