//! The two lists that settings consist of, as people type them.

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
