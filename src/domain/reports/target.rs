//! What in a verse a report points at.

use async_graphql::{InputObject, SimpleObject};
use diesel::prelude::*;

use super::{ReportLayout, ReportSubtype};
use crate::{
    base::{
        Error, Result, stored_enum,
        text::{self, in_schema},
    },
    domain::db::schema::ts_report_targets,
};

const HIGHEST_INDEX: i32 = 999;

stored_enum! {
    /// What sort of thing a report points at.
    #[graphql(name = "ReportTargetKind")]
    pub enum Kind {
        /// The whole verse. It takes no index.
        Verse,
        /// A word. It takes `wordIndex`.
        Word,
        /// One drawn part of a word. It takes `wordIndex` and `cellIndex`.
        Cell,
        /// One sound in a word. It takes `wordIndex` and `phonemeFlatIndex`.
        Phoneme,
        /// A letter with its sounds. It takes `wordIndex` and `sourceLetterIndex`.
        Column,
        /// Cells that share a sound. It takes `wordIndex` and `shareGroup`.
        CellGroup,
        /// The space after a word. It takes `wordIndex`.
        Gap,
        /// The REBUILT layout's PHONEME.
        Sound,
        /// The REBUILT layout's CELL_GROUP.
        Group,
        /// The edge of a word, in the REBUILT layout.
        Boundary,
        /// A sound that spans words, in the REBUILT layout.
        Bridge,
    }
}

/// What a report points at. The REBUILT layout has `readingId` and `targetId` in place of indices.
#[derive(Debug, Clone, SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ReportTarget {
    /// What sort of thing it is.
    pub kind: Kind,
    /// The stored key, such as `cell:3::2::`. Reports on the same thing in a verse share it.
    pub key: String,
    #[graphql(flatten)]
    pub position: Position,
    /// The reading that holds it. REBUILT only.
    pub reading_id: Option<String>,
    /// Its id within that reading. REBUILT only.
    pub target_id: Option<String>,
}

/// Where a target is.
#[derive(Debug, Clone, Default, PartialEq, Queryable, Selectable, AsChangeset, SimpleObject, InputObject)]
#[diesel(table_name = ts_report_targets, treat_none_as_null = true)]
#[graphql(name = "ReportPosition", input_name = "ReportPositionInput", crate = "crate::base::engine")]
pub struct Position {
    /// The word within the verse, from 0.
    pub(super) word_index: Option<i32>,
    /// The letter within the word, from 0.
    source_letter_index: Option<i32>,
    /// The cell within the word, from 0.
    cell_index: Option<i32>,
    /// The sound within the word, from 0.
    phoneme_flat_index: Option<i32>,
    /// The group of cells within the word, from 0.
    share_group: Option<i32>,
}

/// What to report on. In the REBUILT layout give `readingId` and `targetId`. In the others give the indices that its
/// kind takes, each from 0 to 999; a CELL whose index is not known may be named by `sourceLetterIndex` instead.
#[derive(InputObject)]
pub struct ReportTargetInput {
    /// What sort of thing it is.
    pub kind: Kind,
    #[graphql(flatten)]
    pub position: Position,
    /// The reading that holds it, as the timing file names it. Up to 200 characters.
    reading_id: Option<String>,
    /// Its id within that reading. Up to 200 characters. A VERSE has one too.
    target_id: Option<String>,
}

impl ReportTargetInput {
    /// The target with its stored key, in the one form that each thing has.
    pub(super) fn checked(self, layout: ReportLayout, tajweed_subtype: Option<ReportSubtype>) -> Result<ReportTarget> {
        let mut target = if layout == ReportLayout::Rebuilt { self.by_id()? } else { self.by_index()? };
        match (layout, tajweed_subtype) {
            (ReportLayout::Late | ReportLayout::Rebuilt, Some(subtype)) => target.key += &format!(":{subtype}"),
            (ReportLayout::Rebuilt, None) => target.key.push(':'),
            _ => {}
        }
        Ok(target)
    }

    fn by_id(self) -> Result<ReportTarget> {
        // The ids are opaque, so they are not trimmed.
        let id = |field, sent: Option<String>| {
            text::as_typed(field, sent.as_deref(), text::NAME)?.ok_or_else(|| {
                Error::invalid(field, "is needed in this database's REBUILT layout. Take it from the timing file.")
            })
        };
        let reading_id = id("readingId", self.reading_id)?;
        let target_id = id("targetId", self.target_id)?;
        if self.position != Position::default() {
            return Err(Error::invalid("target", "takes no indices in the REBUILT layout. Leave them out."));
        }
        Ok(ReportTarget {
            kind: self.kind,
            key: format!("{reading_id}:{}:{target_id}", self.kind),
            position: self.position,
            reading_id: Some(reading_id),
            target_id: Some(target_id),
        })
    }

    fn by_index(self) -> Result<ReportTarget> {
        const WORD: &str = "wordIndex";
        const LETTER: &str = "sourceLetterIndex";
        const CELL: &str = "cellIndex";
        const PHONEME: &str = "phonemeFlatIndex";
        const GROUP: &str = "shareGroup";

        let Self { kind, mut position, reading_id, target_id } = self;
        if let Some(field) = reading_id.map(|_| "readingId").or(target_id.map(|_| "targetId")) {
            return Err(Error::invalid(field, "is only for the REBUILT layout. Name the target by its indices."));
        }
        // A cell's own index names it fully. With its letter as well, one cell would have two keys.
        if kind == Kind::Cell && position.cell_index.is_some() {
            position.source_letter_index.take_if(|index| (0..=HIGHEST_INDEX).contains(index));
        }
        let takes: &[&str] = match kind {
            Kind::Verse => &[],
            Kind::Word | Kind::Gap => &[WORD],
            Kind::Cell if position.source_letter_index.is_none() => &[WORD, CELL],
            Kind::Cell | Kind::Column => &[WORD, LETTER],
            Kind::Phoneme => &[WORD, PHONEME],
            Kind::CellGroup => &[WORD, GROUP],
            Kind::Sound | Kind::Group | Kind::Boundary | Kind::Bridge => {
                return Err(Error::invalid("kind", "is only for the REBUILT layout. Choose another."));
            }
        };
        let mut key = kind.to_string();
        for (field, index) in [
            (WORD, position.word_index),
            (LETTER, position.source_letter_index),
            (CELL, position.cell_index),
            (PHONEME, position.phoneme_flat_index),
            (GROUP, position.share_group),
        ] {
            let kind = in_schema(kind);
            match (takes.contains(&field), index) {
                (true, Some(index @ 0..=HIGHEST_INDEX)) => key += &format!(":{index}"),
                (false, None) => key.push(':'),
                (true, _) => return Err(Error::invalid(field, format!("must be 0 to {HIGHEST_INDEX} for a {kind}."))),
                (false, Some(_)) => {
                    return Err(Error::invalid(field, format!("is not part of a {kind}. Leave it out.")));
                }
            }
        }
        Ok(ReportTarget { kind, key, position, reading_id: None, target_id: None })
    }
}
