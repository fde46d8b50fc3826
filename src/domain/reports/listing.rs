//! Finding and counting reports.

use std::collections::BTreeMap;

use async_graphql::{Enum, InputObject, SimpleObject};
use diesel::{
    dsl::{count_star, exists, sql},
    prelude::*,
    sql_types::Bool,
    sqlite::Sqlite,
};

use super::{
    Report,
    author::Identity,
    layout,
    report::{ReportCategory, ReportStatus},
    verse::Verse,
};
use crate::{
    base::{Page, PageRequest, Result},
    domain::{
        catalog::{self, Visibility},
        db::{
            Read, keyset,
            schema::{deliveries, delivery_states, ts_reports},
            sql::among,
        },
        viewer::Role,
    },
};

pub(super) type Reports = ts_reports::BoxedQuery<'static, Sqlite>;

/// From version 26 the Python service hides a report instead of removing it.
fn is_not_hidden(read: &mut Read) -> Result<diesel::expression::SqlLiteral<Bool>> {
    Ok(sql(if layout::columns(read)?.has_hidden_at { "hidden_at IS NULL" } else { "TRUE" }))
}

/// Whoever asks.
pub(super) fn unhidden(read: &mut Read) -> Result<Reports> {
    Ok(ts_reports::table.into_boxed().filter(is_not_hidden(read)?))
}

/// The reports that the viewer may see.
pub(super) fn visible(read: &mut Read) -> Result<Reports> {
    let all = unhidden(read)?;
    if read.viewer().sees_pipeline_work() {
        return Ok(all);
    }
    let public = deliveries::table
        .left_join(delivery_states::table)
        .filter(deliveries::slug.eq(ts_reports::slug))
        .filter(delivery_states::visibility.nullable().is_not(Visibility::Discarded));
    Ok(all.filter(exists(public.select(deliveries::slug))))
}

pub fn report(read: &mut Read, key: i64) -> Result<Option<Report>> {
    let query = visible(read)?.filter(ts_reports::id.eq(key));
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
    /// If true, only the caller's own.
    pub mine: Option<bool>,
    /// For `mine`, the token that an anonymous caller filed with.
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
    let mut query = visible(read)?;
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
        read.viewer().may_run_pipeline().or_else(|_| read.viewer().may_read(Role::Owner))?;
        query = query.filter(ts_reports::stale.eq(stale));
    }
    if filter.mine == Some(true) {
        query = match Identity::of(read.viewer(), filter.anon_token.as_deref())? {
            Some(identity) => identity.own(query),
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
pub struct ReportedVerse {
    /// The chapter and the verse, such as `2:45`.
    verse_key: String,
    /// How many of its reports are open.
    open_count: i64,
    /// How many are resolved.
    resolved_count: i64,
}

/// In the order of the verses. Empty for a delivery that the viewer may not see.
pub fn reported_verses(read: &mut Read, slug: &str) -> Result<Vec<ReportedVerse>> {
    let Some(delivery) = catalog::delivery(read, slug)? else { return Ok(Vec::new()) };
    let query = ts_reports::table
        .filter(ts_reports::slug.eq(delivery.slug))
        .filter(is_not_hidden(read)?)
        .group_by((ts_reports::verse_key, ts_reports::status))
        .select((ts_reports::verse_key, ts_reports::status, count_star()));
    let mut verses = BTreeMap::new();
    for (verse, status, count) in read.all::<(Verse, ReportStatus, i64)>(query)? {
        let none = || ReportedVerse { verse_key: verse.to_string(), open_count: 0, resolved_count: 0 };
        let counts = verses.entry(verse).or_insert_with(none);
        match status {
            ReportStatus::Open => counts.open_count += count,
            ReportStatus::Resolved => counts.resolved_count += count,
        }
    }
    Ok(verses.into_values().collect())
}
