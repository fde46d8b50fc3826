//! What people type into sidecars, manifests and rules: the YAML that is accepted, and the characters.

use serde_json::{Map, Value};
use serde_saphyr::{DuplicateKeyPolicy, MergeKeyPolicy, NonFiniteFloatPolicy, UserMessageFormatter};
use unicode_general_category::{GeneralCategory, get_general_category};

const DEPTH: usize = 32;

/// How large a document may be once its aliases are expanded.
pub struct ExpansionLimits {
    pub nodes: usize,
    pub bytes: usize,
}

/// Reads a YAML mapping. The error completes a sentence about the file, and quotes none of its values.
pub fn mapping(bytes: &[u8], most: ExpansionLimits) -> Result<Map<String, Value>, String> {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or("is not UTF-8 text. Save it as UTF-8.")?;
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: DEPTH,
            max_nodes: most.nodes,
            max_total_scalar_bytes: most.bytes,
        },
        duplicate_keys: DuplicateKeyPolicy::Error,
        merge_keys: MergeKeyPolicy::Error,
        // `no` and `on` are words.
        strict_booleans: true,
        // Chapters are written `010`, and that is not eight.
        leading_zero_numbers_as_strings: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    match serde_saphyr::from_str_with_options(text, options) {
        Ok(Value::Object(mapping)) => Ok(mapping),
        Ok(Value::Null) => Ok(Map::new()),
        Ok(_) => Err("is not a mapping. Write lines of the form `key: value`.".to_owned()),
        Err(cause) => Err(format!("cannot be read as YAML: {}.", cause.render_with_formatter(&UserMessageFormatter))),
    }
}

/// Refuses text that is blank, too long, or holds a character that cannot be seen and that `also_allowed` lacks.
/// The error completes a sentence about the text.
pub fn check_text(text: &str, longest: usize, also_allowed: &[char]) -> Result<(), String> {
    if text.trim().is_empty() {
        return Err("is blank. Give it a value.".to_owned());
    }
    if text.chars().nth(longest).is_some() {
        return Err(format!("is longer than {longest} characters. Shorten it."));
    }
    match text.chars().find(|letter| is_hidden(*letter) && !also_allowed.contains(letter)) {
        Some(letter) => Err(format!("holds the control character U+{:04X}. Remove it.", u32::from(letter))),
        None => Ok(()),
    }
}

/// Writes Arabic-Indic and Persian digits as 0 to 9, and leaves the rest as it is.
pub fn ascii_digits(text: &str) -> String {
    let from_zero = |digit: char, zero: char| char::from_digit(u32::from(digit) - u32::from(zero), 10).unwrap_or(digit);
    let to_ascii = |letter| match letter {
        '\u{660}'..='\u{669}' => from_zero(letter, '\u{660}'),
        '\u{6f0}'..='\u{6f9}' => from_zero(letter, '\u{6f0}'),
        _ => letter,
    };
    text.chars().map(to_ascii).collect()
}

fn is_hidden(letter: char) -> bool {
    let arabic_needs_it = matches!(letter, '\u{200c}'..='\u{200f}' | '\u{61c}' | '\u{600}'..='\u{605}' | '\u{6dd}');
    !arabic_needs_it && matches!(get_general_category(letter), GeneralCategory::Control | GeneralCategory::Format)
}
