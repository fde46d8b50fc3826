//! How strictly this site reviews.

use async_graphql::{InputObject, MaybeUndefined, SimpleObject};
use diesel::prelude::*;
use serde_json::json;

use crate::{
    base::Result,
    domain::{
        audit::{Changes, Entry},
        capability::Capability,
        db::{Read, Tx, schema::review_settings},
    },
};

/// The site's rules for reviews.
#[derive(Clone, Copy, SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ReviewSettings {
    /// Whether a review can be marked ready only through deliveryMarkReadyFor, by a service that has checked its
    /// segments. Whoever may skip the checklist can still mark their own.
    pub(super) requires_vouched_checklist: bool,
}

/// Changes to the site's rules for reviews. A field that is left out is kept.
#[derive(InputObject)]
pub struct ReviewSettingsPatch {
    /// False on a new site.
    requires_vouched_checklist: MaybeUndefined<bool>,
}

pub fn review_settings(read: &mut Read) -> Result<ReviewSettings> {
    let load = |read: &mut Read| {
        let stored = read.one(review_settings::table.select(review_settings::requires_vouched_checklist))?;
        Ok(ReviewSettings { requires_vouched_checklist: stored.unwrap_or(false) })
    };
    Ok(*read.memo(load)?)
}

pub fn update_review_settings(tx: &mut Tx, patch: ReviewSettingsPatch) -> Result<ReviewSettings> {
    tx.viewer().require(Capability::ManagePermissions)?;
    let mut settings = review_settings(tx)?;
    let mut changes = Changes::default();
    changes.required(
        "requires_vouched_checklist",
        &mut settings.requires_vouched_checklist,
        patch.requires_vouched_checklist,
        Ok,
    )?;
    if let Some(patch) = changes.into_patch() {
        let row = (
            review_settings::id.eq(1),
            review_settings::requires_vouched_checklist.eq(settings.requires_vouched_checklist),
        );
        diesel::replace_into(review_settings::table).values(row).execute(tx.conn())?;
        Entry::new("review.settings_edited").payload(json!({ "patch": patch })).append(tx)?;
    }
    Ok(settings)
}
