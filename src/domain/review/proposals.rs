//! The corrections that a request proposes. They are applied when alignment completes.

use async_graphql::{InputObject, MaybeUndefined, SimpleObject};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::problems::Problems;
use crate::{
    base::{Code, Id, Result},
    domain::{
        audit::{Changes, Entry, FieldChange},
        catalog::{
            self, Delivery, DeliveryPatch, Reciter, ReciterPatch, RecordingContext, Riwayah, Style, known_term, values,
        },
        db::{Read, Tx},
    },
};

/// Values for the catalogue. Null leaves a value alone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, SimpleObject, InputObject)]
#[graphql(input_name = "ProposedEditsInput", crate = "crate::base::engine")]
pub struct ProposedEdits {
    /// A riwayah's slug.
    pub riwayah: Option<String>,
    /// A style's slug.
    pub style: Option<String>,
    /// The reciter's name in Latin letters. Up to 200 characters.
    pub name_en: Option<String>,
    /// The reciter's name in Arabic. Up to 200 characters.
    pub name_ar: Option<String>,
    /// A two-letter ISO code.
    pub country: Option<String>,
    /// A recording context's slug.
    pub recording_context: Option<String>,
    /// From 1885 until now, Gregorian or Hijri.
    pub recording_year: Option<i32>,
}

impl ProposedEdits {
    /// Keeps the values that the catalogue would take.
    pub(super) fn checked(self, read: &mut Read, problems: &mut Problems) -> Self {
        let riwayah = self.riwayah.map(|slug| known_term::<Riwayah>(read, "riwayah", slug));
        let style = self.style.map(|slug| known_term::<Style>(read, "style", slug));
        let context = self.recording_context.map(|slug| known_term::<RecordingContext>(read, "recordingContext", slug));
        Self {
            riwayah: problems.or_default(riwayah.transpose()),
            style: problems.or_default(style.transpose()),
            name_en: problems.or_default(self.name_en.map(|name| values::name("nameEn", &name)).transpose()),
            name_ar: problems.or_default(values::name_ar(self.name_ar)),
            country: problems.or_default(values::country(self.country)),
            recording_context: problems.or_default(context.transpose()),
            recording_year: problems.or_default(values::recording_year(self.recording_year, read.now())),
        }
    }

    /// How they differ from the catalogue. What is not in it has no values yet.
    pub(super) fn against(&self, reciter: Option<&Reciter>, delivery: Option<&Delivery>) -> Vec<FieldChange> {
        let year = |year: Option<i32>| year.map(|year| year.to_string());
        let fields = [
            ("riwayah", delivery.map(|known| known.riwayah_slug.clone()), self.riwayah.clone()),
            ("style", delivery.map(|known| known.style_slug.clone()), self.style.clone()),
            ("name_en", reciter.map(|known| known.name_en.clone()), self.name_en.clone()),
            ("name_ar", reciter.and_then(|known| known.name_ar.clone()), self.name_ar.clone()),
            ("country", reciter.and_then(|known| known.country.clone()), self.country.clone()),
            (
                "recording_context",
                delivery.and_then(|known| known.context_slug.clone()),
                self.recording_context.clone(),
            ),
            ("recording_year", year(delivery.and_then(|known| known.recording_year)), year(self.recording_year)),
        ];
        let mut changes = Changes::default();
        for (column, mut stored, proposed) in fields.into_iter().filter(|(.., proposed)| proposed.is_some()) {
            changes.set(column, &mut stored, proposed);
        }
        FieldChange::all_in(&changes.into_patch().unwrap_or_default())
    }

    /// Another of the reciter's deliveries with the riwayah and style that would result.
    pub(super) fn clash<'a>(&self, own: Option<&Delivery>, theirs: &'a [Delivery]) -> Option<&'a Delivery> {
        let riwayah = self.riwayah.as_ref().or(own.map(|own| &own.riwayah_slug))?;
        let style = self.style.as_ref().or(own.map(|own| &own.style_slug))?;
        let mut siblings = theirs.iter().filter(|other| own.is_none_or(|own| own.slug != other.slug));
        siblings.find(|other| other.riwayah_slug == *riwayah && other.style_slug == *style && *self != Self::default())
    }

    /// Edits the catalogue as the viewer. An adopted request may hold a value that was never checked:
    /// that one is logged and skipped, and the others apply.
    pub(super) fn apply(self, tx: &mut Tx, delivery: &Delivery) -> Result<()> {
        let mut problems = Problems::default();
        let edits = self.checked(tx, &mut problems);
        match problems.finish() {
            Err(skipped) if skipped.code == Code::Invalid => {
                Entry::new("request.edits_skipped").about(&delivery.slug).reason(Some(skipped.message)).append(tx)?;
            }
            outcome => outcome?,
        }

        let patch = ReciterPatch {
            name_en: given(&edits.name_en),
            name_ar: given(&edits.name_ar),
            country: given(&edits.country),
            ..ReciterPatch::default()
        };
        catalog::update_reciter(tx, &Id::of(&delivery.reciter_slug), patch, None)?;

        let theirs = catalog::deliveries_by_reciter(tx, std::slice::from_ref(&delivery.reciter_slug))?;
        if let Some(other) = theirs.values().find_map(|theirs| edits.clash(Some(delivery), theirs)) {
            let payload =
                json!({ "conflict_with_slug": other.slug, "riwayah": other.riwayah_slug, "style": other.style_slug });
            Entry::new("catalog.conflict_warning").about(&delivery.slug).payload(payload).append(tx)?;
        }

        let patch = DeliveryPatch {
            riwayah: given(&edits.riwayah),
            style: given(&edits.style),
            recording_context: given(&edits.recording_context),
            recording_year: given(&edits.recording_year),
            ..DeliveryPatch::default()
        };
        catalog::update_delivery(tx, &Id::of(&delivery.slug), patch, None).map(drop)
    }
}

fn given<T: Clone>(value: &Option<T>) -> MaybeUndefined<T> {
    value.clone().map_or(MaybeUndefined::Undefined, MaybeUndefined::Value)
}
