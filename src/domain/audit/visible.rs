//! Which log rows a viewer may read.
//!
//! The log is for those who oversee reviews, and they see discarded deliveries too. What is left to hide is the
//! owners-only channels. A row can name one of their deliveries or reciters in its `slug` or anywhere in its payload, so
//! the names are gathered once and looked for in both. A row that is about one is left out, and a row that is about
//! something else has the name blanked.

use std::{collections::HashSet, sync::Arc};

use diesel::{
    dsl::sql,
    prelude::*,
    sql_types::{Bool, Text},
    sqlite::Sqlite,
};
use serde_json::Value;

use super::Transition;
use crate::{
    base::Result,
    domain::{
        capability::Capability,
        db::{
            Read,
            schema::{deliveries, owners_only_channels, transitions},
        },
    },
};

pub(super) type Rows = transitions::BoxedQuery<'static, Sqlite>;
type Condition = Box<dyn BoxableExpression<transitions::table, Sqlite, SqlType = Bool>>;

/// The slugs of the owners-only channels, of their deliveries, and of the reciters who have no others.
struct HiddenNames {
    names: HashSet<String>,
    json: String,
}

impl HiddenNames {
    /// `None` if nothing is hidden from the viewer.
    fn from_viewer(read: &mut Read) -> Result<Option<Arc<Self>>> {
        read.viewer().hidden_channels().is_some().then(|| read.memo(Self::load)).transpose()
    }

    fn load(read: &mut Read) -> Result<Self> {
        let channels: Vec<String> = read.all(owners_only_channels::table.select(owners_only_channels::slug))?;
        let all = deliveries::table.select((deliveries::slug, deliveries::reciter_id, deliveries::channel));
        let (hidden, shown): (Vec<(String, String, String)>, Vec<_>) =
            read.all::<(String, String, String)>(all)?.into_iter().partition(|row| channels.contains(&row.2));
        let mut names = HashSet::from_iter(channels);
        names.extend(hidden.into_iter().flat_map(|(delivery, reciter, _)| [delivery, reciter]));
        for (delivery, reciter, _) in &shown {
            names.remove(delivery);
            names.remove(reciter);
        }
        Ok(Self { json: serde_json::to_string(&names)?, names })
    }

    fn blank(&self, value: &mut Value) {
        match value {
            Value::String(text) if self.names.contains(text) => *value = Value::Null,
            Value::Array(items) => items.iter_mut().for_each(|item| self.blank(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.blank(member)),
            _ => {}
        }
    }
}

/// `None` if the viewer may read every row.
pub(super) fn condition(read: &mut Read) -> Result<Option<Condition>> {
    if !(read.viewer().holds(Capability::ReviewsView) && read.viewer().audience().sees_catalog()) {
        return Ok(Some(Box::new(false.into_sql::<Bool>())));
    }
    let Some(hidden) = HiddenNames::from_viewer(read)? else { return Ok(None) };
    let condition = sql::<Bool>("CASE WHEN slug IS NOT NULL THEN slug NOT IN (SELECT value FROM json_each(")
        .bind::<Text, _>(hidden.json.clone())
        .sql(")) WHEN json_valid(payload) THEN NOT EXISTS (SELECT 1 FROM json_each(payload) AS member ")
        .sql("WHERE member.atom IN (SELECT value FROM json_each(")
        .bind::<Text, _>(hidden.json.clone())
        .sql("))) ELSE TRUE END");
    Ok(Some(Box::new(condition)))
}

pub(super) fn rows(read: &mut Read) -> Result<Rows> {
    Ok(condition(read)?.into_iter().fold(transitions::table.into_boxed(), |rows, condition| rows.filter(condition)))
}

pub(super) fn load(read: &mut Read, limit: usize, query: Rows) -> Result<Vec<Transition>> {
    let mut found: Vec<Transition> = read.first(limit, query.select(Transition::as_select()))?;
    blank_hidden_names(read, &mut found)?;
    Ok(found)
}

pub(super) fn blank_hidden_names(read: &mut Read, rows: &mut [Transition]) -> Result<()> {
    if let Some(hidden) = HiddenNames::from_viewer(read)? {
        rows.iter_mut().for_each(|row| hidden.blank(&mut row.payload.0));
    }
    Ok(())
}
