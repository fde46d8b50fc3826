//! Turns the legacy JSON stores, or a SQLite file, into a database in a scratch file, and proves that
//! queries read back what went in. Nothing here touches the bucket.

mod adopt;
mod build;
mod events;
mod file;
mod gate;
mod read_back;
mod records;
mod stores;
#[cfg(test)]
mod tests;

pub use adopt::from_database;
pub use events::{FOLDER as AUDIT_FOLDER, is_month as is_audit_file};
pub use stores::{DOCUMENTS, Files};

use crate::{base::Result, domain::db::Offline};

/// What an import found. Its database may be published only if there are no differences.
#[derive(Debug, Default)]
pub struct Report {
    pub counts: Vec<Count>,
    /// What was changed or left out on purpose.
    pub notes: Vec<String>,
    pub differences: Vec<String>,
}

#[derive(Debug)]
pub struct Count {
    pub what: String,
    pub in_source: usize,
    pub in_database: usize,
}

impl Report {
    fn note(&mut self, what: &str, count: usize) {
        if count > 0 {
            self.notes.push(format!("{what}: {count}."));
        }
    }
}

pub enum Outcome {
    /// The stores cannot be read. Each fault names its file, its line and its cause.
    Faulty(Vec<String>),
    Built(Report),
}

/// Fills the new database `target` in one transaction.
pub fn from_stores(files: Files, allow_orphans: bool, target: &mut Offline) -> Result<Outcome> {
    let mut report = Report::default();
    let stores = match stores::read(&files, allow_orphans, target.read(|read| Ok(read.now()))?, &mut report) {
        Ok(stores) => stores,
        Err(faults) => return Ok(Outcome::Faulty(faults)),
    };
    drop(files);
    target.write(|tx| build::fill(tx, &stores))?;
    target.read(|read| gate::check(read, &stores, &mut report))?;
    Ok(Outcome::Built(report))
}
