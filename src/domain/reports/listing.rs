//! Finding and counting reports.

use std::collections::BTreeMap;

use async_graphql::{Enum, InputObject, SimpleObject};
use diesel::{
    dsl::{not, sql},
    prelude::*,
    sql_types::Bool,
};

use super::{
    Report,
    author::Reporter,
    layout,
    report::Reports,
    report::{ReportCategory, ReportStatus},
    verse::Verse,
};
use crate::{
    base::{Page, PageRequest, Result, Timestamp},
    domain::{
        capability::Capability,
        catalog,
        db::{
            Read, keyset,
            schema::ts_reports,
            sql::{among, julianday},
        },
        viewer::Role,
    },
};

/// From version 26, only their authors and those who triage them see reports of these categories.
const PRIVATE_CATEGORIES: [ReportCategory; 2] = [ReportCategory::Tajweed, ReportCategory::Phonemes];

pub(super) fn is_private(read: &mut Read, category: ReportCategory) -> Result<bool> {
    Ok(PRIVATE_CATEGORIES.contains(&category) && layout::columns(read)?.has_hidden_at)
}

/// From version 26 a deleted report is hidden instead of removed.
fn is_not_hidden(read: &mut Read) -> Result<diesel::expression::SqlLiteral<Bool>> {
    Ok(sql(if layout::columns(read)?.has_hidden_at { "(hidden_at IS NULL)" } else { "TRUE" }))
}

pub(super) fn not_deleted_unchecked(read: &mut Read) -> Result<Reports> {
    Ok(ts_reports::table.into_boxed().filter(is_not_hidden(read)?))
}

/// The reports that the viewer may see. An anonymous one needs their token to see their own private ones.
pub(super) fn visible(read: &mut Read, anon_token: Option<&str>) -> Result<Reports> {
    let viewer = read.viewer().clone();
    let reports = not_deleted_unchecked(read)?.filter(viewer.audience().admits_delivery(ts_reports::slug));
    if viewer.holds(Capability::TimestampsViewNonpublicReports) || !layout::columns(read)?.has_hidden_at {
        return Ok(reports);
    }
    let is_public = not(among(ts_reports::category, &PRIVATE_CATEGORIES));
    Ok(match Reporter::of(&viewer, anon_token)? {
        Some(reporter) => reports.filter(is_public.or(reporter.wrote())),
        None => reports.filter(is_public),
    })
}

pub fn report(read: &mut Read, key: i64) -> Result<Option<Report>> {
    let query = visible(read, None)?.filter(ts_reports::id.eq(key));
    read.one(query.select(Report::as_select()))
}

/// Narrows the reports. Every part that is given must hold.
#[derive(Debug, Clone, Default, InputObject)]
pub struct ReportFilter {
    /// Reports on the delivery that has, or had, this slug.
    pub slug: Option<String>,
    /// Reports on this verse, such as `2:45`.
    pub verse_key: Option<String>,
    /// Reports in any of these chapters.
    pub chapters: Option<Vec<i32>>,
    /// Reports of this category.
    pub category: Option<ReportCategory>,
    /// Open or resolved reports.
    pub status: Option<ReportStatus>,
    /// Reports that are stale, or that are not. Owners and pipelines only.
    pub stale: Option<bool>,
    /// Reports that were first filed at this time or later, to the millisecond.
    pub filed_since: Option<Timestamp>,
    /// Reports that were filed without signing in, or the others. Owners only.
    pub anonymous: Option<bool>,
    /// Reports by the person with this subject. Owners only.
    pub author_subject: Option<String>,
    /// If true, those that their authors deleted instead, which stay in a file from version 26 on. Owners only.
    pub deleted: Option<bool>,
    /// If true, only the caller's own.
    pub mine: Option<bool>,
    /// The token that an anonymous caller filed with: for `mine`, and to see their own private reports.
    pub anon_token: Option<String>,
}

