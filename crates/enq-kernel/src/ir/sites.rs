//! The bounds checks of a program, and what a message about one of them says.

use std::collections::HashMap;
use std::panic::Location;

use enq_core::generated::{IndexLimit, IndexSite};

use super::{Constant, Id, Op, Path, Program, Root, Rvalue, Step, Stmt, Ty};

/// A bounds check in the kernel's source.
#[derive(Clone)]
pub(crate) struct Site {
    /// The value that is true if the check passes.
    pub(crate) check: Id,
    pub(crate) index: Id,
    pub(crate) len: Id,
    /// What is indexed, as the source names it. It is empty for a temporary.
    pub(crate) name: String,
    pub(crate) location: &'static Location<'static>,
    pub(crate) limit: IndexLimit,
    /// Whether it is a check of a range or a row that is taken, and not of an element.
    pub(crate) takes_part: bool,
}

/// Where a value comes from, if it is the same for the whole launch.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Origin {
    Constant(u64),
    /// The kernel's parameter with this number, or a field of it, with the numbers of the fields.
    Argument(usize, Vec<usize>),
    /// The length of such a slice.
    Length(usize, Vec<usize>),
}

/// How each value of a program is made.
pub(crate) struct Origins<'a> {
    pub(super) program: &'a Program,
    pub(super) definitions: HashMap<Id, &'a Rvalue>,
    /// For a variable, its first value. For a function's parameter, what each call passes.
    pub(super) sources: HashMap<Id, Vec<Id>>,
    /// The values that are later assigned to the whole of a variable.
    pub(super) assignments: HashMap<Id, Vec<Id>>,
}

impl Program {
    pub(crate) fn origins(&self) -> Origins<'_> {
        let (mut definitions, mut sources) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        let mut assignments = HashMap::<_, Vec<_>>::new();
        for stmt in self.functions.iter().flat_map(|function| &function.body) {
            match stmt {
                Stmt::Define(_, Rvalue::Call(callee, args)) => {
                    for (param, arg) in self.functions[*callee].params.iter().zip(args) {
                        sources.entry(*param).or_default().push(*arg);
                    }
                }
                Stmt::Define(id, rvalue) => _ = definitions.insert(*id, rvalue),
                Stmt::Declare(id, Some(first)) => sources.entry(*id).or_default().push(*first),
                Stmt::Store(Path { root: Root::Variable(id), steps, .. }, value)
                    if steps.is_empty() =>
                {
                    assignments.entry(*id).or_default().push(*value);
                }
                _ => {}
            }
        }
        Origins { program: self, definitions, sources, assignments }
    }

    /// Each of [`Program::sites`], for messages.
    pub(crate) fn describe_sites(&self) -> Vec<IndexSite> {
        let origins = self.origins();
        let describe = |site: &Site| {
            let (lineage, own) = (origins.lineage(site.len), site.name.split('.').next());
            let argument = lineage.argument().map(|number| self.parameters()[number]);
            let argument = argument.map(|id| self.values[id.0].1).filter(|name| !name.is_empty());
            let part = if lineage.is_part { "a part of " } else { "" };
            let name = match (site.name.as_str(), argument) {
                ("", None) => None,
                ("", Some(argument)) => Some(format!("{part}`{argument}`")),
                (name, Some(argument)) if lineage.is_part || own != Some(argument) => {
                    Some(format!("`{name}` ({part}the argument `{argument}`)"))
                }
                (name, _) => Some(format!("`{name}`")),
            };
            IndexSite {
                names: name.into_iter().collect(),
                place: format!("{}:{}", site.location.file(), site.location.line()),
                is_signed: matches!(self.ty(site.index), Ty::Int { signed: true, .. }),
                limit: site.limit,
            }
        };
        self.sites.iter().map(describe).collect()
    }

    /// Those of the kernel's body.
    pub(crate) fn parameters(&self) -> &[Id] {
        self.functions.last().map_or(&[], |body| &body.params)
    }
}

impl Origins<'_> {
    /// `None` if the value may differ between work-items or between calls, or is computed.
    pub(crate) fn of(&self, id: Id) -> Option<Origin> {
        match self.definitions.get(&id)? {
            Rvalue::Constant(Constant::Bits(bits)) => Some(Origin::Constant(*bits)),
            Rvalue::Op(Op::Len, args) => match self.of(*args.first()?)? {
                Origin::Argument(number, fields) => match self.type_of(number, &fields)? {
                    Ty::Slice(..) => Some(Origin::Length(number, fields)),
                    // A reference to it may have become a slice.
                    Ty::Array(_, len) => Some(Origin::Constant(len as u64)),
                    _ => None,
                },
                // An array of local memory, for which its length stands.
                length => Some(length),
            },
            Rvalue::Local(_, len) => Some(Origin::Constant(*len as u64)),
            // A reference stands for what it refers to, as only fields of either are taken.
            Rvalue::Load(path) | Rvalue::Address(path) => {
                let whole = match path.root {
                    Root::Variable(variable) => self.of_variable(variable),
                    Root::Target(pointer) => self.of(pointer),
                    Root::Element(..) => None,
                };
                path.steps.iter().try_fold(whole?, |origin, step| match (origin, step) {
                    (Origin::Argument(number, fields), Step::Field(field)) => {
                        Some(Origin::Argument(number, [fields, vec![*field]].concat()))
                    }
                    _ => None,
                })
            }
            _ => None,
        }
    }

    /// The type of the kernel's parameter with this number, or of a field of it.
    fn type_of(&self, number: usize, fields: &[usize]) -> Option<Ty> {
        let whole = self.program.ty(*self.program.parameters().get(number)?).clone();
        fields.iter().try_fold(whole, |ty, field| Some(ty.fields().into_iter().nth(*field)?.1))
    }

    fn of_variable(&self, variable: Id) -> Option<Origin> {
        let program = self.program;
        if program.changed.contains(&variable) {
            return None;
        }
        if let Some(number) = program.parameters().iter().position(|param| *param == variable) {
            let is_shared = !matches!(program.ty(variable), Ty::Pointer(_) | Ty::Optional(_));
            return is_shared.then_some(Origin::Argument(number, Vec::new()));
        }
        let mut origins = self.sources.get(&variable)?.iter().map(|source| self.of(*source));
        let first = origins.next()??;
        origins.all(|other| other.as_ref() == Some(&first)).then_some(first)
    }
}
