use std::path::PathBuf;

use diesel::{connection::SimpleConnection, prelude::*};
use tempfile::TempDir;

/// A plain SQLite file, to look into or to make shapes that the API cannot.
pub struct SqliteFile(TempDir);

#[derive(QueryableByName)]
struct Cell {
    #[diesel(sql_type = diesel::sql_types::Text)]
    text: String,
}

impl SqliteFile {
    pub fn of(bytes: &[u8]) -> Self {
        let file = Self(TempDir::new().unwrap());
        std::fs::write(file.path(), bytes).unwrap();
        file
    }

    /// An empty database as the Python service makes it, less the tables that we do not use.
    pub fn version_25() -> Self {
        Self::of(&[]).with(include_str!("../../../migrations/2026-12-25-000000_version_25/up.sql"))
    }

    /// Runs statements on it, with foreign keys unchecked.
    pub fn with(self, sql: &str) -> Self {
        self.connect().batch_execute(&format!("PRAGMA foreign_keys = OFF; {sql}")).unwrap();
        self
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("file.db")
    }

    pub fn bytes(&self) -> Vec<u8> {
        std::fs::read(self.path()).unwrap()
    }

    /// The one column of a query, as text.
    pub fn column(&self, sql: &str) -> Vec<String> {
        let query = format!("WITH rows(cell) AS ({sql}) SELECT coalesce(cast(cell AS TEXT), 'NULL') AS text FROM rows");
        diesel::sql_query(query).load::<Cell>(&mut self.connect()).unwrap().into_iter().map(|cell| cell.text).collect()
    }

    pub fn tables(&self) -> Vec<String> {
        self.column("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY name")
    }

    /// Every row of a table, as sorted JSON arrays.
    pub fn rows(&self, table: &str) -> Vec<String> {
        let columns = self.column(&format!("SELECT 'quote(\"' || name || '\")' FROM pragma_table_info('{table}')"));
        self.column(&format!("SELECT json_array({}) FROM \"{table}\" ORDER BY 1", columns.join(", ")))
    }

    fn connect(&self) -> SqliteConnection {
        SqliteConnection::establish(self.path().to_str().unwrap()).unwrap()
    }
}
