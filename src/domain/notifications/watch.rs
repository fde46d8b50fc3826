//! What a subscription to an inbox reads. A card may have no log row, so cards have a `seq` of their own.

use diesel::{dsl::max, prelude::*};

use super::{Notification, inbox};
use crate::{
    base::Result,
    domain::db::{Read, schema::notifications},
};

/// The `seq` of the newest card in anyone's inbox, or 0.
pub fn last_card_seq_unchecked(read: &mut Read) -> Result<i64> {
    Ok(read.value::<Option<i64>>(notifications::table.select(max(notifications::id)))?.unwrap_or(0))
}

/// The subjects of those who have had a card after `seq`.
pub fn recipients_after_unchecked(read: &mut Read, seq: i64) -> Result<Vec<String>> {
    read.all(notifications::table.filter(notifications::id.gt(seq)).select(notifications::hf_user_id))
}

/// The viewer's first card after `seq`.
pub fn card_after(read: &mut Read, seq: i64) -> Result<Option<Notification>> {
    let later = inbox::own(read)?.filter(notifications::id.gt(seq)).order(notifications::id);
    read.one(later.select(Notification::as_select()))
}
