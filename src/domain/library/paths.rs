//! Paths under the media root. What a path is for is in its type: a [`SourcePath`] names where a
//! recording was acquired and cannot be opened, and a [`CurrentPath`] is where its bytes are.

use std::{cmp::Ordering, convert::Infallible, fmt, str::FromStr};

use diesel::{deserialize::FromSqlRow, expression::AsExpression, sql_types::Text};
use serde::Serialize;
use unicode_normalization::UnicodeNormalization;

use crate::base::{Error, Result, stored_as_text};

pub const INCOMING: &str = "incoming";
pub const ARTIFACTS: &str = "artifacts";
pub const TRASH: &str = "_trash";
pub(super) const MARKER: &str = ".media-root";

const LONGEST_PATH: usize = 4096;
const LONGEST_NAME: usize = 255;
const LONGEST_UPLOAD_NAME: usize = 200;

macro_rules! path_type {
    ($(#[$attribute:meta])* $name:ident($inner:ty), $from_text:expr) => {
        $(#[$attribute])*
        #[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, AsExpression, FromSqlRow)]
        #[diesel(sql_type = Text)]
        pub struct $name($inner);

        stored_as_text!($name);

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                fmt::Display::fmt(&self.0, out)
            }
        }

        /// For loading a row. What people send goes through [`RootPath::typed`].
        impl FromStr for $name {
            type Err = Infallible;

            fn from_str(text: &str) -> Result<Self, Infallible> {
                Ok(Self($from_text(text.to_owned())))
            }
        }

        $crate::base::engine::shown_as!($name as String, |path| path.to_string());
    };
}

path_type! {
    /// A place under the root: relative, `/`-separated and spelled as the disk spells it. The root itself is `.`.
    RootPath(String), std::convert::identity
}

path_type! {
    /// Where a recording was acquired. It is compared, searched and shown, and nothing on disk takes it.
    SourcePath(String), std::convert::identity
}

path_type! {
    /// Where a recording's bytes are now.
    CurrentPath(RootPath), RootPath
}

impl RootPath {
    pub fn root() -> Self {
        Self(".".into())
    }

    /// A path that someone sent. `a`, `a/` and `./a` are the same.
    pub fn typed(field: &str, text: &str) -> Result<Self> {
        let names: Vec<_> = text.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
        let problem = if text.is_empty() {
            "is blank. Give a path relative to the media root."
        } else if text.starts_with('/') {
            "is absolute. Give a path relative to the media root."
        } else if names.contains(&"..") {
            "holds `..`. Give a path that goes straight down from the media root."
        } else if text.contains('\0') {
            "holds a NUL character. Remove it."
        } else if text.len() > LONGEST_PATH || names.iter().any(|name| name.len() > LONGEST_NAME) {
            "is too long. A path holds up to 4,096 bytes, and each name in it up to 255."
        } else {
            return Ok(if names.is_empty() { Self::root() } else { Self(names.join("/")) });
        };
        Err(Error::invalid(field, problem))
    }

    /// [`Self::typed`], outside the trees that the library keeps for itself.
    pub fn unreserved(field: &str, text: &str) -> Result<Self> {
        let path = Self::typed(field, text)?;
        if path.is_reserved() {
            let problem = format!("lies in {INCOMING}, {ARTIFACTS} or {TRASH}, which the library keeps for itself.");
            return Err(Error::invalid(field, format!("{problem} Choose another place.")));
        }
        Ok(path)
    }

