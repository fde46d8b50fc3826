//! The two lists that settings consist of, as people type them and as they are stored.

use async_graphql::MaybeUndefined;
use diesel::Queryable;
use indexmap::IndexSet;

use crate::{
    base::{Error, Json, Result, text},
    domain::db::Tx,
    media::corrections::{Rule, RuleInput},
};

const MOST_TERMS: usize = 500;
const LONGEST_TERM: usize = 120;

/// Trimmed, without blanks, and with only the first of each repeat.
pub fn tidy<'a>(terms: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let kept: IndexSet<_> = terms.into_iter().map(|term| term.trim()).filter(|term| !term.is_empty()).collect();
    kept.into_iter().map(str::to_owned).collect()
}

pub fn typed_vocabulary(terms: Vec<String>) -> Result<Json<Vec<String>>> {
    let terms = tidy(&terms);
    if terms.len() > MOST_TERMS {
        return Err(Error::invalid("vocabulary", format!("has more than {MOST_TERMS} terms. Put them in a pack.")));
    }
    terms.iter().try_for_each(|term| text::bounded("vocabulary", term, LONGEST_TERM))?;
    Ok(Json(terms))
}

pub fn typed_corrections(tx: &Tx, rules: Vec<RuleInput>) -> Result<Json<Vec<Rule>>> {
    RuleInput::into_rules("corrections", rules, tx.random()).map(Json)
}

/// The text of the two columns.
#[derive(Queryable)]
pub struct StoredLists {
    pub vocabulary: Option<String>,
    pub corrections: Option<String>,
}

impl StoredLists {
    /// Keeps the texts that cannot be read and that a patch with these fields replaces.
    pub fn unreadable_among(
        self,
        vocabulary: &MaybeUndefined<Vec<String>>,
        corrections: &MaybeUndefined<Vec<RuleInput>>,
    ) -> Self {
        let is_odd_vocabulary = |text: &String| Json::<Vec<String>>::parse_stored(text).is_err();
        let is_odd_corrections = |text: &String| Json::<Vec<Rule>>::parse_stored(text).is_err();
        Self {
            vocabulary: self.vocabulary.filter(|text| !vocabulary.is_undefined() && is_odd_vocabulary(text)),
            corrections: self.corrections.filter(|text| !corrections.is_undefined() && is_odd_corrections(text)),
        }
    }
}
