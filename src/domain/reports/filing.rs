//! Filing reports, or filing them again.

use std::collections::HashMap;

use async_graphql::SimpleObject;
use diesel::prelude::*;

use super::{
    Report, ReportCategory, ReportInput, ReportLayout, ReportTarget,
    author::Reporter,
    layout::{self, Columns, late, version_26, version_27, version_28},
    notices,
    report::ReportStatus,
    snapshot, snapshot_json,
    verse::Verse,
};
use crate::{
    base::{Entity, Error, Result, Timestamp},
    domain::{
        capability::Capability,
        catalog::{self, Delivery},
        db::{
            Tx,
            schema::{ts_report_targets, ts_reports},
            sql::among,
        },
    },
};

const MOST_IN_A_BATCH: usize = 200;

/// What filing a report returns.
#[derive(SimpleObject)]
#[graphql(name = "ReportFilePayload", crate = "crate::base::engine")]
pub struct FiledReport {
    /// The report as it now stands.
    pub report: Report,
    /// False if it replaced the caller's earlier report on the same target.
    pub created: bool,
}

/// What filing several reports returns.
#[derive(SimpleObject)]
#[graphql(name = "ReportsFilePayload", crate = "crate::base::engine")]
pub struct FiledBatch {
    /// One for each input, in their order. Two inputs on one target give the same report, as the later one left it.
    reports: Vec<Report>,
    /// How many inputs made a new report.
    created_count: usize,
    /// How many replaced an earlier one of the caller's.
    updated_count: usize,
}

/// One report per delivery, verse, category, target and author. Filing it again reopens it.
pub fn file_report(tx: &mut Tx, input: ReportInput, anon_token: Option<&str>) -> Result<FiledReport> {
    let filing = Filing::begin(tx, &input, anon_token)?;
    let stored = filing.store(tx, input)?;
    let mut batch = filing.finish(tx, &[stored])?;
    let report = batch.reports.pop().ok_or_else(|| Error::internal("a report that was just filed cannot be read"))?;
    Ok(FiledReport { report, created: stored.is_new })
}

/// All or none. A refusal gives the `index` of the input at fault.
pub fn file_reports(tx: &mut Tx, inputs: Vec<ReportInput>, anon_token: Option<&str>) -> Result<FiledBatch> {
    tx.viewer().require(Capability::TimestampsReport)?;
    let Some(first) = inputs.first().filter(|_| inputs.len() <= MOST_IN_A_BATCH) else {
        return Err(Error::invalid("inputs", format!("must hold 1 to {MOST_IN_A_BATCH} reports.")));
    };
    let filing = Filing::begin(tx, first, anon_token).map_err(|error| error.with("index", 0))?;
    let mut stored = Vec::new();
    for (index, input) in inputs.into_iter().enumerate() {
        let outcome = filing.ensure_same_verse(&input).and_then(|()| filing.store(tx, input));
        stored.push(outcome.map_err(|error| error.with("index", index))?);
    }
    filing.finish(tx, &stored)
}

/// What all the reports of one call share.
struct Filing {
    reporter: Reporter,
    columns: Columns,
    /// The key in the id that was sent, which may be a slug that the delivery used to have.
    named_slug: String,
    delivery: Delivery,
    verse: Verse,
    now: Timestamp,
}

#[derive(Clone, Copy)]
struct Stored {
    id: i64,
    /// There was no row, or its author had deleted it.
    is_new: bool,
    was_resolved: bool,
}

impl Filing {
    fn begin(tx: &mut Tx, input: &ReportInput, anon_token: Option<&str>) -> Result<Self> {
        tx.viewer().require(Capability::TimestampsReport)?;
        let reporter = Reporter::of_writer(tx.viewer(), anon_token)?;
        let named_slug = input.delivery_id.key()?;
        let delivery =
            catalog::delivery(tx, &named_slug)?.ok_or_else(|| Error::not_found(Delivery::NOUN, &named_slug))?;
        let verse = input.verse_key.parse::<Verse>()?.within(&delivery.riwayah_slug)?;
        Ok(Self { reporter, columns: layout::columns(tx)?, named_slug, delivery, verse, now: tx.now() })
    }

    fn ensure_same_verse(&self, input: &ReportInput) -> Result<()> {
        let problem = "differs from the first input's. Send a batch for each verse.";
        if input.delivery_id.key()? != self.named_slug {
            return Err(Error::invalid("deliveryId", problem));
        }
        if input.verse_key.parse::<Verse>()? != self.verse {
            return Err(Error::invalid("verseKey", problem));
        }
        Ok(())
    }

