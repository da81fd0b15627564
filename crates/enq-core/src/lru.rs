//! A small map that evicts its least recently used entry when it is full.

pub(crate) struct LruCache<T> {
    capacity: usize,
    /// The keys are stored apart from the values, so that a search reads few cache lines.
    keys: Vec<u64>,
    /// Each value, with the `clock` of its last use.
    values: Vec<(u64, T)>,
    clock: u64,
}

impl<T> LruCache<T> {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { capacity, keys: Vec::new(), values: Vec::new(), clock: 0 }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Finds the value of `key`, and marks it as the most recently used.
    pub(crate) fn get(&mut self, key: u64) -> Option<&mut T> {
        let index = self.position(key)?;
        let (used, value) = &mut self.values[index];
        self.clock += 1;
        *used = self.clock;
        Some(value)
    }

    /// Returns the value that was displaced, if any: the old value of `key`, or the least recently
    /// used.
    pub(crate) fn insert(&mut self, key: u64, value: T) -> Option<T> {
        let oldest = || (0..self.values.len()).min_by_key(|&index| self.values[index].0);
        let full = self.keys.len() >= self.capacity;
        let index = self.position(key).or_else(|| full.then(oldest).flatten());
        let displaced = index.map(|index| self.take(index));
        self.clock += 1;
        self.keys.push(key);
        self.values.push((self.clock, value));
        displaced
    }

    pub(crate) fn remove(&mut self, key: u64) -> Option<T> {
        self.position(key).map(|index| self.take(index))
    }

    fn position(&self, key: u64) -> Option<usize> {
        self.keys.iter().position(|&own| own == key)
    }

    fn take(&mut self, index: usize) -> T {
        self.keys.swap_remove(index);
        self.values.swap_remove(index).1
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::LruCache;

    #[test]
    fn what_was_used_longest_ago_makes_room() {
        let mut cache = LruCache::new(2);
        assert_eq!([cache.insert(1, 'a'), cache.insert(2, 'b')], [None, None]);
        assert_eq!(cache.get(1), Some(&mut 'a'));
        assert_eq!(cache.insert(3, 'c'), Some('b'));
        assert_eq!(cache.insert(3, 'd'), Some('c'));
        assert_eq!([cache.remove(1), cache.remove(2)], [Some('a'), None]);
    }
}
