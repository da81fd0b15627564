//! Proves that every barrier and collective is reached by all of its work-items together.
//!
//! Each variable, and each place in the code, gets the widest [`Level`] on which it is the same for
//! all. Levels only rise, so the walk is repeated until they stop. What depends on a callee is left
//! for rustc to evaluate, as [`CallSite`]s.

use proc_macro2::Span;

use crate::hir::{Body, CallForm, Expr, Kind, Level, LoopId, Pattern, Shape, Stmt};

pub(crate) struct Requirements {
    /// The level on which callers must be uniform, for the function's own barriers.
    pub(crate) sync: Level,
    pub(crate) calls: Vec<CallSite>,
    /// The indices and the calls that were taken to give several work-items the same value.
    pub(crate) reads: Vec<*const Expr>,
}

pub(crate) struct CallSite {
    pub(crate) callee: syn::Path,
    pub(crate) control: Level,
    pub(crate) args: Vec<(Level, Span)>,
}

#[derive(Clone, PartialEq)]
struct Levels {
    locals: Vec<Level>,
    /// The level of each field of a local that starts as a tuple, so that `let (a, b) = (.., ..)` keeps them apart.
    fields: Vec<Vec<Level>>,
    /// How much the number of a loop's iterations varies.
    loops: Vec<Level>,
}

struct Analysis<'a> {
    body: &'a Body,
    /// The indices and the calls that are taken to read cells.
    cell_reads: &'a [*const Expr],
    levels: Levels,
    /// The level of the enclosing conditions.
    condition: Level,
    /// The level of the conditions under which the function may have returned so far.
    returned: Level,
    /// The enclosing loops, each with the level of its `continue`s so far.
    enclosing: Vec<(LoopId, Level)>,
    in_unsafe: bool,
    requirements: Requirements,
    refused: Option<syn::Error>,
}

pub(crate) fn analyse(body: &Body) -> syn::Result<Requirements> {
    analyse_with(body, &[])
}

/// [`analyse`], as if these indices and calls read cells.
pub(crate) fn analyse_with(body: &Body, cell_reads: &[*const Expr]) -> syn::Result<Requirements> {
    let mut levels = Levels {
        locals: body.locals.iter().map(|local| local.level).collect(),
        fields: vec![Vec::new(); body.locals.len()],
        loops: vec![Level::Root; body.loops],
    };
    loop {
        let mut analysis = Analysis {
            body,
            cell_reads,
            levels: levels.clone(),
            condition: Level::Root,
            returned: Level::Root,
            enclosing: Vec::new(),
            in_unsafe: false,
            requirements: Requirements {
                sync: Level::WorkItem,
                calls: Vec::new(),
                reads: Vec::new(),
            },
            refused: None,
        };
        analysis.expr(&body.expr);
        if analysis.levels == levels {
            return analysis.refused.map_or(Ok(analysis.requirements), Err);
        }
        levels = analysis.levels;
    }
}

fn raise(level: &mut Level, to: Level) {
    *level = to.max(*level);
}

