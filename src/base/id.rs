//! Opaque, permanent ids: an entity's type and its primary key.

use std::{fmt::Display, marker::PhantomData, str::FromStr};

use async_graphql::{ID, InputType, InputValueError, InputValueResult, Value};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

use super::{Error, Result, text::excerpt};

const MOST_AT_ONCE: usize = 1000;

/// Something that implements `Node`.
pub trait Entity {
    /// Part of every id, so it can never change.
    const TYPE: &'static str;
    /// What messages call it.
    const NOUN: &'static str;
    type Key: Display + FromStr;

    fn id_of(key: &Self::Key) -> ID {
        ID(URL_SAFE_NO_PAD.encode(format!("{}:{key}", Self::TYPE)))
    }
}

/// The type and the key in an id, if it is one of ours.
pub fn split_id(id: &str) -> Option<(String, String)> {
    let text = String::from_utf8(URL_SAFE_NO_PAD.decode(id).ok()?).ok()?;
    text.split_once(':').map(|(kind, key)| (kind.to_owned(), key.to_owned()))
}

/// An `ID` argument that should name a `T`.
pub struct Id<T>(ID, PhantomData<fn() -> T>);

impl<T: Entity> Id<T> {
    pub fn of(key: &T::Key) -> Self {
        Self(T::id_of(key), PhantomData)
    }

    /// An id that came some other way than as an argument.
    pub fn from_text(id: String) -> Self {
        Self(ID(id), PhantomData)
    }

    /// `NOT_FOUND` for anything but the id of a `T`.
    pub fn key(&self) -> Result<T::Key> {
        split_id(&self.0)
            .filter(|(kind, _)| kind == T::TYPE)
            .and_then(|(_, key)| key.parse().ok())
            .ok_or_else(|| unknown_id(T::NOUN, &self.0))
    }
}

/// Refuses a list that names too many rows for one mutation.
pub fn ensure_few_enough<T>(field: &str, list: &[T]) -> Result<()> {
    if list.len() > MOST_AT_ONCE {
        return Err(Error::invalid(field, format!("has more than {MOST_AT_ONCE} entries. Send them in parts.")));
    }
    Ok(())
}

/// The keys in a mutation's `ids` argument.
pub fn keys_of<T: Entity>(ids: &[Id<T>]) -> Result<Vec<T::Key>> {
    ensure_few_enough("ids", ids)?;
    ids.iter().map(Id::key).collect()
}

/// An id has capitals, since it starts with its type's name in base64. Text without any is most likely a slug.
fn unknown_id(noun: &str, id: &str) -> Error {
    let error = Error::not_found(&format!("{noun} with the id"), id);
    let is_slug_letter = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || "_-".contains(letter);
    if !(id.starts_with(|letter: char| letter.is_ascii_lowercase()) && id.chars().all(is_slug_letter)) {
        return error;
    }
    let message = format!("{} looks like a slug, not an id. Look the {noun} up, and send its `id`.", excerpt(id));
    Error { message, ..error }
}

impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<T> InputType for Id<T> {
    type RawValueType = Self;

    super::engine::same_type_as!(ID as InputType);

    fn parse(value: Option<Value>) -> InputValueResult<Self> {
        ID::parse(value).map(|id| Self(id, PhantomData)).map_err(InputValueError::propagate)
    }

    fn to_value(&self) -> Value {
        self.0.to_value()
    }

    fn as_raw_value(&self) -> Option<&Self> {
        Some(self)
    }
}
