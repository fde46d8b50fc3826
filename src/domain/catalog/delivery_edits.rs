//! Adding and editing deliveries.

use async_graphql::{InputObject, MaybeUndefined};
use diesel::prelude::*;
use serde_json::json;

use super::{
    AudioCategory, Channel, Delivery, Reciter, RecordingContext, Riwayah, Source, Style,
    aliases::{self, AliasKind},
    deliveries::{BitrateMode, get_delivery},
    derived,
    reciters::get_reciter,
    values,
    vocabulary::known_term,
};
use crate::{
    base::{Error, Id, Result, text},
    domain::{
        audit::{Changes, Entry},
        capability::Capability,
        db::{Read, Tx, schema::deliveries, update_changed_columns},
        staleness::{StaleReason, mark_stale_unchecked},
    },
};

const DEFAULT_FORMAT: &str = "mp3";

/// A delivery to add. Vocabulary is named by slug.
#[derive(InputObject)]
pub struct DeliveryInput {
    /// Who recites.
    pub reciter_id: Id<Reciter>,
    #[graphql(flatten)]
    pub details: DeliveryDetails,
}

/// A delivery to add, whose reciter is known already. Vocabulary is named by slug.
#[derive(InputObject)]
#[graphql(name = "IngestDeliveryInput")]
pub struct DeliveryDetails {
    /// 2 to 80 lowercase letters, digits and underscores, starting with a letter. It can never change.
    pub slug: String,
    /// A riwayah's slug.
    pub riwayah: String,
    /// A style's slug.
    pub style: String,
    /// A source's slug.
    pub source: String,
    /// A channel's slug.
    pub channel: String,
    /// How it is split into files.
    pub audio_category: AudioCategory,
    /// How many files it has: 0 or more.
    pub chapter_count: i32,
    /// A recording context's slug.
    pub recording_context: Option<String>,
    /// From 1885 until now, Gregorian or Hijri.
    pub recording_year: Option<i32>,
    /// What tells it from another recording of the same kind. Up to 200 characters.
    pub variant_label: Option<String>,
    /// `mp3` if left out.
    pub codec: Option<String>,
    /// `mp3` if left out.
    pub container: Option<String>,
    /// Samples a second.
    pub sample_rate_hz: Option<i32>,
    /// 1 for mono, 2 for stereo.
    pub channels: Option<i32>,
    /// UNKNOWN if left out.
    pub bitrate_mode: Option<BitrateMode>,
    /// Kilobits a second. Not allowed with the mode MIXED.
    pub bitrate_kbps_nominal: Option<i32>,
    /// The length of all its files, in seconds.
    pub total_duration_sec: Option<i32>,
    /// The page that it was taken from.
    pub source_url: Option<String>,
}

/// Changes to a delivery. A field that is left out is kept, and null clears one that may be empty.
#[derive(Default, InputObject)]
pub struct DeliveryPatch {
    /// A riwayah's slug.
    pub riwayah: MaybeUndefined<String>,
    /// A style's slug.
    pub style: MaybeUndefined<String>,
    /// A recording context's slug.
    pub recording_context: MaybeUndefined<String>,
    /// From 1885 until now, Gregorian or Hijri.
    pub recording_year: MaybeUndefined<i32>,
    /// Up to 200 characters.
    pub variant_label: MaybeUndefined<String>,
    /// A source's slug.
    pub source: MaybeUndefined<String>,
    /// A channel's slug.
    pub channel: MaybeUndefined<String>,
    /// How it is split into files.
    pub audio_category: MaybeUndefined<AudioCategory>,
    /// How many files it has: 0 or more.
    pub chapter_count: MaybeUndefined<i32>,
    /// The audio codec.
    pub codec: MaybeUndefined<String>,
    /// The file format.
    pub container: MaybeUndefined<String>,
    /// Samples a second.
    pub sample_rate_hz: MaybeUndefined<i32>,
    /// 1 for mono, 2 for stereo.
    pub channels: MaybeUndefined<i32>,
    /// How its bitrate behaves.
    pub bitrate_mode: MaybeUndefined<BitrateMode>,
    /// Kilobits a second. Not allowed with the mode MIXED.
    pub bitrate_kbps_nominal: MaybeUndefined<i32>,
    /// The length of all its files, in seconds.
    pub total_duration_sec: MaybeUndefined<i32>,
    /// The page that it was taken from.
    pub source_url: MaybeUndefined<String>,
}

