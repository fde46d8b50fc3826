//! Looking at what a start would serve, without unseating the server that serves it now.

use std::path::Path;

use anyhow::Result;
use tempfile::TempPath;

use super::{Stamp, log::Log, mirror::MIRROR_KEY, restore, seed::check_holds_data};

/// A private copy of each database that a start might go on from. It only reads the bucket.
pub async fn candidates(log: &Log, local: &Path) -> Result<Vec<TempPath>> {
    let mut copies = Vec::from_iter(log.fetch_file(MIRROR_KEY).await?);
    if !log.is_empty().await? {
        copies.push(restore::newest(log).await?.copy(log).await?.1);
    }
    if copies.is_empty() && check_holds_data(local).await? {
        copies.push(log.admit(Some(local), Stamp::of_new_log(&log.random)).await?.0);
    }
    Ok(copies)
}
