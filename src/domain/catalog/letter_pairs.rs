//! How alike texts are by the pairs of neighbouring letters that they share.

use foldhash::HashMap;

type Pair = [char; 2];

/// Each two letters that stand side by side, sorted. A space marks the ends of a text.
pub(super) struct LetterPairs(Vec<Pair>);

impl LetterPairs {
    pub fn of<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut pairs = Vec::new();
        for text in texts {
            let firsts = [' '].into_iter().chain(text.chars());
            let seconds = text.chars().chain([' ']);
            pairs.extend(firsts.zip(seconds).map(Pair::from));
        }
        pairs.sort_unstable();
        Self(pairs)
    }

    pub fn distinct(mut self) -> Self {
        self.0.dedup();
        self
    }

    pub fn compare(&self, other: &Self) -> Overlap {
        let mut theirs = other.0.iter().peekable();
        let is_shared = |pair: &&Pair| {
            while theirs.next_if(|next| next < pair).is_some() {}
            theirs.next_if_eq(pair).is_some()
        };
        Overlap::new(self.0.iter().filter(is_shared).count(), self.0.len() + other.0.len())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Overlap {
    /// How many pairs both have.
    shared: usize,
    /// The Sørensen–Dice coefficient, from 0 to 100.
    pub likeness: usize,
}

impl Overlap {
    fn new(shared: usize, total: usize) -> Self {
        Self { shared, likeness: (200 * shared).checked_div(total).unwrap_or(0) }
    }
}

/// Compares one text with many, touching only the pairs that they share. No text may have a pair twice.
#[derive(Default)]
pub(super) struct PairIndex {
    /// For each pair, the positions of the texts that have it.
    holders: HashMap<Pair, Vec<usize>>,
    lengths: Vec<usize>,
}

impl PairIndex {
    /// Returns the text's position.
    pub fn add(&mut self, pairs: &LetterPairs) -> usize {
        let position = self.lengths.len();
        self.lengths.push(pairs.0.len());
        for pair in &pairs.0 {
            self.holders.entry(*pair).or_default().push(position);
        }
        position
    }

    /// With each text, by position.
    pub fn compare(&self, pairs: &LetterPairs) -> Vec<Overlap> {
        let mut shared = vec![0; self.lengths.len()];
        for position in pairs.0.iter().filter_map(|pair| self.holders.get(pair)).flatten() {
            shared[*position] += 1;
        }
        let overlap = |(shared, length)| Overlap::new(shared, pairs.0.len() + length);
        shared.into_iter().zip(&self.lengths).map(overlap).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #[test]
        fn the_index_agrees_with_comparing_one_by_one(typed in "[a-dب]{0,8}", names in vec("[a-dب]{0,8}", 0..6)) {
            let pairs_of = |text: &str| LetterPairs::of([text]).distinct();
            let mut index = PairIndex::default();
            for name in &names {
                index.add(&pairs_of(name));
            }
            let one_by_one = Vec::from_iter(names.iter().map(|name| pairs_of(&typed).compare(&pairs_of(name))));
            prop_assert_eq!(index.compare(&pairs_of(&typed)), one_by_one);
        }
    }
}
