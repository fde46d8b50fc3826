//! How a report ends: resolved by an owner, overtaken by new timestamps, or withdrawn.

use diesel::prelude::*;

use super::{
    Report,
    author::Identity,
    filing::COMMENT,
    listing::{report, unhidden},
    report::{ReportCategory, ReportStatus},
};
use crate::{
    base::{Error, Id, Result, text},
    domain::{
        db::{Tx, schema::ts_reports, sql::among},
        viewer::Role,
    },
};

const MOST_AT_ONCE: usize = 1000;

pub fn resolve_report(tx: &mut Tx, id: &Id<Report>, comment: Option<&str>) -> Result<Report> {
    let owner = tx.viewer().may_act(Role::Owner)?.clone();
    let (key, now) = (id.key()?, tx.now());
    let resolution = (
        ts_reports::status.eq(ReportStatus::Resolved),
        ts_reports::resolved_by_hf_user_id.eq(owner.subject),
        ts_reports::resolved_by_login.eq(owner.login),
        ts_reports::resolver_comment.eq(text::optional("comment", comment, COMMENT)?),
        ts_reports::resolved_at.eq(now),
        ts_reports::updated_at.eq(now),
    );
    if report(tx, key)?.is_none_or(|report| report.status != ReportStatus::Open) {
        return Err(Error::not_found("open report", key));
    }
    let update = diesel::update(ts_reports::table.find(key)).set(resolution);
    Ok(update.returning(Report::as_returning()).get_result(tx.conn())?)
}

/// Returns those that went stale. The rest are passed over, since their authors and owners may have
/// been at work while the pipeline compared.
pub fn mark_stale(tx: &mut Tx, ids: &[Id<Report>]) -> Result<Vec<Report>> {
    tx.viewer().may_run_pipeline()?;
    if ids.len() > MOST_AT_ONCE {
        return Err(Error::invalid("ids", format!("has more than {MOST_AT_ONCE} entries. Send them in parts.")));
    }
    let keys = ids.iter().map(Id::key).collect::<Result<Vec<_>>>()?;
    let liable = unhidden(tx)?
        .filter(among(ts_reports::id, &keys))
        .filter(ts_reports::status.eq(ReportStatus::Open))
        .filter(ts_reports::stale.eq(false))
        .filter(ts_reports::category.ne(ReportCategory::Audio));
    let keys: Vec<i64> = tx.all(liable.select(ts_reports::id))?;
    let (marked, now) = (ts_reports::table.filter(among(ts_reports::id, &keys)), tx.now());
    let flag = (ts_reports::stale.eq(true), ts_reports::stale_at.eq(now), ts_reports::updated_at.eq(now));
    diesel::update(marked.clone()).set(flag).execute(tx.conn())?;
    tx.all(marked.order(ts_reports::id).select(Report::as_select()))
}

/// Returns whether the caller had such a report.
pub fn delete_report(tx: &mut Tx, id: &Id<Report>, anon_token: Option<&str>) -> Result<bool> {
    let identity = Identity::of_writer(tx.viewer(), anon_token)?;
    let own = identity.own(unhidden(tx)?).filter(ts_reports::id.eq(id.key()?));
    let Some(key) = tx.one::<i64>(own.select(ts_reports::id))? else { return Ok(false) };
    diesel::delete(ts_reports::table.find(key)).execute(tx.conn())?;
    Ok(true)
}
