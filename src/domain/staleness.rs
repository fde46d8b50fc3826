//! Marks what has been released as no longer matching the site. It is the part of the release ledger that catalogue
//! edits write, and so lies beneath the catalogue while the rest lies above it.

use diesel::{dsl::max, prelude::*};

use super::db::{
    Read, Tx,
    schema::{gh_release_recitations as members, gh_releases, per_recitation_releases as editions},
    sql::among,
};
use crate::base::{Result, stored_enum};

stored_enum! {
    /// What was made of a delivery.
    #[graphql(name = "EditionTrack")]
    pub enum Track {
        /// Its timestamps.
        #[strum(to_string = "ts")]
        Timestamps,
        /// Its part of the dataset.
        #[strum(to_string = "hf")]
        Dataset,
    }
}

stored_enum! {
    /// Why something that was released no longer matches the site. A reason only ever rises.
    pub enum StaleReason {
        /// The catalogue's facts about it changed.
        CatalogEdit,
        /// It has newer timestamps.
        #[strum(to_string = "ts_regen")]
        NewTimestamps,
    }
}

/// The newest GitHub release that is not superseded.
pub(super) fn current_release_id_unchecked(read: &mut Read) -> Result<Option<i64>> {
    read.value(gh_releases::table.filter(gh_releases::superseded_at.is_null()).select(max(gh_releases::id)))
}

/// Marks each delivery's current dataset row and its row in the current release, where it has them.
pub(super) fn mark_stale_unchecked(tx: &mut Tx, slugs: &[String], reason: StaleReason) -> Result<()> {
    let current = editions::table
        .filter(among(editions::slug, slugs))
        .filter(editions::track.eq(Track::Dataset).and(editions::superseded_at.is_null()));
    let mark = (editions::stale_since.eq(tx.now()), editions::stale_reason.eq(reason));
    diesel::update(current.clone().filter(editions::stale_since.is_null())).set(mark).execute(tx.conn())?;
    if reason == StaleReason::NewTimestamps {
        diesel::update(current).set(editions::stale_reason.eq(reason)).execute(tx.conn())?;
    }
    mark_members_stale_unchecked(tx, slugs, reason)
}

pub(super) fn mark_members_stale_unchecked(tx: &mut Tx, slugs: &[String], reason: StaleReason) -> Result<()> {
    let Some(release_id) = current_release_id_unchecked(tx)? else { return Ok(()) };
    let current = members::table.filter(members::release_id.eq(release_id)).filter(among(members::slug, slugs));
    let mark = (members::stale_since.eq(tx.now()), members::stale_reason.eq(reason));
    diesel::update(current.clone().filter(members::stale_since.is_null())).set(mark).execute(tx.conn())?;
    if reason == StaleReason::NewTimestamps {
        diesel::update(current).set(members::stale_reason.eq(reason)).execute(tx.conn())?;
    }
    Ok(())
}
