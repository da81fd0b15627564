//! Random programs that vary how code is written: names, shadowing, hygiene, patterns, paths, aliases,
//! attributes, closures and methods.
//!
//! One text is compiled as kernel code and as plain Rust. Every name has the type `u32` and is declared
//! at the start, so the text compiles whichever variable or constant a name turns out to mean, and only
//! rustc needs to know. A `macro_rules!` macro writes the function, and its caller passes names too.

use fastrand::Rng;

/// Each program makes some of these constants, and the others variables. They look like constants, like
/// variables, like the language's own names, and like those that generated code might use.
const NAMES: [&str; 16] = [
    "t", "n", "P", "K", "LIMIT", "low", "result", "old", "new", "target", "faults", "args", "min",
    "len", "Group", "Item",
];
const CONSTANTS: usize = 4;
const MUTABLE: usize = 2;
const IMMUTABLE: usize = 3;
const CONDITIONS: [&str; 4] = ["all()", "any()", "unix", "target_os = \"windows\""];

struct Generator {
    rng: Rng,
    constants: Vec<&'static str>,
    /// The names that are always bound with `mut`, so that any variable of such a name can be
    /// assigned to.
    mutable: Vec<&'static str>,
    immutable: Vec<&'static str>,
    /// The labels of the enclosing loops.
    labels: Vec<&'static str>,
}

