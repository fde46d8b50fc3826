//! What an edit changed, as the log keeps it: `{field: {from, to}}`.

use async_graphql::{MaybeUndefined, SimpleObject};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::base::{Error, Result};

/// Applies a patch field by field and notes what differs. Omitted keeps, null clears, a value sets.
#[derive(Default)]
pub struct Changes(Map<String, Value>);

impl Changes {
    pub fn set<T: PartialEq + Serialize>(&mut self, column: &str, stored: &mut T, wanted: T) {
        if *stored != wanted {
            self.0.insert(column.into(), json!({ "from": stored, "to": wanted }));
            *stored = wanted;
        }
    }

    /// Notes that `wanted` replaces text that could not be read. The log keeps that text, so that it is not lost.
    pub fn replace_unreadable(&mut self, column: &str, stored_text: String, wanted: &impl Serialize) {
        self.0.insert(column.into(), json!({ "from": stored_text, "to": wanted }));
    }

    /// For a column that may be null. `check` also gives the value its stored form.
    pub fn optional<I, T: PartialEq + Serialize>(
        &mut self,
        column: &str,
        stored: &mut Option<T>,
        patch: MaybeUndefined<I>,
        check: impl FnOnce(Option<I>) -> Result<Option<T>>,
    ) -> Result<()> {
        if !patch.is_undefined() {
            self.set(column, stored, check(patch.take())?);
        }
        Ok(())
    }

    /// For a column that may not be null.
    pub fn required<I, T: PartialEq + Serialize>(
        &mut self,
        column: &str,
        stored: &mut T,
        patch: MaybeUndefined<I>,
        check: impl FnOnce(I) -> Result<T>,
    ) -> Result<()> {
        match patch {
            MaybeUndefined::Undefined => {}
            MaybeUndefined::Null => {
                return Err(Error::invalid(&field_name(column), "cannot be cleared. Give a value, or leave it out."));
            }
            MaybeUndefined::Value(value) => self.set(column, stored, check(value)?),
        }
        Ok(())
    }

    /// `None` if nothing changed.
    pub fn into_patch(self) -> Option<Value> {
        (!self.0.is_empty()).then_some(Value::Object(self.0))
    }
}

/// One field that an edit changed.
#[derive(Debug, Clone, PartialEq, Eq, SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct FieldChange {
    /// The field's name in this schema, such as `nameEn`.
    pub field: String,
    /// The value before, as text. Null if there was none.
    pub from: Option<String>,
    /// The value after, as text. Null if it was cleared.
    pub to: Option<String>,
}

impl FieldChange {
    pub(in crate::domain) fn all_in(patch: &Value) -> Vec<Self> {
        let text = |value: &Value| match value {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        };
        let change = |(column, change): (&String, &Value)| Self {
            field: field_name(column),
            from: text(&change["from"]),
            to: text(&change["to"]),
        };
        patch.as_object().into_iter().flatten().map(change).collect()
    }
}

/// `name_en` is `nameEn`.
fn field_name(column: &str) -> String {
    let mut words = column.split('_').map(str::chars);
    let mut name: String = words.next().into_iter().flatten().collect();
    for mut word in words {
        name.extend(word.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(word));
    }
    name
}