/// The order of a list of reports.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Enum)]
pub enum ReportOrder {
    /// By when each was first filed.
    #[default]
    OldestFirst,
    /// The reverse.
    NewestFirst,
}

fn matching(read: &mut Read, filter: &ReportFilter) -> Result<Reports> {
    let mut query = if filter.deleted == Some(true) {
        read.viewer().may_read(Role::Owner)?;
        ts_reports::table.into_boxed().filter(not(is_not_hidden(read)?))
    } else {
        visible(read, filter.anon_token.as_deref())?
    };
    if let Some(slug) = &filter.slug {
        let current = catalog::delivery(read, slug)?.map_or_else(|| slug.clone(), |delivery| delivery.slug);
        query = query.filter(ts_reports::slug.eq(current));
    }
    if let Some(verse) = &filter.verse_key {
        query = query.filter(among(ts_reports::verse_key, &verse.parse::<Verse>()?.spellings()));
    }
    if let Some(chapters) = &filter.chapters {
        query = query.filter(among(ts_reports::chapter, chapters));
    }
    if let Some(category) = filter.category {
        query = query.filter(ts_reports::category.eq(category));
    }
    if let Some(status) = filter.status {
        query = query.filter(ts_reports::status.eq(status));
    }
    if let Some(stale) = filter.stale {
        read.viewer().require(Capability::TimestampsViewStaleReports)?;
        query = query.filter(ts_reports::stale.eq(stale));
    }
    if let Some(since) = filter.filed_since {
        query = query.filter(julianday(ts_reports::created_at).ge(julianday(since)));
    }
    if let Some(anonymous) = filter.anonymous {
        read.viewer().require(Capability::TimestampsSeeReporterIdentity)?;
        query = query.filter(ts_reports::hf_user_id.is_null().eq(anonymous));
    }
    if let Some(subject) = &filter.author_subject {
        read.viewer().require(Capability::TimestampsSeeReporterIdentity)?;
        query = query.filter(ts_reports::hf_user_id.eq(subject.clone()));
    }
    if filter.mine == Some(true) {
        query = match Reporter::of(read.viewer(), filter.anon_token.as_deref())? {
            Some(reporter) => reporter.own(query),
            None => query.filter(false.into_sql::<Bool>()),
        };
    }
    Ok(query)
}

pub fn reports(read: &mut Read, filter: &ReportFilter, order: ReportOrder, page: &PageRequest) -> Result<Page<Report>> {
    let query = matching(read, filter)?.select(Report::as_select());
    keyset!(read, page, query, ts_reports::id as i64, order == ReportOrder::NewestFirst, |report: &Report| report.key)
}

pub fn count_reports(read: &mut Read, filter: &ReportFilter) -> Result<i64> {
    let query = matching(read, filter)?;
    read.value(query.count())
}

/// A verse that has reports.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ReportedVerse {
    /// The chapter and the verse, such as `2:45`.
    verse_key: String,
    /// How many of its reports are open.
    open_count: i64,
    /// How many are resolved.
    resolved_count: i64,
}

/// In the order of the verses. Empty for a delivery that the viewer may not see.
pub fn reported_verses(read: &mut Read, slug: &str, anon_token: Option<&str>) -> Result<Vec<ReportedVerse>> {
    let Some(delivery) = catalog::delivery(read, slug)? else { return Ok(Vec::new()) };
    let shown = visible(read, anon_token)?.filter(ts_reports::slug.eq(delivery.slug));
    let mut verses = BTreeMap::new();
    for (verse, status) in
        read.all::<(Verse, ReportStatus)>(shown.select((ts_reports::verse_key, ts_reports::status)))?
    {
        let none = || ReportedVerse { verse_key: verse.to_string(), open_count: 0, resolved_count: 0 };
        let counts = verses.entry(verse).or_insert_with(none);
        match status {
            ReportStatus::Open => counts.open_count += 1,
            ReportStatus::Resolved => counts.resolved_count += 1,
        }
    }
    Ok(verses.into_values().collect())
}
