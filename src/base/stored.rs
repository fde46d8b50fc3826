//! Values that live in text columns.

use std::{cell::Cell, fmt::Debug};

use diesel::{
    deserialize::{self, FromSql, FromSqlRow},
    expression::AsExpression,
    serialize::{self, IsNull, Output, ToSql},
    sql_types::Text,
    sqlite::{Sqlite, SqliteValue},
};
use serde::{Serialize, de::DeserializeOwned};

/// The text of a column does not fit the column's type.
#[derive(Debug, thiserror::Error)]
#[error("{text:?} is no {expected}")]
pub struct UnreadableText {
    pub text: String,
    pub expected: &'static str,
}

/// What loading does about a stored value that does not fit its type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strictness {
    /// JSON reads as its default, and a row with any other such value is left out.
    Lenient,
    /// The load fails.
    Strict,
}

thread_local! {
    /// Diesel passes no context to `FromSql`, so the loader leaves its choice here for the length of one statement.
    static STRICTNESS: Cell<Strictness> = const { Cell::new(Strictness::Lenient) };
}

impl Strictness {
    /// Applies to the [`Json`] columns that this thread loads until the guard is dropped.
    pub fn apply(self) -> impl Drop {
        struct Restore(Strictness);

        impl Drop for Restore {
            fn drop(&mut self) {
                STRICTNESS.set(self.0);
            }
        }

        Restore(STRICTNESS.replace(self))
    }
}

/// Stores a type through its `Display` and `FromStr`.
macro_rules! stored_as_text {
    ($type:ty) => {
        impl diesel::deserialize::FromSql<diesel::sql_types::Text, diesel::sqlite::Sqlite> for $type {
            fn from_sql(mut value: diesel::sqlite::SqliteValue) -> diesel::deserialize::Result<Self> {
                let text = value.read_text();
                let expected = stringify!($type);
                text.parse().map_err(|_| $crate::base::UnreadableText { text: text.to_owned(), expected }.into())
            }
        }

        impl diesel::serialize::ToSql<diesel::sql_types::Text, diesel::sqlite::Sqlite> for $type {
            fn to_sql<'b>(
                &'b self,
                out: &mut diesel::serialize::Output<'b, '_, diesel::sqlite::Sqlite>,
            ) -> diesel::serialize::Result {
                out.set_value(self.to_string());
                Ok(diesel::serialize::IsNull::No)
            }
        }
    };
}
pub(crate) use stored_as_text;

/// Declares a closed set: an enum in GraphQL, and `snake_case` text in columns and JSON.
/// `#[strum(to_string = "new", serialize = "old")]` on a variant also reads a retired spelling.
macro_rules! stored_enum {
    ($(#[$attribute:meta])* $visibility:vis enum $name:ident $variants:tt) => {
        #[derive(
            Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, async_graphql::Enum, strum::Display,
            strum::EnumString, diesel::expression::AsExpression, diesel::deserialize::FromSqlRow,
        )]
        #[strum(serialize_all = "snake_case")]
        #[diesel(sql_type = diesel::sql_types::Text)]
        $(#[$attribute])*
        $visibility enum $name $variants

        $crate::base::stored_as_text!($name);

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                let text = <String as serde::Deserialize>::deserialize(deserializer)?;
                text.parse().map_err(|_| serde::de::Error::custom(format!("{text:?} is no {}", stringify!($name))))
            }
        }
    };
}
pub(crate) use stored_enum;

/// A JSON column: compact, with keys in the order written and non-ASCII text raw.
/// Empty text and `null` read as the default. For text that does not fit, see [`Strictness`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, AsExpression, FromSqlRow)]
#[diesel(sql_type = Text)]
pub struct Json<T>(pub T);

impl<T: DeserializeOwned + Default> Json<T> {
    pub fn parse_stored(text: &str) -> serde_json::Result<Self> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let parsed: Option<T> = serde_json::from_str(text)?;
        Ok(Self(parsed.unwrap_or_default()))
    }
}

impl<T: DeserializeOwned + Default> FromSql<Text, Sqlite> for Json<T> {
    fn from_sql(mut value: SqliteValue) -> deserialize::Result<Self> {
        let text = value.read_text();
        let expected = std::any::type_name::<T>();
        Self::parse_stored(text).or_else(|cause| match STRICTNESS.get() {
            Strictness::Strict => Err(UnreadableText { text: text.to_owned(), expected }.into()),
            Strictness::Lenient => {
                tracing::warn!(%cause, expected, "a stored JSON value reads as empty");
                Ok(Self::default())
            }
        })
    }
}

impl<T: Serialize + Debug> ToSql<Text, Sqlite> for Json<T> {
    fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Sqlite>) -> serialize::Result {
        out.set_value(serde_json::to_string(&self.0)?);
        Ok(IsNull::No)
    }
}

// Clients see the value, not how it is stored.
super::engine::shown_as!(impl<T> Json<T> as T, |json| json.0);
