//! C++ for vectors and masks, and the choice between them, complex numbers and single numbers.
//!
//! A vector of 16-bit floats is *packed*: `prelude/half.h` keeps it as words of two lanes. Everything
//! here reads and builds it by words, so that a GPU's compiler gives each word one register.

use super::types::{is_packed, scalar};
use super::{Emitter, numeric};
use crate::ir::Numeric::{self, *};
use crate::ir::{Relation, Ty, VectorOp};

/// A value in C++, with its type.
pub(super) type Operand<'a> = (&'a Ty, String);

/// The lane of a vector or an array at `index`. A number stands for each lane.
pub(super) fn lane((ty, value): &Operand<'_>, index: impl std::fmt::Display) -> String {
    match ty {
        _ if is_packed(ty) => format!("enq_half_at({value}, {index})"),
        Ty::Vector(..) | Ty::Array(..) => format!("{value}.e[{index}]"),
        _ => value.clone(),
    }
}

/// The lanes `2 * index` and `2 * index + 1` of a packed vector, or one 16-bit float twice.
fn word((ty, value): &Operand<'_>, index: usize) -> String {
    if is_packed(ty) {
        format!("{value}.w[{index}]")
    } else {
        format!("enq_pair({value}, {value})")
    }
}

/// The type and the number of the lanes of a vector.
fn shape(ty: &Ty) -> Option<(&Ty, usize)> {
    match ty {
        Ty::Vector(lane, lanes) => Some((lane, *lanes)),
        _ => None,
    }
}

fn lane_type(ty: &Ty) -> &Ty {
    shape(ty).map_or(ty, |(lane, _)| lane)
}

/// `op` on words of two 16-bit floats of the type `ty`, if that gives the bits that two operations do.
/// A packed `mul_add` does not: it rounds once, and not to `f32` first.
fn on_words(op: Numeric, ty: &Ty, words: &[String]) -> Option<String> {
    Some(match (op, words) {
        (Add | Sub | Mul | Min | Max, [a, b]) => {
            format!("enq_{}_pairs<{}>({a}, {b})", op.name(), scalar(ty))
        }
        (Neg, [a]) => format!("{a} ^ 0x80008000u"),
        (Abs, [a]) => format!("{a} & 0x7fff7fffu"),
        (Copysign, [a, b]) => format!("({a} & 0x7fff7fffu) | ({b} & 0x80008000u)"),
        _ => return None,
    })
}

