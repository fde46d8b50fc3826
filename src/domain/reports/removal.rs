//! An owner's way to be rid of spam. Unlike anything else that happens to a report, it is logged.

use diesel::prelude::*;
use serde_json::json;

use super::Report;
use crate::{
    base::{Id, Result, keys_of, text},
    domain::{
        audit::Entry,
        db::{Tx, schema::ts_reports, sql::among},
        notifications::forget_reports_unchecked,
        viewer::Role,
    },
};

/// Deletes the rows in every layout, hidden ones too, and returns how many there were. A report that is gone already is
/// passed over, so that a flood's author cannot spoil a batch by deleting one of it.
pub fn remove_reports(tx: &mut Tx, ids: &[Id<Report>], reason: &str) -> Result<usize> {
    tx.viewer().may_act(Role::Owner)?;
    let reason = text::required_reason(reason)?;
    let named = ts_reports::table.filter(among(ts_reports::id, &keys_of(ids)?));
    let mut removed: Vec<i64> = diesel::delete(named).returning(ts_reports::id).get_results(tx.conn())?;
    if !removed.is_empty() {
        forget_reports_unchecked(tx, &removed)?;
        removed.sort_unstable();
        let payload = json!({ "count": removed.len(), "report_ids": removed });
        Entry::new("admin.reports_removed").reason(Some(reason)).payload(payload).append(tx)?;
    }
    Ok(removed.len())
}
