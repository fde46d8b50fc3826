//! Checks on text that people type. Lengths count characters, not bytes.

use super::{Error, Result};

/// The longest name, label or search.
pub const NAME: usize = 200;
pub const URL: usize = 2048;
const LONGEST_REASON: usize = 1000;
const SHORTEST_REASON: usize = 10;

/// Refuses text that is too long, or that other programs would cut short at a NUL.
pub fn bounded(field: &str, text: &str, max: usize) -> Result<()> {
    if text.chars().nth(max).is_some() {
        return Err(Error::invalid(field, format!("is longer than {max} characters. Shorten it.")));
    }
    if text.contains('\0') {
        return Err(Error::invalid(field, "holds a NUL character. Remove it."));
    }
    Ok(())
}

/// Trimmed, and not blank.
pub fn required(field: &str, text: &str, max: usize) -> Result<String> {
    optional(field, Some(text), max)?.ok_or_else(|| Error::invalid(field, "is blank. Give it a value."))
}

/// Trimmed. Blank counts as absent.
pub fn optional(field: &str, text: Option<&str>, max: usize) -> Result<Option<String>> {
    as_typed(field, text.map(str::trim), max)
}

/// Untouched, except that blank counts as absent.
pub fn as_typed(field: &str, text: Option<&str>, max: usize) -> Result<Option<String>> {
    let text = text.filter(|text| !text.trim().is_empty());
    text.map(|text| bounded(field, text, max).map(|()| text.to_owned())).transpose()
}

pub fn optional_reason(text: Option<&str>) -> Result<Option<String>> {
    optional("reason", text, LONGEST_REASON)
}

pub fn required_reason(text: &str) -> Result<String> {
    optional_reason(Some(text))?.filter(|reason| reason.chars().count() >= SHORTEST_REASON).ok_or_else(|| {
        Error::invalid("reason", format!("is shorter than {SHORTEST_REASON} characters. Say why in a few words."))
    })
}

pub fn web_address(field: &str, text: Option<&str>) -> Result<Option<String>> {
    let is_web = |text: &str| url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    match optional(field, text, URL)? {
        Some(text) if !is_web(&text) => Err(Error::invalid(field, "is not a web address. Start it with https://.")),
        checked => Ok(checked),
    }
}

/// Refuses a value that is too long as JSON text.
pub fn bounded_json(field: &str, value: &impl serde::Serialize, max: usize) -> Result<()> {
    bounded(field, &serde_json::to_string(value)?, max)
}

/// A stored enum's value as clients spell it.
pub fn in_schema(value: impl std::fmt::Display) -> String {
    value.to_string().to_uppercase()
}

/// A caller's text, quoted and cut short, for use in a message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(100) {
        Some((end, _)) => format!("\"{}…\"", &text[..end]),
        None => format!("\"{text}\""),
    }
}
