//! What later versions of the Python service added for reviews. A file is judged by what it has, not by its number.

use diesel::{dsl::sql, sql_types::Bool};

use crate::{
    base::{Error, Result},
    domain::db::Read,
};

diesel::table! {
    #[sql_name = "delivery_states"]
    ratings (slug) {
        slug -> Text,
        quality_status -> Nullable<Text>,
    }
}

diesel::table! {
    #[sql_name = "recitation_discard_cleanup"]
    cleanups (slug) {
        slug -> Text,
        status -> Text,
        requested_at -> Text,
        requested_by -> Text,
        reason -> Text,
        completed_at -> Nullable<Text>,
        last_error -> Nullable<Text>,
    }
}

#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub has_ratings: bool,
    pub has_cleanups: bool,
}

impl Layout {
    pub fn of(read: &mut Read) -> Result<Self> {
        Ok(*read.memo(Self::load)?)
    }

    fn load(read: &mut Read) -> Result<Self> {
        let has_ratings =
            sql::<Bool>("EXISTS (SELECT 1 FROM pragma_table_info('delivery_states') WHERE name = 'quality_status')");
        let has_cleanups = sql::<Bool>("EXISTS (SELECT 1 FROM pragma_table_info('recitation_discard_cleanup'))");
        let (has_ratings, has_cleanups) = read.value(diesel::select((has_ratings, has_cleanups)))?;
        Ok(Self { has_ratings, has_cleanups })
    }
}

pub(super) fn unsupported(feature: &str, version: u8) -> Error {
    let message =
        format!("This database has no place for {feature}. The Python service added one at version {version}.");
    Error::conflict("UNSUPPORTED_LAYOUT", message)
}