impl DeliveryPatch {
    /// Whether it holds only what a pipeline finds out by fetching the audio.
    fn is_only_measurements(&self) -> bool {
        use MaybeUndefined::Undefined;
        matches!(
            self,
            Self {
                riwayah: Undefined,
                style: Undefined,
                recording_context: Undefined,
                recording_year: Undefined,
                variant_label: Undefined,
                source: Undefined,
                channel: Undefined,
                audio_category: Undefined,
                source_url: Undefined,
                chapter_count: _,
                codec: _,
                container: _,
                sample_rate_hz: _,
                channels: _,
                bitrate_mode: _,
                bitrate_kbps_nominal: _,
                total_duration_sec: _,
            }
        )
    }
}

/// It gets no lifecycle row. An add is a patch on a blank delivery, so both obey one set of rules.
pub fn add_delivery(tx: &mut Tx, input: DeliveryInput, reason: Option<&str>) -> Result<Delivery> {
    let adder = tx.viewer().actor_holding(Capability::CatalogAdd)?.subject.clone();
    let DeliveryInput { reciter_id, details: input } = input;
    let slug = values::slug("slug", &input.slug)?;
    aliases::ensure_unused_unchecked(tx, AliasKind::Delivery, &slug)?;
    let reciter = reciter_id.key().and_then(|slug| get_reciter(tx, &slug));
    let reciter = reciter
        .map_err(|error| Error { message: format!("`reciterId`: {error}"), ..error }.with("field", "reciterId"))?;
    let mut delivery = Delivery {
        slug,
        reciter_slug: reciter.slug,
        riwayah_slug: String::new(),
        style_slug: String::new(),
        source_slug: String::new(),
        channel_slug: String::new(),
        context_slug: None,
        recording_year: None,
        variant_label: None,
        audio_category: input.audio_category,
        chapter_count: 0,
        codec: DEFAULT_FORMAT.into(),
        container: DEFAULT_FORMAT.into(),
        sample_rate_hz: None,
        channels: None,
        bitrate_mode: BitrateMode::Unknown,
        bitrate_kbps_nominal: None,
        total_duration_sec: None,
        added_at: tx.now(),
        source_url: None,
        stored_state: None,
        state_since: None,
        stored_visibility: None,
        visibility_reason: None,
    };
    apply(tx, &mut delivery, input.into())?;
    diesel::insert_into(deliveries::table)
        .values((&delivery, deliveries::added_by_hf_id.eq(adder)))
        .execute(tx.conn())?;
    derived::recount_unchecked(tx)?;
    Entry::new("catalog.added")
        .about(&delivery.slug)
        .reason(text::optional_reason(reason)?)
        .payload(json!({ "kind": "delivery", "slug": delivery.slug, "reciter_id": delivery.reciter_slug }))
        .append(tx)?;
    Ok(delivery)
}

pub fn update_delivery(tx: &mut Tx, id: &Id<Delivery>, patch: DeliveryPatch, reason: Option<&str>) -> Result<Delivery> {
    if !tx.viewer().is_pipeline() {
        tx.viewer().require(Capability::CatalogEdit)?;
    } else if !patch.is_only_measurements() {
        return Err(Error::forbidden(
            "A token of the scope PIPELINE may set only chapterCount, codec, container, sampleRateHz, channels, \
             bitrateMode, bitrateKbpsNominal and totalDurationSec. Leave the rest out.",
        ));
    }
    let reason = text::optional_reason(reason)?;
    let stored = get_delivery(tx, &id.key()?)?;
    let mut delivery = stored.clone();
    if let Some(patch) = apply(tx, &mut delivery, patch)?.into_patch() {
        // A retired mode hides its stored rate, which stays until the bitrate itself is edited.
        if patch.get("bitrate_mode").or(patch.get("bitrate_kbps_nominal")).is_none() {
            delivery.bitrate_kbps_nominal = stored.bitrate_kbps_nominal;
        }
        save(tx, &stored, &delivery)?;
        if patch.get("source").or(patch.get("channel")).is_some() {
            derived::recount_unchecked(tx)?;
        }
        mark_stale_unchecked(tx, std::slice::from_ref(&delivery.slug), StaleReason::CatalogEdit)?;
        let payload = json!({ "kind": "delivery", "slug": delivery.slug, "patch": patch });
        Entry::new("catalog.edited").about(&delivery.slug).reason(reason).payload(payload).append(tx)?;
    }
    Ok(delivery)
}

