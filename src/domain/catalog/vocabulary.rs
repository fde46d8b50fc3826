//! The five short lists that describe deliveries. They are addressed by slug, and only a channel changes once it is added.

use std::{collections::BTreeMap, sync::Arc};

use async_graphql::SimpleObject;
use diesel::prelude::*;

use super::AudioCategory;
use crate::{
    base::{Error, Json, Result, text},
    domain::audience::Audience,
    domain::db::{
        Read,
        schema::{channels, owners_only_channels, recording_contexts, riwayahs, sources, styles},
    },
};

/// A transmission of the Quran's text, such as Hafs.
#[derive(Debug, Default, Queryable, Selectable, Insertable, SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct Riwayah {
    /// Its permanent key.
    pub slug: String,
    /// Its part in delivery slugs.
    pub short: String,
    /// The name to show.
    pub name: String,
}

/// A manner of reciting, such as murattal.
#[derive(Debug, Default, Queryable, Selectable, Insertable, SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct Style {
    /// Its permanent key.
    pub slug: String,
    /// Its part in delivery slugs.
    pub short: String,
    /// The name to show.
    pub name: String,
}

/// A site or collection in which recordings were found.
#[derive(Debug, Default, Queryable, Selectable, Insertable, SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct Source {
    /// Its permanent key.
    pub slug: String,
    /// The name to show.
    pub name: String,
    /// Its home page, if known.
    pub url: Option<String>,
    /// How it splits its recordings.
    pub audio_categories: Json<Vec<AudioCategory>>,
}

/// A host that serves audio files.
#[derive(Debug, Clone, Default, Queryable, Selectable, Insertable, SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct Channel {
    /// Its permanent key.
    pub slug: String,
    /// Its part in delivery slugs.
    pub short: String,
    /// The name to show.
    pub name: String,
    /// The host names that it serves from, with `*` as a wildcard.
    pub host_patterns: Json<Vec<String>>,
    /// Whether its deliveries may go into a GitHub release. It is kept for the job that cuts one, and not acted on here.
    pub gh_release_eligible: bool,
    /// Whether it and its deliveries exist for owners alone. They are then kept out of every release.
    #[diesel(
        select_expression = channels::slug.eq_any(owners_only_channels::table.select(owners_only_channels::slug)),
        skip_insertion
    )]
    pub owners_only: bool,
}

/// The setting of a recording, such as a studio or a prayer.
#[derive(Debug, Default, Queryable, Selectable, Insertable, SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct RecordingContext {
    /// Its permanent key.
    pub slug: String,
    /// The name to show.
    pub name: String,
}

/// An entry in one of the five lists.
pub trait Term: Sized + Send + Sync + 'static {
    const NOUN: &str;

    fn load_all(read: &mut Read) -> Result<BTreeMap<String, Arc<Self>>>;

    fn slug_and_name(&self) -> (&str, &str);

    /// Stands in for an entry that is referred to but missing, which only a file written without
    /// foreign keys can have.
    fn placeholder(slug: &str) -> Self;

    fn is_seen_by(&self, audience: &Audience) -> bool;
}

macro_rules! term {
    ($type:ident, $table:ident, $noun:literal, $is_seen:expr) => {
        impl Term for $type {
            const NOUN: &str = $noun;

            fn load_all(read: &mut Read) -> Result<BTreeMap<String, Arc<Self>>> {
                // No mutation looks at an entry's JSON lists or rewrites them.
                let all: Vec<Self> = read.leniently(|read| read.all($table::table.select(Self::as_select())))?;
                Ok(all.into_iter().map(|term| (term.slug.clone(), Arc::new(term))).collect())
            }

            fn slug_and_name(&self) -> (&str, &str) {
                (&self.slug, &self.name)
            }

            fn placeholder(slug: &str) -> Self {
                let mut term = Self::default();
                term.slug = slug.to_owned();
                term.name = slug.to_owned();
                term
            }

            fn is_seen_by(&self, audience: &Audience) -> bool {
                let is_seen: fn(&Audience, &str) -> bool = $is_seen;
                is_seen(audience, &self.slug)
            }
        }
    };
}

fn with_the_catalog(audience: &Audience, _slug: &str) -> bool {
    audience.sees_catalog()
}

term!(Riwayah, riwayahs, "riwayah", with_the_catalog);
term!(Style, styles, "style", with_the_catalog);
term!(Source, sources, "source", with_the_catalog);
term!(Channel, channels, "channel", Audience::sees_channel);
term!(RecordingContext, recording_contexts, "recording context", with_the_catalog);

/// The entries that the viewer may see, by slug.
pub fn terms<T: Term>(read: &mut Read) -> Result<Vec<Arc<T>>> {
    let audience = read.viewer().audience();
    Ok(read.memo(T::load_all)?.values().filter(|term| term.is_seen_by(&audience)).cloned().collect())
}

/// The entry that a stored row refers to.
pub fn term_unchecked<T: Term>(read: &mut Read, slug: &str) -> Result<Arc<T>> {
    Ok(read.memo(T::load_all)?.get(slug).cloned().unwrap_or_else(|| Arc::new(T::placeholder(slug))))
}

pub(in crate::domain) fn has_term_unchecked<T: Term>(read: &mut Read, slug: &str) -> Result<bool> {
    Ok(read.memo(T::load_all)?.contains_key(slug))
}

/// `slug`, which the input's `field` gave, if it names an entry that the viewer may see.
pub(in crate::domain) fn known_term<T: Term>(read: &mut Read, field: &str, slug: String) -> Result<String> {
    if read.memo(T::load_all)?.get(&slug).is_some_and(|term| term.is_seen_by(&read.viewer().audience())) {
        return Ok(slug);
    }
    let slug = text::excerpt(&slug);
    let noun = T::NOUN;
    Err(Error::invalid(field, format!("{slug} is not a known {noun}. Use the slug of one, or add it first.")))
}
