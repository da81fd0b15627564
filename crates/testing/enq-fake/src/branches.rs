//! The dependences between a graph's nodes, and the orders in which they let the nodes run.

/// For each node, the earlier ones that it follows directly.
#[derive(Clone, Default)]
pub(crate) struct Dependences(Vec<Vec<usize>>);

impl Dependences {
    pub(crate) fn push(&mut self, predecessors: Vec<usize>) {
        self.0.push(predecessors);
    }

    /// The nodes that `node` follows directly.
    pub(crate) fn of(&self, node: usize) -> &[usize] {
        &self.0[node]
    }

    /// Whether each node follows the one before it.
    pub(crate) fn is_chain(&self) -> bool {
        self.0.iter().enumerate().skip(1).all(|(node, own)| own.contains(&(node - 1)))
    }

    /// For each node, whether it follows each other one, directly or not.
    pub(crate) fn closure(&self) -> Vec<Vec<bool>> {
        let mut closure: Vec<Vec<bool>> = Vec::new();
        for predecessors in &self.0 {
            let follows =
                |other| predecessors.iter().any(|&own| own == other || closure[own][other]);
            closure.push((0..self.0.len()).map(follows).collect());
        }
        closure
    }

    /// An order in which each node comes after its predecessors. Of the nodes that are ready, an even
    /// `seed` always takes the one that was captured last, and an odd one draws among them.
    pub(crate) fn order(&self, seed: u64) -> Vec<usize> {
        let mut successors = vec![Vec::new(); self.0.len()];
        for (node, predecessors) in self.0.iter().enumerate() {
            predecessors.iter().for_each(|&earlier| successors[earlier].push(node));
        }
        let mut missing: Vec<_> = self.0.iter().map(Vec::len).collect();
        let mut ready: Vec<_> = (0..self.0.len()).filter(|&node| missing[node] == 0).collect();
        let (mut order, mut state) = (Vec::new(), seed);
        while !ready.is_empty() {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            // The highest bits are the most random ones.
            let drawn = (((state >> 32) * ready.len() as u64) >> 32) as usize;
            ready.sort_unstable();
            let node = ready.remove(if seed.is_multiple_of(2) { ready.len() - 1 } else { drawn });
            for &next in &successors[node] {
                missing[next] -= 1;
                ready.extend((missing[next] == 0).then_some(next));
            }
            order.push(node);
        }
        order
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::Dependences;

    #[test]
    fn seeds_give_every_order_of_a_diamond_and_no_other() {
        // One arm has the nodes 1 and 2, and the other has 3.
        let diamond = Dependences(vec![vec![], vec![0], vec![1], vec![0], vec![2, 3]]);
        assert_eq!(diamond.order(0), [0, 3, 1, 2, 4]);
        let orders: BTreeSet<_> = (0..64).map(|seed| diamond.order(seed)).collect();
        assert_eq!(Vec::from_iter(orders), [[0, 1, 2, 3, 4], [0, 1, 3, 2, 4], [0, 3, 1, 2, 4]]);
    }
}
