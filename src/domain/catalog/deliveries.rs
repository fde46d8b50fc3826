//! Reading deliveries, each with its place in the lifecycle.

use std::{collections::HashMap, sync::Arc};

use async_graphql::SimpleObject;
use diesel::{
    dsl::{IntoBoxed, LeftJoin, exists},
    prelude::*,
    sqlite::Sqlite,
};

use super::aliases::{self, AliasKind};
use super::reciters::SeenReciter;
use crate::{
    base::{Entity, Error, Page, PageRequest, Result, Timestamp, stored_enum},
    domain::{
        audience::Audience,
        capability::Capability,
        db::{
            Read, keyset,
            schema::{deliveries, delivery_states, reciters},
            sql::{among, grouped},
        },
    },
};

stored_enum! {
    /// How a recording is split into files.
    pub enum AudioCategory {
        /// A file for each chapter: 114 when complete.
        BySurah,
        /// A file for each verse: 6,236 when complete.
        ByAyah,
    }
}

stored_enum! {
    /// How a recording's bitrate behaves.
    pub enum BitrateMode {
        /// Constant.
        Cbr,
        /// Variable.
        Vbr,
        /// It differs between files, so there is no nominal rate.
        #[strum(to_string = "mixed", serialize = "mostly_cbr", serialize = "mostly_vbr", serialize = "abr")]
        Mixed,
        /// Not measured.
        Unknown,
    }
}

stored_enum! {
    /// Where a delivery is in its lifecycle, from least to most advanced.
    pub enum DeliveryState {
        /// Known, and open to a request for alignment.
        Catalogued,
        /// Requested, and waiting for the pipeline.
        AwaitingAlignment,
        /// Aligned, and open to a claim.
        #[strum(to_string = "awaiting_review", serialize = "awaiting_timestamps")]
        AwaitingReview,
        /// Claimed by a reviewer.
        UnderReview,
        /// Published.
        #[strum(to_string = "released", serialize = "completed")]
        Released,
    }
}

stored_enum! {
    /// Who can see a delivery. It is independent of the state.
    pub enum Visibility {
        /// Everyone.
        Public,
        /// Maintainers and owners only.
        Discarded,
    }
}

/// One reciter's recording as one host serves it.
#[derive(Debug, Clone, Queryable, Selectable, Insertable, SimpleObject)]
#[diesel(table_name = deliveries, treat_none_as_default_value = false)]
#[graphql(complex, crate = "crate::base::engine")]
pub struct Delivery {
    /// Its permanent key.
    pub slug: String,
    #[diesel(column_name = reciter_id)]
    #[graphql(skip)]
    pub reciter_slug: String,
    #[diesel(column_name = riwayah)]
    #[graphql(skip)]
    pub riwayah_slug: String,
    #[diesel(column_name = style)]
    #[graphql(skip)]
    pub style_slug: String,
    #[diesel(column_name = source)]
    #[graphql(skip)]
    pub source_slug: String,
    #[diesel(column_name = channel)]
    #[graphql(skip)]
    pub channel_slug: String,
    #[diesel(column_name = recording_context)]
    #[graphql(skip)]
    pub context_slug: Option<String>,
    /// Gregorian or Hijri. Null if unknown.
    pub recording_year: Option<i32>,
    /// What tells it from another recording of the same kind.
    pub variant_label: Option<String>,
    /// How it is split into files.
    pub audio_category: AudioCategory,
    /// How many files it has: chapters, or for BY_AYAH verses.
    pub chapter_count: i32,
    /// The audio codec, such as `mp3`.
    pub codec: String,
    /// The file format, such as `mp3`.
    pub container: String,
    /// Samples a second. Null if unknown.
    pub sample_rate_hz: Option<i32>,
    /// 1 for mono, 2 for stereo, null if unknown. It has nothing to do with `channel`.
    pub channels: Option<i32>,
    /// How its bitrate behaves.
    pub bitrate_mode: BitrateMode,
    #[graphql(skip)]
    pub(in crate::domain) bitrate_kbps_nominal: Option<i32>,
    /// The length of all its files, in seconds. Null if unknown.
    pub total_duration_sec: Option<i32>,
    /// When it entered the catalogue.
    pub added_at: Timestamp,
    /// The page that it was taken from, if known.
    pub source_url: Option<String>,
    #[diesel(select_expression = delivery_states::state.nullable(), skip_insertion)]
    #[graphql(skip)]
    pub(in crate::domain) stored_state: Option<DeliveryState>,
    /// When its state last changed. Null if it has no lifecycle row.
    #[diesel(select_expression = delivery_states::state_since.nullable(), skip_insertion)]
    pub state_since: Option<Timestamp>,
    #[diesel(select_expression = delivery_states::visibility.nullable(), skip_insertion)]
    #[graphql(skip)]
    pub(in crate::domain) stored_visibility: Option<Visibility>,
    #[diesel(select_expression = delivery_states::visibility_reason.nullable(), skip_insertion)]
    #[graphql(skip)]
    pub(in crate::domain) visibility_reason: Option<String>,
}

