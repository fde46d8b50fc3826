//! Slugs that reciters and deliveries used to have. Look-ups follow them, so old links survive.

use std::collections::HashSet;

use async_graphql::{InputObject, SimpleObject};
use diesel::{dsl::exists, prelude::*, sqlite::Sqlite};
use serde_json::json;

use super::{deliveries_by_slug, reciters_by_slug, values};
use crate::{
    base::{Error, Page, PageRequest, Result, Timestamp, stored_enum, text},
    domain::{
        audit::Entry,
        capability::Capability,
        db::{
            Read, Tx, keyset,
            schema::{catalog_aliases, deliveries, reciters},
        },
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

    fn is_visible(self, read: &mut Read, slug: &str) -> Result<bool> {
        let slugs = [slug.to_owned()];
        Ok(match self {
            Self::Delivery => !deliveries_by_slug(read, &slugs)?.is_empty(),
            Self::Reciter => !reciters_by_slug(read, &slugs)?.is_empty(),
        })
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
#[graphql(crate = "crate::base::engine")]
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
    let mut slug = slug.to_owned();
    let mut tried = HashSet::new();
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
pub(in crate::domain) fn ensure_unused_unchecked(read: &mut Read, kind: AliasKind, slug: &str) -> Result<()> {
    if kind.is_current(read, slug)? || successor(read, kind, slug)?.is_some() {
        return Err(values::taken(kind.noun(), slug));
    }
    Ok(())
}

pub fn add_alias(tx: &mut Tx, input: &AliasInput, reason: Option<&str>) -> Result<Alias> {
    tx.viewer().require(Capability::CatalogAdd)?;
    let kind = input.kind;
    let old = values::slug("old", &input.old)?;
    let new = values::slug("new", &input.new)?;
    let noun = kind.noun();
    if kind.is_current(tx, &old)? || successor(tx, kind, &old)?.is_some() {
        let message = format!("`old` \"{old}\" already leads to a {noun}. Give a slug that is no longer in use.");
        return Err(Error::conflict("ALREADY_EXISTS", message).with("field", "old"));
    }
    if !kind.is_visible(tx, &new)? {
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

/// The aliases of what the viewer can see.
fn visible(read: &Read) -> Result<catalog_aliases::BoxedQuery<'static, Sqlite>> {
    read.viewer().require_to_read(Capability::CatalogEdit)?;
    let audience = read.viewer().audience();
    let of_delivery = catalog_aliases::kind.eq(AliasKind::Delivery).and(audience.admits_delivery(catalog_aliases::new));
    let of_reciter = catalog_aliases::kind.ne(AliasKind::Delivery).and(audience.admits_reciter(catalog_aliases::new));
    Ok(catalog_aliases::table.into_boxed().filter(of_delivery.or(of_reciter)))
}

pub fn aliases(read: &mut Read, page: &PageRequest) -> Result<Page<Alias>> {
    let query = visible(read)?.select(Alias::as_select());
    keyset!(read, page, query, catalog_aliases::id as i64, false, |alias: &Alias| alias.id)
}

pub fn count_aliases(read: &mut Read) -> Result<i64> {
    read.value(visible(read)?.count())
}
