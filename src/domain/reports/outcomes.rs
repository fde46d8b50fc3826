//! How a report ends: resolved by an owner, overtaken by new timestamps, or withdrawn.

use async_graphql::InputObject;
use diesel::prelude::*;

use super::{
    Report, ReportCategory, ReportLayout,
    author::Reporter,
    details_unchecked,
    form::LONGEST_COMMENT,
    layout::{self, version_26},
    listing::{not_deleted_unchecked, visible},
    notices,
    report::ReportStatus,
    report::Reports,
    verse::Verse,
};
use crate::{
    base::{Error, Id, Result, keys_of, text},
    domain::{
        capability::Capability,
        catalog::{self, Delivery},
        db::{Tx, schema::ts_reports, sql::among},
    },
};

pub fn resolve_report(tx: &mut Tx, id: &Id<Report>, comment: Option<&str>) -> Result<Report> {
    tx.viewer().require(Capability::TimestampsResolveReport)?;
    let key = id.key()?;
    let query = open_reports(tx)?.filter(ts_reports::id.eq(key));
    let open: Vec<i64> = tx.all(query.select(ts_reports::id))?;
    resolve(tx, &open, comment)?.pop().ok_or_else(|| Error::not_found("open report", key))
}

/// The reports of one category on one word.
#[derive(InputObject)]
pub struct ReportedWordInput {
    /// The delivery.
    delivery_id: Id<Delivery>,
    /// The chapter and the verse, such as `2:45`.
    verse_key: String,
    /// The reading that holds the word. Needed in the REBUILT layout, and left out in the others.
    reading_id: Option<String>,
    /// The word's id in the REBUILT layout, and its `wordIndex` in the others.
    word_id: String,
    /// TIMING or PHONEMES.
    category: ReportCategory,
}

/// Resolves every author's open reports on the word, and on its parts.
pub fn resolve_word(tx: &mut Tx, word: &ReportedWordInput, comment: Option<&str>) -> Result<Vec<Report>> {
    tx.viewer().require(Capability::TimestampsResolveReport)?;
    if !word.category.is_grouped_by_word() {
        return Err(Error::invalid("category", "is not resolved by the word. Use TIMING or PHONEMES."));
    }
    if word.reading_id.is_some() != (layout::layout(tx)? == ReportLayout::Rebuilt) {
        return Err(Error::invalid(
            "readingId",
            "is needed in the REBUILT layout, and must be left out in the others.",
        ));
    }
    let delivery = catalog::get_delivery(tx, &word.delivery_id.key()?)?;
    let on_verse = open_reports(tx)?
        .filter(ts_reports::slug.eq(delivery.slug))
        .filter(among(ts_reports::verse_key, &word.verse_key.parse::<Verse>()?.spellings()))
        .filter(ts_reports::category.eq(word.category));
    let keys: Vec<i64> = tx.all(on_verse.select(ts_reports::id))?;
    let mut found = details_unchecked(tx, &keys)?;
    found.retain(|_, details| {
        details.target.reading_id == word.reading_id && details.word().as_ref() == Some(&word.word_id)
    });
    if found.is_empty() {
        return Err(Error::not_found("open report on the word", &word.word_id));
    }
    resolve(tx, &Vec::from_iter(found.into_keys()), comment)
}

fn open_reports(tx: &mut Tx) -> Result<Reports> {
    Ok(visible(tx, None)?.filter(ts_reports::status.eq(ReportStatus::Open)))
}

/// Returns them oldest first.
fn resolve(tx: &mut Tx, keys: &[i64], comment: Option<&str>) -> Result<Vec<Report>> {
    let resolver = tx.viewer().actor_holding(Capability::TimestampsResolveReport)?.clone();
    let now = tx.now();
    let resolution = (
        ts_reports::status.eq(ReportStatus::Resolved),
        ts_reports::resolved_by_hf_user_id.eq(resolver.subject),
        ts_reports::resolved_by_login.eq(resolver.login),
        ts_reports::resolver_comment.eq(text::optional("comment", comment, LONGEST_COMMENT)?),
        ts_reports::resolved_at.eq(now),
        ts_reports::updated_at.eq(now),
    );
    let named = ts_reports::table.filter(among(ts_reports::id, keys));
    diesel::update(named.clone()).set(resolution).execute(tx.conn())?;
    let resolved: Vec<Report> = tx.all(named.order(ts_reports::id).select(Report::as_select()))?;
    resolved.iter().try_for_each(|report| notices::resolved(tx, report))?;
    Ok(resolved)
}

/// Returns those that went stale. The rest are passed over, since their authors and owners may have
/// been at work while the pipeline compared.
pub fn mark_stale(tx: &mut Tx, ids: &[Id<Report>]) -> Result<Vec<Report>> {
    tx.viewer().may_run_pipeline()?;
    let keys = keys_of(ids)?;
    let liable = not_deleted_unchecked(tx)?
        .filter(among(ts_reports::id, &keys))
        .filter(ts_reports::status.eq(ReportStatus::Open))
        .filter(ts_reports::stale.eq(false))
        .filter(ts_reports::category.ne(ReportCategory::Audio));
    let keys: Vec<i64> = tx.all(liable.select(ts_reports::id))?;
    let marked = ts_reports::table.filter(among(ts_reports::id, &keys));
    let now = tx.now();
    let flag = (ts_reports::stale.eq(true), ts_reports::stale_at.eq(now), ts_reports::updated_at.eq(now));
    diesel::update(marked.clone()).set(flag).execute(tx.conn())?;
    tx.all(marked.order(ts_reports::id).select(Report::as_select()))
}

/// Hides it where the file can, as the Python service does. Returns whether the caller had such a report.
pub fn delete_report(tx: &mut Tx, id: &Id<Report>, anon_token: Option<&str>) -> Result<bool> {
    let reporter = Reporter::of_writer(tx.viewer(), anon_token)?;
    let own = reporter.own(not_deleted_unchecked(tx)?).filter(ts_reports::id.eq(id.key()?));
    let Some((key, slug)) = tx.one::<(i64, String)>(own.select((ts_reports::id, ts_reports::slug)))? else {
        return Ok(false);
    };
    notices::withdrawn(tx, &slug, key)?;
    if layout::columns(tx)?.has_hidden_at {
        diesel::update(version_26::table.find(key)).set(version_26::hidden_at.eq(tx.now())).execute(tx.conn())?;
    } else {
        diesel::delete(ts_reports::table.find(key)).execute(tx.conn())?;
    }
    Ok(true)
}
