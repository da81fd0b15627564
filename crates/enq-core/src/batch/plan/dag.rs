//! The dependences between commands or steps, as a graph whose nodes can be joined.

use super::ops::Use;

/// Builds a [`Dag`] from the accesses of nodes that are given in a valid order.
pub(super) struct DagBuilder {
    /// For each cell, its last writer and those who have read it since.
    cells: Vec<(Option<u32>, Vec<u32>)>,
    last_barrier: Option<u32>,
    predecessors: Vec<Vec<u32>>,
}

/// An acyclic graph. It keeps a topological order, so a search covers only the nodes between two ends.
pub(super) struct Dag {
    /// These may name nodes that have since become a part of others.
    predecessors: Vec<Vec<u32>>,
    /// The node that each has become a part of, or itself.
    parents: Vec<u32>,
    /// The topological order, with a hole for each node that has become a part of another.
    order: Vec<Option<u32>>,
    positions: Vec<usize>,
    /// The number of the last search that reached each node.
    reached_by: Vec<u32>,
    searches: u32,
}

impl DagBuilder {
    pub(super) fn new(cells: usize) -> Self {
        let cells = vec![(None, Vec::new()); cells];
        Self { cells, last_barrier: None, predecessors: Vec::new() }
    }

    pub(super) fn add<'a>(&mut self, is_barrier: bool, uses: impl Iterator<Item = &'a Use>) {
        let node = self.predecessors.len() as u32;
        let mut found = Vec::from_iter(self.last_barrier);
        if is_barrier {
            found.extend(self.last_barrier.unwrap_or(0)..node);
            self.last_barrier = Some(node);
        }
        for access in uses {
            for (writer, readers) in &mut self.cells[access.span.cells()] {
                found.extend(*writer);
                if access.writes {
                    found.append(readers);
                    *writer = Some(node);
                } else if readers.last() != Some(&node) {
                    readers.push(node);
                }
            }
        }
        found.retain(|&other| other != node);
        found.sort_unstable();
        found.dedup();
        self.predecessors.push(found);
    }

    pub(super) fn finish(self) -> Dag {
        let count = self.predecessors.len();
        Dag {
            predecessors: self.predecessors,
            parents: (0..count as u32).collect(),
            order: (0..count as u32).map(Some).collect(),
            positions: (0..count).collect(),
            reached_by: vec![0; count],
            searches: 0,
        }
    }
}

impl Dag {
    /// The node that `node` is a part of.
    pub(super) fn find(&self, mut node: u32) -> u32 {
        while self.parents[node as usize] != node {
            node = self.parents[node as usize];
        }
        node
    }

    /// The nodes, each after those that it depends on.
    pub(super) fn order(&self) -> impl DoubleEndedIterator<Item = u32> {
        self.order.iter().flatten().copied()
    }

    pub(super) fn position(&self, node: u32) -> usize {
        self.positions[node as usize]
    }

    /// The nodes that `node` depends on directly. One may come several times.
    pub(super) fn predecessors(&self, node: u32) -> impl Iterator<Item = u32> {
        self.predecessors[node as usize].iter().map(|&other| self.find(other))
    }

    /// The nodes by the length of the longest path to them. Those of one level are independent.
    pub(super) fn levels_from_start(&self) -> Vec<Vec<u32>> {
        let mut level_of = vec![0; self.parents.len()];
        for node in self.order() {
            let after = self.predecessors(node).map(|other| level_of[other as usize] + 1);
            level_of[node as usize] = after.max().unwrap_or(0);
        }
        self.sort_into(&level_of)
    }

    /// The same by the length of the longest path from them.
    pub(super) fn levels_from_end(&self) -> Vec<Vec<u32>> {
        let mut level_of = vec![0; self.parents.len()];
        for node in self.order().rev() {
            for other in self.predecessors(node) {
                level_of[other as usize] =
                    level_of[other as usize].max(level_of[node as usize] + 1);
            }
        }
        self.sort_into(&level_of)
    }

    fn sort_into(&self, level_of: &[usize]) -> Vec<Vec<u32>> {
        let mut levels: Vec<Vec<u32>> = Vec::new();
        for node in self.order() {
            let level = level_of[node as usize];
            levels.resize(levels.len().max(level + 1), Vec::new());
            levels[level].push(node);
        }
        levels
    }

    /// Whether some third node must run after one of the two and before the other. If none does, the
    /// search has marked all that the later one depends on and that stands between the two.
    pub(super) fn is_anything_between(&mut self, a: u32, b: u32) -> bool {
        let (first, last) = if self.position(a) < self.position(b) { (a, b) } else { (b, a) };
        self.searches += 1;
        let mut stack = vec![last];
        while let Some(node) = stack.pop() {
            for index in 0..self.predecessors[node as usize].len() {
                let other = self.find(self.predecessors[node as usize][index]);
                if other == first && node != last {
                    return true;
                }
                if self.position(other) > self.position(first)
                    && self.reached_by[other as usize] != self.searches
                {
                    self.reached_by[other as usize] = self.searches;
                    stack.push(other);
                }
            }
        }
        false
    }

    /// Makes `part` a part of `whole`, unless that would close a cycle. Returns whether it did.
    pub(super) fn join(&mut self, whole: u32, part: u32) -> bool {
        if self.is_anything_between(whole, part) {
            return false;
        }
        let (a, b) = (self.position(whole), self.position(part));
        let (start, end) = (a.min(b), a.max(b));
        let between = self.order[start + 1..end].iter().flatten().copied();
        let (mut nodes, later): (Vec<u32>, Vec<u32>) =
            between.partition(|&node| self.reached_by[node as usize] == self.searches);
        nodes.push(whole);
        nodes.extend(later);
        // The holes go to the front, where the next searches do not meet them again.
        self.order[start..=end].fill(None);
        for (position, node) in (end + 1 - nodes.len()..).zip(nodes) {
            self.order[position] = Some(node);
            self.positions[node as usize] = position;
        }

        self.parents[part as usize] = whole;
        let mut joined: Vec<u32> =
            self.predecessors(whole).chain(self.predecessors(part)).collect();
        joined.retain(|&other| other != whole);
        joined.sort_unstable();
        joined.dedup();
        self.predecessors[whole as usize] = joined;
        true
    }
}
