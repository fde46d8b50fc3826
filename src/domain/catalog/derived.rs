//! How many deliveries each pair of source and channel has.

use async_graphql::SimpleObject;
use diesel::{dsl::count_star, prelude::*};
use serde::Serialize;
use serde_json::json;

use crate::{
    base::{Json, Result},
    domain::audience::Audience,
    domain::db::{
        Read, Tx,
        schema::{catalog_meta, deliveries, delivery_states},
    },
};

/// A source and a channel that are in use together.
#[derive(Debug, Queryable, Serialize, SimpleObject)]
#[graphql(complex, crate = "crate::base::engine")]
pub struct SourceChannel {
    #[graphql(skip)]
    #[serde(rename = "source")]
    pub source_slug: String,
    #[graphql(skip)]
    #[serde(rename = "channel")]
    pub channel_slug: String,
    /// How many deliveries pair them. Discarded ones count for maintainers and owners only.
    pub delivery_count: i64,
}

pub fn source_channels(read: &mut Read) -> Result<Vec<SourceChannel>> {
    count(read, &read.viewer().audience())
}

fn count(read: &mut Read, audience: &Audience) -> Result<Vec<SourceChannel>> {
    let pair = (deliveries::source, deliveries::channel);
    let query = deliveries::table.left_join(delivery_states::table).filter(audience.admits_joined_row()).group_by(pair);
    read.all(query.select((deliveries::source, deliveries::channel, count_star())).order(pair))
}

/// Keeps the stored copy true, for programs that read the mirror.
pub(super) fn recount_unchecked(tx: &mut Tx) -> Result<()> {
    let derived = Json(json!({ "source_channels": count(tx, &Audience::EVERYTHING)? }));
    diesel::update(catalog_meta::table).set(catalog_meta::derived.eq(derived)).execute(tx.conn())?;
    Ok(())
}
