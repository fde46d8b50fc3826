//! Slugs that reciters and deliveries used to have. Look-ups follow them, so old links survive.

use std::collections::HashSet;

use async_graphql::{InputObject, SimpleObject};
use diesel::{dsl::exists, prelude::*};
use serde_json::json;

use super::values;
use crate::{
    base::{Error, Page, PageRequest, Result, Timestamp, stored_enum, text},
    domain::{
        audit::Entry,
        db::{
            Read, Tx, keyset,
            schema::{catalog_aliases, deliveries, reciters},
        },
        viewer::Role,
    },
};

stored_enum! {
    /// What an alias names.
    pub enum AliasKind {
        /// A delivery.
        #[strum(to_string = "slug")]
        Delivery,
        /// A reciter.
        #[strum(to_string = "reciter_id")]
        Reciter,
    }
}

impl AliasKind {
    fn noun(self) -> &'static str {
        match self {
            Self::Delivery => "delivery",
            Self::Reciter => "reciter",
        }
    }

    fn is_current(self, read: &mut Read, slug: &str) -> Result<bool> {
        match self {
            Self::Delivery => read.value(diesel::select(exists(deliveries::table.find(slug)))),
            Self::Reciter => read.value(diesel::select(exists(reciters::table.find(slug)))),
        }
    }
}

/// A retired slug, and the one that look-ups use in its place.
#[derive(Debug, Clone, Queryable, Selectable, SimpleObject)]
#[diesel(table_name = catalog_aliases)]
pub struct Alias {
    #[graphql(skip)]
    id: i64,
    /// What it names.
    pub kind: AliasKind,
    /// The retired slug.
    pub old: String,
    /// The slug in its place.
    pub new: String,
    /// When it was recorded.
    pub ts: Timestamp,
}

/// An alias to record.
#[derive(InputObject)]
pub struct AliasInput {
    /// What it names.
    pub kind: AliasKind,
    /// The retired slug, which nothing may have now.
    pub old: String,
    /// The slug that it has now.
    pub new: String,
}

fn successor(read: &mut Read, kind: AliasKind, old: &str) -> Result<Option<String>> {
    let named = catalog_aliases::table.filter(catalog_aliases::kind.eq(kind)).filter(catalog_aliases::old.eq(old));
    read.one(named.order(catalog_aliases::id.desc()).select(catalog_aliases::new))
}

/// Looks `slug` up, then each slug that took its place. Stored history may hold a circle.
pub(super) fn follow<T>(
    read: &mut Read,
    kind: AliasKind,
    slug: &str,
    find: fn(&mut Read, &str) -> Result<Option<T>>,
) -> Result<Option<T>> {
    let (mut slug, mut tried) = (slug.to_owned(), HashSet::new());
    loop {
        if let Some(found) = find(read, &slug)? {
            return Ok(Some(found));
        }
        match successor(read, kind, &slug)? {
            Some(next) if tried.insert(slug) => slug = next,
            _ => return Ok(None),
        }
    }
}

/// A retired slug counts as used: a newcomer would capture its old links.
pub(in crate::domain) fn ensure_unused(read: &mut Read, kind: AliasKind, slug: &str) -> Result<()> {
    if kind.is_current(read, slug)? || successor(read, kind, slug)?.is_some() {
        return Err(values::taken(kind.noun(), slug));
    }
    Ok(())
}

pub fn add_alias(tx: &mut Tx, input: &AliasInput, reason: Option<&str>) -> Result<Alias> {
    tx.viewer().may_act(Role::Maintainer)?;
    let (kind, old, new) = (input.kind, values::slug("old", &input.old)?, values::slug("new", &input.new)?);
    let noun = kind.noun();
    if kind.is_current(tx, &old)? || successor(tx, kind, &old)?.is_some() {
        let message = format!("`old` \"{old}\" already leads to a {noun}. Give a slug that is no longer in use.");
        return Err(Error::conflict("ALREADY_EXISTS", message).with("field", "old"));
    }
    if !kind.is_current(tx, &new)? {
        return Err(Error::invalid("new", format!("\"{new}\" is not a {noun}'s slug. Give the one that it has now.")));
    }
    let row = (
        catalog_aliases::kind.eq(kind),
        catalog_aliases::old.eq(&old),
        catalog_aliases::new.eq(&new),
        catalog_aliases::ts.eq(tx.now()),
    );
    let alias = diesel::insert_into(catalog_aliases::table)
        .values(row)
        .returning(Alias::as_returning())
        .get_result(tx.conn())?;
    let entry = Entry::new("catalog.alias_added").reason(text::optional_reason(reason)?);
    entry.payload(json!({ "kind": kind, "old": old, "new": new })).append(tx)?;
    Ok(alias)
}

/// For maintainers, since an alias may name a discarded delivery.
pub fn aliases(read: &mut Read, page: &PageRequest) -> Result<Page<Alias>> {
    read.viewer().may_read(Role::Maintainer)?;
    let query = catalog_aliases::table.select(Alias::as_select()).into_boxed();
    keyset!(read, page, query, catalog_aliases::id as i64, false, |alias: &Alias| alias.id)
}

pub fn count_aliases(read: &mut Read) -> Result<i64> {
    read.viewer().may_read(Role::Maintainer)?;
    read.value(catalog_aliases::table.count())
}
