//! Which of the editor's guides a person has read. A mark is theirs alone, and is never taken back.

use diesel::prelude::*;

use super::{
    access::{self, User},
    db::{Read, Tx, schema::guide_views},
    viewer::Role,
};
use crate::base::{Error, Result, stored_enum};

stored_enum! {
    /// A help page in the segment editor.
    pub enum Guide {
        /// What a review is.
        Overview,
        /// Editing in general.
        GeneralEditing,
        /// Segments that failed to align.
        Failed,
        /// Verses with no segment.
        MissingVerses,
        /// Words with no segment.
        MissingWords,
        /// Segments aligned with low confidence.
        LowConfidence,
        /// The second low-confidence check. It shares a guide with LOW_CONFIDENCE, and is recorded as that.
        LowConfidenceV2,
        /// Boundaries that need adjusting.
        BoundaryAdj,
        /// Repeated words.
        Repetitions,
        /// Segments that span verses.
        CrossVerse,
        /// Segments that end on a qalqala letter.
        Qalqala,
        /// The disjoined letters that open some chapters.
        Muqattaat,
        /// The basmala and the amin.
        BasmalaAmin,
        /// Flagging a segment.
        Flagging,
    }
}

/// Marking it again changes nothing. Returns the reader.
pub fn mark_read(tx: &mut Tx, guide: Guide) -> Result<User> {
    let reader = tx.viewer().may_act(Role::Contributor)?.subject.clone();
    let guide = if guide == Guide::LowConfidenceV2 { Guide::LowConfidence } else { guide };
    let mark =
        (guide_views::view_key.eq(guide), guide_views::hf_user_id.eq(&reader), guide_views::viewed_at.eq(tx.now()));
    diesel::insert_into(guide_views::table).values(mark).on_conflict_do_nothing().execute(tx.conn())?;
    access::viewing_user(tx)?.ok_or_else(|| Error::not_found("user", reader))
}

/// In the order of [`Guide`]. `None` for anyone but the viewer.
pub fn read_by(read: &mut Read, subject: &str) -> Result<Option<Vec<Guide>>> {
    if !read.viewer().is(subject) {
        return Ok(None);
    }
    let mut guides: Vec<Guide> =
        read.all(guide_views::table.filter(guide_views::hf_user_id.eq(subject)).select(guide_views::view_key))?;
    guides.sort_unstable();
    Ok(Some(guides))
}
