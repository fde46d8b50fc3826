//! Values that live in text columns.

use std::{borrow::Cow, fmt::Debug};

use async_graphql::{
    ContextSelectionSet, OutputType, Positioned, ServerResult, Value, parser::types::Field, registry::Registry,
};
use diesel::{
    deserialize::{self, FromSql, FromSqlRow},
    expression::AsExpression,
    serialize::{self, IsNull, Output, ToSql},
    sql_types::Text,
    sqlite::{Sqlite, SqliteValue},
};
use serde::{Serialize, de::DeserializeOwned};

/// Stores a type through its `Display` and `FromStr`.
macro_rules! stored_as_text {
    ($type:ty) => {
        impl diesel::deserialize::FromSql<diesel::sql_types::Text, diesel::sqlite::Sqlite> for $type {
            fn from_sql(mut value: diesel::sqlite::SqliteValue) -> diesel::deserialize::Result<Self> {
                let text = value.read_text();
                text.parse().map_err(|_| format!("{text:?} is no {}", stringify!($type)).into())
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
/// Empty text and `null` read as the default. So does text that does not fit, with a warning.
#[derive(Debug, Clone, Default, PartialEq, Serialize, AsExpression, FromSqlRow)]
#[diesel(sql_type = Text)]
pub struct Json<T>(pub T);

impl<T: DeserializeOwned + Default> FromSql<Text, Sqlite> for Json<T> {
    fn from_sql(mut value: SqliteValue) -> deserialize::Result<Self> {
        let text = value.read_text();
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let parsed: Option<T> = serde_json::from_str(text).unwrap_or_else(|cause| {
            tracing::warn!(%cause, expected = std::any::type_name::<T>(), "a stored JSON value reads as empty");
            None
        });
        Ok(Self(parsed.unwrap_or_default()))
    }
}

impl<T: Serialize + Debug> ToSql<Text, Sqlite> for Json<T> {
    fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Sqlite>) -> serialize::Result {
        out.set_value(serde_json::to_string(&self.0)?);
        Ok(IsNull::No)
    }
}

/// Clients see the value, not how it is stored.
impl<T: OutputType> OutputType for Json<T> {
    fn type_name() -> Cow<'static, str> {
        T::type_name()
    }

    fn qualified_type_name() -> String {
        T::qualified_type_name()
    }

    fn create_type_info(registry: &mut Registry) -> String {
        T::create_type_info(registry)
    }

    async fn resolve(&self, ctx: &ContextSelectionSet<'_>, field: &Positioned<Field>) -> ServerResult<Value> {
        self.0.resolve(ctx, field).await
    }
}
