//! Reciters, their deliveries and the vocabulary that describes them. Nothing is ever deleted, an
//! invalid value cannot be stored, and discarded deliveries are for maintainers' eyes only.

mod aliases;
mod deliveries;
mod delivery_edits;
mod derived;
mod meta;
mod news;
mod reciters;
mod roster;
mod sieve;
mod summary;
pub(in crate::domain) mod values;
mod vocabulary;
mod vocabulary_edits;

pub use aliases::{Alias, AliasInput, add_alias, aliases, count_aliases};
pub use deliveries::{
    AudioCategory, Delivery, DeliveryState, Visibility, adders_by_delivery, count_deliveries, deliveries,
    deliveries_by_reciter, deliveries_by_slug, delivery,
};
pub(in crate::domain) use deliveries::{get_delivery, visible as visible_deliveries};
pub use delivery_edits::{DeliveryDetails, DeliveryInput, DeliveryPatch, add_delivery, update_delivery};
pub use derived::{SourceChannel, source_channels};
pub use meta::{CatalogMeta, CatalogMetaPatch, catalog_meta, update_catalog_meta};
pub use news::{DeliveryChange, next_change};
pub use reciters::{
    Reciter, ReciterFilter, ReciterInput, ReciterPatch, add_reciter, count_reciters, reciter, reciters,
    reciters_by_slug, reciters_of_deliveries, update_reciter,
};
pub use roster::{
    DeliveryFacets, DeliveryOrder, FacetCount, ReciterOrder, browse_deliveries, browse_reciters, delivery_facets,
    reciters_per_bucket,
};
pub use sieve::{DeliveryFilter, sift_deliveries};
pub use summary::{Coverage, DeliveryBucket, ReciterSummary, is_fully_discarded, summarise};
pub use vocabulary::{Channel, RecordingContext, Riwayah, Source, Style, Term, term, terms};
pub(in crate::domain) use vocabulary::{has_term, known_term};
pub use vocabulary_edits::{
    ChannelInput, RecordingContextInput, SourceInput, TermInput, add_channel, add_recording_context, add_riwayah,
    add_source, add_style,
};
pub(in crate::domain) use {aliases::AliasKind, deliveries::BitrateMode};
