//! The `search` of a filter, matched against a reciter's names.

use std::sync::OnceLock;

use super::Reciter;
use crate::base::{Result, name_form, search_form, text};

/// One reciter's names in [`name_form`], kept from the first search that reads them.
#[derive(Default)]
pub(super) struct FoldedNames(OnceLock<Vec<String>>);

pub(super) enum NameSearch {
    Everyone,
    /// A name must hold these in this order, with anything or nothing between them.
    Words(Vec<String>),
    /// A search for nothing but hyphens or apostrophes, which therefore count.
    Separators(String),
}

impl NameSearch {
    pub fn new(search: Option<&str>) -> Result<Self> {
        let Some(search) = text::optional("search", search, text::NAME)? else {
            return Ok(Self::Everyone);
        };
        let words: Vec<_> = search.split_whitespace().map(name_form).filter(|word| !word.is_empty()).collect();
        Ok(if words.is_empty() { Self::Separators(search_form(&search)) } else { Self::Words(words) })
    }

    /// `folded` must be this reciter's.
    pub fn finds(&self, reciter: &Reciter, folded: &FoldedNames) -> bool {
        match self {
            Self::Everyone => true,
            Self::Words(words) => {
                let names = folded.0.get_or_init(|| reciter.names().map(name_form).collect());
                names.iter().any(|name| holds_in_order(name, words))
            }
            Self::Separators(separators) => reciter.names().any(|name| search_form(name).contains(separators)),
        }
    }
}

fn holds_in_order(name: &str, words: &[String]) -> bool {
    words.iter().try_fold(name, |rest, word| Some(rest.split_once(word.as_str())?.1)).is_some()
}
