//! The `search` of a filter, matched against a reciter's names.

use std::sync::OnceLock;

use super::Reciter;
use crate::base::{Result, name_form, search_form, text};

/// One reciter's names in [`name_form`], kept from the first search that reads them.
#[derive(Default)]
pub(super) struct FoldedNames(OnceLock<Vec<String>>);

pub(super) enum NameSearch {
    Everyone,
    /// A name must hold the words of one of these spellings in order, with anything or nothing between them.
    Spellings(Vec<Vec<String>>),
    /// A search for nothing but hyphens or apostrophes, which therefore count.
    Separators(String),
}

impl NameSearch {
    pub fn new(search: Option<&str>) -> Result<Self> {
        let Some(search) = text::optional("search", search, text::NAME)? else {
            return Ok(Self::Everyone);
        };
        let words: Vec<_> = search.split_whitespace().map(name_form).filter(|word| !word.is_empty()).collect();
        if words.is_empty() {
            return Ok(Self::Separators(search_form(&search)));
        }
        let undoubled = words.iter().map(|word| undouble(word)).collect();
        Ok(Self::Spellings(distinct(vec![words, undoubled])))
    }

    /// `folded` must be this reciter's.
    pub fn finds(&self, reciter: &Reciter, folded: &FoldedNames) -> bool {
        match self {
            Self::Everyone => true,
            Self::Spellings(spellings) => {
                let names = folded.0.get_or_init(|| reciter.names().flat_map(spellings_of).collect());
                names.iter().any(|name| spellings.iter().any(|words| holds_in_order(name, words)))
            }
            Self::Separators(separators) => reciter.names().any(|name| search_form(name).contains(separators)),
        }
    }
}

fn spellings_of(name: &str) -> Vec<String> {
    let folded = name_form(name);
    let within_words = name.split_whitespace().map(|word| undouble(&name_form(word))).collect();
    let across_words = undouble(&folded);
    distinct(vec![folded, within_words, across_words])
}

/// People write one waw or two in داود, and a hamza's seat makes a second in رؤوف. The same goes for yeh. The spelling
/// as it was is searched too, since the two letters may belong to two words.
fn undouble(folded: &str) -> String {
    folded.replace("وو", "و").replace("يي", "ي")
}

fn distinct<T: PartialEq>(mut spellings: Vec<T>) -> Vec<T> {
    spellings.dedup();
    spellings
}

fn holds_in_order(name: &str, words: &[String]) -> bool {
    words.iter().try_fold(name, |rest, word| Some(rest.split_once(word.as_str())?.1)).is_some()
}