impl Analysis<'_> {
    /// The level on which work-items agree on whether they reach this code.
    fn control(&self) -> Level {
        let loops =
            self.enclosing.iter().map(|&(id, skipped)| skipped.max(self.levels.loops[id.0]));
        loops.fold(self.condition.max(self.returned), Level::max)
    }

    /// Notes a jump that ends the enclosing loops from the one at `depth` inward.
    fn leave(&mut self, depth: usize, level: Level) {
        for (id, _) in &self.enclosing[depth..] {
            raise(&mut self.levels.loops[id.0], level);
        }
    }

    fn depth(&self, id: LoopId) -> usize {
        self.enclosing.iter().position(|(own, _)| *own == id).unwrap_or(0)
    }

    /// Notes that a value of this level is stored in `place`.
    fn store(&mut self, place: &Expr, level: Level) {
        match &place.kind {
            Kind::Local(id) => {
                raise(&mut self.levels.locals[id.0], level);
                self.levels.fields[id.0].iter_mut().for_each(|field| raise(field, level));
            }
            // The store goes to cells, or through a `&mut`, which is never uniform.
            Kind::Index(..) if place.root().is_some_and(|id| !self.body.locals[id.0].mutable) => {}
            Kind::Field(base, _) | Kind::Index(base, _) | Kind::Deref(base) => {
                self.store(base, level)
            }
            _ => {}
        }
    }

    /// The levels of a subject's parts, if it is known to be a tuple; otherwise its own.
    fn parts(&mut self, subject: &Expr) -> Vec<Level> {
        match (&subject.kind, subject.tuple()) {
            (_, Some(parts)) => parts.iter().map(|part| self.expr(part)).collect(),
            _ => vec![self.expr(subject)],
        }
    }

    /// Binds the names of `pattern`, and returns the level on which work-items agree on a match.
    fn pattern(&mut self, pattern: &Pattern, subject: &Expr, parts: &[Level]) -> Level {
        let whole = parts.iter().copied().fold(Level::Root, Level::max);
        let pairs: Vec<_> = match subject.tuple().and(pattern.shape.fields(parts.len())) {
            Some(shapes) => shapes.zip(parts.iter().copied()).collect(),
            None => vec![(&pattern.shape, whole)],
        };
        // Through a `ref mut`, anything may be stored in the subject.
        let least = if pattern.borrows == Some(true) { Level::WorkItem } else { Level::Root };
        self.store(subject, least);
        let mut test = Level::Root;
        for (shape, level) in pairs {
            shape
                .names()
                .iter()
                .for_each(|id| raise(&mut self.levels.locals[id.0], level.max(least)));
            // Even a name may be a constant's, and so a test.
            raise(&mut test, if matches!(shape, Shape::Any) { Level::Root } else { level });
        }
        test
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Let(id, _, Some(value)) => {
                let parts = self.parts(value);
                parts.iter().for_each(|level| raise(&mut self.levels.locals[id.0], *level));
                if value.tuple().is_some() {
                    let fields = &mut self.levels.fields[id.0];
                    fields.resize(parts.len(), Level::Root);
                    fields.iter_mut().zip(parts).for_each(|(field, level)| raise(field, level));
                }
            }
            Stmt::Bind { pattern, subject, otherwise, .. } => {
                let (outer, parts) = (self.condition, self.parts(subject));
                let test = self.pattern(pattern, subject, &parts);
                raise(&mut self.condition, test);
                otherwise.iter().for_each(|exit| _ = self.expr(exit));
                self.condition = outer;
            }
            Stmt::Expr(expr) => _ = self.expr(expr),
            Stmt::Let(..) | Stmt::Item(_) => {}
        }
    }

    fn expr(&mut self, expr: &Expr) -> Level {
        let (level, address) = (self.value(expr), std::ptr::from_ref(expr));
        let may_read = matches!(expr.kind, Kind::Index(..) | Kind::Call(..)) || expr.is_choice();
        if level < Level::WorkItem && may_read {
            self.requirements.reads.push(address);
        }
        if self.cell_reads.contains(&address) { Level::WorkItem } else { level }
    }

    fn value(&mut self, expr: &Expr) -> Level {
        match &expr.kind {
            Kind::Const(_) | Kind::Integer(_) | Kind::Function(..) => Level::Root,
            // Any work-item may call it, at any time and with anything.
            Kind::Closure(closure) => {
                closure.captures.iter().for_each(|own| _ = self.expr(&own.borrow));
                let (condition, returned) = (self.condition, self.returned);
                let enclosing = std::mem::take(&mut self.enclosing);
                self.condition = Level::WorkItem;
                self.expr(&closure.body);
                (self.condition, self.returned, self.enclosing) = (condition, returned, enclosing);
                Level::WorkItem
            }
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
            | Kind::Subscript(_, base)
            | Kind::Referent(base)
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
                    && !self.in_unsafe
                    && args.get(2).is_some_and(|from| *from > Level::WorkGroup)
                {
                    let message = "`from` may differ between work-items, but `broadcast` has one source: exchange values through local memory";
                    self.refused.get_or_insert_with(|| syn::Error::new(expr.span, message));
                }
                args.into_iter().skip(op.variance.1).fold(op.variance.0, Level::max)
            }
            Kind::Call(callee, args) => {
                let mut args: Vec<_> = args.iter().map(|arg| (self.expr(arg), arg.span)).collect();
                let least = if callee.cooperative { Level::WorkItem } else { Level::Root };
                let result = args.iter().fold(least, |all, (level, _)| all.max(*level));
                match callee.form {
                    CallForm::Function => {}
                    CallForm::Value => return Level::WorkItem,
                    // Only rustc knows which method it is, so any that has the `Group` counts as a barrier.
                    CallForm::Method { .. } | CallForm::OnType(_) => {
                        if callee.cooperative {
                            let name = callee.path.segments[0].ident.to_string();
                            self.synchronise(&name, Level::WorkGroup, expr.span);
                        }
                        return result;
                    }
                }
                let mut control = self.control();
                if self.in_unsafe || !callee.cooperative {
                    (control, args) = (Level::Root, Vec::new());
                }
                self.requirements.calls.push(CallSite {
                    callee: callee.path.clone(),
                    control,
                    args,
                });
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
            Kind::Match(subject, arms) => {
                let (outer, parts, mut result) = (self.condition, self.parts(subject), Level::Root);
                for (index, arm) in arms.iter().enumerate() {
                    let test = self.pattern(&arm.pattern, subject, &parts);
                    // The last arm takes whatever is left.
                    let test = if index + 1 == arms.len() { Level::Root } else { test };
                    raise(&mut self.condition, test);
                    let guard = arm.guard.as_ref().map_or(Level::Root, |guard| self.expr(guard));
                    raise(&mut self.condition, guard);
                    result = result.max(test).max(guard).max(self.expr(&arm.body));
                }
                self.condition = outer;
                result
            }
            Kind::Block(stmts, tail) => {
                stmts.iter().for_each(|stmt| self.stmt(stmt));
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
            Kind::Unsafe(inner) => {
                let outer = std::mem::replace(&mut self.in_unsafe, true);
                let level = self.expr(inner);
                self.in_unsafe = outer;
                level
            }
        }
    }

    fn synchronise(&mut self, name: &str, sync: Level, span: Span) {
        self.requirements.sync = self.requirements.sync.min(sync);
        if self.in_unsafe || self.control() <= sync {
            return;
        }
        // Collectives make a value the same for their own work-items alone, and the launch has none.
        let (group, remedy) = match sync {
            Level::Root => (
                "the launch",
                "compute the condition from scalars, slices and `#[uniform]` parameters alone",
            ),
            Level::WorkGroup => (
                "the work-group",
                "make the condition uniform, with `broadcast`, `any` or a `#[uniform]` parameter",
            ),
            _ => (
                "the sub-group",
                "make the condition uniform, with `sub_group_broadcast`, `sub_group_any` or a `#[uniform]` parameter",
            ),
        };
        let message = format!(
            "every work-item of {group} must reach `{name}` together, but a condition, a loop or an early exit before it \
             may differ between them. Move it out of the branch; or {remedy}; or, if it is uniform already, put the call \
             in an `unsafe` block"
        );
        self.refused.get_or_insert_with(|| syn::Error::new(span, message));
    }
}
