//! One file of the stores. It is parsed a record at a time, so that a fault hides no other and
//! each can be given its line.

use std::{
    cell::RefCell,
    collections::HashSet,
    fmt::{self, Display},
    str::Utf8Error,
};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

use super::records::{Record, Rules};
use crate::base::{Timestamp, text::excerpt};

/// What is wrong with the stores, each entry naming its place.
#[derive(Default)]
pub struct Faults(RefCell<Vec<String>>);

impl Faults {
    pub fn into_list(self) -> Vec<String> {
        self.0.into_inner()
    }
}

pub struct File<'a> {
    name: &'a str,
    pub text: &'a str,
    line_starts: Vec<usize>,
    faults: &'a Faults,
}

/// The records of a list that could be read, each with its text.
pub struct List<'a, T> {
    pub records: Vec<(T, &'a str)>,
    /// Those of unreadable records too, so that what refers to one is not also a fault.
    pub keys: HashSet<String>,
}

impl<T> List<'_, T> {
    pub fn into_records(self) -> Vec<T> {
        self.records.into_iter().map(|(record, _)| record).collect()
    }
}

impl<'a> File<'a> {
    pub fn open(name: &'a str, bytes: &'a [u8], faults: &'a Faults) -> Option<Self> {
        let refuse = |cause: &Utf8Error| {
            let line = bytes[..cause.valid_up_to()].split(|byte| *byte == b'\n').count();
            faults.0.borrow_mut().push(format!("{name}:{line}: It is not UTF-8. Save it so."));
        };
        let text = str::from_utf8(bytes).inspect_err(refuse).ok()?.trim_start_matches('\u{feff}');
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(end, _)| end + 1)).collect();
        Some(Self { name, text, line_starts, faults })
    }

    /// The line on which `part`, a slice of this file's text, starts.
    pub fn line_of(&self, part: &str) -> usize {
        let offset = part.as_ptr().addr() - self.text.as_ptr().addr();
        self.line_starts.partition_point(|start| *start <= offset)
    }

    /// The text from the start of that line on.
    pub fn starting_at(&self, line: usize) -> &'a str {
        &self.text[self.line_starts.get(line - 1).copied().unwrap_or(self.text.len())..]
    }

    /// `subject` says which record it is about, if any.
    pub fn describe(&self, line: usize, subject: &str, problem: impl Display) -> String {
        let gap = if subject.is_empty() { "" } else { ": " };
        format!("{}:{line}: {subject}{gap}{problem}", self.name)
    }

    pub fn fault(&self, line: usize, subject: &str, problem: impl Display) {
        self.faults.0.borrow_mut().push(self.describe(line, subject, problem));
    }

    /// Parses `part`, a slice of this file's text that should be one JSON object.
    pub fn object<T: Deserialize<'a>>(&self, part: &'a str, subject: impl FnOnce() -> String) -> Option<T> {
        let first_line = self.line_of(part);
        // Serde would take an array for a struct, and an empty one for a store that holds nothing.
        if !part.trim_start().starts_with('{') {
            self.fault(first_line, &subject(), "Expected a JSON object.");
            return None;
        }
        serde_json::from_str(part).map(Some).unwrap_or_else(|cause| {
            // Only a failure pays for tracking the path.
            let retraced = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(part));
            let path = retraced.err().map(|error| error.path().to_string()).filter(|path| path != ".");
            let field = path.filter(|_| cause.is_data()).map(|path| format!("`{path}`: ")).unwrap_or_default();
            self.fault(first_line + cause.line().max(1) - 1, &subject(), format!("{field}{}", explain(&cause)));
            None
        })
    }

    /// Parses and checks each record of the list called `name`.
    pub fn list<T: Record>(&self, name: &str, items: &[&'a RawValue], now: Timestamp) -> List<'a, T> {
        let mut list = List { records: Vec::with_capacity(items.len()), keys: HashSet::new() };
        for (index, text) in items.iter().map(|item| item.get()).enumerate() {
            let salvaged_key = || Some(serde_json::from_str::<Value>(text).ok()?[T::KEY].as_str()?.to_owned());
            let subject = || salvaged_key().map_or_else(|| format!("{name}[{index}]"), |key| record_name(name, &key));
            let Some(record) = self.object::<T>(text, subject) else {
                list.keys.extend(salvaged_key());
                continue;
            };
            let mut rules = Rules::at(now);
            record.check(&mut rules);
            if !list.keys.insert(record.key().to_owned()) && T::IS_UNIQUE {
                rules.broken.push(format!("An earlier record has the same `{}`.", T::KEY));
            }
            for problem in rules.broken {
                self.fault(self.line_of(text), &subject(), problem);
            }
            list.records.push((record, text));
        }
        list
    }
}

/// How a message names the record of `list` that has `key`.
pub fn record_name(list: &str, key: &str) -> String {
    format!("{list}[{}]", excerpt(key))
}

/// The error without its position, which counts from the record rather than from the file.
pub fn explain(cause: &serde_json::Error) -> String {
    let message = cause.to_string();
    let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
    if cause.is_data() { format!("{message}.") } else { format!("Invalid JSON: {message}.") }
}

/// The members of an object, unparsed. Unlike a map it keeps both members of a repeated key.
#[derive(Default)]
pub struct Members<'a>(pub Vec<(String, &'a RawValue)>);

impl<'de: 'a, 'a> Deserialize<'de> for Members<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members::default())
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Members<'a> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