impl Entity for Delivery {
    const TYPE: &str = "Delivery";
    const NOUN: &str = "delivery";
    type Key = String;
}

impl Delivery {
    pub fn reciter_key(&self) -> SeenReciter {
        SeenReciter(self.reciter_slug.clone())
    }

    pub fn current_state(&self) -> DeliveryState {
        self.stored_state.unwrap_or(DeliveryState::Catalogued)
    }

    pub fn current_visibility(&self) -> Visibility {
        self.stored_visibility.unwrap_or(Visibility::Public)
    }

    pub(in crate::domain) fn is_seen_by(&self, audience: &Audience) -> bool {
        audience.admits(&self.channel_slug, self.current_visibility() == Visibility::Discarded)
    }

    pub fn why_discarded(&self) -> Option<&str> {
        self.visibility_reason.as_deref().filter(|_| self.current_visibility() == Visibility::Discarded)
    }

    /// A row with one of the retired modes that read as mixed may still hold a rate.
    pub fn nominal_bitrate(&self) -> Option<i32> {
        self.bitrate_kbps_nominal.filter(|_| self.bitrate_mode != BitrateMode::Mixed)
    }
}

pub(in crate::domain) type Deliveries = IntoBoxed<'static, LeftJoin<deliveries::table, delivery_states::table>, Sqlite>;

/// The deliveries that the viewer may see. A macro, since its type is too long to name, and a query
/// that is not boxed has its SQL written only once.
macro_rules! visible {
    ($read:expr) => {
        deliveries::table
            .left_join(delivery_states::table)
            .filter($read.viewer().audience().admits_joined_row())
            // One whose reciter is missing could not fill its `reciter` field, and would fail its whole page.
            .filter(exists(
                reciters::table.filter(reciters::reciter_id.eq(deliveries::reciter_id)).select(reciters::reciter_id),
            ))
    };
}

/// The deliveries that the viewer may see.
pub(in crate::domain) fn visible(read: &Read) -> Deliveries {
    visible!(read).into_boxed()
}

pub fn deliveries(read: &mut Read, page: &PageRequest) -> Result<Page<Delivery>> {
    let query = visible(read).select(Delivery::as_select());
    keyset!(read, page, query, deliveries::slug as String, false, |delivery: &Delivery| delivery.slug.clone())
}

pub fn count_deliveries(read: &mut Read) -> Result<i64> {
    read.value(visible(read).count())
}

/// By its slug, or by one that it used to have.
pub fn delivery(read: &mut Read, slug: &str) -> Result<Option<Delivery>> {
    aliases::follow(read, AliasKind::Delivery, slug, find)
}

fn find(read: &mut Read, slug: &str) -> Result<Option<Delivery>> {
    read.one(visible!(read).filter(deliveries::slug.eq(slug)).select(Delivery::as_select()))
}

/// One that the viewer may not see is `NOT_FOUND` like one that does not exist.
pub(in crate::domain) fn get_delivery(read: &mut Read, slug: &str) -> Result<Delivery> {
    find(read, slug)?.ok_or_else(|| Error::not_found(Delivery::NOUN, slug))
}

/// For a delivery that the viewer has just changed, perhaps out of their own sight.
pub(in crate::domain) fn get_delivery_unchecked(read: &mut Read, slug: &str) -> Result<Delivery> {
    let query = deliveries::table.left_join(delivery_states::table).filter(deliveries::slug.eq(slug));
    read.one(query.select(Delivery::as_select()))?.ok_or_else(|| Error::not_found(Delivery::NOUN, slug))
}

pub fn deliveries_by_slug(read: &mut Read, slugs: &[String]) -> Result<HashMap<String, Arc<Delivery>>> {
    let query = visible!(read).filter(among(deliveries::slug, slugs)).select(Delivery::as_select());
    let found: Vec<Delivery> = read.all(query)?;
    Ok(found.into_iter().map(|delivery| (delivery.slug.clone(), Arc::new(delivery))).collect())
}

/// Each reciter's deliveries, by slug.
pub fn deliveries_by_reciter(read: &mut Read, reciters: &[String]) -> Result<HashMap<String, Arc<Vec<Delivery>>>> {
    let query = visible!(read).filter(among(deliveries::reciter_id, reciters)).select(Delivery::as_select());
    let mut found: Vec<Delivery> = read.all(query)?;
    found.sort_unstable_by(|a, b| a.slug.cmp(&b.slug));
    Ok(grouped(found, |delivery| delivery.reciter_slug.clone()))
}

/// The stored name of whoever added each. Empty without `catalog.edit`.
pub fn adders_by_delivery(read: &mut Read, slugs: &[String]) -> Result<HashMap<String, String>> {
    if !read.viewer().reads_with(Capability::CatalogEdit) {
        return Ok(HashMap::new());
    }
    let named = deliveries::table.filter(among(deliveries::slug, slugs));
    Ok(read.all(named.select((deliveries::slug, deliveries::added_by_hf_id)))?.into_iter().collect())
}
