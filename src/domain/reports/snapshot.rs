//! What a target looked like when it was reported, kept so that a pipeline can tell when it has changed.

use async_graphql::{InputObject, SimpleObject};
use diesel::prelude::*;

use crate::{
    base::{Error, Json, Result, text},
    domain::{catalog::values::at_least, db::schema::ts_report_targets},
};

const LONGEST_VERSE_TEXT: usize = 4000;
const LONGEST_LIST: usize = 100;

/// A target as its reporter saw it. The server stores it and does not compare it with the timestamps.
/// Each list holds up to 100 entries, and each text up to 200 characters unless it says otherwise.
#[derive(Debug, Clone, Default, PartialEq, SimpleObject, InputObject)]
#[graphql(input_name = "ReportSnapshotInput", crate = "crate::base::engine")]
pub struct ReportSnapshot {
    /// The targeted characters.
    chars: Option<String>,
    /// Their part in the word, such as `base`.
    role: Option<String>,
    /// Whether they are sounded, such as `present`.
    status: Option<String>,
    /// The main rule of recitation on them.
    tag: Option<String>,
    /// Further rules on them.
    #[graphql(default)]
    secondary_tags: Vec<String>,
    /// The rule on each of their sounds, or null for a sound with none.
    #[graphql(default)]
    phoneme_rule_tags: Vec<Option<String>>,
    /// Their sounds.
    #[graphql(default)]
    phones: Vec<String>,
    /// The group of cells that they share a sound with.
    share_group: Option<i32>,
    /// The whole word.
    word_text: Option<String>,
    /// The whole verse. Up to 4,000 characters.
    verse_text: Option<String>,
    /// The version of the timestamps' format.
    schema_version: Option<i32>,
    /// When the target starts, in milliseconds. LATE layout only.
    pub(super) onset_ms: Option<i32>,
    /// When the target ends, in milliseconds. LATE layout only.
    pub(super) offset_ms: Option<i32>,
}

#[derive(Queryable, Selectable, AsChangeset)]
#[diesel(table_name = ts_report_targets, treat_none_as_null = true)]
pub(super) struct StoredSnapshot {
    snap_chars: Option<String>,
    snap_role: Option<String>,
    snap_status: Option<String>,
    snap_tag: Option<String>,
    snap_secondary_tags: Option<Json<Vec<String>>>,
    snap_phoneme_rule_tags: Option<Json<Vec<Option<String>>>>,
    snap_phones: Option<Json<Vec<String>>>,
    snap_share_group: Option<i32>,
    snap_word_text: Option<String>,
    snap_verse_text: Option<String>,
    snap_schema_version: Option<i32>,
}

impl From<StoredSnapshot> for ReportSnapshot {
    fn from(stored: StoredSnapshot) -> Self {
        Self {
            chars: stored.snap_chars,
            role: stored.snap_role,
            status: stored.snap_status,
            tag: stored.snap_tag,
            secondary_tags: stored.snap_secondary_tags.unwrap_or_default().0,
            phoneme_rule_tags: stored.snap_phoneme_rule_tags.unwrap_or_default().0,
            phones: stored.snap_phones.unwrap_or_default().0,
            share_group: stored.snap_share_group,
            word_text: stored.snap_word_text,
            verse_text: stored.snap_verse_text,
            schema_version: stored.snap_schema_version,
            onset_ms: None,
            offset_ms: None,
        }
    }
}

impl ReportSnapshot {
    /// Texts are kept exactly as they were sent, since they will be compared.
    pub(super) fn checked(self) -> Result<StoredSnapshot> {
        let exact = |field, text: Option<String>, max| {
            text.iter().try_for_each(|text| text::bounded(field, text, max)).map(|()| text)
        };
        at_least("onsetMs", 0, self.onset_ms)?;
        at_least("offsetMs", 0, self.offset_ms)?;
        Ok(StoredSnapshot {
            snap_chars: exact("chars", self.chars, text::NAME)?,
            snap_role: exact("role", self.role, text::NAME)?,
            snap_status: exact("status", self.status, text::NAME)?,
            snap_tag: exact("tag", self.tag, text::NAME)?,
            snap_secondary_tags: list("secondaryTags", self.secondary_tags, |tag| Some(tag))?,
            snap_phoneme_rule_tags: list("phonemeRuleTags", self.phoneme_rule_tags, Option::as_ref)?,
            snap_phones: list("phones", self.phones, |phone| Some(phone))?,
            snap_share_group: at_least("shareGroup", 0, self.share_group)?,
            snap_word_text: exact("wordText", self.word_text, text::NAME)?,
            snap_verse_text: exact("verseText", self.verse_text, LONGEST_VERSE_TEXT)?,
            snap_schema_version: at_least("schemaVersion", 0, self.schema_version)?,
        })
    }
}

/// An empty list is stored as null.
pub(super) fn list<T>(
    field: &str,
    entries: Vec<T>,
    text_of: fn(&T) -> Option<&String>,
) -> Result<Option<Json<Vec<T>>>> {
    if entries.len() > LONGEST_LIST {
        return Err(Error::invalid(field, format!("has more than {LONGEST_LIST} entries. Send only the target's.")));
    }
    entries.iter().filter_map(text_of).try_for_each(|entry| text::bounded(field, entry, text::NAME))?;
    Ok((!entries.is_empty()).then_some(Json(entries)))
}
