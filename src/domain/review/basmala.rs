//! A maintainer's verdict on whose voice recites a Basmala. The editor keeps it; here it is logged.

use async_graphql::InputObject;
use serde_json::json;

use crate::{
    base::{Error, Id, Result, quran::CHAPTERS, text},
    domain::{
        audit::Entry,
        capability::Capability,
        catalog::{Delivery, get_delivery, values::at_least},
        db::Tx,
        staleness::{StaleReason, mark_members_stale_unchecked},
    },
};

/// A verdict on one Basmala. Each text is the editor's own word, of up to 200 characters.
#[derive(InputObject)]
pub struct VoiceVerdictInput {
    /// 1 to 114.
    chapter: i32,
    /// Where the segment starts, in milliseconds.
    start_ms: i32,
    /// The kind of segment.
    #[graphql(name = "type")]
    kind: String,
    /// What the maintainer decided.
    verdict: String,
    /// What the editor held before.
    before: Option<String>,
    /// What it holds now. If that differs, the delivery's part of the latest GitHub release is stale.
    after: Option<String>,
}

pub fn confirm_voice(tx: &mut Tx, id: &Id<Delivery>, input: &VoiceVerdictInput) -> Result<Delivery> {
    tx.viewer().require(Capability::SegmentsConfirmBasmalaVoice)?;
    let delivery = get_delivery(tx, &id.key()?)?;
    if !CHAPTERS.contains(&input.chapter) {
        return Err(Error::invalid("chapter", "is out of range. Use 1 to 114."));
    }
    let before = text::optional("before", input.before.as_deref(), text::NAME)?;
    let after = text::optional("after", input.after.as_deref(), text::NAME)?;
    let payload = json!({
        "chapter": input.chapter,
        "start_ms": at_least("startMs", 0, Some(input.start_ms))?,
        "type": text::required("type", &input.kind, text::NAME)?,
        "verdict": text::required("verdict", &input.verdict, text::NAME)?,
        "before": before,
        "after": after,
    });
    Entry::new("specials.voice_confirmed").about(&delivery.slug).payload(payload).append(tx)?;
    if before != after {
        mark_members_stale_unchecked(tx, std::slice::from_ref(&delivery.slug), StaleReason::CatalogEdit)?;
    }
    Ok(delivery)
}
