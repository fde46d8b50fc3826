//! Verse keys, such as `2:45`.

use std::{fmt, str::FromStr};

use diesel::{deserialize::FromSqlRow, expression::AsExpression, sql_types::Text};

use crate::base::{Error, Result, stored_as_text};

/// The verses in each chapter, as Hafs numbers them.
const VERSES: [u16; 114] = [
    7, 286, 200, 176, 120, 165, 206, 75, 129, 109, 123, 111, 43, 52, 99, 128, 111, 110, 98, 135, 112, 78, 118, 64, 77,
    227, 93, 88, 69, 60, 34, 30, 73, 54, 45, 83, 182, 88, 75, 85, 54, 53, 89, 59, 37, 35, 38, 29, 18, 45, 60, 49, 62,
    55, 78, 96, 29, 22, 24, 13, 14, 11, 11, 18, 12, 12, 30, 52, 52, 44, 28, 28, 20, 56, 40, 31, 50, 40, 46, 42, 29, 19,
    36, 25, 22, 17, 19, 26, 30, 20, 15, 21, 11, 8, 8, 19, 5, 8, 8, 11, 11, 8, 3, 9, 5, 4, 7, 3, 6, 3, 5, 4, 5, 6,
];

/// Other riwayahs divide some chapters into a few more verses.
const EXTRA_VERSES: u16 = 5;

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
        let Some(verses) = usize::from(self.chapter).checked_sub(1).and_then(|index| VERSES.get(index)) else {
            return Err(Error::invalid("verseKey", "names no chapter. Chapters run from 1 to 114."));
        };
        let last = if riwayah_slug.starts_with("hafs") { *verses } else { verses + EXTRA_VERSES };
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

#[test]
fn hafs_has_6236_verses() {
    assert_eq!(VERSES.iter().sum::<u16>(), 6236);
}
