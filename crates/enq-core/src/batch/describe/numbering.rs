//! Replaces sizes and addresses with small numbers that keep only how they compare.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hash, Hasher};
use std::ops::Range;

use crate::batch::plan::program::Region;

/// A quick hasher for keys that are made of numbers, and that nobody chooses to collide.
#[derive(Default)]
pub(crate) struct WordHasher(u64);

impl Hasher for WordHasher {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        words.iter().for_each(|&word| self.write_u64(u64::from_le_bytes(word)));
        if !rest.is_empty() {
            self.write_u64(rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)));
        }
    }

    #[inline(always)]
    fn write_u32(&mut self, word: u32) {
        self.write_u64(word.into());
    }

    #[inline(always)]
    fn write_u64(&mut self, word: u64) {
        self.0 = (self.0.rotate_left(23) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    }

    /// A product's high bits are the well mixed ones, and a table uses the low ones.
    #[inline]
    fn finish(&self) -> u64 {
        self.0.rotate_left(26)
    }
}

/// Numbers values in the order in which they first occur.
pub(super) struct Numbering<K> {
    numbers: HashMap<K, u32, BuildHasherDefault<WordHasher>>,
    /// The last values that were looked up, which neighbouring commands mostly share.
    recent: [Option<(K, u32)>; 2],
}

impl<K> Default for Numbering<K> {
    fn default() -> Self {
        Self { numbers: HashMap::default(), recent: [None, None] }
    }
}

impl<K: Copy + Eq + Hash> Numbering<K> {
    #[inline]
    pub(super) fn of(&mut self, value: K) -> u32 {
        let recent = self.recent.iter().flatten().find(|(own, _)| *own == value);
        recent.map(|&(_, number)| number).unwrap_or_else(|| self.look_up(value))
    }

    fn look_up(&mut self, value: K) -> u32 {
        let next = self.numbers.len() as u32;
        let number = *self.numbers.entry(value).or_insert(next);
        self.recent = [Some((value, number)), self.recent[0]];
        number
    }

    pub(super) fn clear(&mut self) {
        self.numbers.clear();
        self.recent = [None; 2];
    }
}

/// Turns ranges of addresses into [`Region`]s.
///
/// Clusters are numbered by first occurrence and not by address, so a batch whose buffers swap roles
/// keeps its regions.
#[derive(Default)]
pub(super) struct Regions {
    numbering: Numbering<(usize, usize)>,
    /// The distinct ranges, each with its number.
    ranges: Vec<(usize, usize, u32)>,
    /// The region of each distinct range, once they are resolved.
    regions: Vec<Region>,
    ends: Vec<usize>,
}

impl Regions {
    pub(super) fn clear(&mut self) {
        self.numbering.clear();
        self.ranges.clear();
    }

    /// Adds addresses, at least one. Returns what stands for their region until all are known.
    pub(super) fn add(&mut self, Range { start, end }: Range<usize>) -> Region {
        let number = self.numbering.of((start, end));
        if number as usize == self.ranges.len() {
            self.ranges.push((start, end, number));
        }
        Region { cluster: number, start: 0, end: 0 }
    }

    /// Replaces each result of [`Regions::add`] with its region. They come in the order of adding.
    pub(super) fn resolve<'a>(&mut self, added: impl Iterator<Item = &'a mut Region>) {
        let Self { ranges, regions, ends, .. } = self;
        ranges.sort_unstable();
        regions.clear();
        regions.resize(ranges.len(), Region { cluster: 0, start: 0, end: 0 });
        let mut rest = &ranges[..];
        while let Some(&(_, mut reach, _)) = rest.first() {
            let overlaps = |&&(start, end, _): &&(usize, usize, u32)| {
                start < reach && {
                    reach = reach.max(end);
                    true
                }
            };
            let cluster;
            (cluster, rest) = rest.split_at(rest.iter().take_while(overlaps).count().max(1));
            ends.clear();
            ends.extend(cluster.iter().flat_map(|&(start, end, _)| [start, end]));
            ends.sort_unstable();
            ends.dedup();
            let rank = |address| ends.partition_point(|&end| end < address) as u32;
            let first = cluster.iter().map(|&(.., number)| number).min().unwrap_or(0);
            for &(start, end, number) in cluster {
                regions[number as usize] =
                    Region { cluster: first, start: rank(start), end: rank(end) };
            }
        }
        // Each cluster has the number of its first range so far. This closes the gaps between those.
        let mut clusters = 0;
        for number in 0..regions.len() {
            let first = regions[number].cluster as usize;
            regions[number].cluster =
                if first == number { clusters } else { regions[first].cluster };
            clusters += u32::from(first == number);
        }
        added.for_each(|region| *region = regions[region.cluster as usize]);
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    fn regions(ranges: &[Range<usize>]) -> Vec<(u32, u32, u32)> {
        let mut regions = Regions::default();
        let mut added: Vec<_> = ranges.iter().map(|range| regions.add(range.clone())).collect();
        regions.resolve(added.iter_mut());
        added.into_iter().map(|Region { cluster, start, end }| (cluster, start, end)).collect()
    }

    #[test]
    fn buffers_that_swap_roles_keep_their_regions() {
        let expected = [(0, 0, 1), (1, 0, 1), (0, 0, 1)];
        assert_eq!(regions(&[0..8, 8..16, 0..8]), expected);
        assert_eq!(regions(&[8..16, 0..8, 8..16]), expected);
    }

    #[test]
    fn regions_overlap_and_contain_each_other_as_their_addresses_do() {
        let all: Vec<_> =
            (0..6).flat_map(|start| (start + 1..7).map(move |end| start..end)).collect();
        let n = all.len();
        for case in 0..n.pow(3) {
            let ranges = [case % n, case / n % n, case / n / n].map(|index| all[index].clone());
            let found = regions(&ranges);
            for (a, b) in (0..9).map(|pair| (pair / 3, pair % 3)) {
                let ((x, y), (r, s)) = ((&ranges[a], &ranges[b]), (found[a], found[b]));
                assert_eq!(
                    x.start < y.end && y.start < x.end,
                    r.0 == s.0 && r.1 < s.2 && s.1 < r.2
                );
                assert_eq!(
                    x.start <= y.start && y.end <= x.end,
                    r.0 == s.0 && r.1 <= s.1 && s.2 <= r.2
                );
                assert!(r.0 as usize <= a, "{ranges:?}: {found:?}");
            }
        }
    }
}
