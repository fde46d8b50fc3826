//! A maintainer's public rating of a delivery's timestamps.

use std::collections::HashMap;

use diesel::prelude::*;
use serde_json::json;

use super::{
    ReviewContext,
    context::load_context,
    layout::{Layout, ratings, unsupported},
};
use crate::{
    base::{Error, Id, Result, stored_enum, text::in_schema},
    domain::{
        audit::Entry,
        capability::Capability,
        catalog::{Delivery, DeliveryState},
        db::{Read, Tx, sql::among},
    },
};

stored_enum! {
    /// How good a delivery's timestamps are.
    pub enum QualityStatus {
        /// No fault is known.
        Clean,
        /// A few small faults are known.
        AlmostClean,
        /// It needs another review.
        NeedsWork,
    }
}

/// For deliveries that the viewer has been shown. Empty in a file without the column.
pub fn quality_by_delivery_unchecked(read: &mut Read, slugs: &[String]) -> Result<HashMap<String, QualityStatus>> {
    if !Layout::of(read)?.has_ratings {
        return Ok(HashMap::new());
    }
    let rated = ratings::table.filter(among(ratings::slug, slugs)).filter(ratings::quality_status.is_not_null());
    Ok(read.all(rated.select((ratings::slug, ratings::quality_status.assume_not_null())))?.into_iter().collect())
}

impl ReviewContext {
    pub fn may_clear_quality(&self, read: &mut Read) -> Result<()> {
        self.viewer.require(Capability::ReciterSetQualityStatus)?;
        if !Layout::of(read)?.has_ratings {
            return Err(unsupported("a quality rating", 35));
        }
        if self.delivery.stored_state.is_none() {
            return Err(self.cannot_be_rated());
        }
        Ok(())
    }

    pub fn may_set_quality(&self, read: &mut Read) -> Result<()> {
        self.may_clear_quality(read)?;
        let is_marked = self.open_claim.as_ref().is_some_and(|open_claim| open_claim.is_marked);
        if !is_marked && self.delivery.current_state() != DeliveryState::Released {
            return Err(self.cannot_be_rated());
        }
        Ok(())
    }

    fn cannot_be_rated(&self) -> Error {
        let message = format!("\"{}\" is neither published nor marked ready, so it cannot be rated.", self.slug());
        Error::conflict("WRONG_STATE", message).with("state", in_schema(self.delivery.current_state()))
    }
}

/// Without a status, clears it. Giving the one that it has changes nothing.
pub fn set_quality(tx: &mut Tx, id: &Id<Delivery>, status: Option<QualityStatus>) -> Result<Delivery> {
    tx.viewer().require(Capability::ReciterSetQualityStatus)?;
    let context = load_context(tx, &id.key()?)?;
    match status {
        Some(_) => context.may_set_quality(tx)?,
        None => context.may_clear_quality(tx)?,
    }
    let previous = quality_by_delivery_unchecked(tx, &[context.slug().to_owned()])?.remove(context.slug());
    if status != previous {
        store_unchecked(tx, context.slug(), status)?;
        let state = context.delivery.current_state();
        let entry = Entry::new("reciter.quality_set").about(context.slug()).states(Some(state), state);
        entry.payload(json!({ "quality_status": status, "previous": previous })).append(tx)?;
    }
    Ok(context.delivery)
}

pub(super) fn store_unchecked(tx: &mut Tx, slug: &str, status: Option<QualityStatus>) -> Result<()> {
    if Layout::of(tx)?.has_ratings {
        diesel::update(ratings::table.find(slug)).set(ratings::quality_status.eq(status)).execute(tx.conn())?;
    }
    Ok(())
}
