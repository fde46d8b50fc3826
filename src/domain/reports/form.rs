//! What a reporter sends, and which of its parts suit each category in each layout.

use std::fmt::Display;

use async_graphql::InputObject;

use super::{
    ReportCategory, ReportLayout, ReportSnapshot, ReportSubtype, TimingError,
    layout::Columns,
    target::{Kind, ReportTargetInput},
};
use crate::{
    base::{
        Error, Id, Result,
        text::{self, in_schema},
    },
    domain::catalog::Delivery,
};

pub(super) const LONGEST_COMMENT: usize = 2000;

/// A report to file.
#[derive(InputObject)]
pub struct ReportInput {
    /// The delivery.
    pub delivery_id: Id<Delivery>,
    /// The chapter and the verse, such as `2:45`.
    pub verse_key: String,
    /// What kind of fault it is.
    pub category: ReportCategory,
    /// Needed for TAJWEED and SILENCE, and for TIMING in the FIRST layout. Other reports take none.
    pub subtype: Option<ReportSubtype>,
    /// Which way the start is off. Outside the FIRST layout, TIMING and PAUSE_BOUNDARY need this, `timingOffset` or both.
    pub timing_onset: Option<TimingError>,
    /// Which way the end is off.
    pub timing_offset: Option<TimingError>,
    /// What in the verse is at fault.
    pub target: ReportTargetInput,
    /// Up to 2,000 characters. Needed for AUDIO, MAPPING and OTHER, for the subtype OTHER, and in the REBUILT layout for
    /// TAJWEED.
    pub comment: Option<String>,
    /// The target as the reporter saw it, in the FIRST and LATE layouts.
    pub snapshot: Option<ReportSnapshot>,
    /// The same in the REBUILT layout, as JSON text of up to 8,000 characters.
    pub snapshot_json: Option<String>,
    /// For WRONG_RULE, from version 27 on: up to 100 rules that the reporter picked out.
    pub selected_rule_tags: Option<Vec<String>>,
}

/// What a category takes.
struct Shape {
    kinds: &'static [Kind],
    subtypes: &'static [ReportSubtype],
}

impl Shape {
    #[rustfmt::skip]
    fn of(category: ReportCategory, layout: ReportLayout) -> Result<Self> {
        use Kind::{Boundary, Bridge, Cell, CellGroup, Column, Gap, Group, Phoneme, Sound, Verse, Word};
        use ReportCategory::{Audio, Mapping, Other, Phonemes, Silence, Tajweed, Timing};
        use ReportLayout::{First, Late, Rebuilt};
        use ReportSubtype::{MissingRule, ShouldBeSilent, ShouldNotBeSilent, TooLong, TooShort, WrongRule};
        const PAUSES: &[ReportSubtype] = &[ReportSubtype::PauseBoundary, ReportSubtype::PauseWasl, ReportSubtype::PauseMissed];

        let (kinds, subtypes): (&[Kind], &[ReportSubtype]) = match (category, layout) {
            (Audio, _)               => (&[Verse, Word], &[]),
            (Timing, First)          => (&[Word, Cell, Phoneme, Column, CellGroup], &[TooLong, TooShort, ReportSubtype::Other]),
            (Timing, Late)           => (&[Word, Cell, Phoneme, Column, CellGroup], &[]),
            (Timing, Rebuilt)        => (&[Word, Column, Sound, Group, Boundary, Bridge], &[]),
            (Tajweed, First | Late)  => (&[Cell, Phoneme, CellGroup], &[WrongRule, MissingRule, ShouldBeSilent, ShouldNotBeSilent]),
            (Tajweed, Rebuilt)       => (&[Column, Sound, Group, Bridge], &[WrongRule, MissingRule]),
            (Phonemes, First | Late) => (&[Phoneme], &[]),
            (Phonemes, Rebuilt)      => (&[Sound, Bridge], &[]),
            (Silence, First | Late)  => (&[Gap], PAUSES),
            (Silence, Rebuilt)       => (&[Boundary], PAUSES),
            (Other, First | Late)    => (&[Verse, Word, Cell, Phoneme, Column, CellGroup], &[]),
            (Other, Rebuilt)         => (&[Verse, Word, Column, Sound, Group, Boundary, Bridge], &[]),
            (Mapping, First | Late)  => (&[Column], &[]),
            (Mapping, Rebuilt)       => return Err(Error::invalid("category", "does not exist in the REBUILT layout. Use OTHER.")),
        };
        Ok(Self { kinds, subtypes })
    }
}

