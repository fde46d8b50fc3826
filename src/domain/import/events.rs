//! The audit log: a file for each month, an event on each line.

use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Value, value::RawValue};

use super::file::{File, Members, explain};
use crate::{base::Timestamp, domain::audit::content_hash};

pub const FOLDER: &str = "audit/";

/// Whether `key` is like `audit/2026-05.jsonl`.
pub fn is_month(key: &str) -> bool {
    let month = key.strip_prefix(FOLDER).and_then(|name| name.strip_suffix(".jsonl")?.split_once('-'));
    let is_number = |text: &str, digits| text.len() == digits && text.bytes().all(|byte| byte.is_ascii_digit());
    month.is_some_and(|(year, month)| is_number(year, 4) && is_number(month, 2))
}

/// Keys that we do not know are ignored.
#[derive(Deserialize)]
pub struct Event {
    /// As it is spelled, because the hash covers this text.
    pub ts: String,
    pub event: String,
    pub slug: Option<String>,
    pub from_state: Option<String>,
    pub to_state: Option<String>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub actor: Actor,
    #[serde(default, deserialize_with = "null_as_default")]
    pub payload: Payload,
    /// The event's own id, despite the name.
    #[serde(default, rename = "request_id", deserialize_with = "null_as_default")]
    pub id: String,
    pub reason: Option<String>,
    result: Option<String>,
}

#[derive(Default, Deserialize)]
pub struct Actor {
    pub hf_user_id: Option<String>,
    pub login_at_time: Option<String>,
    pub role: Option<String>,
}

fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

impl Event {
    pub fn actor_subject(&self) -> Option<&str> {
        self.actor.hf_user_id.as_deref().filter(|subject| !subject.is_empty())
    }

    pub fn result(&self) -> &str {
        self.result.as_deref().filter(|result| !result.is_empty()).unwrap_or("ok")
    }

    /// It covers the slug even where the row cannot hold it, so that tombstones still match.
    pub fn content_hash(&self) -> String {
        content_hash(&self.ts, &self.event, self.slug.as_deref(), self.actor_subject(), self.result.as_deref())
    }
}

/// JSON as the database keeps it: no white space, and non-ASCII text raw.
pub struct Payload(pub String);

impl Default for Payload {
    fn default() -> Self {
        Self("{}".into())
    }
}

impl<'de> Deserialize<'de> for Payload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = <&RawValue>::deserialize(deserializer)?;
        // What queries could not read back is refused here, which also bounds the depth.
        let compacted = serde_json::from_str::<Value>(raw.get()).and_then(|_| compact(raw));
        compacted.map(Self).map_err(|cause| D::Error::custom(explain(&cause).trim_end_matches('.')))
    }
}

/// Numbers keep their text, since going through a float can change their last digits.
fn compact(raw: &RawValue) -> serde_json::Result<String> {
    let text = raw.get();
    Ok(match text.as_bytes().first() {
        Some(b'{') => {
            let member = |(key, value): (String, _)| Ok(format!("{}:{}", Value::from(key), compact(value)?));
            let members = serde_json::from_str::<Members>(text)?.0.into_iter().map(member);
            format!("{{{}}}", members.collect::<serde_json::Result<Vec<_>>>()?.join(","))
        }
        Some(b'[') => {
            let items = serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter().map(compact);
            format!("[{}]", items.collect::<serde_json::Result<Vec<_>>>()?.join(","))
        }
        Some(b'"') => serde_json::from_str::<Value>(text)?.to_string(),
        _ => text.to_owned(),
    })
}

/// Appends the events of one month. One that has been indented over several lines reads the same.
pub fn read_month(file: &File, events: &mut Vec<Event>) {
    let mut rest = file.text;
    loop {
        rest = rest.trim_start();
        let line = file.line_of(rest);
        match serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>().next() {
            None => return,
            Some(Ok(raw)) => {
                events.extend(file.object(raw.get(), String::new).inspect(|event| check(file, line, event)));
                rest = &rest[raw.get().len()..];
            }
            Some(Err(cause)) => {
                file.fault(line, "", explain(&cause));
                // A line that was cut short is noticed only on the next, which may well be sound.
                rest = file.starting_at(line + (cause.line().max(2) - 1));
            }
        }
    }
}

fn check(file: &File, line: usize, event: &Event) {
    if event.ts.parse::<Timestamp>().is_err() {
        file.fault(line, "", "`ts` is not a time. Write it like 2026-05-12T09:30:15Z.");
    }
    if event.event.trim().is_empty() {
        file.fault(line, "", "`event` is blank. Give it a value.");
    }
}
