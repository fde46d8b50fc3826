//! Taking in a SQLite file whole.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{Count, Report, read_back::ReadBack};
use crate::domain::db::{Offline, TableCopy};

/// Checks that `migrated`, a copy of `original` brought up to this release, holds its every row.
pub fn from_database(original: &Path, migrated: &mut Offline) -> Result<Report> {
    let tables = migrated.compare_with(original)?;
    ensure!(!tables.is_empty(), "it has no tables");
    let readable = migrated.read(|read| ReadBack::to_an_owner(read)?.readable_rows())?;
    let mut report = Report::default();
    for TableCopy { name, rows, kept } in tables {
        if kept != rows {
            report.differences.push(format!("{name}: {} of its {rows} rows are missing or changed.", rows - kept));
        }
        // `serve` adopts such a file too, and refusing it here would leave no way to move in.
        if let Some((_, readable)) = readable.iter().find(|(table, _)| *table == name) {
            let what = format!("Rows of {name} that are kept, but hold a value that queries cannot read");
            report.note(&what, rows.saturating_sub(*readable));
        }
        report.counts.push(Count { what: name, in_source: rows, in_database: kept });
    }
    Ok(report)
}