impl Emitter<'_> {
    /// A numeric operation on any operands.
    pub(super) fn numeric(
        &mut self,
        op: Numeric,
        operands: &[Operand<'_>],
        output: &Ty,
    ) -> Option<String> {
        let types = || operands.iter().map(|(ty, _)| *ty).chain([output]);
        if let Some(Ty::Complex(part)) = types().find(|ty| matches!(ty, Ty::Complex(_))) {
            return self.complex(op, part, operands, output);
        }
        let (first, lanes) = (operands.first()?, types().find_map(shape).map(|(_, lanes)| lanes));
        let ty = lane_type(first.0);
        let at = |index| operands.iter().map(|operand| lane(operand, index)).collect::<Vec<_>>();
        match (op, lanes) {
            (SinCos, _) => self.sin_cos(first, lanes, output),
            (ToPolar, _) => {
                let parts = [Norm, Arg].map(|op| numeric::apply(op, ty, &at(0)));
                Some(self.types.make(output, parts.into_iter().collect::<Option<Vec<_>>>()?))
            }
            (_, None) => numeric::apply(op, ty, &at(0)),
            (_, Some(lanes)) if is_packed(output) => {
                let of_word = |index| {
                    let words: Vec<_> = operands.iter().map(|own| word(own, index)).collect();
                    on_words(op, ty, &words).or_else(|| {
                        let [low, high] =
                            [0, 1].map(|half| numeric::widened(op, &at(2 * index + half)));
                        Some(narrow_pair(ty, &low?, &high?))
                    })
                };
                let words = (0..lanes / 2).map(of_word).collect::<Option<Vec<_>>>()?;
                Some(self.types.make_packed(output, words))
            }
            (_, Some(lanes)) => {
                let results = (0..lanes).map(|index| numeric::apply(op, ty, &at(index)));
                Some(self.types.make(output, results.collect::<Option<Vec<_>>>()?))
            }
        }
    }

    /// `value as output`, of a number or of each lane.
    pub(super) fn cast(&mut self, value: &Operand<'_>, output: &Ty) -> String {
        let of_lane = |to, index| numeric::cast(lane_type(value.0), to, &lane(value, index));
        match shape(output) {
            _ if value.0 == output => value.1.clone(),
            None => of_lane(output, 0),
            Some((to, lanes)) if is_packed(output) => {
                let wide = |index| of_lane(&Ty::F32, index);
                let of_word = |index| narrow_pair(to, &wide(2 * index), &wide(2 * index + 1));
                self.types.make_packed(output, (0..lanes / 2).map(of_word).collect())
            }
            Some((to, lanes)) => {
                self.types.make(output, (0..lanes).map(|index| of_lane(to, index)))
            }
        }
    }

    /// The float, or the vector of floats, that has these bits.
    pub(super) fn reinterpret(&mut self, bits: &Operand<'_>, output: &Ty) -> String {
        let of_lane = |index| numeric::from_bits(lane_type(output), &lane(bits, index));
        match shape(output) {
            None => of_lane(0),
            Some((_, lanes)) => self.types.make(output, (0..lanes).map(of_lane)),
        }
    }

    /// An operation that only vectors or masks have. `types::horizontal` has the same steps.
    pub(super) fn vector(
        &mut self,
        op: VectorOp,
        operands: &[Operand<'_>],
        output: &Ty,
    ) -> Option<String> {
        let (a, last) = (operands.first()?, operands.last()?);
        let (ty, lanes) = shape(a.0)?;
        let compare = |relation| {
            (0..lanes).map(move |i| numeric::compare(relation, ty, &lane(a, i), &lane(last, i)))
        };
        let results: Vec<_> = match op {
            VectorOp::Sum => return self.fold(Add, a),
            VectorOp::Product => return self.fold(Mul, a),
            VectorOp::MinElement => return self.fold(Min, a),
            VectorOp::MaxElement => return self.fold(Max, a),
            VectorOp::Any => return self.fold(Or, a),
            VectorOp::All => return self.fold(And, a),
            VectorOp::Dot | VectorOp::LengthSquared => {
                let products = self.numeric(Mul, &[a.clone(), last.clone()], a.0)?;
                let products = self.named(products);
                return self.fold(Add, &(a.0, products));
            }
            VectorOp::Length => {
                return numeric::apply(Sqrt, ty, &[self.vector(VectorOp::Dot, operands, ty)?]);
            }
            VectorOp::Normalize => {
                let length = self.vector(VectorOp::Length, operands, ty)?;
                let length = self.named(length);
                return self.numeric(Div, &[a.clone(), (ty, length)], output);
            }
            VectorOp::Cross => {
                let product = |j, k| numeric::apply(Mul, ty, &[lane(a, j), lane(last, k)]);
                let minor = |(j, k)| numeric::apply(Sub, ty, &[product(j, k)?, product(k, j)?]);
                [(1, 2), (2, 0), (0, 1)].into_iter().map(minor).collect::<Option<_>>()?
            }
            VectorOp::Swizzle | VectorOp::ConcatSwizzle => {
                let second = operands.get(1).filter(|_| op == VectorOp::ConcatSwizzle);
                let pick = |i| {
                    let index = lane(last, i);
                    let of = |source| lane(source, format!("{index} % {lanes}"));
                    second.map_or_else(
                        || of(a),
                        |b| format!("({index} % {} < {lanes} ? {} : {})", 2 * lanes, of(a), of(b)),
                    )
                };
                (0..shape(output)?.1).map(pick).collect()
            }
            VectorOp::Select => {
                let then = operands.get(1)?;
                let pick = |i| format!("({} ? {} : {})", lane(a, i), lane(then, i), lane(last, i));
                (0..lanes).map(pick).collect()
            }
            VectorOp::SimdEq => compare(Relation::Eq).collect(),
            VectorOp::SimdNe => compare(Relation::Ne).collect(),
            VectorOp::SimdLt => compare(Relation::Lt).collect(),
            VectorOp::SimdLe => compare(Relation::Le).collect(),
            VectorOp::SimdGt => compare(Relation::Gt).collect(),
            VectorOp::SimdGe => compare(Relation::Ge).collect(),
        };
        Some(self.types.make(output, results))
    }

    /// What a reduction of numbers of the type `ty` by `op` starts from.
    pub(super) fn identity(&mut self, op: Numeric, ty: &Ty) -> String {
        match ty {
            Ty::Vector(lane, lanes) => {
                self.types.make(ty, vec![numeric::identity(op, lane); *lanes])
            }
            Ty::Complex(part) => {
                self.types.make(ty, [op, Add].map(|op| numeric::identity(op, part)))
            }
            _ => numeric::identity(op, ty),
        }
    }

    /// Defines a function that applies `op` to two numbers of the type `ty`, and returns its name.
    pub(super) fn lambda(&mut self, op: Numeric, ty: &Ty) -> Option<String> {
        let (name, own) = (self.temporary(), self.types.name(ty));
        self.line(format!("const auto {name} = []({own} a, {own} b) {{"));
        let result = self.numeric(op, &[(ty, "a".into()), (ty, "b".into())], ty)?;
        self.line(format!("return {result};"));
        self.line("};");
        Some(name)
    }

    /// Combines the lanes from the first to the last. Each step is named, as `op` may repeat an operand.
    fn fold(&mut self, op: Numeric, vector: &Operand<'_>) -> Option<String> {
        let (ty, lanes) = shape(vector.0)?;
        (1..lanes).try_fold(lane(vector, 0), |so_far, index| {
            Some(self.named(numeric::apply(op, ty, &[so_far, lane(vector, index)])?))
        })
    }

    fn sin_cos(
        &mut self,
        angle: &Operand<'_>,
        lanes: Option<usize>,
        output: &Ty,
    ) -> Option<String> {
        let ty = lane_type(angle.0);
        let wide = if numeric::is_half(ty) { &Ty::F32 } else { ty };
        let pairs = (0..lanes.unwrap_or(1)).map(|index| {
            let angle = numeric::cast(ty, wide, &lane(angle, index));
            Some(self.named(numeric::apply(SinCos, wide, &[angle])?))
        });
        let pairs = pairs.collect::<Option<Vec<_>>>()?;
        let results = [0, 1].map(|field| {
            let own = pairs.iter().map(|pair| numeric::cast(wide, ty, &format!("{pair}.m{field}")));
            if lanes.is_some() { self.types.make(angle.0, own) } else { own.collect() }
        });
        Some(self.types.make(output, results))
    }

    /// A name that nothing else has, until the next line is written.
    pub(super) fn temporary(&self) -> String {
        format!("t{}", self.code.len())
    }

    /// Gives `value` a variable, and returns its name.
    fn named(&mut self, value: String) -> String {
        let name = self.temporary();
        self.line(format!("const auto {name} = {value};"));
        name
    }
}

/// The word of two `f32`s, each rounded to the 16-bit float `to`.
fn narrow_pair(to: &Ty, low: &str, high: &str) -> String {
    format!("enq_narrow_pair_{}({low}, {high})", scalar(to))
}
