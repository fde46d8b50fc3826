use std::{collections::HashMap, sync::Arc};

use async_graphql::{InputObject, MaybeUndefined, SimpleObject};
use diesel::{prelude::*, sqlite::Sqlite};
use serde_json::{Value, json};

use super::{
    DeliveryFilter,
    aliases::{self, AliasKind},
    values,
};
use crate::{
    base::{Entity, Error, Id, Page, PageRequest, Result, text},
    domain::{
        audit::{Changes, Entry},
        capability::Capability,
        db::{
            Read, Tx, keyset,
            schema::{deliveries, reciters},
            sql::among,
            update_changed_columns,
        },
        staleness::{StaleReason, mark_stale_unchecked},
        viewer::Viewer,
    },
};

/// A person who recites. Below maintainer, only those with a public delivery can be seen.
#[derive(Debug, Clone, Queryable, Selectable, Insertable, SimpleObject)]
#[diesel(treat_none_as_default_value = false)]
#[graphql(complex, crate = "crate::base::engine")]
pub struct Reciter {
    /// Their permanent key. Stored as reciter_id.
    #[diesel(column_name = reciter_id)]
    pub slug: String,
    /// Their name in Latin letters.
    pub name_en: String,
    /// Their name in Arabic, as it was typed.
    pub name_ar: Option<String>,
    /// A two-letter ISO code, or null if unknown.
    pub country: Option<String>,
    #[graphql(skip)]
    pub(in crate::domain) notes: Option<String>,
}

impl Entity for Reciter {
    const TYPE: &str = "Reciter";
    const NOUN: &str = "reciter";
    type Key = String;
}

impl Reciter {
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.name_en.as_str()).chain(self.name_ar.as_deref())
    }

    pub fn notes_for(&self, viewer: &Viewer) -> Option<&str> {
        self.notes.as_deref().filter(|_| viewer.reads_with(Capability::CatalogEdit))
    }
}

/// Narrows the reciters.
#[derive(Debug, Clone, Default, PartialEq, InputObject)]
pub struct ReciterFilter {
    /// Part of the English or Arabic name, from which words may be left out. It ignores case, marks, spaces, hyphens,
    /// apostrophes, seats of hamza, and Persian and Urdu forms of letters. Up to 200 characters.
    pub search: Option<String>,
    /// Those with at least one delivery that passes this.
    pub deliveries: Option<DeliveryFilter>,
}

/// The reciters that the viewer may see.
pub(super) fn visible(read: &Read) -> reciters::BoxedQuery<'static, Sqlite> {
    reciters::table.into_boxed().filter(read.viewer().audience().admits_reciter(reciters::reciter_id))
}

/// By slug, straight from the index. A filter or another order needs the roster.
pub fn reciters(read: &mut Read, page: &PageRequest) -> Result<Page<Reciter>> {
    let query = visible(read).select(Reciter::as_select());
    keyset!(read, page, query, reciters::reciter_id as String, false, |reciter: &Reciter| reciter.slug.clone())
}

pub fn count_reciters(read: &mut Read) -> Result<i64> {
    read.value(visible(read).count())
}

pub fn reciters_by_slug(read: &mut Read, slugs: &[String]) -> Result<HashMap<String, Arc<Reciter>>> {
    let query = visible(read).filter(among(reciters::reciter_id, slugs)).select(Reciter::as_select());
    let found: Vec<Reciter> = read.all(query)?;
    Ok(found.into_iter().map(|reciter| (reciter.slug.clone(), Arc::new(reciter))).collect())
}

/// The slug of a reciter of whom the viewer has seen a delivery, and so may see.
#[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Serialize)]
pub struct SeenReciter(pub(super) String);

pub fn reciters_of_deliveries(read: &mut Read, seen: &[SeenReciter]) -> Result<HashMap<SeenReciter, Arc<Reciter>>> {
    let found: Vec<Reciter> =
        read.all(reciters::table.filter(among(reciters::reciter_id, seen)).select(Reciter::as_select()))?;
    Ok(found.into_iter().map(|reciter| (SeenReciter(reciter.slug.clone()), Arc::new(reciter))).collect())
}

/// By their slug, or by one that they used to have.
pub fn reciter(read: &mut Read, slug: &str) -> Result<Option<Reciter>> {
    aliases::follow(read, AliasKind::Reciter, slug, |read, slug| {
        read.one(visible(read).filter(reciters::reciter_id.eq(slug)).select(Reciter::as_select()))
    })
}