fn save(tx: &mut Tx, stored: &Delivery, edited: &Delivery) -> Result<()> {
    update_changed_columns!(
        tx, deliveries.find(&stored.slug), stored => edited,
        Delivery {
            riwayah_slug: riwayah, style_slug: style, source_slug: source, channel_slug: channel,
            context_slug: recording_context, recording_year, variant_label, audio_category, chapter_count, codec,
            container, sample_rate_hz, channels, bitrate_mode, bitrate_kbps_nominal, total_duration_sec, source_url,
        } never { slug, reciter_slug, added_at, stored_state, state_since, stored_visibility, visibility_reason }
    )
}

fn apply(read: &mut Read, delivery: &mut Delivery, patch: DeliveryPatch) -> Result<Changes> {
    let mut changes = Changes::default();
    let now = read.now();
    delivery.bitrate_kbps_nominal = delivery.nominal_bitrate();
    changes.required("riwayah", &mut delivery.riwayah_slug, patch.riwayah, |slug| {
        known_term::<Riwayah>(read, "riwayah", slug)
    })?;
    changes
        .required("style", &mut delivery.style_slug, patch.style, |slug| known_term::<Style>(read, "style", slug))?;
    changes.optional("recording_context", &mut delivery.context_slug, patch.recording_context, |slug| {
        slug.map(|slug| known_term::<RecordingContext>(read, "recordingContext", slug)).transpose()
    })?;
    changes.optional("recording_year", &mut delivery.recording_year, patch.recording_year, |year| {
        values::recording_year(year, now)
    })?;
    changes.optional("variant_label", &mut delivery.variant_label, patch.variant_label, |label| {
        text::optional("variantLabel", label.as_deref(), text::NAME)
    })?;
    changes.required("source", &mut delivery.source_slug, patch.source, |slug| {
        known_term::<Source>(read, "source", slug)
    })?;
    changes.required("channel", &mut delivery.channel_slug, patch.channel, |slug| {
        known_term::<Channel>(read, "channel", slug)
    })?;
    changes.required("audio_category", &mut delivery.audio_category, patch.audio_category, Ok)?;
    changes.required("chapter_count", &mut delivery.chapter_count, patch.chapter_count, |count| {
        values::at_least("chapterCount", 0, Some(count)).map(|_| count)
    })?;
    changes.required("codec", &mut delivery.codec, patch.codec, |codec| values::name("codec", &codec))?;
    changes
        .required("container", &mut delivery.container, patch.container, |format| values::name("container", &format))?;
    changes.optional("sample_rate_hz", &mut delivery.sample_rate_hz, patch.sample_rate_hz, |rate| {
        values::at_least("sampleRateHz", 1, rate)
    })?;
    changes.optional("channels", &mut delivery.channels, patch.channels, values::audio_channels)?;
    changes.required("bitrate_mode", &mut delivery.bitrate_mode, patch.bitrate_mode, Ok)?;
    changes.optional(
        "bitrate_kbps_nominal",
        &mut delivery.bitrate_kbps_nominal,
        patch.bitrate_kbps_nominal,
        |rate| values::at_least("bitrateKbpsNominal", 1, rate),
    )?;
    changes.optional("total_duration_sec", &mut delivery.total_duration_sec, patch.total_duration_sec, |seconds| {
        values::at_least("totalDurationSec", 0, seconds)
    })?;
    changes.optional("source_url", &mut delivery.source_url, patch.source_url, |url| {
        text::web_address("sourceUrl", url.as_deref())
    })?;
    if delivery.bitrate_kbps_nominal != delivery.nominal_bitrate() {
        return Err(Error::invalid("bitrateKbpsNominal", "cannot be set while the mode is MIXED. Make it null."));
    }
    Ok(changes)
}

impl From<DeliveryDetails> for DeliveryPatch {
    fn from(input: DeliveryDetails) -> Self {
        fn given<T>(value: Option<T>) -> MaybeUndefined<T> {
            value.map_or(MaybeUndefined::Undefined, MaybeUndefined::Value)
        }
        Self {
            riwayah: MaybeUndefined::Value(input.riwayah),
            style: MaybeUndefined::Value(input.style),
            source: MaybeUndefined::Value(input.source),
            channel: MaybeUndefined::Value(input.channel),
            audio_category: MaybeUndefined::Value(input.audio_category),
            chapter_count: MaybeUndefined::Value(input.chapter_count),
            recording_context: given(input.recording_context),
            recording_year: given(input.recording_year),
            variant_label: given(input.variant_label),
            codec: given(input.codec),
            container: given(input.container),
            sample_rate_hz: given(input.sample_rate_hz),
            channels: given(input.channels),
            bitrate_mode: given(input.bitrate_mode),
            bitrate_kbps_nominal: given(input.bitrate_kbps_nominal),
            total_duration_sec: given(input.total_duration_sec),
            source_url: given(input.source_url),
        }
    }
}
