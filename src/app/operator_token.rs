//! The operator's token: given, or made at first start. It is never stored in the database or logged.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::Storage;
use crate::{
    base::{Random, Refusal},
    domain::access::SecretHash,
};

const SHORTEST: usize = 24;

pub struct OperatorToken {
    pub hash: SecretHash,
    /// Where it is kept, unless it was given.
    pub file: Option<PathBuf>,
}

impl OperatorToken {
    pub fn file_in(data_dir: &Path) -> PathBuf {
        data_dir.join("operator-token")
    }

    /// The token in a file, however an editor saved it.
    pub fn read(file: &Path) -> Result<String> {
        let text = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
        Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
    }

    pub fn load_or_create(given: Option<&str>, storage: &Storage, random: &Random) -> Result<Self> {
        if let Some(token) = given {
            return Ok(Self { hash: checked(token.trim(), "--operator-token")?, file: None });
        }
        let file = Self::file_in(storage.data_dir());
        if !file.exists() {
            let mut staged = NamedTempFile::new_in(storage.data_dir())?;
            writeln!(staged, "{}", random.secret("insp_op_"))?;
            staged.as_file().sync_all()?;
            staged.persist(&file)?;
        }
        Ok(Self { hash: checked(&Self::read(&file)?, &file.display().to_string())?, file: Some(file) })
    }
}

fn checked(token: &str, origin: &str) -> Result<SecretHash, Refusal> {
    if token.len() < SHORTEST || !token.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ') {
        return Err(Refusal(format!("{origin} must hold {SHORTEST} or more printable ASCII characters")));
    }
    Ok(SecretHash::of(token))
}
