use std::{collections::HashMap, sync::Arc};

use async_graphql::{InputObject, MaybeUndefined, SimpleObject};
use diesel::{dsl::exists, prelude::*, sqlite::Sqlite};
use serde_json::json;

use super::{
    DeliveryFilter,
    aliases::{self, AliasKind},
    deliveries::is_public,
    values,
};
use crate::{
    base::{Entity, Error, Id, Page, PageRequest, Result, search_form, text},
    domain::{
        audit::{Changes, Entry},
        db::{
            Read, Tx, keyset,
            schema::{deliveries, delivery_states, reciters},
            sql::{among, matches_search},
        },
        viewer::{Role, Viewer},
    },
};

/// A person who recites. Below maintainer, only those with a public delivery can be seen.
#[derive(Debug, Clone, Queryable, Selectable, Insertable, AsChangeset, SimpleObject)]
#[diesel(primary_key(reciter_id), treat_none_as_null = true, treat_none_as_default_value = false)]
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
    pub fn notes_for(&self, viewer: &Viewer) -> Option<&str> {
        self.notes.as_deref().filter(|_| viewer.sees(Role::Maintainer))
    }
}

/// Narrows the reciters.
#[derive(Debug, Clone, Default, InputObject)]
pub struct ReciterFilter {
    /// Part of the English or Arabic name, ignoring case, vowel signs and the forms of alif. Up to 200 characters.
    pub search: Option<String>,
    /// Those with at least one delivery that passes this.
    pub deliveries: Option<DeliveryFilter>,
}

/// The reciters that the viewer may see.
fn visible(read: &Read) -> reciters::BoxedQuery<'static, Sqlite> {
    let all = reciters::table.into_boxed();
    if read.viewer().sees_pipeline_work() {
        return all;
    }
    let theirs =
        deliveries::table.left_join(delivery_states::table).filter(deliveries::reciter_id.eq(reciters::reciter_id));
    all.filter(exists(theirs.filter(is_public()).select(deliveries::slug)))
}

fn matching(read: &Read, filter: &ReciterFilter) -> Result<reciters::BoxedQuery<'static, Sqlite>> {
    let Some(search) = text::optional("search", filter.search.as_deref(), text::NAME)? else {
        return Ok(visible(read));
    };
    let needle = search_form(&search);
    let english = matches_search(reciters::name_en.nullable(), needle.clone());
    Ok(visible(read).filter(english.or(matches_search(reciters::name_ar, needle))))
}

/// By slug, straight from the index. It looks at the search alone: the rest of a filter needs the roster.
pub fn reciters(read: &mut Read, filter: &ReciterFilter, page: &PageRequest) -> Result<Page<Reciter>> {
    let query = matching(read, filter)?.select(Reciter::as_select());
    keyset!(read, page, query, reciters::reciter_id as String, false, |reciter: &Reciter| reciter.slug.clone())
}

pub fn count_reciters(read: &mut Read, filter: &ReciterFilter) -> Result<i64> {
    read.value(matching(read, filter)?.count())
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

/// Whoever asks.
pub(in crate::domain) fn get_reciter(read: &mut Read, slug: &str) -> Result<Reciter> {
    let found = read.one(reciters::table.find(slug).select(Reciter::as_select()))?;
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
    tx.viewer().may_act(Role::Maintainer)?;
    let reciter = Reciter {
        slug: values::slug("slug", &input.slug)?,
        name_en: values::name("nameEn", &input.name_en)?,
        name_ar: values::name_ar(input.name_ar)?,
        country: values::country(input.country)?,
        notes: values::notes(input.notes)?,
    };
    aliases::ensure_unused(tx, AliasKind::Reciter, &reciter.slug)?;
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
    tx.viewer().may_act(Role::Maintainer)?;
    let reason = text::optional_reason(reason)?;
    let mut reciter = get_reciter(tx, &id.key()?)?;
    let mut changes = Changes::default();
    changes.required("name_en", &mut reciter.name_en, patch.name_en, |name| values::name("nameEn", &name))?;
    changes.optional("name_ar", &mut reciter.name_ar, patch.name_ar, values::name_ar)?;
    changes.optional("country", &mut reciter.country, patch.country, values::country)?;
    changes.optional("notes", &mut reciter.notes, patch.notes, values::notes)?;
    if let Some(patch) = changes.into_patch() {
        diesel::update(reciters::table.find(&reciter.slug)).set(&reciter).execute(tx.conn())?;
        let payload = json!({ "kind": "reciter", "reciter_id": reciter.slug, "patch": patch });
        Entry::new("catalog.edited").reason(reason).payload(payload).append(tx)?;
    }
    Ok(reciter)
}
