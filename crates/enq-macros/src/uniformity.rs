//! Proves that every barrier and collective is reached by all of its work-items together.
//!
//! Each variable, and each place in the code, gets the widest [`Level`] on which it is the same for
//! all. Levels only rise, so the walk is repeated until they stop. What depends on a callee is left
//! for rustc to evaluate, as [`CallSite`]s and [`Doubt`]s.

use std::collections::BTreeMap;

use proc_macro2::Span;
use quote::ToTokens;

use crate::hir::{Body, Expr, Form, Kind, Level, LoopId, Op, Stmt};

pub(crate) struct Needs {
    /// The level on which callers must be uniform, for the function's own barriers.
    pub(crate) sync: Level,
    pub(crate) calls: Vec<CallSite>,
}

/// What changes if the result of `callee` varies whatever its arguments are. It does if a fault can
/// end one of its loops, as only some work-items may have had one.
pub(crate) struct Doubt {
    pub(crate) callee: syn::Path,
    /// The calls that then need more; `None` if one of the function's own barriers depends on it.
    pub(crate) calls: Option<Vec<CallSite>>,
}

pub(crate) struct CallSite {
    pub(crate) callee: syn::Path,
    pub(crate) cooperative: bool,
    pub(crate) control: Level,
    pub(crate) args: Vec<(Level, Span)>,
}

#[derive(Clone, PartialEq)]
struct Levels {
    locals: Vec<Level>,
    /// Of each field of a local that starts as a tuple, so that `let (a, b) = (.., ..)` keeps them apart.
    fields: Vec<Vec<Level>>,
    /// How much the number of a loop's rounds varies.
    loops: Vec<Level>,
}

struct Walk<'a> {
    /// The callee whose result is taken to vary.
    doubted: Option<&'a str>,
    levels: Levels,
    /// Of the enclosing conditions.
    condition: Level,
    /// Of the `return`s so far.
    returned: Level,
    /// The enclosing loops, each with the level of its `continue`s so far.
    enclosing: Vec<(LoopId, Level)>,
    trusted: bool,
    needs: Needs,
    refused: Option<syn::Error>,
}

pub(crate) fn analyse(body: &Body) -> syn::Result<Needs> {
    analyse_doubting(body, None)
}

/// One for each callee whose result matters to a barrier. `needs` are those of `body`.
pub(crate) fn doubts(body: &Body, needs: &Needs) -> Vec<Doubt> {
    if !body.expr.any(&Expr::synchronises) {
        return Vec::new();
    }
    let plain = needs.calls.iter().filter(|call| !call.cooperative);
    let callees: BTreeMap<_, _> = plain.map(|call| (text(&call.callee), &call.callee)).collect();
    let doubt = |(name, callee): (String, &syn::Path)| {
        let calls = analyse_doubting(body, Some(&name)).ok().map(|doubting| {
            let pairs = doubting.calls.into_iter().zip(&needs.calls);
            pairs.filter(|(new, old)| new.levels().ne(old.levels())).map(|(new, _)| new).collect()
        });
        Doubt { callee: callee.clone(), calls }
    };
    let matters = |doubt: &Doubt| !doubt.calls.as_ref().is_some_and(Vec::is_empty);
    callees.into_iter().map(doubt).filter(matters).collect()
}

fn text(path: &syn::Path) -> String {
    path.to_token_stream().to_string()
}

impl CallSite {
    fn levels(&self) -> impl Iterator<Item = Level> {
        self.args.iter().map(|(level, _)| *level).chain([self.control])
    }
}

fn analyse_doubting(body: &Body, doubted: Option<&str>) -> syn::Result<Needs> {
    let mut levels = Levels {
        locals: body.locals.iter().map(|local| local.level).collect(),
        fields: vec![Vec::new(); body.locals.len()],
        loops: vec![Level::Root; body.loops],
    };
    loop {
        let mut walk = Walk {
            doubted,
            levels: levels.clone(),
            condition: Level::Root,
            returned: Level::Root,
            enclosing: Vec::new(),
            trusted: false,
            needs: Needs { sync: Level::WorkItem, calls: Vec::new() },
            refused: None,
        };
        walk.expr(&body.expr);
        if walk.levels == levels {
            return walk.refused.map_or(Ok(walk.needs), Err);
        }
        levels = walk.levels;
    }
}

fn raise(level: &mut Level, to: Level) {
    *level = to.max(*level);
}

