//! Times, spelled as the Python service spells them.

use std::{fmt, str::FromStr, time::Duration};

use async_graphql::{InputValueError, InputValueResult, Scalar, ScalarType, Value};
use diesel::{deserialize::FromSqlRow, expression::AsExpression, sql_types::Text};
use jiff::{civil, tz::Offset};

use super::{stored_as_text, text::excerpt};

const EXAMPLE: &str = "2026-05-12T09:30:15Z";

/// An instant, to the microsecond.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, AsExpression, FromSqlRow)]
#[diesel(sql_type = Text)]
pub struct Timestamp(jiff::Timestamp);

stored_as_text!(Timestamp);

impl Timestamp {
    pub fn from_millis(millis: i64) -> Option<Self> {
        jiff::Timestamp::from_millisecond(millis).ok().map(Self)
    }

    pub fn millis(self) -> i64 {
        self.0.as_millisecond()
    }

    /// The calendar date and time in UTC.
    pub fn civil(self) -> civil::DateTime {
        Offset::UTC.to_datetime(self.0)
    }

    pub fn plus(self, span: Duration) -> Self {
        self.0.checked_add(span).unwrap_or(jiff::Timestamp::MAX).into()
    }

    /// Zero if `earlier` is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        self.0.duration_since(earlier.0).try_into().unwrap_or_default()
    }
}

impl From<jiff::Timestamp> for Timestamp {
    fn from(time: jiff::Timestamp) -> Self {
        Self(jiff::Timestamp::from_microsecond(time.as_microsecond()).unwrap_or(time))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let digits = if self.0.subsec_nanosecond() == 0 { 0 } else { 6 };
        write!(out, "{:.digits$}", self.0)
    }
}

impl FromStr for Timestamp {
    type Err = jiff::Error;

    /// Reads any offset and any length of fraction. No zone means UTC.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<jiff::Timestamp>().or_else(|_| Offset::UTC.to_timestamp(text.parse()?)).map(Self::from)
    }
}

impl serde::Serialize for Timestamp {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Timestamp {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(|_| serde::de::Error::custom(format!("{} is not a time like {EXAMPLE}", excerpt(&text))))
    }
}

/// UTC with a Z. No fraction on a whole second, otherwise six digits. The ts of a log row or a card is the
/// stored text instead, which in old rows may end in +00:00.
#[Scalar(name = "DateTime")]
impl ScalarType for Timestamp {
    fn parse(value: Value) -> InputValueResult<Self> {
        match value {
            Value::String(text) => {
                text.parse().map_err(|_| InputValueError::custom(format!("write a time like {EXAMPLE}")))
            }
            other => Err(InputValueError::expected_type(other)),
        }
    }

    fn is_valid(value: &Value) -> bool {
        matches!(value, Value::String(text) if text.parse::<Self>().is_ok())
    }

    fn to_value(&self) -> Value {
        Value::String(self.to_string())
    }
}

/// A time exactly as it was stored. A content hash covers this text, so it is never respelled.
#[derive(Debug, Clone, PartialEq, Eq, AsExpression, FromSqlRow)]
#[diesel(sql_type = Text)]
pub struct StoredTime(pub String);

stored_as_text!(StoredTime);

impl From<Timestamp> for StoredTime {
    fn from(time: Timestamp) -> Self {
        Self(time.to_string())
    }
}

impl fmt::Display for StoredTime {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl FromStr for StoredTime {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(text.to_owned()))
    }
}

super::engine::shown_as!(StoredTime as Timestamp, |time| time.0);