/// One that the viewer may not see is `NOT_FOUND` like one that does not exist.
pub(in crate::domain) fn get_reciter(read: &mut Read, slug: &str) -> Result<Reciter> {
    let found = read.one(visible(read).filter(reciters::reciter_id.eq(slug)).select(Reciter::as_select()))?;
    found.ok_or_else(|| Error::not_found(Reciter::NOUN, slug))
}

/// A reciter to add.
#[derive(InputObject)]
pub struct ReciterInput {
    /// 2 to 80 lowercase letters, digits and underscores, starting with a letter. It can never change.
    pub slug: String,
    /// Their name in Latin letters. Up to 200 characters.
    pub name_en: String,
    /// Their name in Arabic. Up to 200 characters.
    pub name_ar: Option<String>,
    /// A two-letter ISO code.
    pub country: Option<String>,
    /// For maintainers. Up to 500 characters.
    pub notes: Option<String>,
}

pub fn add_reciter(tx: &mut Tx, input: ReciterInput, reason: Option<&str>) -> Result<Reciter> {
    tx.viewer().require(Capability::CatalogAdd)?;
    let reciter = Reciter {
        slug: values::slug("slug", &input.slug)?,
        name_en: values::name("nameEn", &input.name_en)?,
        name_ar: values::name_ar(input.name_ar)?,
        country: values::country(input.country)?,
        notes: values::notes(input.notes)?,
    };
    aliases::ensure_unused_unchecked(tx, AliasKind::Reciter, &reciter.slug)?;
    diesel::insert_into(reciters::table).values(&reciter).execute(tx.conn())?;
    Entry::new("catalog.added")
        .reason(text::optional_reason(reason)?)
        .payload(json!({ "kind": "reciter", "reciter_id": reciter.slug, "name_en": reciter.name_en }))
        .append(tx)?;
    Ok(reciter)
}

/// Changes to a reciter. A field that is left out is kept, and null clears it.
#[derive(Default, InputObject)]
pub struct ReciterPatch {
    /// Up to 200 characters. It cannot be cleared.
    pub name_en: MaybeUndefined<String>,
    /// Up to 200 characters.
    pub name_ar: MaybeUndefined<String>,
    /// A two-letter ISO code.
    pub country: MaybeUndefined<String>,
    /// Up to 500 characters.
    pub notes: MaybeUndefined<String>,
}

pub fn update_reciter(tx: &mut Tx, id: &Id<Reciter>, patch: ReciterPatch, reason: Option<&str>) -> Result<Reciter> {
    tx.viewer().require(Capability::CatalogEdit)?;
    let reason = text::optional_reason(reason)?;
    let stored = get_reciter(tx, &id.key()?)?;
    let mut reciter = stored.clone();
    let mut changes = Changes::default();
    changes.required("name_en", &mut reciter.name_en, patch.name_en, |name| values::name("nameEn", &name))?;
    changes.optional("name_ar", &mut reciter.name_ar, patch.name_ar, values::name_ar)?;
    changes.optional("country", &mut reciter.country, patch.country, values::country)?;
    changes.optional("notes", &mut reciter.notes, patch.notes, values::notes)?;
    if let Some(patch) = changes.into_patch() {
        update_changed_columns!(
            tx, reciters.find(&reciter.slug), &stored => &reciter,
            Reciter { name_en, name_ar, country, notes } never { slug }
        )?;
        if changes_what_is_public(&patch) {
            let theirs = deliveries::table.filter(deliveries::reciter_id.eq(&reciter.slug));
            let slugs: Vec<String> = tx.all(theirs.select(deliveries::slug))?;
            mark_stale_unchecked(tx, &slugs, StaleReason::CatalogEdit)?;
        }
        let payload = json!({ "kind": "reciter", "reciter_id": reciter.slug, "patch": patch });
        Entry::new("catalog.edited").reason(reason).payload(payload).append(tx)?;
    }
    Ok(reciter)
}

/// For the `patch` of a reciter's edit, as the log keeps it. Notes are private.
pub(super) fn changes_what_is_public(patch: &Value) -> bool {
    ["name_en", "name_ar", "country"].iter().any(|column| patch.get(column).is_some())
}
