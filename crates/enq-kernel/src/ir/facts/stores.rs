//! Proves that a kernel overwrites an own element: it stores all of it on every path, before any read.
//!
//! The program is run once, with every call inlined, on what each value says about own elements. A
//! loop's first iteration is enough, since a part that has been stored stays stored. A reference that
//! goes where the run cannot follow it counts as a read of all that it leads to. Either that has been
//! stored by then, and no later use of it matters, or the proof has failed.

use std::collections::HashMap;
use std::ops::Range;

use crate::emit::ParamForm;
use crate::ir::sites::Origins;
use crate::ir::{Id, Op, Path, Program, Root, Rvalue, Step, Stmt, Ty};

/// The most statements that are run. Past that, nothing is proved.
const MOST_STEPS: usize = 1 << 16;

/// What a value says about own elements.
#[derive(Clone, Default)]
enum Value {
    /// It leads to none of them.
    #[default]
    Unrelated,
    /// It refers to these bytes of the element with this number.
    Part(usize, Range<usize>),
    /// It refers to a variable, or to a part of one, that has this value.
    Reference(Box<Value>),
    /// It is a tuple, a closure or an array.
    Fields(Vec<Value>),
}

/// What a path leads to.
enum Place {
    /// Bytes of the element with this number: exactly these if the flag is set, and otherwise some of them.
    Part(usize, Range<usize>, bool),
    /// A place that holds this value if the flag is set, and otherwise some part of it or zero.
    Holding(Value, bool),
}

/// For each element, the parts that every path to here has stored. It is `None` if no path gets here.
type Stored = Option<Vec<u128>>;

struct Run<'a> {
    program: &'a Program,
    origins: Origins<'a>,
    /// The size of each element.
    sizes: Vec<usize>,
    /// Whether each element may be read before it is stored.
    is_read: Vec<bool>,
    values: HashMap<Id, Value>,
    steps: usize,
}

/// The numbers of the parameters of the kernel's body whose own elements it overwrites, unless a fault
/// stops the work-item.
pub(super) fn overwritten(program: &Program, forms: &[ParamForm]) -> Vec<usize> {
    let is_written = |n: &usize| forms[*n] == ParamForm::Element { writes: true, optional: false };
    let params = program.parameters();
    let written: Vec<_> = (0..forms.len().min(params.len())).filter(is_written).collect();
    if written.is_empty() {
        return Vec::new();
    }
    let sizes: Vec<_> = params.iter().map(|param| program.ty(*param).element().size()).collect();
    let mut args = vec![Value::Unrelated; params.len()];
    written.iter().for_each(|&n| args[n] = Value::Part(n, 0..sizes[n]));
    let mut run = Run {
        program,
        origins: program.origins(),
        is_read: vec![false; sizes.len()],
        sizes,
        values: HashMap::new(),
        steps: 0,
    };
    let stored = run.call(program.functions.len() - 1, args, Some(vec![0; params.len()]));
    let Some(stored) = stored.filter(|_| run.steps <= MOST_STEPS) else { return Vec::new() };
    let is_whole = |n: usize| stored[n] == run.parts(n, &(0..run.sizes[n]), true);
    written.into_iter().filter(|&n| !run.is_read[n] && is_whole(n)).collect()
}

/// What is stored where two paths meet.
fn meet(a: Stored, b: Stored) -> Stored {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.iter().zip(b).map(|(a, b)| a & b).collect()),
        (a, b) => a.or(b),
    }
}

