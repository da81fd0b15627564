//! The modules of this crate import only downwards. `docs/architecture.md` describes the layers.
#![cfg(not(loom))]

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The layers and their top-level modules, lowest first. A module may use only those before it.
const LAYERS: [&[&str]; 7] = [
    &[
        "sync",
        "label",
        "lru",
        "descriptor",
        "fallible",
        "worker",
        "scope",
        "failure",
        "exit",
        "driver",
    ],
    &["raw", "fusion"],
    &["timeline", "event", "order", "contents"],
    &["pool", "device", "memory", "view", "args"],
    &["trace", "scheduler"],
    &["batch"],
    &["queue", "command", "op", "foreign", "generated", "live_objects"],
];

/// The traits that a module calls and a higher one implements.
const CALLBACKS: [&str; 10] = [
    "CreateState",
    "ExitHandler",
    "Flush",
    "HostKernel",
    "IdleStream",
    "Launch",
    "Pieces",
    "ReplayableCall",
    "Replayer",
    "Task",
];

/// The types to which higher modules may add public methods. Any other method that was defined
/// above its type could be called from below, with no import to show it.
const EXTENSIBLE: [&str; 2] = ["Event", "Queue"];

#[test]
fn modules_import_only_downwards() {
    assert_eq!(violations(&sources()), [""; 0]);
}

#[test]
fn each_way_of_reaching_upwards_is_caught() {
    let pool = "pool/free.rs";
    let planted = [
        (pool, "use crate::scheduler::Stream;", "uses `scheduler`"),
        (pool, "use crate::{timeline::{Epoch, Timeline}, batch::Graph};", "uses `batch`"),
        (pool, "use crate::{Error, Queue};", "uses `queue`"),
        (pool, "fn f() { g(|| crate::op::submit()); }", "uses `op`"),
        (pool, "use super::super::device::Device;", "uses `device`"),
        (pool, "use crate::prelude::*;", "uses `prelude`"),
        (pool, "use crate::*;", "uses `*`"),
        ("pool/mod.rs", "use super::Buffer;", "uses `memory`"),
        ("event.rs", "mod inner { use super::super::trace; }", "uses `trace`"),
        ("batch/mod.rs", "impl Scheduler { fn f() {} }", "adds methods to `Scheduler`"),
        ("op/mod.rs", "impl Queue { pub(crate) fn f() {} }", "adds methods to `Queue`"),
        ("op/mod.rs", "impl<T> Params for Call<T> {}", "`Params` is a callback"),
        ("planner.rs", "", "`planner` is in no layer"),
    ];
    let clean = sources();
    for (file, code, expected) in planted {
        let found = violations(&[&clean[..], &[File::parse(file.as_ref(), code)]].concat());
        assert!(matches!(&found[..], [only] if only.contains(expected)), "{code}: {found:?}");
    }
}

fn sources() -> Vec<File> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut sources, mut pending) = (Vec::new(), vec![root.clone()]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            sources.push(File::parse(path.strip_prefix(&root).unwrap(), &text));
        }
    }
    sources
}

/// A sentence for each place where `sources` break the rules.
fn violations(sources: &[File]) -> Vec<String> {
    let rank = |module: &str| LAYERS.concat().iter().position(|known| *known == module);
    let (roots, files): (Vec<_>, Vec<_>) = sources.iter().partition(|file| file.module == "lib");
    let reexports = reexports(&roots[0].tokens);
    let defines = |kinds: &[&str]| -> BTreeSet<_> {
        let names = files.iter().flat_map(|file| file.items(kinds).map(move |rest| (file, rest)));
        names.map(|(file, rest)| (rest[0].to_string(), file.module.as_str())).collect()
    };
    let (traits, types) = (defines(&["trait"]), defines(&["struct", "enum", "type"]));

    let (mut found, mut callbacks) = (Vec::new(), BTreeSet::new());
    for file in &files {
        let (path, module) = (file.path.display(), file.module.as_str());
        let Some(own) = rank(module) else {
            found.push(format!("{path}: `{module}` is in no layer"));
            continue;
        };
        for name in &file.names_from_root {
            let used = reexports.get(name).unwrap_or(name);
            if used != "enq_backend" && rank(used).is_none_or(|used| used > own) {
                found.push(format!("{path} uses `{used}`, which is not below `{module}`"));
            }
        }
        for Impl { name, is_trait, has_crate_method } in file.items(&["impl"]).map(Impl::parse) {
            if is_trait {
                let is_ours = traits.iter().any(|(known, _)| *known == name);
                if is_ours && !traits.contains(&(name.clone(), module)) {
                    callbacks.insert(name);
                }
            } else if !types.contains(&(name.clone(), module))
                && (has_crate_method || !EXTENSIBLE.contains(&name.as_str()))
            {
                found.push(format!("{path} adds methods to `{name}`, a type of another module"));
            }
        }
    }
    for name in callbacks.symmetric_difference(&CALLBACKS.map(String::from).into()) {
        found.push(format!("`{name}` is a callback in only one of the code and the list"));
    }
    found
}

