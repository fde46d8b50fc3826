//! The parts of a report that layouts store differently.

use std::{collections::HashMap, sync::Arc};

use diesel::prelude::*;

use super::{
    ReportLayout, ReportSnapshot, ReportTarget, TimingError,
    layout::{self, late, version_27, version_28},
    snapshot::StoredSnapshot,
    snapshot_json,
    target::{Kind, Position},
};
use crate::{
    base::{Json, Result},
    domain::db::{
        Read,
        schema::{ts_report_targets, ts_reports},
        sql::among,
    },
};

pub struct Details {
    pub target: ReportTarget,
    snapshot: ReportSnapshot,
    pub snapshot_json: Option<String>,
    pub timing_onset: Option<TimingError>,
    pub timing_offset: Option<TimingError>,
    pub selected_rule_tags: Vec<String>,
}

impl Details {
    fn of(kind: Kind, key: String) -> Self {
        Self {
            target: ReportTarget { kind, key, position: Position::default(), reading_id: None, target_id: None },
            snapshot: ReportSnapshot::default(),
            snapshot_json: None,
            timing_onset: None,
            timing_offset: None,
            selected_rule_tags: Vec::new(),
        }
    }

    /// The word that its target is part of: its id in the rebuilt layout, and its index in the others.
    pub(super) fn word(&self) -> Option<String> {
        match &self.snapshot_json {
            Some(_) if self.target.kind == Kind::Word => self.target.target_id.clone(),
            Some(stored) => snapshot_json::word_id(stored),
            None => self.target.position.word_index.map(|index| index.to_string()),
        }
    }

    pub fn snapshot(&self) -> Option<ReportSnapshot> {
        (self.snapshot != ReportSnapshot::default()).then(|| self.snapshot.clone())
    }
}

/// For reports that the viewer has been shown. One statement for each group of columns that the file has.
pub fn details_unchecked(read: &mut Read, ids: &[i64]) -> Result<HashMap<i64, Arc<Details>>> {
    let columns = layout::columns(read)?;
    let targets = ts_reports::table.filter(among(ts_reports::id, ids));
    let targets = read.all(targets.select((ts_reports::id, ts_reports::target_kind, ts_reports::target_key)))?;
    let mut found: HashMap<i64, Details> =
        targets.into_iter().map(|(id, kind, key)| (id, Details::of(kind, key))).collect();

    macro_rules! fill {
        ($table:ident, $columns:expr, $fill:expr) => {
            let query = $table::table.filter(among($table::id, ids)).select(($table::id, $columns));
            for (id, values) in read.all::<(i64, _)>(query)? {
                found.entry(id).and_modify(|details| $fill(details, values));
            }
        };
    }
    if columns.layout == ReportLayout::Rebuilt {
        let native = (version_28::reading_id, version_28::target_id, version_28::snapshot_json);
        fill!(version_28, native, |details: &mut Details, (reading, target, json): (String, String, String)| {
            details.target.reading_id = Some(reading);
            details.target.target_id = Some(target);
            details.snapshot_json = Some(json);
        });
    } else {
        let indexed = (Position::as_select(), StoredSnapshot::as_select());
        fill!(ts_report_targets, indexed, |details: &mut Details, (position, stored): (Position, StoredSnapshot)| {
            details.target.position = position;
            details.snapshot = stored.into();
        });
    }
    if columns.layout == ReportLayout::Late {
        fill!(late, (late::snap_onset_ms, late::snap_offset_ms), |details: &mut Details, span| {
            (details.snapshot.onset_ms, details.snapshot.offset_ms) = span;
        });
    }
    if columns.layout != ReportLayout::First {
        fill!(late, (late::timing_onset, late::timing_offset), |details: &mut Details, errors| {
            (details.timing_onset, details.timing_offset) = errors;
        });
    }
    if columns.has_rule_tags {
        fill!(version_27, version_27::selected_rule_tags, |details: &mut Details, tags: Option<Json<Vec<String>>>| {
            details.selected_rule_tags = tags.unwrap_or_default().0;
        });
    }
    Ok(found.into_iter().map(|(id, details)| (id, Arc::new(details))).collect())
}
