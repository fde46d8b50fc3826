//! The reciters whom a text probably means: for a search box, and to warn of a duplicate.

use std::cmp::Reverse;

use diesel::prelude::*;
use foldhash::HashMap;

use super::{
    Reciter,
    letter_pairs::{Overlap, PairIndex},
    reciters::visible,
    roster::Roster,
    spelling::{Likeness, Spelling},
};
use crate::{
    base::{Result, name_form, text},
    domain::db::{Read, schema::reciters},
};

/// How many names are compared closely, and so the most that can be suggested.
const SHORTLIST: usize = 50;
/// Words that are no name come to as much as 60.
const LEAST_LIKENESS: Likeness = 61;

struct Name {
    letters: String,
    spelling: Spelling,
}

impl Name {
    fn new(text: &str) -> Self {
        Self { letters: name_form(text), spelling: Spelling::new(text) }
    }
}

/// Every reciter's names, whoever may see them. It is apart from the roster, so only a change to a reciter makes it
/// load again.
#[derive(Default)]
struct NameIndex {
    /// Each name comes with its position in `pairs`.
    by_slug: HashMap<String, Vec<(usize, Name)>>,
    pairs: PairIndex,
}

impl NameIndex {
    fn load(read: &mut Read) -> Result<Self> {
        let mut index = Self::default();
        for reciter in read.all::<Reciter>(reciters::table.select(Reciter::as_select()))? {
            let add = |name: Name| (index.pairs.add(&name.spelling.letter_pairs()), name);
            let names = reciter.names().map(Name::new).map(add).collect();
            index.by_slug.insert(reciter.slug, names);
        }
        Ok(index)
    }
}

/// One name of one reciter, beside what was typed.
struct Candidate<'a> {
    reciter: &'a Reciter,
    name: &'a Name,
    holds_text: bool,
    overlap: Overlap,
}

impl<'a> Candidate<'a> {
    /// By whichever of their names is nearer.
    fn closest(typed: &Name, reciter: &'a Reciter, index: &'a NameIndex, overlaps: &[Overlap]) -> Option<Self> {
        let compare = |(position, name): &'a (usize, Name)| Self {
            reciter,
            name,
            holds_text: name.letters.contains(&typed.letters),
            overlap: overlaps[*position],
        };
        index.by_slug.get(&reciter.slug)?.iter().map(compare).min_by_key(Self::rough_rank)
    }

    /// Lowest for the best.
    fn rough_rank(&self) -> (Reverse<(bool, Overlap)>, &'a str) {
        (Reverse((self.holds_text, self.overlap)), &self.reciter.slug)
    }
}

/// Up to `most` reciters that the viewer may see, best first.
pub fn suggest_reciters(read: &mut Read, typed: &str, most: usize) -> Result<Vec<Reciter>> {
    text::bounded("text", typed.trim(), text::NAME)?;
    let typed = Name::new(typed);
    if typed.letters.is_empty() {
        return Ok(Vec::new());
    }
    let roster = read.memo(Roster::load_unchecked)?;
    let index = read.memo(NameIndex::load)?;
    let overlaps = index.pairs.compare(&typed.spelling.letter_pairs());

    // Hidden reciters are left out first, or they would show by taking places on the shortlist.
    let closer_name = |reciter| Candidate::closest(&typed, reciter, &index, &overlaps);
    let mut shortlist: Vec<_> = roster.visible_reciters(read).filter_map(closer_name).collect();
    if shortlist.len() > SHORTLIST {
        shortlist.select_nth_unstable_by_key(SHORTLIST, Candidate::rough_rank);
        shortlist.truncate(SHORTLIST);
    }

    let mut ranked = Vec::new();
    for candidate in shortlist {
        let likeness = typed.spelling.likeness_to_part_of(&candidate.name.spelling);
        if candidate.holds_text || likeness >= LEAST_LIKENESS {
            ranked.push(((candidate.holds_text, likeness, candidate.overlap.likeness), candidate.reciter));
        }
    }
    ranked.sort_by_key(|(rank, reciter)| (Reverse(*rank), &reciter.slug));
    Ok(ranked.into_iter().take(most).map(|(_, reciter)| reciter.clone()).collect())
}

/// The reciters that the viewer may see who have one of these names in some spelling, by slug.
pub(in crate::domain) fn reciters_named_like(read: &mut Read, names: &[&str]) -> Result<Vec<Reciter>> {
    let spellings: Vec<_> = names.iter().map(|name| Spelling::new(name)).collect();
    let is_among_them = |known: Spelling| spellings.iter().any(|spelling| spelling.is_same_name_as(&known));
    let query = visible(read).order(reciters::reciter_id).select(Reciter::as_select());
    let mut found: Vec<Reciter> = read.all(query)?;
    found.retain(|reciter| reciter.names().map(Spelling::new).any(is_among_them));
    Ok(found)
}