impl Run<'_> {
    /// Runs a function, and returns what is stored when it has returned.
    fn call(&mut self, function: usize, args: Vec<Value>, mut now: Stored) -> Stored {
        let function = &self.program.functions[function];
        self.values.extend(function.params.iter().copied().zip(args));
        // For each open `if`, what its other branch has stored.
        let mut others: Vec<Stored> = Vec::new();
        // What is stored at the `break`s and at the `continue`s of each loop.
        let (mut breaks, mut continues) = (HashMap::<Id, Stored>::new(), HashMap::new());
        let jump = |targets: &mut HashMap<Id, Stored>, to: Id, now: Stored| {
            let earlier = targets.remove(&to).flatten();
            targets.insert(to, meet(earlier, now));
        };
        let mut returned = None;
        for stmt in &function.body {
            self.steps += 1;
            if self.steps > MOST_STEPS {
                break;
            }
            match (stmt, &mut now) {
                (Stmt::If(_), _) => others.push(now.clone()),
                (Stmt::Else, _) => {
                    others.last_mut().into_iter().for_each(|other| std::mem::swap(other, &mut now));
                }
                (Stmt::EndIf, _) => now = meet(now, others.pop().flatten()),
                (Stmt::Latch(id), _) => now = meet(now, continues.remove(id).flatten()),
                (Stmt::EndLoop(id), _) => now = breaks.remove(id).flatten(),
                (Stmt::Loop(_), _) | (_, None) => {}
                (Stmt::Break(id), _) => jump(&mut breaks, *id, now.take()),
                (Stmt::Continue(id), _) => jump(&mut continues, *id, now.take()),
                (Stmt::Return(value), Some(stored)) => {
                    self.read(&self.value(*value), stored);
                    returned = meet(returned, now.take());
                }
                (Stmt::Declare(id, first), _) => {
                    let first = first.map(|first| self.value(first));
                    self.values.insert(*id, first.unwrap_or_default());
                }
                (Stmt::Store(path, value), Some(stored)) => self.store(path, *value, stored),
                (Stmt::Define(_, Rvalue::Call(callee, args)), Some(stored)) => {
                    let args = self.arguments(*callee, args, stored);
                    now = self.call(*callee, args, now);
                }
                (Stmt::Define(id, rvalue), Some(stored)) => {
                    let value = self.evaluate(rvalue, stored);
                    self.values.insert(*id, value);
                }
            }
        }
        meet(returned, now)
    }

    fn value(&self, id: Id) -> Value {
        self.values.get(&id).cloned().unwrap_or_default()
    }

    /// The values of `args` in `callee`. One that the call converts to another type is not followed.
    fn arguments(&mut self, callee: usize, args: &[Id], stored: &[u128]) -> Vec<Value> {
        let program = self.program;
        let pairs = args.iter().zip(&program.functions[callee].params);
        let follow = |(&arg, &param): (&Id, &Id)| {
            let value = self.value(arg);
            if program.ty(arg) == program.ty(param) { value } else { self.read(&value, stored) }
        };
        pairs.map(follow).collect()
    }

    fn evaluate(&mut self, rvalue: &Rvalue, stored: &[u128]) -> Value {
        match rvalue {
            Rvalue::Load(path) => match self.place(path) {
                Place::Holding(value, true) => value,
                Place::Holding(value, false) => self.read(&value, stored),
                Place::Part(n, bytes, _) => self.read(&Value::Part(n, bytes), stored),
            },
            Rvalue::Address(path) => match self.place(path) {
                Place::Holding(Value::Unrelated, _) => Value::Unrelated,
                Place::Holding(value, true) => Value::Reference(value.into()),
                Place::Holding(value, false) => self.read(&value, stored),
                Place::Part(n, bytes, true) => Value::Part(n, bytes),
                Place::Part(n, bytes, false) => self.read(&Value::Part(n, bytes), stored),
            },
            Rvalue::Op(Op::Len | Op::IsEmpty, _) => Value::Unrelated,
            Rvalue::Op(op, args) => {
                let parts = Value::Fields(args.iter().map(|arg| self.value(*arg)).collect());
                if *op == Op::Make { parts } else { self.read(&parts, stored) }
            }
            Rvalue::Constant(_) | Rvalue::Local(..) | Rvalue::Call(..) => Value::Unrelated,
        }
    }

    /// Variables keep their first values, so neither the old value nor the new one is followed further.
    fn store(&mut self, path: &Path, value: Id, stored: &mut [u128]) {
        self.read(&self.value(value), stored);
        match self.place(path) {
            Place::Part(n, bytes, true) => stored[n] |= self.parts(n, &bytes, true),
            Place::Part(.., false) => {}
            Place::Holding(old, _) => _ = self.read(&old, stored),
        }
    }

    /// Notes a read of all that `value` leads to. What is known of the result is [`Value::Unrelated`].
    fn read(&mut self, value: &Value, stored: &[u128]) -> Value {
        match value {
            Value::Unrelated => {}
            Value::Part(n, bytes) => {
                self.is_read[*n] |= self.parts(*n, bytes, false) & !stored[*n] != 0;
            }
            Value::Reference(target) => _ = self.read(target, stored),
            Value::Fields(fields) => fields.iter().for_each(|field| _ = self.read(field, stored)),
        }
        Value::Unrelated
    }

    fn place(&self, path: &Path) -> Place {
        let is_reached = self.origins.is_in_bounds(path);
        let mut value = match path.root {
            Root::Variable(id) => self.value(id),
            Root::Element(slice, _) => return Place::Holding(self.value(slice), false),
            Root::Target(pointer) => {
                let ty = self.program.ty(pointer).element();
                match self.value(pointer) {
                    Value::Part(n, bytes) => {
                        let (bytes, is_exact) = self.narrow(bytes, ty, &path.steps);
                        return Place::Part(n, bytes, is_exact && is_reached);
                    }
                    Value::Reference(target) => *target,
                    other => return Place::Holding(other, false),
                }
            }
        };
        for step in &path.steps {
            value = match (value, step) {
                (Value::Fields(mut fields), Step::Field(n)) if *n < fields.len() => {
                    fields.swap_remove(*n)
                }
                (whole, _) => return Place::Holding(whole, false),
            };
        }
        Place::Holding(value, is_reached)
    }

    /// The bytes that `steps` lead to in those of a `ty`, and whether they lead to all of them.
    fn narrow(&self, mut bytes: Range<usize>, ty: &Ty, steps: &[Step]) -> (Range<usize>, bool) {
        let mut ty = ty.clone();
        for step in steps {
            let part = match (step, &ty) {
                (Step::Field(number), _) => ty.field_at(*number),
                (Step::Index(index), Ty::Array(element, len) | Ty::Vector(element, len)) => {
                    let index = self.origins.integer(*index).and_then(|n| usize::try_from(n).ok());
                    index.filter(|n| n < len).map(|n| (n * element.size(), (**element).clone()))
                }
                (Step::Index(_), _) => None,
            };
            let Some((offset, part)) = part else { return (bytes, false) };
            (bytes, ty) = (bytes.start + offset..bytes.start + offset + part.size(), part);
        }
        (bytes, true)
    }

    /// An element has up to 128 parts of equal size. These are the ones that `bytes` of it touch, or if
    /// `whole` the ones that they cover.
    fn parts(&self, element: usize, bytes: &Range<usize>, whole: bool) -> u128 {
        let size = self.sizes[element];
        let part = size.div_ceil(128).next_power_of_two();
        let first = if whole { bytes.start.div_ceil(part) } else { bytes.start / part };
        let end =
            if whole && bytes.end < size { bytes.end / part } else { bytes.end.div_ceil(part) };
        (first..end.min(128)).fold(0, |parts, n| parts | 1 << n)
    }
}
