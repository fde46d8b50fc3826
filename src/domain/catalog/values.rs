//! The rules for catalogue values. Each returns the value as it is stored.

use crate::base::{Error, Result, Timestamp, text};

const FIRST_GREGORIAN_YEAR: i32 = 1885;
/// The Hijri year in which 1885 began.
const FIRST_HIJRI_YEAR: i32 = 1302;
const LONGEST_NOTES: usize = 500;

pub fn slug(field: &str, text: &str) -> Result<String> {
    slug_with(field, text, "_", "and underscores")
}

pub fn source_slug(field: &str, text: &str) -> Result<String> {
    slug_with(field, text, "_-", "underscores and hyphens")
}

fn slug_with(field: &str, text: &str, marks: &str, marks_in_words: &str) -> Result<String> {
    let allowed = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || marks.contains(letter);
    let starts_well = text.starts_with(|letter: char| letter.is_ascii_lowercase());
    if (2..=80).contains(&text.len()) && starts_well && text.chars().all(allowed) {
        return Ok(text.to_owned());
    }
    let problem =
        format!("is malformed. Use 2 to 80 lowercase letters, digits, {marks_in_words}, starting with a letter.");
    Err(Error::invalid(field, problem))
}

pub fn taken(noun: &str, slug: &str) -> Error {
    let message = format!("`slug` \"{slug}\" already names a {noun}. Choose another slug, or use that {noun}.");
    Error::conflict("ALREADY_EXISTS", message).with("field", "slug")
}

pub fn name(field: &str, text: &str) -> Result<String> {
    text::required(field, text, text::NAME)
}

pub fn name_ar(text: Option<String>) -> Result<Option<String>> {
    text::as_typed("nameAr", text.as_deref(), text::NAME)
}

pub fn notes(text: Option<String>) -> Result<Option<String>> {
    text::optional("notes", text.as_deref(), LONGEST_NOTES)
}

pub fn country(text: Option<String>) -> Result<Option<String>> {
    match text::optional("country", text.as_deref(), text::NAME)? {
        Some(code) if code.len() != 2 || !code.bytes().all(|letter| letter.is_ascii_alphabetic()) => {
            Err(Error::invalid("country", "is not a country code. Use two letters, such as EG, or null."))
        }
        code => Ok(code.map(|code| code.to_ascii_uppercase())),
    }
}

/// The one rule for years, in the catalogue and in requests: from 1885 until now, in either calendar.
pub fn recording_year(year: Option<i32>, now: Timestamp) -> Result<Option<i32>> {
    let gregorian = i32::from(now.civil().year());
    // 33 lunar years pass in 32 solar ones. This is the later of the two that overlap the current year.
    let hijri = (gregorian - 622) * 33 / 32 + 1;
    let fits = |year| (FIRST_GREGORIAN_YEAR..=gregorian).contains(&year) || (FIRST_HIJRI_YEAR..=hijri).contains(&year);
    if year.is_none_or(fits) {
        return Ok(year);
    }
    Err(Error::invalid(
        "recordingYear",
        format!(
            "is out of range. Use {FIRST_GREGORIAN_YEAR} to {gregorian}, or the Hijri {FIRST_HIJRI_YEAR} to {hijri}."
        ),
    ))
}

pub fn at_least(field: &str, least: i32, number: Option<i32>) -> Result<Option<i32>> {
    match number {
        Some(number) if number < least => Err(Error::invalid(field, format!("is too low. Use {least} or more."))),
        fits => Ok(fits),
    }
}

pub fn audio_channels(count: Option<i32>) -> Result<Option<i32>> {
    match count {
        None | Some(1 | 2) => Ok(count),
        Some(_) => Err(Error::invalid("channels", "is out of range. Use 1 for mono, 2 for stereo, or null.")),
    }
}