impl Walk<'_> {
    /// How much it varies whether the code here runs.
    fn control(&self) -> Level {
        let loops =
            self.enclosing.iter().map(|&(id, skipped)| skipped.max(self.levels.loops[id.0]));
        loops.fold(self.condition.max(self.returned), Level::max)
    }

    /// A jump that ends the enclosing loops from the one at `depth` inward.
    fn leave(&mut self, depth: usize, level: Level) {
        for (id, _) in &self.enclosing[depth..] {
            raise(&mut self.levels.loops[id.0], level);
        }
    }

    fn depth(&self, id: LoopId) -> usize {
        self.enclosing.iter().position(|(own, _)| *own == id).unwrap_or(0)
    }

    /// Something that varies by `level` is stored in `place`.
    fn store(&mut self, place: &Expr, level: Level) {
        match &place.kind {
            Kind::Local(id) => {
                raise(&mut self.levels.locals[id.0], level);
                self.levels.fields[id.0].iter_mut().for_each(|field| raise(field, level));
            }
            Kind::Field(base, _) | Kind::Index(base, _) | Kind::Deref(base) => {
                self.store(base, level)
            }
            _ => {}
        }
    }

    fn expr(&mut self, expr: &Expr) -> Level {
        match &expr.kind {
            Kind::Const(_) => Level::Root,
            Kind::Local(id) => self.levels.locals[id.0],
            Kind::Field(base, syn::Member::Unnamed(field)) => match &base.kind {
                Kind::Local(id) => {
                    let own = self.levels.fields[id.0].get(field.index as usize);
                    own.copied().unwrap_or(self.levels.locals[id.0])
                }
                _ => self.expr(base),
            },
            Kind::Field(base, _)
            | Kind::Deref(base)
            | Kind::Borrow { mutable: false, place: base } => self.expr(base),
            Kind::Index(base, index) => self.expr(base).max(self.expr(index)),
            Kind::Borrow { mutable: true, place } => {
                self.store(place, Level::WorkItem);
                self.expr(place).max(Level::WorkItem)
            }
            Kind::Op(op, args) => {
                let args: Vec<_> = args.iter().map(|arg| self.expr(arg)).collect();
                if let Some(sync) = op.sync {
                    self.synchronise(&op.name, sync, expr.span);
                }
                if op.name == "broadcast"
                    && !self.trusted
                    && args.get(2).is_some_and(|from| *from > Level::WorkGroup)
                {
                    let message = "`from` may differ between work-items, but `broadcast` has one source: exchange values through local memory";
                    self.refused.get_or_insert_with(|| syn::Error::new(expr.span, message));
                }
                args.into_iter().skip(op.varies.1).fold(op.varies.0, Level::max)
            }
            Kind::Call(callee, args) => {
                let mut args: Vec<_> = args.iter().map(|arg| (self.expr(arg), arg.span)).collect();
                let varies = callee.cooperative
                    || self.doubted.is_some_and(|name| name == text(&callee.path));
                let least = if varies { Level::WorkItem } else { Level::Root };
                let result = args.iter().fold(least, |all, (level, _)| all.max(*level));
                let mut control = self.control();
                if self.trusted || !callee.cooperative {
                    (control, args) = (Level::Root, Vec::new());
                }
                let (callee, cooperative) = (callee.path.clone(), callee.cooperative);
                self.needs.calls.push(CallSite { callee, cooperative, control, args });
                result
            }
            Kind::Assign { place, value, .. } => {
                let level = self.expr(value).max(self.expr(place)).max(self.control());
                self.store(place, level);
                Level::Root
            }
            Kind::If { condition, then, otherwise } => {
                let (outer, level) = (self.condition, self.expr(condition));
                raise(&mut self.condition, level);
                let result = level.max(self.expr(then)).max(self.expr(otherwise));
                self.condition = outer;
                result
            }
            Kind::Block(stmts, tail) => {
                for stmt in stmts {
                    match stmt {
                        Stmt::Let(
                            id,
                            _,
                            Some(Expr {
                                kind: Kind::Op(Op { form: Form::Tuple, .. }, parts), ..
                            }),
                        ) => {
                            self.levels.fields[id.0].resize(parts.len(), Level::Root);
                            for (index, part) in parts.iter().enumerate() {
                                let level = self.expr(part);
                                raise(&mut self.levels.fields[id.0][index], level);
                                raise(&mut self.levels.locals[id.0], level);
                            }
                        }
                        Stmt::Let(id, _, Some(value)) => {
                            let level = self.expr(value);
                            raise(&mut self.levels.locals[id.0], level);
                        }
                        Stmt::Expr(expr) => _ = self.expr(expr),
                        Stmt::Let(..) | Stmt::Item(_) | Stmt::Check(..) => {}
                    }
                }
                tail.as_ref().map_or(Level::Root, |tail| self.expr(tail))
            }
            Kind::Loop { id, body, latch, .. } => {
                for part in [body, latch] {
                    self.enclosing.push((*id, Level::Root));
                    self.expr(part);
                    self.enclosing.pop();
                }
                self.levels.loops[id.0]
            }
            Kind::Break(id, value) => {
                // The value's level is counted as the loop's, which is more than enough.
                let level = self.expr(value).max(self.control());
                self.leave(self.depth(*id), level);
                Level::Root
            }
            Kind::Continue(id) => {
                let (depth, level) = (self.depth(*id), self.control());
                raise(&mut self.enclosing[depth].1, level);
                self.leave(depth + 1, level);
                Level::Root
            }
            Kind::Return(value) => {
                self.expr(value);
                self.returned = self.control();
                self.leave(0, self.returned);
                Level::Root
            }
            Kind::Trusted(inner) => {
                let outer = std::mem::replace(&mut self.trusted, true);
                let level = self.expr(inner);
                self.trusted = outer;
                level
            }
        }
    }

    fn synchronise(&mut self, name: &str, sync: Level, span: Span) {
        self.needs.sync = self.needs.sync.min(sync);
        if self.trusted || self.control() <= sync {
            return;
        }
        let group = match sync {
            Level::Root => "the launch",
            Level::WorkGroup => "the work-group",
            _ => "the sub-group",
        };
        let message = format!(
            "every work-item of {group} must reach `{name}` together, but a condition, a loop or an early exit before it \
             may differ between them. Move it out of the branch; or make the condition uniform, with `broadcast`, `any` or a \
             `#[uniform]` parameter; or, if it is uniform already, put the call in an `unsafe` block"
        );
        self.refused.get_or_insert_with(|| syn::Error::new(span, message));
    }
}
