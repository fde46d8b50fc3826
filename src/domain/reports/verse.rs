//! Verse keys, such as `2:45`.

use std::{fmt, str::FromStr};

use diesel::{deserialize::FromSqlRow, expression::AsExpression, sql_types::Text};

use crate::base::{Error, Result, quran, stored_as_text};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, AsExpression, FromSqlRow)]
#[diesel(sql_type = Text)]
pub struct Verse {
    pub chapter: u16,
    number: u16,
}

stored_as_text!(Verse);

impl Verse {
    /// This verse, if a recitation in that riwayah can have it.
    pub fn within(self, riwayah_slug: &str) -> Result<Self> {
        let Some(last) = quran::last_verse(self.chapter, riwayah_slug) else {
            return Err(Error::invalid("verseKey", "names no chapter. Chapters run from 1 to 114."));
        };
        if !(1..=last).contains(&self.number) {
            let problem = format!("names no verse. In chapter {}, use 1 to {last}.", self.chapter);
            return Err(Error::invalid("verseKey", problem));
        }
        Ok(self)
    }

    /// Every way to write it. The Python service stored leading zeros as they were typed.
    pub fn spellings(self) -> Vec<String> {
        let Self { chapter, number } = self;
        (1..=3).flat_map(|left| (1..=3).map(move |right| format!("{chapter:0left$}:{number:0right$}"))).collect()
    }
}

impl FromStr for Verse {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let part = |digits: &str| {
            digits.parse().ok().filter(|_| digits.len() <= 3 && digits.bytes().all(|byte| byte.is_ascii_digit()))
        };
        let verse = |(chapter, number)| Some(Self { chapter: part(chapter)?, number: part(number)? });
        let malformed = || Error::invalid("verseKey", "is malformed. Write the chapter and the verse, as in 2:45.");
        text.trim().split_once(':').and_then(verse).ok_or_else(malformed)
    }
}

impl fmt::Display for Verse {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.chapter, self.number)
    }
}