    /// Where the upload or download with this id and name is acquired.
    pub fn incoming(submission_id: &str, name: &str) -> Result<Self> {
        let is_bare = !matches!(name, "" | "." | "..") && !name.chars().any(|c| c.is_control() || "/\\".contains(c));
        if !is_bare || name.len() > LONGEST_UPLOAD_NAME {
            let problem = "must be a file name of up to 200 bytes, without slashes, backslashes or control characters.";
            return Err(Error::invalid("name", problem));
        }
        Ok(Self::root().join(INCOMING).join(submission_id).join(name))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn components(&self) -> impl Iterator<Item = &str> {
        self.0.split('/').filter(|name| *name != ".")
    }

    pub fn join(&self, name: &str) -> Self {
        Self(if self.0 == "." { name.into() } else { format!("{}/{name}", self.0) })
    }

    pub fn parent(&self) -> Self {
        self.0.rsplit_once('/').map_or_else(Self::root, |(parent, _)| Self(parent.into()))
    }

    pub fn name(&self) -> &str {
        self.0.rsplit_once('/').map_or(&self.0, |(_, name)| name)
    }

    /// Whether `other` is this path or lies beneath it. `a/hafs` does not contain `a/hafs2`.
    pub fn contains(&self, other: &Self) -> bool {
        let mut theirs = other.components();
        self.components().all(|name| theirs.next() == Some(name))
    }

    /// The texts of all paths beneath it lie between these two, since `0` follows `/`. `None` for the root.
    pub fn bounds_of_contents(&self) -> Option<(String, String)> {
        (*self != Self::root()).then(|| (format!("{self}/"), format!("{self}0")))
    }

    /// From the parent up to the root.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        let above = |path: &Self| (*path != Self::root()).then(|| path.parent());
        std::iter::successors(above(self), above)
    }

    /// Where it would be if the directory `from`, which contains it, were at `to`.
    pub fn moved(&self, from: &Self, to: &Self) -> Self {
        self.components().skip(from.components().count()).fold(to.clone(), |path, name| path.join(name))
    }

    pub fn is_reserved(&self) -> bool {
        self.components().next().is_some_and(|top| [INCOMING, ARTIFACTS, TRASH, MARKER].contains(&top))
    }

    /// Two reserved places can: uploads lie in `incoming`, and an old download may live on in `artifacts`.
    pub fn can_be_source(&self) -> bool {
        *self != Self::root()
            && (!self.is_reserved() || matches!(self.0.split_once('/'), Some((INCOMING | ARTIFACTS, _))))
    }

    /// The same for two paths that differ only in how their letters are composed.
    pub fn composed(&self) -> String {
        self.0.nfc().collect()
    }
}

/// The order of a depth-first walk.
impl Ord for RootPath {
    fn cmp(&self, other: &Self) -> Ordering {
        self.components().cmp(other.components())
    }
}

impl PartialOrd for RootPath {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl SourcePath {
    pub(in crate::domain) fn acquired_at(path: &RootPath) -> Self {
        Self(path.0.clone())
    }

    /// For the `count`th recording to be acquired at the same place.
    pub(in crate::domain) fn numbered(&self, count: u32) -> Self {
        Self(format!("{self}#{count}"))
    }
}

impl CurrentPath {
    /// Declares that a recording's bytes are at `path`. Only ingest, relinking and a move may.
    pub(in crate::domain) fn placed_at(path: RootPath) -> Self {
        Self(path)
    }

    pub(in crate::domain) fn location(&self) -> &RootPath {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> RootPath {
        RootPath::typed("path", text).unwrap()
    }

    #[test]
    fn spellings_of_one_place_are_one_path_and_nothing_climbs_out() {
        assert_eq!([path("a/"), path("./a"), path("a//.")], [path("a"), path("a"), path("a")]);
        for refused in ["", "/a", "..", "a/../b", "a\0", &"x".repeat(256)] {
            assert!(RootPath::typed("path", refused).is_err(), "{refused:?}");
        }
    }

    #[test]
    fn paths_compare_by_whole_components() {
        assert!(path("a/hafs").contains(&path("a/hafs/x")) && path(".").contains(&path("a")));
        assert!(!path("a/hafs").contains(&path("a/hafs2")) && !path("a/hafs").contains(&path("a")));
        assert!(path("a/z") < path("a b"));
        assert!(path("incoming/x").is_reserved() && !path("incoming2").is_reserved());
    }
}
