use async_graphql::SimpleObject;
use diesel::prelude::*;
use serde_json::json;

use crate::{
    base::{Error, Page, PageRequest, Result, Timestamp, text},
    domain::{
        audit::Entry,
        capability::Capability,
        db::{Read, Tx, schema::activity_tombstones},
    },
};

/// The record of a card that an owner hid. Owners only.
#[derive(Debug, Clone, Queryable, Selectable, Insertable, SimpleObject)]
#[diesel(table_name = activity_tombstones)]
#[graphql(complex, name = "ActivityTombstone", crate = "crate::base::engine")]
pub struct Tombstone {
    /// The `auditId` of the card.
    #[diesel(column_name = audit_content_hash)]
    pub audit_id: String,
    #[diesel(column_name = deleted_by_id)]
    #[graphql(skip)]
    pub hider: Option<String>,
    /// Why. Null if it was imported.
    pub reason: Option<String>,
    /// When it was hidden, or imported.
    #[diesel(column_name = ts)]
    pub hidden_at: Timestamp,
}

fn find(read: &mut Read, audit_id: &str) -> Result<Option<Tombstone>> {
    read.one(activity_tombstones::table.find(audit_id).select(Tombstone::as_select()))
}

/// Hiding it again changes nothing. No card need have the id: one may come back with its delivery.
pub fn hide_card(tx: &mut Tx, audit_id: &str, reason: &str) -> Result<Tombstone> {
    let hider = Some(tx.viewer().actor_holding(Capability::ActivityDelete)?.subject.clone());
    let audit_id = text::required("auditId", audit_id, text::NAME)?;
    let reason = Some(text::required_reason(reason)?);
    if let Some(earlier) = find(tx, &audit_id)? {
        return Ok(earlier);
    }
    let tombstone = Tombstone { audit_id, hider, reason: reason.clone(), hidden_at: tx.now() };
    diesel::replace_into(activity_tombstones::table).values(&tombstone).execute(tx.conn())?;
    let entry = Entry::new("admin.activity_deleted").reason(reason);
    entry.payload(json!({ "audit_id": tombstone.audit_id })).append(tx)?;
    Ok(tombstone)
}

/// Returns the tombstone that was removed.
pub fn restore_card(tx: &mut Tx, audit_id: &str, reason: Option<&str>) -> Result<Tombstone> {
    tx.viewer().require(Capability::ActivityDelete)?;
    let entry = Entry::new("admin.activity_restored").reason(text::optional_reason(reason)?);
    let tombstone = find(tx, audit_id.trim())?.ok_or_else(|| Error::not_found("hidden card", audit_id))?;
    diesel::delete(activity_tombstones::table.find(&tombstone.audit_id)).execute(tx.conn())?;
    entry.payload(json!({ "audit_id": tombstone.audit_id })).append(tx)?;
    Ok(tombstone)
}

/// Oldest first. Owners make them one by one, so there are few enough to sort here.
pub fn tombstones(read: &mut Read, page: &PageRequest) -> Result<Page<Tombstone>> {
    read.viewer().require_to_read(Capability::ActivityDelete)?;
    let all = read.all(activity_tombstones::table.select(Tombstone::as_select()))?;
    page.slice(all, |tombstone: &Tombstone| (tombstone.hidden_at, tombstone.audit_id.clone()))
}

pub fn count_tombstones(read: &mut Read) -> Result<i64> {
    read.viewer().require_to_read(Capability::ActivityDelete)?;
    read.value(activity_tombstones::table.count())
}