/// The items of a module with the functions `kernel` and `plain`, which make a `u64` of a `[u64; 4]`.
pub(crate) fn generate(seed: u64) -> String {
    let (mut rng, mut names) = (Rng::with_seed(seed), NAMES);
    rng.shuffle(&mut names);
    let mut take = {
        let mut names = names.into_iter();
        move |count| names.by_ref().take(count).collect::<Vec<_>>()
    };
    let (constants, mutable, immutable) = (take(CONSTANTS), take(MUTABLE), take(IMMUTABLE));
    let mut this = Generator { rng, constants, mutable, immutable, labels: Vec::new() };

    let (variables, mut items) = ([&this.mutable[..], &this.immutable].concat(), String::new());
    for name in &this.constants {
        items += &format!("const {name}: u32 = {};\n", this.rng.u32(..4));
    }
    let mut body = String::from("let mut log = 0_u64;");
    for (index, name) in variables.iter().enumerate() {
        let [own, callers] =
            [0, 1].map(|origin| format!("(x[{}] >> {index}) as u32 % 7", (index + origin) % 4));
        body += &format!("let mut {name} = {own}; let mut ${name} = {callers};\n");
    }
    body += &this.statements(7, 2);
    for name in &variables {
        body += &format!("note(&mut log, {name}); note(&mut log, ${name});");
    }
    let params: String = variables.iter().map(|name| format!("${name}:ident ")).collect();
    let (given, [a, b]) = (variables.join(" "), [variables[0], variables[MUTABLE]]);
    let call = |head: &str| format!("define!({head}; {given} 'a, {a} ^ {b} & 3, 1 + 1, 1 | 2);\n");
    format!(
        "{items}macro_rules! define {{ ($(#[$attribute:meta])? $function:ident; {params} $label:lifetime, \
         $expr:expr, $count:expr, $pattern:pat) => {{\n\
         $(#[$attribute])? pub(super) fn $function(x: [u64; 4]) -> u64 {{\n{body}\nlog }}\n}} }}\n{}{}",
        call("#[device_fn] kernel"),
        call("plain"),
    )
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// A spelling of `name`: the macro's own variable, perhaps as a raw identifier, or the one that
    /// its caller passes.
    fn spelt(&mut self, name: &str) -> String {
        format!("{}{name}", self.pick(&["", "r#", "$", "$"]))
    }

    fn assignable(&mut self) -> String {
        let name = self.mutable[self.rng.usize(..MUTABLE)];
        self.spelt(name)
    }

    fn constant(&mut self) -> &'static str {
        self.constants[self.rng.usize(..CONSTANTS)]
    }

    /// Three different names, for a pattern to bind.
    fn bindings(&mut self) -> [String; IMMUTABLE] {
        self.rng.shuffle(&mut self.immutable);
        std::array::from_fn(|index| self.spelt(self.immutable[index]))
    }

    fn leaf(&mut self) -> String {
        match self.rng.u8(..8) {
            0 => self.constant().into(),
            1 => "($expr)".into(),
            2..5 => self.assignable(),
            _ => self.bindings()[0].clone(),
        }
    }

    /// A random attribute, which may remove the code that it is attached to.
    fn attribute(&mut self) -> String {
        let (first, second) = (self.pick(&CONDITIONS), self.pick(&CONDITIONS));
        match self.rng.u8(..5) {
            0 => format!("#[cfg({first})]"),
            1 => format!("#[cfg(not({first}))]"),
            2 => format!("#[cfg_attr({first}, allow(unused), cfg({second}))]"),
            3 => "#[allow(unused)]".into(),
            _ => String::new(),
        }
    }

    fn statements(&mut self, count: usize, depth: u32) -> String {
        (0..count).map(|_| self.statement(depth) + "\n").collect()
    }

    fn statement(&mut self, depth: u32) -> String {
        let (own, attribute, [p, q, r]) = (self.assignable(), self.attribute(), self.bindings());
        let (a, b, c) = (self.expr(depth), self.leaf(), self.leaf());
        match self.rng.u8(..if depth == 0 { 9 } else { 17 }) {
            0 => format!("{attribute} let mut {own} = {a};"),
            1 => format!("{own} = {a};"),
            2 => format!("let noted = {a}; {attribute} note(&mut log, noted);"),
            3 => format!("let ({p}, {q}) = update({a}, {b});"),
            4 => format!("let [{p}, .., {q}] = [{a}, 5, {b}, {c}];"),
            5 => format!(
                "let Both {{ first: {p}, second: Pair({q}, {r}) }} = Both {{ second: Pair({a}, {b}), first: {c} }};"
            ),
            6 => format!(
                "{{ let mut pair = Pair({b}, {a}); let Pair(ref mut part, _) = pair; *part ^= {c}; {own} = pair.0; }}"
            ),
            7 => format!(
                "{{ let mut list = [{b}, {a}]; if let [1..=4, part] = &mut list {{ *part ^= 1; }} {own} = list[1]; }}"
            ),
            8 if !self.labels.is_empty() => {
                let label = self.labels[self.rng.usize(..self.labels.len())];
                let (test, jump) = (self.test(&p), self.pick(&["break", "continue"]));
                format!("let ({test}, 0..3) = ({a} % 4, {b} % 4) else {{ {jump} {label} }};")
            }
            8 => format!("let {p} = {a};"),
            9 => format!("{attribute} {{ {} }}", self.statements(2, depth - 1)),
            10..13 => {
                // No jump leaves a closure. The copy of one that moves has variables of its own.
                let labels = std::mem::take(&mut self.labels);
                let (body, result) = (self.statements(2, depth - 1), self.leaf());
                self.labels = labels;
                let (moves, ty) = (self.pick(&["", "move"]), self.pick(&["", ": u32"]));
                let closure = format!(
                    "{moves} |{p}: u32, {q}{ty}| {{ if {q} == 1 {{ return {c}; }} {body} {result} ^ log as u32 }}"
                );
                let calls = match self.rng.u8(..3) {
                    0 => format!("repeated(first, {closure})"),
                    1 => format!("{{ let mut f = {closure}; f(first, 0) ^ repeated(2, &mut f) }}"),
                    _ if moves.is_empty() => format!("({closure})(first, 2)"),
                    _ => format!(
                        "{{ let mut f = {closure}; {own} ^= 1; f(first, 0); let mut g = f; g(1, 2) + f(2, 3) }}"
                    ),
                };
                format!("{{ let first = {a}; let noted = {calls}; note(&mut log, noted); }}")
            }
            13 => {
                let method = self.pick(&["scale", "swap", "stir"]);
                let call = match self.rng.u8(..4) {
                    0 => format!("Pair::{method}(&mut pairs[1], {c})"),
                    1 => format!("let mut pair = pairs[0]; pair.{method}({c}); pairs[1] = pair"),
                    2 => format!("let [_, pair] = &mut pairs; pair.r#{method}({c})"),
                    _ => format!("pairs[{c} as usize % 2].stir({b})"),
                };
                format!(
                    "{{ let mut pairs = [Pair({a}, {b}); 2]; {call}; {own} = pairs[1].len(); }}"
                )
            }
            _ => {
                // A label that is in use is not taken again, because rustc warns of one that hides
                // another.
                let free = ["'a", "$label"].into_iter().filter(|own| !self.labels.contains(own));
                let label = self.rng.choice(free.collect::<Vec<_>>()).unwrap_or("'b");
                self.labels.push(label);
                let body = self.statements(3, depth - 1);
                self.labels.pop();
                format!("{label}: for {p} in 0..{b} % 3 + 1 {{ {body} note(&mut log, {p}); }}")
            }
        }
    }

    /// A pattern for a number, which may bind `name`.
    fn test(&mut self, name: &str) -> String {
        let (constant, other) = (self.constant(), self.constant());
        match self.rng.u8(..8) {
            0 | 1 => constant.into(),
            2 => format!("self::{constant}"),
            3 => format!("{name} @ ({constant} | {other})"),
            4 => format!("{name} @ $pattern"),
            5 => format!("{constant}..=3"),
            _ => name.into(),
        }
    }

    fn expr(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf() };
        let (a, b, c, attribute) = (self.expr(depth), self.leaf(), self.leaf(), self.attribute());
        let ([p, q, _], inner) = (self.bindings(), self.leaf());
        let text = match self.rng.u8(..24) {
            0..3 => {
                let (first, second, third) = (self.test(&p), self.test(&q), self.test(&p));
                format!(
                    "match ({a} % 4, {b} % 4) {{ {attribute} ({first}, {second}) => {p} ^ {q} << 1, \
                     ({third}, _) if {inner} < 4 => {p} ^ 8, _ => {c} }}"
                )
            }
            3 => format!(
                "match [{a} % 3, {b} % 3] {{ [{p}, 0] | [_, {p}] if {p} > 0 => {p}, _ => {inner} }}"
            ),
            4 => format!(
                "match &Pair({a} % 3, {b}) {{ Pair(0, part) => *part, &Pair({p}, _) if {p} > 1 => {inner}, Pair(.., part) => part ^ 1 }}"
            ),
            5 => format!(
                "match shade({a}) {{ dark => {b}, Shade::Dim | None => {inner}, other => other as u32 }}"
            ),
            6 => format!("if let ORIGIN = Pair({a} % 2, {b} % 2) {{ 9 }} else {{ {c} }}"),
            7 => {
                let hidden = self.immutable[0];
                format!("{{ const {hidden}: u32 = $count * 3; {hidden} ^ {inner} }}")
            }
            8 => format!("{{ {} {inner} }}", self.statement(depth)),
            9 => format!("total(&[{a}, {attribute} {b}, {c}]) ^ total(&[{inner}; $count * 2])"),
            10 => {
                let owner = self.pick(&[
                    "u64",
                    "<u64>",
                    "Wide",
                    "self::Wide",
                    "<wide>",
                    "core::primitive::u64",
                ]);
                format!("({owner}::wrapping_pow(3, 21 + {a} % 16) >> 32) as u32")
            }
            11 => {
                let function = self.pick(&[
                    "Ord::min",
                    "<u32 as Ord>::max",
                    "u32::min",
                    "own::min",
                    "fence",
                    "own::r#new",
                ]);
                format!("{function}({a}, {b})")
            }
            12 => {
                let owner = self.pick(&["Lanes", "Vec2", "Vec2::<u32>", "<Vec2<_>>"]);
                format!(
                    "({owner}::new({a} % 99, {b} % 99) == {owner}::splat({c} % 99)) as u32 ^ {owner}::new({b}, {c})[1]"
                )
            }
            13 => format!("{{ type word = u16; word::rotate_left({a} as word, 12) as u32 }}"),
            14 => {
                let literal = self.pick(&["0xffff_ffff", "!0x8000_0000", "{ 5_000_000_000 }"]);
                format!("(({literal} as Wide) >> 31) as u32 ^ {a}")
            }
            15 => format!("{a}.r#wrapping_mul($expr).wrapping_add(3)"),
            16 => format!("{{ let noted = {a}; note(&mut log, noted) }} ^ {inner}"),
            17 => {
                let condition = self.pick(&CONDITIONS);
                format!(
                    "Both {{ #[cfg({condition})] first: {a}, #[cfg(not({condition}))] first: {b}, second: ORIGIN }}.first"
                )
            }
            18 | 19 => {
                let receiver = self.pick(&["Pair::new", "<Pair>::new", "Twin::new", "&Pair"]);
                let method =
                    self.pick(&["len()", "max()", "dot(&ORIGIN)", "min(ORIGIN).1", "0.min(5)"]);
                format!("({receiver}({a}, {b})).{method}")
            }
            20 => format!("repeated({a}, {})", self.pick(&["own::min", "own::r#new", "&own::min"])),
            21 => format!("(|Pair({p}, _), [{q}]: [u32; 1]| {inner})(Pair({a}, 0), [{b}])"),
            _ => format!("{a}.wrapping_sub({b})"),
        };
        format!("({text})")
    }
}
