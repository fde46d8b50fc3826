//! The part of a report that every layout stores alike.

use async_graphql::SimpleObject;
use diesel::{prelude::*, sqlite::Sqlite};

use super::verse::Verse;
use crate::{
    base::{Entity, Timestamp, stored_enum},
    domain::db::schema::ts_reports,
};

/// A query of reports.
pub(super) type Reports = ts_reports::BoxedQuery<'static, Sqlite>;

stored_enum! {
    /// What kind of fault a report is about.
    pub enum ReportCategory {
        /// The recording itself. It targets a verse or a word, needs a comment, and never goes stale.
        Audio,
        /// When something starts or ends. It targets anything smaller than a verse.
        Timing,
        /// Which sounds go with a letter. It targets a column, and needs a comment. Not in the REBUILT layout.
        Mapping,
        /// A rule of recitation. It targets part of a word, and needs a subtype.
        Tajweed,
        /// Anything else. It needs a comment.
        Other,
        /// The sounds that were recognised. It targets one sound.
        Phonemes,
        /// A pause. It targets what lies between two words, and needs a subtype.
        Silence,
    }
}

impl ReportCategory {
    /// A listener often reports several parts of one word in these categories, so they are dealt with together.
    pub(super) fn is_grouped_by_word(self) -> bool {
        matches!(self, Self::Timing | Self::Phonemes)
    }
}

stored_enum! {
    /// The fault, within its category.
    pub enum ReportSubtype {
        /// TIMING: it lasts too long.
        TooLong,
        /// TIMING: it is too brief.
        TooShort,
        /// TIMING: something else, which the comment must explain.
        Other,
        /// TAJWEED: the rule shown is not the right one.
        WrongRule,
        /// TAJWEED: a rule applies and is not shown.
        MissingRule,
        /// TAJWEED: it is shown as sounded, and is silent.
        ShouldBeSilent,
        /// TAJWEED: it is shown as silent, and is sounded.
        ShouldNotBeSilent,
        /// SILENCE: the pause starts or ends at the wrong time.
        PauseBoundary,
        /// SILENCE: a pause is shown where the reciter joins the words.
        PauseWasl,
        /// SILENCE: the reciter pauses, and none is shown.
        PauseMissed,
    }
}

stored_enum! {
    /// Which way a start or an end is off.
    pub enum TimingError {
        /// It comes before the audio.
        Early,
        /// It comes after the audio.
        Late,
    }
}

stored_enum! {
    /// Whether an owner has dealt with a report.
    pub enum ReportStatus {
        /// Not yet.
        Open,
        /// An owner has. Only its author's filing it again reopens it.
        Resolved,
    }
}

/// A listener's report of a fault in a delivery's timestamps. Whoever can see the delivery can see it, unless its
/// category is private.
#[derive(Debug, Clone, Queryable, Selectable, SimpleObject)]
#[diesel(table_name = ts_reports)]
#[graphql(complex, crate = "crate::base::engine")]
pub struct Report {
    #[diesel(column_name = id)]
    #[graphql(skip)]
    pub key: i64,
    #[graphql(skip)]
    pub slug: String,
    #[diesel(column_name = verse_key)]
    #[graphql(skip)]
    pub verse: Verse,
    /// The chapter of its verse.
    pub chapter: i32,
    /// What kind of fault it is about.
    pub category: ReportCategory,
    /// The subtype as it is stored, which in an inherited database may be one that `subtype` has no name for.
    #[diesel(column_name = subtype)]
    pub stored_subtype: Option<String>,
    /// What its author wrote.
    pub comment: Option<String>,
    /// Whether an owner has dealt with it.
    pub status: ReportStatus,
    /// What the owner who resolved it wrote.
    pub resolver_comment: Option<String>,
    /// When it was resolved. Null while it is open.
    pub resolved_at: Option<Timestamp>,
    /// Whether its target has changed since it was filed, so that it may no longer apply.
    pub stale: bool,
    /// When it went stale. Null if it has not.
    pub stale_at: Option<Timestamp>,
    /// When it was first filed.
    pub created_at: Timestamp,
    /// When it last changed.
    pub updated_at: Timestamp,
    #[graphql(skip)]
    pub(super) hf_user_id: Option<String>,
    #[graphql(skip)]
    pub(super) anon_token: Option<String>,
    #[graphql(skip)]
    pub(super) login_at_time: Option<String>,
    #[graphql(skip)]
    pub(super) role_at_time: Option<String>,
}

impl Entity for Report {
    const TYPE: &str = "Report";
    const NOUN: &str = "report";
    type Key = i64;
}
