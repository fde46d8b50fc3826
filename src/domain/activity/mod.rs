//! The public face of the log. A card tells of one of five events on a public delivery, and never
//! gives away a slug, a reason or a payload. Owners can hide one; the log row stays.

mod cards;
mod tombstones;

pub use cards::{ActivityCard, cards, cards_after, count_cards, default_since, has_cards_after_unchecked};
pub use tombstones::{Tombstone, count_tombstones, hide_card, restore_card, tombstones};
