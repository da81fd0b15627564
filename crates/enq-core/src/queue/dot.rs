//! The commands of a batch, their dependencies and their plans, for Graphviz.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use crate::BatchCause;
use crate::fusion::{Outcome, Outline, OutlinedStep, Role};
use crate::label::Label;
use crate::trace::Id;

/// The commands of a batch. `Display` prints them as DOT.
#[derive(Default)]
pub(super) struct DotGraph {
    nodes: Vec<Node>,
    /// The plans of its runs, by their first commands.
    plans: BTreeMap<Id, Arc<Outline>>,
}

struct Node {
    id: Id,
    label: Label,
    sources: Vec<Id>,
    /// Why the command cannot be part of a graph, if it cannot.
    split_cause: Option<BatchCause>,
}

impl DotGraph {
    pub(super) fn add(
        &mut self,
        id: Id,
        label: &Label,
        sources: &[Id],
        split_cause: Option<BatchCause>,
    ) {
        self.nodes.push(Node { id, label: label.clone(), sources: sources.into(), split_cause });
    }

    pub(super) fn add_plan(&mut self, first: Id, outline: Arc<Outline>) {
        self.plans.insert(first, outline);
    }

    /// What a plan has made of a command, and the first command of that plan.
    fn outcome(&self, id: Id) -> Option<(Id, &Outcome)> {
        let (&first, outline) = self.plans.range(Id(id.0, 0)..=id).next_back()?;
        Some((first, outline.commands.get((id.1 - first.1) as usize)?))
    }

    /// The lines of a command's box after its name, and the style of the box.
    fn remarks(&self, node: &Node, positions: &BTreeMap<Id, usize>) -> (Vec<String>, &'static str) {
        if let Some(cause) = &node.split_cause {
            return (vec![cause.to_string()], ", style=dashed");
        }
        let Some((first, outcome)) = self.outcome(node.id) else { return (Vec::new(), "") };
        let reason = outcome.not_fused.and_then(|(previous, cause)| {
            let previous = positions.get(&nth(first, previous))?;
            Some(format!("not fused with {previous}: {cause}"))
        });
        let lines = [outcome.to_string()].into_iter().chain(reason).collect();
        (lines, if outcome.step.is_some() { "" } else { ", style=dotted" })
    }
}

/// The command at `index` of the run that starts with `first`.
fn nth(first: Id, index: u32) -> Id {
    Id(first.0, first.1 + u64::from(index))
}

impl Display for DotGraph {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "digraph batch {{\n  node [shape=box];")?;
        let positions: BTreeMap<_, _> = self.nodes.iter().map(|node| node.id).zip(1..).collect();
        for (position, node @ Node { id, label, sources, .. }) in (1..).zip(&self.nodes) {
            let (remarks, style) = self.remarks(node, &positions);
            let lines = [format!("{position}: {label}")].into_iter().chain(remarks);
            let text = Vec::from_iter(lines.map(|line| escape(&line))).join(r"\n");
            writeln!(f, r#"  "{id}" [label="{text}"{style}];"#)?;
            for source in sources.iter().filter(|source| positions.contains_key(source)) {
                writeln!(f, r#"  "{source}" -> "{id}";"#)?;
            }
        }
        for (&first, outline) in &self.plans {
            for (number, OutlinedStep { members, launches, branch }) in (1..).zip(&outline.steps) {
                let own = members.iter().filter(|(_, role)| *role != Role::Recomputed);
                let ids = own.map(|&(command, _)| nth(first, command));
                let drawn = ids.filter(|id| positions.contains_key(id));
                let ids: String = drawn.map(|id| format!(r#" "{id}";"#)).collect();
                if ids.is_empty() || (members.len() == 1 && *branch == 0) {
                    continue;
                }
                write!(f, r#"  subgraph "cluster {first} {number}" {{ label="step {number}"#)?;
                if *launches > 1 {
                    write!(f, ", {launches} launches merged")?;
                }
                if *branch > 0 {
                    write!(f, ", on branch {branch}")?;
                }
                writeln!(f, r#"";{ids} }}"#)?;
            }
        }
        writeln!(f, "}}")
    }
}

/// Graphviz gives backslashes and entities a meaning even inside quotes, and has no form for most
/// control characters, which are shown as Rust writes them.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '"' | '\\' => escaped.extend(['\\', character]),
            '&' => escaped.push_str("&amp;"),
            _ if character.is_control() => {
                escaped.push('\\');
                escaped.extend(character.escape_debug());
            }
            _ => escaped.push(character),
        }
    }
    escaped
}
