//! The bounds checks of a program, and what a message about one of them says.

use std::collections::HashMap;
use std::panic::Location;

use enq_core::generated::IndexSite;

use super::{Constant, Id, Op, Program, Root, Rvalue, Step, Stmt, Ty};

/// A bounds check in the kernel's source.
pub(crate) struct Site {
    /// The value that is true if the check passes.
    pub(crate) check: Id,
    pub(crate) index: Id,
    pub(crate) len: Id,
    /// What is indexed, as the source names it. It is empty for a temporary.
    pub(crate) name: String,
    pub(crate) location: &'static Location<'static>,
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
    program: &'a Program,
    definitions: HashMap<Id, &'a Rvalue>,
    /// For a variable, its first value. For a function's parameter, what each call passes.
    sources: HashMap<Id, Vec<Id>>,
}

impl Program {
    pub(crate) fn origins(&self) -> Origins<'_> {
        let (mut definitions, mut sources) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for stmt in self.functions.iter().flat_map(|function| &function.body) {
            match stmt {
                Stmt::Define(_, Rvalue::Call(callee, args)) => {
                    for (param, arg) in self.functions[*callee].params.iter().zip(args) {
                        sources.entry(*param).or_default().push(*arg);
                    }
                }
                Stmt::Define(id, rvalue) => _ = definitions.insert(*id, rvalue),
                Stmt::Declare(id, Some(first)) => sources.entry(*id).or_default().push(*first),
                _ => {}
            }
        }
        Origins { program: self, definitions, sources }
    }

    /// Each of [`Program::sites`], for messages.
    pub(crate) fn describe_sites(&self) -> Vec<IndexSite> {
        let origins = self.origins();
        let describe = |site: &Site| {
            let own = site.name.split('.').next().unwrap_or_default();
            let argument = match origins.of(site.len) {
                Some(Origin::Argument(number, _) | Origin::Length(number, _)) => {
                    self.values[self.parameters()[number].0].1
                }
                _ => own,
            };
            let name = match (site.name.as_str(), argument) {
                ("", "") => None,
                ("", name) => Some(format!("`{name}`")),
                (name, _) if argument == own => Some(format!("`{name}`")),
                (name, _) => Some(format!("`{name}` (the argument `{argument}`)")),
            };
            IndexSite {
                names: name.into_iter().collect(),
                place: format!("{}:{}", site.location.file(), site.location.line()),
                is_signed: matches!(self.ty(site.index), Ty::Int { signed: true, .. }),
            }
        };
        self.sites.iter().map(describe).collect()
    }

    /// Those of the kernel's body.
    fn parameters(&self) -> &[Id] {
        self.functions.last().map_or(&[], |body| &body.params)
    }
}

impl Origins<'_> {
    /// `None` if the value may differ between work-items or between calls, or is computed.
    pub(crate) fn of(&self, id: Id) -> Option<Origin> {
        match self.definitions.get(&id)? {
            Rvalue::Constant(Constant::Bits(bits)) => Some(Origin::Constant(*bits)),
            Rvalue::Op(Op::Len, args) => match self.of(*args.first()?)? {
                Origin::Argument(number, fields) => Some(Origin::Length(number, fields)),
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
