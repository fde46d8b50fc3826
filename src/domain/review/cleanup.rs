//! The deletion of a discarded delivery's files, which a worker in another service does and reports on.

use std::{collections::HashMap, sync::Arc};

use async_graphql::SimpleObject;
use diesel::prelude::*;

use super::layout::{Layout, cleanups, unsupported};
use crate::{
    base::{Error, Id, Result, Timestamp, stored_enum, text},
    domain::{
        catalog::{Delivery, get_delivery},
        db::{Read, Tx, sql::among},
    },
};

const LONGEST_ERROR: usize = 2000;

stored_enum! {
    /// How far the deletion of a delivery's files has come.
    pub enum CleanupStatus {
        /// A worker has yet to delete them.
        Pending,
        /// A worker tried, and failed.
        Failed,
        /// They are gone.
        Completed,
        /// They are gone, and the delivery has been undiscarded since.
        Restored,
    }
}

impl CleanupStatus {
    pub(super) fn is_unfinished(self) -> bool {
        matches!(self, Self::Pending | Self::Failed)
    }
}

/// The deletion of a discarded delivery's files.
#[derive(Debug, Clone, Queryable, Selectable, SimpleObject)]
#[diesel(table_name = cleanups)]
#[graphql(complex, crate = "crate::base::engine")]
pub struct ContentCleanup {
    #[graphql(skip)]
    pub slug: String,
    /// How far it has come.
    pub(super) status: CleanupStatus,
    /// When the content was discarded.
    requested_at: Timestamp,
    /// Why.
    reason: String,
    /// When the files were gone. Null until then.
    completed_at: Option<Timestamp>,
    /// What the worker said when it failed. Null otherwise.
    last_error: Option<String>,
}

pub(super) fn cleanups_unchecked(read: &mut Read, slugs: &[String]) -> Result<HashMap<String, Arc<ContentCleanup>>> {
    if slugs.is_empty() || !Layout::of(read)?.has_cleanups {
        return Ok(HashMap::new());
    }
    let found: Vec<ContentCleanup> =
        read.all(cleanups::table.filter(among(cleanups::slug, slugs)).select(ContentCleanup::as_select()))?;
    Ok(found.into_iter().map(|cleanup| (cleanup.slug.clone(), Arc::new(cleanup))).collect())
}

/// For deliveries that the viewer has been shown. Empty for a viewer who does not oversee them.
pub fn cleanups_by_delivery(read: &mut Read, slugs: &[String]) -> Result<HashMap<String, Arc<ContentCleanup>>> {
    if read.viewer().sees_pipeline_work() { cleanups_unchecked(read, slugs) } else { Ok(HashMap::new()) }
}

/// A worker's queue: those that are pending or failed, by slug.
pub fn unfinished_cleanups(read: &mut Read) -> Result<Vec<ContentCleanup>> {
    read.viewer().may_read_pipeline_work()?;
    if !Layout::of(read)?.has_cleanups {
        return Ok(Vec::new());
    }
    let unfinished = cleanups::table
        .filter(among(cleanups::status, &[CleanupStatus::Pending, CleanupStatus::Failed]))
        .filter(read.viewer().audience().admits_delivery(cleanups::slug));
    read.all(unfinished.order(cleanups::slug).select(ContentCleanup::as_select()))
}

/// A worker's report: the files are gone, or with an error they are not. Once they are, it changes nothing.
pub fn record_cleanup(tx: &mut Tx, id: &Id<Delivery>, error: Option<&str>) -> Result<Delivery> {
    tx.viewer().may_run_pipeline()?;
    let delivery = get_delivery(tx, &id.key()?)?;
    if !Layout::of(tx)?.has_cleanups {
        return Err(unsupported("the clean-up of discarded content", 30));
    }
    // A blank error must not pass for a success.
    let error = error.map(|error| text::required("error", error, LONGEST_ERROR)).transpose()?;
    let Some(cleanup) = cleanups_unchecked(tx, std::slice::from_ref(&delivery.slug))?.remove(&delivery.slug) else {
        let message = format!("The content of \"{}\" was never discarded, so it has no clean-up.", delivery.slug);
        return Err(Error::conflict("NO_CLEANUP", message));
    };
    if cleanup.status.is_unfinished() {
        let status = if error.is_some() { CleanupStatus::Failed } else { CleanupStatus::Completed };
        set_status_unchecked(tx, &delivery.slug, status, error)?;
    }
    Ok(delivery)
}

pub(super) fn set_status_unchecked(
    tx: &mut Tx,
    slug: &str,
    status: CleanupStatus,
    error: Option<String>,
) -> Result<()> {
    let completed_at = (status == CleanupStatus::Completed).then(|| tx.now());
    let columns =
        (cleanups::status.eq(status), cleanups::completed_at.eq(completed_at), cleanups::last_error.eq(error));
    diesel::update(cleanups::table.find(slug)).set(columns).execute(tx.conn())?;
    Ok(())
}

pub(super) fn note_undiscard_unchecked(tx: &mut Tx, slug: &str, status: Option<CleanupStatus>) -> Result<()> {
    if status == Some(CleanupStatus::Completed) {
        let restored = cleanups::status.eq(CleanupStatus::Restored);
        diesel::update(cleanups::table.find(slug)).set(restored).execute(tx.conn())?;
    }
    Ok(())
}
