//! Keeping a channel for owners, and opening it again.

use async_graphql::{InputObject, MaybeUndefined};
use diesel::prelude::*;
use serde_json::json;

use super::{Channel, Term};
use crate::{
    base::{Error, Result, text},
    domain::{
        audit::{Changes, Entry},
        capability::Capability,
        db::{Tx, schema::owners_only_channels},
    },
};

/// Changes to a channel. A field that is left out is kept.
#[derive(InputObject)]
pub struct ChannelPatch {
    /// Whether it and its deliveries exist for owners alone.
    owners_only: MaybeUndefined<bool>,
}

pub fn update_channel(tx: &mut Tx, slug: &str, patch: ChannelPatch, reason: Option<&str>) -> Result<Channel> {
    tx.viewer().require(Capability::ManagePermissions)?;
    let reason = text::optional_reason(reason)?;
    let stored = Channel::load_all(tx)?.remove(slug).ok_or_else(|| Error::not_found(Channel::NOUN, slug))?;
    let mut channel = Channel::clone(&stored);
    let mut changes = Changes::default();
    changes.required("owners_only", &mut channel.owners_only, patch.owners_only, Ok)?;
    let Some(patch) = changes.into_patch() else { return Ok(channel) };
    if channel.owners_only {
        let row = owners_only_channels::slug.eq(slug);
        diesel::insert_into(owners_only_channels::table).values(row).execute(tx.conn())?;
    } else {
        diesel::delete(owners_only_channels::table.find(slug)).execute(tx.conn())?;
    }
    Entry::new("catalog.channel_edited").reason(reason).payload(json!({ "slug": slug, "patch": patch })).append(tx)?;
    Ok(channel)
}
