//! The log rows of many deliveries or people at once. All of it is empty for a viewer who may not read the log.

use std::{collections::HashMap, sync::Arc};

use diesel::{dsl::max, prelude::*, sql_types::Bool};

use super::{Transition, visible};
use crate::{
    base::Result,
    domain::db::{Read, schema::transitions, sql::among},
};

/// The `seq` of each row, for each delivery or person. It comes from an index, so rows are loaded only for a page.
type Trails = HashMap<String, Arc<Vec<i64>>>;

pub fn trails_by_delivery(read: &mut Read, slugs: &[String]) -> Result<Trails> {
    let theirs = visible::rows(read)?.filter(among(transitions::slug, slugs));
    Ok(trails(read.all(theirs.select((transitions::slug.assume_not_null(), transitions::seq)))?))
}

pub fn trails_by_actor(read: &mut Read, subjects: &[String]) -> Result<Trails> {
    let theirs = visible::rows(read)?.filter(among(transitions::actor_id, subjects));
    Ok(trails(read.all(theirs.select((transitions::actor_id.assume_not_null(), transitions::seq)))?))
}

fn trails(rows: Vec<(String, i64)>) -> Trails {
    let mut trails = HashMap::<_, Vec<_>>::new();
    for (key, seq) in rows {
        trails.entry(key).or_default().push(seq);
    }
    trails.into_iter().map(|(key, trail)| (key, Arc::new(trail))).collect()
}

pub fn latest_by_actor(read: &mut Read, subjects: &[String]) -> Result<HashMap<String, Transition>> {
    let is_visible = visible::condition(read)?.unwrap_or_else(|| Box::new(true.into_sql::<Bool>()));
    let theirs = transitions::table.filter(among(transitions::actor_id, subjects)).filter(is_visible);
    let latest: Vec<i64> =
        read.all(theirs.group_by(transitions::actor_id).select(max(transitions::seq).assume_not_null()))?;
    Ok(transitions_by_seq(read, &latest)?
        .into_values()
        .filter_map(|row| Some((row.actor_subject.clone()?, row)))
        .collect())
}

/// The latest row with each of these content hashes.
pub fn rows_by_hash(read: &mut Read, hashes: &[String]) -> Result<HashMap<String, Transition>> {
    let query = visible::rows(read)?.filter(among(transitions::content_hash, hashes)).order(transitions::seq);
    let found = visible::load(read, usize::MAX, query)?;
    Ok(found.into_iter().filter_map(|row| Some((row.content_hash.clone()?, row))).collect())
}

pub fn transitions_by_seq(read: &mut Read, seqs: &[i64]) -> Result<HashMap<i64, Transition>> {
    let query = visible::rows(read)?.filter(among(transitions::seq, seqs));
    Ok(visible::load(read, usize::MAX, query)?.into_iter().map(|row| (row.seq.0, row)).collect())
}