#[derive(Clone)]
struct File {
    /// Its path inside `src/`.
    path: PathBuf,
    /// The top-level module that it belongs to.
    module: String,
    names_from_root: Vec<String>,
    tokens: Vec<TokenTree>,
}

impl File {
    fn parse(path: &Path, text: &str) -> Self {
        let module = Path::new(path.iter().next().unwrap()).file_stem().unwrap();
        let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
        let tokens = Vec::from_iter(text.parse::<TokenStream>().unwrap());
        let names_from_root = names_from_root(&tokens, depth);
        Self { path: path.into(), module: module.to_string_lossy().into(), names_from_root, tokens }
    }

    /// For each top-level item of one of these `kinds`, the tokens after its keyword.
    fn items(&self, kinds: &[&str]) -> impl Iterator<Item = &[TokenTree]> {
        // `impl Trait` as a return type starts no item.
        let starts = move |&at: &usize| {
            kinds.iter().any(|kind| is(&self.tokens[at], kind))
                && !(at > 0 && is(&self.tokens[at - 1], ">"))
        };
        (0..self.tokens.len()).filter(starts).map(|at| &self.tokens[at + 1..])
    }
}

struct Impl {
    /// The trait, or the type if the block is an inherent one.
    name: String,
    is_trait: bool,
    has_crate_method: bool,
}

impl Impl {
    /// `tokens` follow the keyword `impl`.
    fn parse(tokens: &[TokenTree]) -> Self {
        let end = tokens.iter().position(|token| braced(token).is_some()).unwrap();
        // The words of the header that are outside angle brackets.
        let (mut words, mut nesting) = (Vec::new(), 0);
        for (at, token) in tokens[..end].iter().enumerate() {
            match token.to_string().as_str() {
                "<" => nesting += 1,
                ">" if !is(&tokens[at - 1], "-") => nesting -= 1,
                "where" => break,
                word if nesting == 0 && matches!(token, TokenTree::Ident(_)) => {
                    words.push(word.to_owned());
                }
                _ => {}
            }
        }
        let keyword = words.iter().position(|word| word == "for");
        let body = braced(&tokens[end]).unwrap();
        let is_crate = |pair: &[TokenTree]| is(&pair[0], "pub") && pair[1].to_string() == "(crate)";
        Self {
            name: words[keyword.unwrap_or(words.len()) - 1].clone(),
            is_trait: keyword.is_some(),
            has_crate_method: body.windows(2).any(is_crate),
        }
    }
}

/// The module or crate that each `pub use` of the root takes its names from.
fn reexports(root: &[TokenTree]) -> BTreeMap<String, String> {
    let starts = (0..root.len()).filter(|&at| is(&root[at], "use"));
    let with_source = |at: usize| {
        let names = first_segments(&root[at + 2..]).into_iter();
        names.map(move |name| (name, root[at + 1].to_string()))
    };
    starts.flat_map(with_source).collect()
}

/// What the paths in `tokens` name in the crate's root, which is `depth` modules up.
fn names_from_root(tokens: &[TokenTree], depth: usize) -> Vec<String> {
    let (mut names, mut supers) = (Vec::new(), 0);
    for (at, token) in tokens.iter().enumerate() {
        if !is(token, ":") {
            supers = if is(token, "super") { supers + 1 } else { 0 };
        }
        if let TokenTree::Group(group) = token {
            let is_module = at >= 2 && is(&tokens[at - 2], "mod");
            let inner = Vec::from_iter(group.stream());
            names.extend(names_from_root(&inner, depth + usize::from(is_module)));
        } else if is(token, "crate") || (is(token, "super") && supers == depth) {
            names.extend(first_segments(&tokens[at + 1..]));
        }
    }
    names
}

/// `a` for `::a::b`, and `a` and `c` for `::{a::b, c}`.
fn first_segments(tokens: &[TokenTree]) -> Vec<String> {
    match tokens {
        [colon, _, next, ..] if is(colon, ":") => {
            let list = braced(next).unwrap_or_else(|| vec![next.clone()]);
            let paths = list.split(|token| is(token, ","));
            paths.filter_map(<[_]>::first).map(TokenTree::to_string).collect()
        }
        _ => Vec::new(),
    }
}

/// The tokens inside `token`, if it is a pair of braces.
fn braced(token: &TokenTree) -> Option<Vec<TokenTree>> {
    match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
            Some(group.stream().into_iter().collect())
        }
        _ => None,
    }
}

/// Whether `token` is this identifier or punctuation mark.
fn is(token: &TokenTree, text: &str) -> bool {
    match token {
        TokenTree::Ident(ident) => ident == text,
        TokenTree::Punct(punct) => text.chars().eq([punct.as_char()]),
        _ => false,
    }
}
