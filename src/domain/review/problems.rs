//! Gathers everything that is wrong with a form, so that it is mended in one go.

use serde_json::{Value, json};

use crate::base::{Code, Error, Result};

#[derive(Default)]
pub struct Problems(Vec<Error>);

impl Problems {
    pub fn add(&mut self, field: &str, problem: impl std::fmt::Display) {
        self.0.push(Error::invalid(field, problem));
    }

    /// The value, or the default in place of one that was refused.
    pub fn or_default<T: Default>(&mut self, checked: Result<T>) -> T {
        checked.unwrap_or_else(|problem| {
            self.0.push(problem);
            T::default()
        })
    }

    /// One `INVALID` error with the first problem's `field`, and all of them under `problems`.
    pub fn finish(mut self) -> Result<()> {
        if let Some(failure) = self.0.iter().position(|error| error.code != Code::Invalid) {
            return Err(self.0.swap_remove(failure));
        }
        let field = |error: &Error| error.detail("field").cloned();
        let Some(first) = self.0.first() else { return Ok(()) };
        let messages: Vec<_> = self.0.iter().map(|error| error.message.as_str()).collect();
        let listed: Vec<Value> =
            self.0.iter().map(|error| json!({ "field": field(error), "message": error.message })).collect();
        Err(Error::new(Code::Invalid, messages.join(" ")).with("field", field(first)).with("problems", listed))
    }
}
