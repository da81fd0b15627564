//! The grammar of the generated kernels. Every variable is a `u32`, and every statement's result reaches
//! the variable `hash`, which is the function's result.

use fastrand::Rng;

/// So few that they often shadow each other.
const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];
const COMPARISONS: [&str; 6] = ["<", "<=", ">", ">=", "==", "!="];
const OPERATIONS: [&str; 5] = ["Sum", "Min", "Max", "BitXor", "Product"];

#[derive(Clone, Copy)]
struct Variable {
    name: &'static str,
    is_uniform: bool,
    is_mutable: bool,
}

/// Where a statement stands.
#[derive(Clone, Copy)]
struct Place {
    /// How many more blocks may be nested here.
    depth: u32,
    /// Whether all work-items of the group reach it together.
    is_uniform: bool,
    /// The labels of the loops that it may leave are numbered from the first to before the second.
    loops: (u32, u32),
}

struct Generator {
    rng: Rng,
    scope: Vec<Variable>,
    is_kernel: bool,
    /// The device functions so far, and whether each has barriers.
    functions: Vec<bool>,
}

/// The kernel `subject`, and the functions that it may call.
pub(crate) fn kernel(seed: u64) -> String {
    let mut own = Generator {
        rng: Rng::with_seed(seed),
        scope: Vec::new(),
        is_kernel: false,
        functions: Vec::new(),
    };
    let mut source = String::new();
    for number in 0..seed % 3 {
        let has_barriers = own.rng.u32(..3) > 0;
        let (barrier, body) =
            (if has_barriers { "g.barrier();" } else { "" }, own.body(has_barriers, 1));
        source += &format!(
            "#[device_fn]\nfn f{number}(g: Group, #[uniform] n: u32, #[uniform] x: &[u32], tile: Local<u32>, mut hash: u32) -> u32 {{\n\
             {barrier}{body}hash\n}}\n"
        );
        own.functions.push(has_barriers);
    }
    own.is_kernel = true;
    let (body, last) = (own.body(true, 3), own.condition(false));
    source
        + &format!(
            "#[kernel]\nfn subject(g: Group, n: u32, x: &[u32], y: &mut u32, cells: Cells<u32>, total: Atomics<u32>) {{\n\
             let (tile, mut hash) = (g.local::<u32, 80>(), 1_u32);\n{body}*y = hash | 1;\nif {last} {{ return; }}\n*y ^= 2;\n}}\n"
        )
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn body(&mut self, is_uniform: bool, depth: u32) -> String {
        self.scope = vec![Variable { name: "n", is_uniform: true, is_mutable: false }];
        let place = Place { depth, is_uniform, loops: (0, 0) };
        let stmts: String = (0..3 + 2 * depth).map(|_| self.statement(place)).collect();
        format!(
            "let (own, lane) = (g.local_index(), g.local_id(0) as u32);\nlet mut array = [lane; 3];\n{stmts}hash += array[0] ^ array[1] * 3 ^ array[2] * 5;\n{}",
            self.use_variables(1)
        )
    }

    /// The variables that no later one shadows, and that pass `test`.
    fn visible(&self, test: impl Fn(&Variable) -> bool) -> Vec<Variable> {
        let is_last =
            |at: usize| self.scope[at + 1..].iter().all(|later| later.name != self.scope[at].name);
        (0..self.scope.len())
            .filter(|&at| is_last(at))
            .map(|at| self.scope[at])
            .filter(test)
            .collect()
    }

    /// Ends the scope of the variables from `first` on.
    fn use_variables(&mut self, first: usize) -> String {
        let uses = self.scope[first..]
            .iter()
            .map(|own| format!("hash = hash * 31 + {};\n", own.name))
            .collect();
        self.scope.truncate(first);
        uses
    }

    fn value(&mut self, is_uniform: bool, depth: u32) -> String {
        if depth > 0 && self.rng.bool() {
            let [a, b] = [(); 2].map(|()| self.value(is_uniform, depth - 1));
            return format!("({a} {} {b})", self.pick(&["+", "-", "*", "^"]));
        }
        match self.rng.u32(..if is_uniform { 5 } else { 9 }) {
            0 => format!("{}_u32", self.rng.u32(..9)),
            1 => self.pick(&["(g.group_id(0) as u32)", "x[g.group_id(0)]"]).into(),
            5 => "hash".into(),
            6 => self.pick(&["lane", "(own as u32)", "(g.local_id(1) as u32)"]).into(),
            7 => "x[g.global_index()]".into(),
            8 => "array[hash % 3]".into(),
            _ => {
                let variables = self.visible(|own| own.is_uniform || !is_uniform);
                self.pick(&variables).name.into()
            }
        }
    }

    fn condition(&mut self, is_uniform: bool) -> String {
        format!("{} % 3 {} 1", self.value(is_uniform, 1), self.pick(&COMPARISONS))
    }

    /// A test of the work-item's position.
    fn guard(&mut self) -> String {
        let (position, ty) = self.pick(&[
            ("lane", "u32"),
            ("own", "usize"),
            ("g.local_id(1)", "usize"),
            ("g.local_id(2)", "usize"),
            ("(own as i32)", "i32"),
            ("(lane as i8)", "i8"),
            ("(own as f32)", "f32"),
        ]);
        let limit = format!("(({} % 9) as {ty} - (2 as {ty}))", self.value(true, 1));
        let (left, right) = if self.rng.bool() { (position, &*limit) } else { (&*limit, position) };
        format!("{left} {} {right}", self.pick(&COMPARISONS))
    }

    fn declare(&mut self, is_uniform: bool) -> String {
        let own = Variable { name: self.pick(&NAMES), is_uniform, is_mutable: self.rng.bool() };
        self.scope.push(own);
        format!("{}{}", if own.is_mutable { "mut " } else { "" }, own.name)
    }

    fn block(&mut self, place: Place) -> String {
        let (first, place) = (self.scope.len(), Place { depth: place.depth - 1, ..place });
        let stmts: String = (0..self.rng.u32(1..4)).map(|_| self.statement(place)).collect();
        format!("{{\n{stmts}{}}}", self.use_variables(first))
    }

    fn statement(&mut self, place: Place) -> String {
        let stmt = match self.rng.u32(..10) {
            0..4 if place.depth > 0 => self.control(place),
            4..7 if place.is_uniform => self.synchronising(),
            7 if place.loops.0 < place.loops.1 || place.is_uniform => self.jump(place),
            _ => self.plain(place),
        };
        stmt + "\n"
    }

    fn plain(&mut self, place: Place) -> String {
        let is_uniform = place.is_uniform && self.rng.bool();
        let (value, other) = (self.value(is_uniform, 2), self.value(false, 1));
        let targets = self.visible(|own| own.is_mutable && own.is_uniform == is_uniform);
        let callees: Vec<_> = (0..self.functions.len())
            .filter(|&at| place.is_uniform || !self.functions[at])
            .collect();
        match self.rng.u32(..9) {
            0 | 1 if !targets.is_empty() => {
                format!("{} {} {value};", self.pick(&targets).name, self.pick(&["=", "+="]))
            }
            2 => format!("array[{other} % 3] += {value};"),
            3 => {
                let first = self.declare(is_uniform);
                let second = self.declare(false);
                match first.ends_with(&second[second.len() - 1..]) {
                    true => format!("let {second} = {other};"),
                    false => format!("let ({first}, {second}) = ({value}, {other});"),
                }
            }
            4 if self.is_kernel => {
                let place = self.pick(&[
                    "cells[g.global_index()] =",
                    "cells[g.global_index()] ^=",
                    "*y +=",
                ]);
                format!("{place} {other};")
            }
            5 | 6 if !callees.is_empty() => {
                format!(
                    "hash ^= f{}(g, {}, x, tile, {other});",
                    self.pick(&callees),
                    self.value(true, 1)
                )
            }
            7 => format!(
                "hash = match {other} % 3 {{ 0 => hash + 1, rest => hash * rest + {value} }};"
            ),
            _ => format!("let {} = {value};", self.declare(is_uniform)),
        }
    }

    fn synchronising(&mut self) -> String {
        let (value, common, test) =
            (self.value(false, 1), self.value(true, 1), self.condition(false));
        let (how, lane) = (self.pick(&OPERATIONS), if self.rng.bool() { &value } else { &common });
        let prefix = self.pick(&["", "", "sub_group_"]);
        let (call, is_uniform) = match self.rng.u32(..11) {
            0 => return format!("g.{prefix}barrier();"),
            1 | 2 => {
                return format!(
                    "tile[own] = {value};\ng.barrier();\nhash += tile[(own + {common} as usize) % g.group_len()];\ng.barrier();"
                );
            }
            3 if self.is_kernel => {
                return format!(
                    "g.barrier();\nhash ^= tile.atomic(0).swap({value}, MemoryOrder::Relaxed);\ntotal[0].fetch_add(hash, MemoryOrder::Relaxed);\ng.barrier();"
                );
            }
            4 => (
                format!(
                    "g.{prefix}{}_scan({value}, {how})",
                    self.pick(&["inclusive", "exclusive"])
                ),
                false,
            ),
            5 => (format!("g.{prefix}broadcast({value}, {common} as usize % 40)"), true),
            6 => (format!("g.{prefix}{}({test}) as u32", self.pick(&["any", "all"])), true),
            7 => (
                format!(
                    "g.shuffle{}({value}, {lane} as usize % 40)",
                    self.pick(&["", "_up", "_down", "_xor"])
                ),
                false,
            ),
            8 => (format!("g.{prefix}reduce({value} as f32 / 7.0, Sum).to_bits()"), true),
            9 => (format!("g.ballot({test}) as u32"), false),
            _ => (format!("g.{prefix}reduce({value}, {how})"), true),
        };
        format!("let {} = {call};", self.declare(is_uniform && prefix.is_empty()))
    }

    fn jump(&mut self, Place { is_uniform, loops: (first, end), .. }: Place) -> String {
        let jump = match self.is_kernel {
            _ if first < end => {
                format!("{} 'l{}", self.pick(&["break", "continue"]), self.rng.u32(first..end))
            }
            // Only some work-groups return, so that the rest of the kernel is tested too.
            true => return "if g.group_id(0) == 1 { *y = hash | 1; return; }".into(),
            false => "return hash + 7".into(),
        };
        format!("if {} {{ hash += 3; {jump}; }}", self.condition(is_uniform))
    }

    fn control(&mut self, place: Place) -> String {
        let (is_uniform, label) = (place.is_uniform && self.rng.u32(..4) > 0, place.loops.1);
        // Work-items that differ cannot leave a loop that all are in together.
        let first = if is_uniform == place.is_uniform { place.loops.0 } else { label };
        let branch = Place { is_uniform, loops: (first, label), ..place };
        let repeated = Place { loops: (first, label + 1), ..branch };
        let count = format!("{} % 4", self.value(is_uniform, 1));
        match self.rng.u32(..8) {
            0 => format!("if {} {}", self.condition(is_uniform), self.block(branch)),
            1 => format!(
                "if {} {} else {}",
                self.condition(is_uniform),
                self.block(branch),
                self.block(branch)
            ),
            2 | 3 => {
                let mut guard = self.guard();
                if self.rng.bool() {
                    guard = format!("{guard} && {}", self.guard());
                }
                let first = if place.is_uniform { label } else { place.loops.0 };
                format!(
                    "if {guard} {}",
                    self.block(Place { is_uniform: false, loops: (first, label), ..place })
                )
            }
            4 => format!(
                "let mut left{label} = {count};\n'l{label}: while left{label} > 0 {{ left{label} -= 1; {} }}",
                self.block(repeated)
            ),
            5 => format!(
                "for k in 0..{count} + 9 {{ hash = hash * 3 + (k ^ {}); }}",
                self.value(false, 0).replace("array[hash % 3]", "lane")
            ),
            _ => {
                let range = self
                    .pick(&["0..N", "1..=N", "(0..N).rev()", "(0..N + 2).step_by(2)"])
                    .replace('N', &count);
                let (outer, counter) = (self.scope.len(), self.declare(is_uniform));
                let body = self.block(repeated);
                self.scope.truncate(outer);
                format!("'l{label}: for {counter} in {range} {body}")
            }
        }
    }
}
