//! What each release wrote and offered, as `tests/releases/make_fixture.py` recorded it, must keep working.

mod commands;
mod data;

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;

/// One numbered folder of `tests/releases`.
pub struct Release(PathBuf);

impl Release {
    pub fn all() -> Vec<Self> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/releases");
        let numbered = (1..).map(|number| folder.join(number.to_string()));
        let releases: Vec<_> = numbered.take_while(|path| path.is_dir()).map(Self).collect();
        assert!(!releases.is_empty(), "{} holds no release", folder.display());
        releases
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn json<T: DeserializeOwned>(&self, name: &str) -> T {
        serde_json::from_str(&self.text(name)).unwrap()
    }
}
