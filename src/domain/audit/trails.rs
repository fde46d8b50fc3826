//! The log rows of many deliveries or people at once. All of it is empty below maintainer.

use std::{collections::HashMap, sync::Arc};

use diesel::{dsl::max, prelude::*};

use super::Transition;
use crate::{
    base::Result,
    domain::{
        db::{Read, schema::transitions, sql::among},
        viewer::Role,
    },
};

/// The `seq` of each row, for each delivery or person. It comes from an index, so rows are loaded only for a page.
type Trails = HashMap<String, Arc<Vec<i64>>>;

pub fn trails_by_delivery(read: &mut Read, slugs: &[String]) -> Result<Trails> {
    let theirs = transitions::table.filter(among(transitions::slug, slugs));
    let rows = read.all(theirs.select((transitions::slug.assume_not_null(), transitions::seq)))?;
    Ok(trails(read, rows))
}

pub fn trails_by_actor(read: &mut Read, subjects: &[String]) -> Result<Trails> {
    let theirs = transitions::table.filter(among(transitions::actor_id, subjects));
    let rows = read.all(theirs.select((transitions::actor_id.assume_not_null(), transitions::seq)))?;
    Ok(trails(read, rows))
}

fn trails(read: &Read, rows: Vec<(String, i64)>) -> Trails {
    let mut trails = HashMap::<_, Vec<_>>::new();
    for (key, seq) in rows.into_iter().filter(|_| read.viewer().sees(Role::Maintainer)) {
        trails.entry(key).or_default().push(seq);
    }
    trails.into_iter().map(|(key, trail)| (key, Arc::new(trail))).collect()
}

/// The rows of several pages, each page given as its `seq`s.
pub fn rows_by_page(read: &mut Read, pages: &[Vec<i64>]) -> Result<HashMap<Vec<i64>, HashMap<i64, Transition>>> {
    let rows = rows(read, &pages.concat())?;
    let page = |seqs: &Vec<i64>| seqs.iter().filter_map(|seq| Some((*seq, rows.get(seq)?.clone()))).collect();
    Ok(pages.iter().map(|seqs| (seqs.clone(), page(seqs))).collect())
}

pub fn latest_by_actor(read: &mut Read, subjects: &[String]) -> Result<HashMap<String, Transition>> {
    let theirs = transitions::table.filter(among(transitions::actor_id, subjects)).group_by(transitions::actor_id);
    let latest: Vec<i64> = read.all(theirs.select(max(transitions::seq).assume_not_null()))?;
    Ok(rows(read, &latest)?.into_values().filter_map(|row| Some((row.actor_subject.clone()?, row))).collect())
}

fn rows(read: &mut Read, seqs: &[i64]) -> Result<HashMap<i64, Transition>> {
    if !read.viewer().sees(Role::Maintainer) {
        return Ok(HashMap::new());
    }
    let found = read.all(transitions::table.filter(among(transitions::seq, seqs)).select(Transition::as_select()))?;
    Ok(found.into_iter().map(|row: Transition| (row.seq.0, row)).collect())
}
