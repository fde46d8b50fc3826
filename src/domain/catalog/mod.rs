//! Reciters, their deliveries and the vocabulary that describes them. Nothing is ever deleted, an
//! invalid value cannot be stored, and discarded deliveries are for maintainers' eyes only.

mod aliases;
mod deliveries;
mod delivery_edits;
mod derived;
mod reciters;
pub(in crate::domain) mod values;
mod vocabulary;
mod vocabulary_edits;

pub use aliases::{Alias, AliasInput, add_alias, aliases, count_aliases};
pub use deliveries::{
    AudioCategory, Delivery, DeliveryState, Visibility, count_deliveries, deliveries, deliveries_by_reciter,
    deliveries_by_slug, delivery,
};
pub use delivery_edits::{DeliveryInput, DeliveryPatch, add_delivery, update_delivery};
pub use derived::{SourceChannel, source_channels};
pub use reciters::{
    Reciter, ReciterFilter, ReciterInput, ReciterPatch, add_reciter, count_reciters, reciter, reciters,
    reciters_by_slug, update_reciter,
};
pub use vocabulary::{Channel, RecordingContext, Riwayah, Source, Style, Term, term, terms};
pub use vocabulary_edits::{
    ChannelInput, RecordingContextInput, SourceInput, TermInput, add_channel, add_recording_context, add_riwayah,
    add_source, add_style,
};
