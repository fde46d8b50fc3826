//! How many deliveries each pair of source and channel has.

use async_graphql::SimpleObject;
use diesel::{dsl::count_star, prelude::*};
use serde::Serialize;
use serde_json::json;

use super::deliveries::is_public;
use crate::{
    base::{Json, Result},
    domain::db::{
        Read, Tx,
        schema::{catalog_meta, deliveries, delivery_states},
    },
};

/// A source and a channel that are in use together.
#[derive(Debug, Queryable, Serialize, SimpleObject)]
#[graphql(complex)]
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
    let with_discarded = read.viewer().sees_pipeline_work();
    count(read, with_discarded)
}

fn count(read: &mut Read, with_discarded: bool) -> Result<Vec<SourceChannel>> {
    let pair = (deliveries::source, deliveries::channel);
    let counted = is_public().or(with_discarded.into_sql::<diesel::sql_types::Bool>());
    let query = deliveries::table.left_join(delivery_states::table).filter(counted).group_by(pair);
    read.all(query.select((deliveries::source, deliveries::channel, count_star())).order(pair))
}

/// Keeps the stored copy true, for programs that read the mirror.
pub(super) fn recount(tx: &mut Tx) -> Result<()> {
    let derived = Json(json!({ "source_channels": count(tx, true)? }));
    diesel::update(catalog_meta::table).set(catalog_meta::derived.eq(derived)).execute(tx.conn())?;
    Ok(())
}
