//! The five short lists that describe deliveries. They are addressed by slug and never change once added.

use std::{collections::BTreeMap, sync::Arc};

use async_graphql::SimpleObject;
use diesel::prelude::*;

use super::AudioCategory;
use crate::{
    base::{Error, Json, Result, text},
    domain::db::{
        Read,
        schema::{channels, recording_contexts, riwayahs, sources, styles},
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
#[derive(Debug, Default, Queryable, Selectable, Insertable, SimpleObject)]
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
    /// Whether its deliveries may go into a GitHub release.
    pub gh_release_eligible: bool,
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
}

macro_rules! term {
    ($type:ident, $table:ident, $noun:literal) => {
        impl Term for $type {
            const NOUN: &str = $noun;

            fn load_all(read: &mut Read) -> Result<BTreeMap<String, Arc<Self>>> {
                let all: Vec<Self> = read.all($table::table.select(Self::as_select()))?;
                Ok(all.into_iter().map(|term| (term.slug.clone(), Arc::new(term))).collect())
            }

            fn slug_and_name(&self) -> (&str, &str) {
                (&self.slug, &self.name)
            }

            fn placeholder(slug: &str) -> Self {
                let mut term = Self::default();
                (term.slug, term.name) = (slug.to_owned(), slug.to_owned());
                term
            }
        }
    };
}

term!(Riwayah, riwayahs, "riwayah");
term!(Style, styles, "style");
term!(Source, sources, "source");
term!(Channel, channels, "channel");
term!(RecordingContext, recording_contexts, "recording context");

/// The whole list, by slug.
pub fn terms<T: Term>(read: &mut Read) -> Result<Vec<Arc<T>>> {
    Ok(read.memo(T::load_all)?.values().cloned().collect())
}

/// The entry that a stored row refers to.
pub fn term<T: Term>(read: &mut Read, slug: &str) -> Result<Arc<T>> {
    Ok(read.memo(T::load_all)?.get(slug).cloned().unwrap_or_else(|| Arc::new(T::placeholder(slug))))
}

pub(in crate::domain) fn has_term<T: Term>(read: &mut Read, slug: &str) -> Result<bool> {
    Ok(read.memo(T::load_all)?.contains_key(slug))
}

/// `slug`, which the input's `field` gave, if it names an entry.
pub(in crate::domain) fn known_term<T: Term>(read: &mut Read, field: &str, slug: String) -> Result<String> {
    if has_term::<T>(read, &slug)? {
        return Ok(slug);
    }
    let (slug, noun) = (text::excerpt(&slug), T::NOUN);
    Err(Error::invalid(field, format!("{slug} is not a known {noun}. Use the slug of one, or add it first.")))
}
