//! C++ for each operation of the IR. Those on one number are in `numeric`.

use super::stops::FaultScope;
use super::types::scalar;
use super::vector::lane;
use super::{Emitter, numeric};
use crate::cpu::FAULT_CHECK_PERIOD;
use crate::ir::Numeric::{Max, Min, Neg};
use crate::ir::{AtomicOp, Collective, Id, Memory, Op, Position, Relation, Ty};

impl Emitter<'_> {
    /// `None` if the language has no such operation for these types.
    pub(super) fn op(&mut self, op: Op, ids: &[Id], output: &Ty) -> Option<String> {
        let program = self.program;
        let args: Vec<_> = ids.iter().map(|id| self.name(*id)).collect();
        let types: Vec<_> = ids.iter().map(|id| program.ty(*id)).collect();
        let (a, b) =
            (args.first().map_or("", String::as_str), args.get(1).map_or("", String::as_str));
        let first = types.first().copied();
        let operands: Vec<_> = types.iter().copied().zip(args.iter().cloned()).collect();
        Some(match op {
            Op::Compare(relation) => compare(relation, first?, a, b),
            Op::Numeric(op) => match self.quick_reciprocal(op, ids) {
                Some(reciprocal) => reciprocal,
                None => self.numeric(op, &operands, output)?,
            },
            Op::Vector(op) => self.vector(op, &operands, output)?,
            Op::Position(query) => {
                position(query, if *first? == Ty::Item { a } else { "enq_own_item()" }, b)
            }
            Op::Collective(op) => {
                if self.fault_scope == FaultScope::Launch {
                    self.line("enq_publish(cx);");
                }
                match types[..] {
                    [_, ty, &Ty::Reduction(how)] => {
                        let (identity, combine) = (self.identity(how, ty), self.lambda(how, ty)?);
                        let own = self.types.name(ty);
                        format!("enq_joint_{}<{own}>({b}, {identity}, {combine})", op.name())
                    }
                    _ => collective(op, args.get(1..)?),
                }
            }
            Op::Matrix(op) => self.matrix(op, ids.get(1..)?, output)?,
            Op::Atomic(op) => {
                let Ty::Atomic(number) = first? else { return None };
                atomic(op, number, &args)?
            }
            Op::Follow => self.follow(a, b),
            Op::AtomicAt if matches!(first?, Ty::Address(_)) => {
                let element = self.follow(a, b);
                self.types.make(output, [element, "true".into(), "1".into()])
            }
            Op::AtomicAt => {
                let Ty::Slice(_, memory) = first? else { return None };
                let parts = [
                    format!("{a}.p + {b}"),
                    self.checked(*ids.get(2)?),
                    u32::from(*memory != Memory::Local).to_string(),
                ];
                self.types.make(output, parts)
            }
            Op::Fence => format!("enq_atomic_fence({a}, {b})"),
            Op::WaitForInputs | Op::WaitUnlessEarly => self.wait(op, a),

            Op::Make => self.types.make(output, args),
            Op::MakeStruct(members) => {
                let value_of = |(field, ty)| {
                    let value = ids.get(members.iter().position(|own| *own == field)?)?;
                    Some(self.coerced(*value, &ty))
                };
                let parts =
                    output.fields().into_iter().map(value_of).collect::<Option<Vec<_>>>()?;
                self.types.make(output, parts)
            }
            Op::Splat => self.types.make(output, vec![a.to_string(); sequence(output)?.1]),
            Op::FromArray | Op::ToArray => {
                let whole = operands.first()?;
                self.types.make(output, (0..sequence(output)?.1).map(|index| lane(whole, index)))
            }
            Op::LaneOf => lane(operands.first()?, b),
            Op::Cast => self.cast(operands.first()?, output),
            Op::FromBits => self.reinterpret(operands.first()?, output),
            Op::Identity => a.into(),

            Op::Len => len(first?, a)?,
            Op::Subslice if self.reader(*ids.first()?).is_some() => {
                format!("enq_fused_part({a}, {b}, {})", args.get(2)?)
            }
            Op::Subslice => {
                let first = if matches!(first?, Ty::Slice(..)) { ".p" } else { "->e" };
                self.types.make(output, [format!("{a}{first} + {b}"), args.get(2)?.clone()])
            }
            Op::IsEmpty => format!("{} == 0", len(first?, a)?),
            Op::IsSome => format!("*{a} != 0"),
            Op::IsNone => format!("*{a} == 0"),
            Op::InBounds => in_bounds(first?, a, b),
            Op::LoadPack => {
                let lane = sequence(output)?.0;
                format!("*({}*)(({}*){a} + {b})", self.types.name(output), self.types.name(lane))
            }
            Op::StorePack => {
                let lane = self.types.name(sequence(first?)?.0);
                format!("enq_store_pack(({lane}*){b} + {}, {a})", args.get(2)?)
            }

            Op::CheckFaults | Op::CheckFaultsIfWide if !program.is_fault_check(op, ids) => {
                "(void)0".into()
            }
            Op::CheckFaults | Op::CheckFaultsIfWide => {
                let (launch, iterations) = (
                    self.fault_scope == FaultScope::Launch,
                    if op == Op::CheckFaults { a } else { "0" },
                );
                let call = format!("<{launch}, {FAULT_CHECK_PERIOD}>(cx, {iterations})");
                match self.membership {
                    None => format!("enq_watch{call}"),
                    Some(_) => format!(
                        "if (enq_watch_finds_fault{call}) {{ enq_fused(cx).has_stopped = true; return {{}}; }}"
                    ),
                }
            }
            // C++ may drop a loop without a side effect, and the bounds checks that it implies.
            Op::KeepLooping => "asm volatile(\"\")".into(),
        })
    }
}