    fn store(&self, tx: &mut Tx, input: ReportInput) -> Result<Stored> {
        let layout = self.columns.layout;
        let comment = input.checked(self.columns)?;
        let tajweed_subtype = input.subtype.filter(|_| input.category == ReportCategory::Tajweed);
        let target = input.target.checked(layout, tajweed_subtype)?;
        let stored = match self.earlier_report(tx, input.category, &target)? {
            Some((id, was_resolved)) => Stored { id, is_new: self.unhide(tx, id)?, was_resolved },
            None => Stored { id: self.insert(tx, input.category, &target)?, is_new: true, was_resolved: false },
        };

        let content = (ts_reports::subtype.eq(input.subtype), ts_reports::comment.eq(comment));
        let reopened = (
            ts_reports::status.eq(ReportStatus::Open),
            ts_reports::resolved_by_hf_user_id.eq(None::<String>),
            ts_reports::resolved_by_login.eq(None::<String>),
            ts_reports::resolver_comment.eq(None::<String>),
            ts_reports::resolved_at.eq(None::<Timestamp>),
            ts_reports::stale.eq(false),
            ts_reports::stale_at.eq(None::<Timestamp>),
            ts_reports::updated_at.eq(self.now),
        );
        diesel::update(ts_reports::table.find(stored.id)).set((content, reopened)).execute(tx.conn())?;

        let seen = input.snapshot.unwrap_or_default();
        if layout == ReportLayout::Late {
            let span = (late::snap_onset_ms.eq(seen.onset_ms), late::snap_offset_ms.eq(seen.offset_ms));
            diesel::update(late::table.find(stored.id)).set(span).execute(tx.conn())?;
        }
        if layout == ReportLayout::Rebuilt {
            let json = version_28::snapshot_json.eq(snapshot_json::checked(input.snapshot_json.as_deref())?);
            diesel::update(version_28::table.find(stored.id)).set(json).execute(tx.conn())?;
        } else {
            let indexed = (target.position, seen.checked()?);
            diesel::update(ts_report_targets::table.find(stored.id)).set(indexed).execute(tx.conn())?;
        }
        if layout != ReportLayout::First {
            let timing = (late::timing_onset.eq(input.timing_onset), late::timing_offset.eq(input.timing_offset));
            diesel::update(late::table.find(stored.id)).set(timing).execute(tx.conn())?;
        }
        if self.columns.has_rule_tags {
            let tags =
                snapshot::list("selectedRuleTags", input.selected_rule_tags.unwrap_or_default(), |tag| Some(tag))?;
            let tags = version_27::selected_rule_tags.eq(tags);
            diesel::update(version_27::table.find(stored.id)).set(tags).execute(tx.conn())?;
        }
        Ok(stored)
    }

    /// Its id, and whether it is resolved. A hidden report counts, since it still holds its place in the unique index.
    fn earlier_report(
        &self,
        tx: &mut Tx,
        category: ReportCategory,
        target: &ReportTarget,
    ) -> Result<Option<(i64, bool)>> {
        let query = self
            .reporter
            .own(ts_reports::table.into_boxed())
            .filter(ts_reports::slug.eq(self.delivery.slug.clone()))
            .filter(among(ts_reports::verse_key, &self.verse.spellings()))
            .filter(ts_reports::category.eq(category))
            .filter(ts_reports::target_key.eq(target.key.clone()));
        tx.one(query.select((ts_reports::id, ts_reports::status.eq(ReportStatus::Resolved))))
    }

    /// Returns whether it was hidden.
    fn unhide(&self, tx: &mut Tx, id: i64) -> Result<bool> {
        if !self.columns.has_hidden_at {
            return Ok(false);
        }
        let hidden = version_26::table.find(id).filter(version_26::hidden_at.is_not_null());
        Ok(diesel::update(hidden).set(version_26::hidden_at.eq(None::<String>)).execute(tx.conn())? > 0)
    }

    fn insert(&self, tx: &mut Tx, category: ReportCategory, target: &ReportTarget) -> Result<i64> {
        let actor = tx.viewer().actor().cloned();
        // Diesel inserts through one declared table, and the rebuilt layout has more columns that cannot be null.
        macro_rules! insert_into {
            ($table:ident $(, $extra:expr)*) => {{
                let row = (
                    $table::slug.eq(&self.delivery.slug),
                    $table::verse_key.eq(self.verse),
                    $table::chapter.eq(i32::from(self.verse.chapter)),
                    $table::category.eq(category),
                    $table::target_kind.eq(target.kind),
                    $table::target_key.eq(&target.key),
                    $table::hf_user_id.eq(actor.as_ref().map(|actor| &actor.subject)),
                    $table::anon_token.eq(self.reporter.anon_token()),
                    $table::login_at_time.eq(actor.as_ref().and_then(|actor| actor.login.as_ref())),
                    $table::role_at_time.eq(actor.as_ref().map(|actor| actor.role)),
                    $table::created_at.eq(self.now),
                    $table::updated_at.eq(self.now),
                    $($extra,)*
                );
                diesel::insert_into($table::table).values(row).returning($table::id).get_result(tx.conn())?
            }};
        }
        Ok(match (&target.reading_id, &target.target_id) {
            (Some(reading_id), Some(target_id)) => insert_into!(
                version_28,
                version_28::reading_id.eq(reading_id),
                version_28::target_id.eq(target_id),
                version_28::snapshot_json.eq(snapshot_json::NONE)
            ),
            _ => insert_into!(ts_reports),
        })
    }

    fn finish(&self, tx: &mut Tx, stored: &[Stored]) -> Result<FiledBatch> {
        let ids: Vec<i64> = stored.iter().map(|stored| stored.id).collect();
        let found: Vec<Report> =
            tx.all(ts_reports::table.filter(among(ts_reports::id, &ids)).select(Report::as_select()))?;
        let found: HashMap<i64, Report> = found.into_iter().map(|report| (report.key, report)).collect();
        let opened = stored.iter().filter(|stored| stored.is_new || stored.was_resolved);
        notices::opened(tx, &self.delivery, &opened.filter_map(|stored| found.get(&stored.id)).collect::<Vec<_>>())?;
        let created_count = stored.iter().filter(|stored| stored.is_new).count();
        Ok(FiledBatch {
            reports: ids.iter().filter_map(|id| found.get(id).cloned()).collect(),
            created_count,
            updated_count: stored.len() - created_count,
        })
    }
}
