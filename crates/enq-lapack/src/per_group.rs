//! What a routine returns for several groups.

use std::ops::Deref;

/// One result for each group, in their order. It is a slice of them.
#[derive(Debug)]
#[must_use = "a matrix that failed shows only in its group's status"]
pub struct PerGroup<T>(Vec<T>);

impl<T> Deref for PerGroup<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> FromIterator<T> for PerGroup<T> {
    fn from_iter<I: IntoIterator<Item = T>>(results: I) -> Self {
        Self(results.into_iter().collect())
    }
}

impl<T> IntoIterator for PerGroup<T> {
    type Item = T;
    type IntoIter = std::vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a, T> IntoIterator for &'a PerGroup<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}
