//! Reciters, their deliveries and the vocabulary that describes them. Nothing is ever deleted, an
//! invalid value cannot be stored, and every read is filtered by the viewer's audience.

mod aliases;
mod channel_edits;
mod deliveries;
mod delivery_edits;
mod delivery_filter;
mod derived;
mod letter_pairs;
mod meta;
mod name_search;
mod news;
mod reciters;
mod roster;
mod spelling;
mod suggestions;
mod summary;
pub(in crate::domain) mod values;
mod vocabulary;
mod vocabulary_edits;

pub use aliases::{Alias, AliasInput, add_alias, aliases, count_aliases};
pub use channel_edits::{ChannelPatch, update_channel};
pub use deliveries::{
    AudioCategory, Delivery, DeliveryState, Visibility, adders_by_delivery, count_deliveries, deliveries,
    deliveries_by_reciter, deliveries_by_slug, delivery,
};
pub(in crate::domain) use deliveries::{get_delivery, get_delivery_unchecked, visible as visible_deliveries};
pub use delivery_edits::{DeliveryDetails, DeliveryInput, DeliveryPatch, add_delivery, update_delivery};
pub(in crate::domain) use delivery_filter::marked_ready_slugs_unchecked;
pub use delivery_filter::{DeliveryFilter, filter_deliveries};
pub use derived::{SourceChannel, source_channels};
pub use meta::{CatalogMeta, CatalogMetaPatch, catalog_meta, update_catalog_meta};
pub use news::{DeliveryChange, next_change, touched_after_unchecked};
pub(in crate::domain) use reciters::get_reciter;
pub use reciters::{
    Reciter, ReciterFilter, ReciterInput, ReciterPatch, add_reciter, count_reciters, reciter, reciters,
    reciters_by_slug, reciters_of_deliveries, update_reciter,
};
pub use roster::{
    DeliveryFacets, DeliveryOrder, FacetCount, ReciterOrder, browse_deliveries, browse_reciters, delivery_facets,
    reciters_per_bucket,
};
pub(in crate::domain) use suggestions::reciters_named_like;
pub use suggestions::suggest_reciters;
pub use summary::{Coverage, DeliveryBucket, ReciterSummary, is_fully_discarded, summarise};
pub use vocabulary::{Channel, RecordingContext, Riwayah, Source, Style, Term, term_unchecked, terms};
pub(in crate::domain) use vocabulary::{has_term_unchecked, known_term};
pub use vocabulary_edits::{
    ChannelInput, RecordingContextInput, SourceInput, TermInput, add_channel, add_recording_context, add_riwayah,
    add_source, add_style,
};
pub(in crate::domain) use {aliases::AliasKind, deliveries::BitrateMode};
