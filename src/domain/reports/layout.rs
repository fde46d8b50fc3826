//! The shapes that `ts_reports` has had. A file is judged by its columns, not by its version number.

use async_graphql::Enum;
use diesel::{dsl::sql, sql_types::Text};

use crate::{base::Result, domain::db::Read};

diesel::table! {
    /// The columns that the late layout of version 25 added.
    #[sql_name = "ts_reports"]
    late (id) {
        id -> BigInt,
        timing_onset -> Nullable<Text>,
        timing_offset -> Nullable<Text>,
        snap_onset_ms -> Nullable<Integer>,
        snap_offset_ms -> Nullable<Integer>,
    }
}

diesel::table! {
    #[sql_name = "ts_reports"]
    version_26 (id) {
        id -> BigInt,
        hidden_at -> Nullable<Text>,
    }
}

diesel::table! {
    #[sql_name = "ts_reports"]
    version_27 (id) {
        id -> BigInt,
        selected_rule_tags -> Nullable<Text>,
    }
}

diesel::table! {
    /// The first three replaced the position and `snap_*` columns. The rest are what a new row needs with them.
    #[sql_name = "ts_reports"]
    version_28 (id) {
        id -> BigInt,
        reading_id -> Text,
        target_id -> Text,
        snapshot_json -> Text,
        slug -> Text,
        verse_key -> Text,
        chapter -> Integer,
        category -> Text,
        target_kind -> Text,
        target_key -> Text,
        hf_user_id -> Nullable<Text>,
        anon_token -> Nullable<Text>,
        login_at_time -> Nullable<Text>,
        role_at_time -> Nullable<Text>,
        created_at -> Text,
        updated_at -> Text,
    }
}

/// How a database stores reports, which decides what can be filed in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub enum ReportLayout {
    /// A TIMING report takes a `subtype`. Every database that this server creates has this layout.
    First,
    /// A TIMING report takes `timingOnset` and `timingOffset` instead. Some files at version 25, and all at 26 and 27.
    Late,
    /// As LATE, but a target is named by `readingId` and `targetId`. Files from version 28 on.
    Rebuilt,
}

#[derive(Clone, Copy)]
pub(super) struct Columns {
    pub layout: ReportLayout,
    pub has_hidden_at: bool,
    pub has_rule_tags: bool,
}

pub(super) fn columns(read: &mut Read) -> Result<Columns> {
    let load = |read: &mut Read| {
        let names: Vec<String> = read.all(diesel::select(sql::<Text>("name FROM pragma_table_info('ts_reports')")))?;
        let has = |column: &str| names.iter().any(|name| name == column);
        let layout = match (has("snapshot_json"), has("timing_onset")) {
            (true, _) => ReportLayout::Rebuilt,
            (false, true) => ReportLayout::Late,
            (false, false) => ReportLayout::First,
        };
        Ok(Columns { layout, has_hidden_at: has("hidden_at"), has_rule_tags: has("selected_rule_tags") })
    };
    Ok(*read.memo(load)?)
}

pub fn layout(read: &mut Read) -> Result<ReportLayout> {
    Ok(columns(read)?.layout)
}
