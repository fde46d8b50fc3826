//! Adding to the vocabulary.

use async_graphql::InputObject;
use diesel::prelude::*;
use serde_json::json;

use super::{
    AudioCategory, Channel, RecordingContext, Riwayah, Source, Style, Term, values, vocabulary::has_term_unchecked,
};
use crate::{
    base::{Error, Json, Result, text},
    domain::{
        audit::Entry,
        capability::Capability,
        db::{
            Tx,
            schema::{channels, recording_contexts, riwayahs, sources, styles},
        },
    },
};

const MOST_HOST_PATTERNS: usize = 100;

/// A riwayah or a style to add.
#[derive(InputObject)]
pub struct TermInput {
    /// 2 to 80 lowercase letters, digits and underscores, starting with a letter.
    pub slug: String,
    /// Its part in delivery slugs.
    pub short: String,
    /// The name to show. Up to 200 characters.
    pub name: String,
}

/// A source to add.
#[derive(InputObject)]
pub struct SourceInput {
    /// 2 to 80 lowercase letters, digits, underscores and hyphens, starting with a letter.
    pub slug: String,
    /// The name to show. Up to 200 characters.
    pub name: String,
    /// Its home page.
    pub url: Option<String>,
    /// How it splits its recordings.
    pub audio_categories: Option<Vec<AudioCategory>>,
}

/// A channel to add.
#[derive(InputObject)]
pub struct ChannelInput {
    /// 2 to 80 lowercase letters, digits and underscores, starting with a letter.
    pub slug: String,
    /// Its part in delivery slugs.
    pub short: String,
    /// The name to show. Up to 200 characters.
    pub name: String,
    /// Up to 100 host names that it serves from, with `*` as a wildcard.
    pub host_patterns: Option<Vec<String>>,
    /// Whether its deliveries may go into a GitHub release. False if left out.
    pub gh_release_eligible: Option<bool>,
}

/// A recording context to add.
#[derive(InputObject)]
pub struct RecordingContextInput {
    /// 2 to 80 lowercase letters, digits and underscores, starting with a letter.
    pub slug: String,
    /// The name to show. Up to 200 characters.
    pub name: String,
}

/// What all five share: the checks on the caller, the slug and the name, and the log row.
fn check_and_log<T: Term>(
    tx: &mut Tx,
    event: &'static str,
    slug: Result<String>,
    name: &str,
    reason: Option<&str>,
) -> Result<(String, String)> {
    tx.viewer().require(Capability::CatalogAdd)?;
    let slug = slug?;
    let name = values::name("name", name)?;
    if has_term_unchecked::<T>(tx, &slug)? {
        return Err(values::taken(T::NOUN, &slug));
    }
    let entry = Entry::new(event).reason(text::optional_reason(reason)?);
    entry.payload(json!({ "slug": slug, "name": name })).append(tx)?;
    Ok((slug, name))
}

pub fn add_riwayah(tx: &mut Tx, input: &TermInput, reason: Option<&str>) -> Result<Riwayah> {
    let slug = values::slug("slug", &input.slug);
    let (slug, name) = check_and_log::<Riwayah>(tx, "catalog.riwayah_added", slug, &input.name, reason)?;
    let riwayah = Riwayah { slug, short: values::name("short", &input.short)?, name };
    diesel::insert_into(riwayahs::table).values(&riwayah).execute(tx.conn())?;
    Ok(riwayah)
}

pub fn add_style(tx: &mut Tx, input: &TermInput, reason: Option<&str>) -> Result<Style> {
    let slug = values::slug("slug", &input.slug);
    let (slug, name) = check_and_log::<Style>(tx, "catalog.style_added", slug, &input.name, reason)?;
    let style = Style { slug, short: values::name("short", &input.short)?, name };
    diesel::insert_into(styles::table).values(&style).execute(tx.conn())?;
    Ok(style)
}

pub fn add_source(tx: &mut Tx, input: &SourceInput, reason: Option<&str>) -> Result<Source> {
    let slug = values::source_slug("slug", &input.slug);
    let (slug, name) = check_and_log::<Source>(tx, "catalog.audio_source_added", slug, &input.name, reason)?;
    let mut categories = input.audio_categories.clone().unwrap_or_default();
    categories.sort();
    categories.dedup();
    let url = text::web_address("url", input.url.as_deref())?;
    let source = Source { slug, name, url, audio_categories: Json(categories) };
    diesel::insert_into(sources::table).values(&source).execute(tx.conn())?;
    Ok(source)
}

pub fn add_channel(tx: &mut Tx, input: &ChannelInput, reason: Option<&str>) -> Result<Channel> {
    let slug = values::slug("slug", &input.slug);
    let (slug, name) = check_and_log::<Channel>(tx, "catalog.channel_added", slug, &input.name, reason)?;
    let patterns = input.host_patterns.as_deref().unwrap_or_default();
    if patterns.len() > MOST_HOST_PATTERNS {
        return Err(Error::invalid("hostPatterns", format!("has more than {MOST_HOST_PATTERNS} entries. Use `*`.")));
    }
    let channel = Channel {
        slug,
        short: values::name("short", &input.short)?,
        name,
        host_patterns: Json(patterns.iter().map(|host| values::name("hostPatterns", host)).collect::<Result<_>>()?),
        gh_release_eligible: input.gh_release_eligible.unwrap_or(false),
        owners_only: false,
    };
    diesel::insert_into(channels::table).values(&channel).execute(tx.conn())?;
    Ok(channel)
}

pub fn add_recording_context(
    tx: &mut Tx,
    input: &RecordingContextInput,
    reason: Option<&str>,
) -> Result<RecordingContext> {
    let slug = values::slug("slug", &input.slug);
    let (slug, name) = check_and_log::<RecordingContext>(tx, "catalog.context_added", slug, &input.name, reason)?;
    let context = RecordingContext { slug, name };
    diesel::insert_into(recording_contexts::table).values(&context).execute(tx.conn())?;
    Ok(context)
}