fn one_of<T: Display + PartialEq>(
    field: &str,
    given: Option<T>,
    allowed: &[T],
    category: ReportCategory,
) -> Result<()> {
    if given.map_or(allowed.is_empty(), |given| allowed.contains(&given)) {
        return Ok(());
    }
    let remedy = match allowed {
        [] => "Leave it out.".into(),
        _ => format!("Use one of {}.", allowed.iter().map(in_schema).collect::<Vec<_>>().join(", ")),
    };
    Err(Error::invalid(field, format!("does not suit a report of the category {}. {remedy}", in_schema(category))))
}

impl ReportInput {
    /// Checks that its parts suit its category and the layout. Returns the comment as it is stored.
    pub(super) fn checked(&self, columns: Columns) -> Result<Option<String>> {
        use ReportCategory::{Audio, Mapping, Other, Tajweed};

        let shape = Shape::of(self.category, columns.layout)?;
        one_of("kind", Some(self.target.kind), shape.kinds, self.category)?;
        self.check_direction(columns.layout)?;
        one_of("subtype", self.subtype, shape.subtypes, self.category)?;
        self.check_extras(columns)?;

        let comment = text::optional("comment", self.comment.as_deref(), LONGEST_COMMENT)?;
        let needs_words = matches!(self.category, Audio | Mapping | Other)
            || self.subtype == Some(ReportSubtype::Other)
            || (self.category == Tajweed && columns.layout == ReportLayout::Rebuilt);
        if needs_words && comment.is_none() {
            return Err(Error::invalid("comment", "is needed for this kind of report. Say what is wrong."));
        }
        Ok(comment)
    }

    fn check_direction(&self, layout: ReportLayout) -> Result<()> {
        let is_timing = self.category == ReportCategory::Timing;
        let is_pause = self.category == ReportCategory::Silence && self.subtype == Some(ReportSubtype::PauseBoundary);
        let is_needed = layout != ReportLayout::First && (is_timing || is_pause);
        match self.timing_onset.map(|_| "timingOnset").or(self.timing_offset.map(|_| "timingOffset")) {
            None if is_needed => {
                Err(Error::invalid("timingOnset", "or `timingOffset` must say which way it is off. Give one or both."))
            }
            Some(_) if is_needed && is_timing && self.subtype.is_some() => Err(Error::invalid(
                "timingOnset",
                "and `timingOffset` take the place of `subtype` here. Give no subtype.",
            )),
            Some(field) if !is_needed => {
                let problem = "is only for TIMING and PAUSE_BOUNDARY, outside the FIRST layout. Leave it out.";
                Err(Error::invalid(field, problem))
            }
            _ => Ok(()),
        }
    }

    /// Refuses what the file has no column for, rather than losing it.
    fn check_extras(&self, columns: Columns) -> Result<()> {
        let is_rebuilt = columns.layout == ReportLayout::Rebuilt;
        if is_rebuilt && self.snapshot.is_some() {
            return Err(Error::invalid("snapshot", "cannot be stored in the REBUILT layout. Use `snapshotJson`."));
        }
        if !is_rebuilt && self.snapshot_json.is_some() {
            return Err(Error::invalid("snapshotJson", "is only for the REBUILT layout. Use `snapshot`."));
        }
        let has_span = self.snapshot.as_ref().is_some_and(|seen| seen.onset_ms.or(seen.offset_ms).is_some());
        if has_span && columns.layout != ReportLayout::Late {
            return Err(Error::invalid(
                "onsetMs",
                "and `offsetMs` need a database of the LATE layout. Leave them out.",
            ));
        }
        let has_tags = self.selected_rule_tags.as_ref().is_some_and(|tags| !tags.is_empty());
        if has_tags && !(columns.has_rule_tags && self.subtype == Some(ReportSubtype::WrongRule)) {
            let problem = "is only for WRONG_RULE, in a database of version 27 or later. Leave it out.";
            return Err(Error::invalid("selectedRuleTags", problem));
        }
        Ok(())
    }
}