/// The type and the number of the elements of an array or a vector.
fn sequence(ty: &Ty) -> Option<(&Ty, usize)> {
    match ty {
        Ty::Array(element, len) | Ty::Vector(element, len) => Some((element, *len)),
        _ => None,
    }
}

/// Vectors and complex numbers are equal if all their parts are.
fn compare(relation: Relation, ty: &Ty, a: &str, b: &str) -> String {
    let (number, parts): (_, Vec<_>) = match ty {
        Ty::Vector(lane, lanes) => {
            (&**lane, (0..*lanes).map(|lane| format!(".e[{lane}]")).collect())
        }
        Ty::Complex(part) => (&**part, vec![".m0".into(), ".m1".into()]),
        _ => (ty, vec![String::new()]),
    };
    let test = |part: &String| {
        numeric::compare(relation, number, &format!("{a}{part}"), &format!("{b}{part}"))
    };
    let tests: Vec<_> = parts.iter().map(test).collect();
    tests.join(if relation == Relation::Ne { " || " } else { " && " })
}

/// A GPU compares 32 bits at a time, and one comparison is enough for an index of that width.
fn in_bounds(ty: &Ty, index: &str, len: &str) -> String {
    match ty {
        Ty::Int { bits: ..=32, signed: false } => {
            format!("({index} < (u32){len}) | ({len} >> 32 != 0)")
        }
        // A negative one becomes huge.
        _ => format!("(u64){index} < {len}"),
    }
}

fn len(ty: &Ty, value: &str) -> Option<String> {
    match ty {
        Ty::Pointer(target) => len(target, &format!("(*{value})")),
        Ty::Array(_, len) => Some(format!("{len}ull")),
        Ty::Slice(..) => Some(format!("{value}.n")),
        _ if ty.rank() == Some(1) => Some(format!("{value}.m1")),
        _ => None,
    }
}

/// `axis` is empty for a query that takes none.
fn position(query: Position, item: &str, axis: &str) -> String {
    let on_axis = |field: &str, beyond: u8| {
        format!(
            "({axis} == 0 ? {item}.{field}[0] : {axis} == 1 ? {item}.{field}[1] : {axis} == 2 ? {item}.{field}[2] : {beyond})"
        )
    };
    match query {
        Position::Item => item.into(),
        Position::GlobalId => on_axis("id", 0),
        Position::GlobalSize => on_axis("size", 1),
        Position::GlobalIndex => format!(
            "{item}.id[0] + {item}.size[0] * ({item}.id[1] + {item}.size[1] * {item}.id[2])"
        ),
        _ => format!("enq_{}({axis})", query.name()),
    }
}

/// A collective that combines no values. `args` leave out the `Group`.
fn collective(op: Collective, args: &[String]) -> String {
    let first = args.first().map_or("", String::as_str);
    match op {
        Collective::Barrier => "__syncthreads()".into(),
        Collective::SubGroupBarrier => "enq_joint_barrier()".into(),
        Collective::RootBarrier => "enq_root_barrier(cx)".into(),
        Collective::Any => format!("__syncthreads_or({first}) != 0"),
        Collective::All => format!("__syncthreads_and({first}) != 0"),
        Collective::SubGroupAny => format!("enq_joint_ballot({first}) != 0"),
        Collective::SubGroupAll => format!("enq_joint_ballot(!{first}) == 0"),
        _ => format!("enq_joint_{}({})", op.name(), args.join(", ")),
    }
}

fn atomic(op: AtomicOp, number: &Ty, args: &[String]) -> Option<String> {
    let (own, is_float) = (scalar(number), matches!(number, Ty::Float(_)));
    let add = if is_float { "enq_atomic_add_floats" } else { "enq_atomic_add_words" };
    Some(match (op, args) {
        (AtomicOp::Scoped, [atomic, scope]) => {
            format!("enq_atomic<{own}>{{{atomic}.p, {atomic}.valid, {scope}}}")
        }
        (AtomicOp::FetchAdd, _) => format!("{add}({})", args.join(", ")),
        (AtomicOp::FetchSub, [atomic, value, order]) => format!(
            "{add}({atomic}, {}, {order})",
            numeric::apply(Neg, number, std::slice::from_ref(value))?
        ),
        (AtomicOp::FetchMin | AtomicOp::FetchMax, [atomic, value, order]) if is_float => {
            let keep = if op == AtomicOp::FetchMin { Min } else { Max };
            let next = numeric::apply(keep, number, &["old".into(), value.clone()])?;
            let (is_max, next) = (keep == Max, format!("[=]({own} old) {{ return {next}; }}"));
            format!("enq_atomic_keep_float<{is_max}>({atomic}, {value}, {order}, {next})")
        }
        _ => format!("enq_atomic_{}({})", op.name(), args.join(", ")),
    })
}
