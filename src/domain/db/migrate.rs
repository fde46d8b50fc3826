//! Brings a new file, one of the Python service's or one of ours up to this release.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, bail, ensure};
use diesel::{
    dsl::sql,
    migration::{Migration, MigrationSource},
    prelude::*,
    sql_types::{Integer, Text},
    sqlite::Sqlite,
};
use diesel_migrations::{EmbeddedMigrations, MigrationHarness, embed_migrations};

use super::schema::owners_only_channels;

const MIGRATIONS: EmbeddedMigrations = embed_migrations!();
const OLDEST_VERSION: i32 = 25;
const NEWEST_VERSION: i32 = 35;

diesel::table! {
    __diesel_schema_migrations (version) {
        version -> Text,
    }
}

pub fn schema_version(connection: &mut SqliteConnection) -> QueryResult<i32> {
    diesel::select(sql::<Integer>("user_version FROM pragma_user_version")).get_result(connection)
}

/// Returns whether anything changed. Each migration is one transaction.
pub fn run(connection: &mut SqliteConnection) -> Result<bool> {
    let version = schema_version(connection)?;
    let is_new = version == 0 && columns(connection)?.is_empty();
    ensure!(
        is_new || version >= OLDEST_VERSION,
        "it is at schema version {version}; have the Python service bring it to {OLDEST_VERSION} or later first"
    );
    let known = known_migrations()?;
    let applied = connection.applied_migrations().map_err(|cause| anyhow!(cause))?;
    refuse_unknown(&known, applied.iter().map(ToString::to_string))?;
    if let Some(inherited) = known.first().filter(|_| !is_new && applied.is_empty()) {
        adopt(connection, inherited)?;
    }
    let ran = connection.run_pending_migrations(MIGRATIONS).map_err(|cause| anyhow!("a migration failed: {cause}"))?;
    Ok(!ran.is_empty())
}

/// For a follower, which cannot migrate: its pages must stay those of the log.
pub fn ensure_current(connection: &mut SqliteConnection) -> Result<()> {
    let known = known_migrations()?;
    let applied: Vec<String> =
        __diesel_schema_migrations::table.select(__diesel_schema_migrations::version).load(connection)?;
    refuse_unknown(&known, applied.iter().cloned())?;
    let mut versions = known.iter().map(|migration| migration.name().version().to_string());
    match versions.find(|version| !applied.contains(version)) {
        Some(missing) => bail!("it lacks the migration {missing}; run this release as the writer first"),
        None => Ok(()),
    }
}

/// Oldest first.
fn known_migrations() -> Result<Vec<Box<dyn Migration<Sqlite>>>> {
    let mut known = MigrationSource::<Sqlite>::migrations(&MIGRATIONS).map_err(|cause| anyhow!(cause))?;
    known.sort_by_key(|migration| migration.name().version().to_string());
    Ok(known)
}

fn refuse_unknown(known: &[Box<dyn Migration<Sqlite>>], mut applied: impl Iterator<Item = String>) -> Result<()> {
    match applied.find(|version| known.iter().all(|ours| ours.name().version().to_string() != *version)) {
        Some(unknown) => bail!("it has the migration {unknown}, which this release does not know; run a newer release"),
        None => Ok(()),
    }
}

/// Marks the migration that creates the inherited tables as applied, if the file has their columns.
fn adopt(connection: &mut SqliteConnection, inherited: &dyn Migration<Sqlite>) -> Result<()> {
    let mut model = SqliteConnection::establish(":memory:")?;
    inherited.run(&mut model).map_err(|cause| anyhow!(cause))?;
    let present = columns(connection)?;
    // Version 28 rebuilt the reports without their position and snapshot columns.
    let rebuilt = present.contains("ts_reports.snapshot_json");
    let dropped = |column: &str| {
        let name = column.strip_prefix("ts_reports.").filter(|_| rebuilt);
        name.is_some_and(|name| name.starts_with("snap_") || name.ends_with("_index") || name == "share_group")
    };
    if let Some(missing) = columns(&mut model)?.difference(&present).find(|column| !dropped(column)) {
        bail!("it lacks the column {missing}, so it is not an Inspector database of version {OLDEST_VERSION} or later");
    }
    let version = __diesel_schema_migrations::version.eq(inherited.name().version().to_string());
    diesel::insert_into(__diesel_schema_migrations::table).values(version).execute(connection)?;
    Ok(())
}

/// Every `table.column`.
pub fn columns(connection: &mut SqliteConnection) -> QueryResult<BTreeSet<String>> {
    let all = "t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'";
    Ok(diesel::select(sql::<Text>(all)).load::<String>(connection)?.into_iter().collect())
}

/// Tells the operator what about this file they might not expect.
pub fn log_notices(connection: &mut SqliteConnection) -> QueryResult<()> {
    let version = schema_version(connection)?;
    if version > NEWEST_VERSION {
        tracing::warn!(
            "the database is at schema version {version}, and this release knows the Python service's rules only up \
             to {NEWEST_VERSION}; check that it hides all that the site should"
        );
    }
    let channels: Vec<String> = owners_only_channels::table.select(owners_only_channels::slug).load(connection)?;
    if !channels.is_empty() {
        tracing::info!(?channels, "these channels are for owners only; channelUpdate changes that");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `table.column`, its storage class and whether it is nullable, for every column in `schema.rs`.
    fn declared() -> BTreeSet<String> {
        let mut columns = BTreeSet::new();
        for block in include_str!("schema.rs").split("diesel::table! {").skip(1) {
            let block = block.split("\n}").next().unwrap();
            let renamed = block.split_once("#[sql_name = \"").and_then(|(_, rest)| rest.split('"').next());
            let table = renamed.or(block.split_whitespace().next()).unwrap();
            for (name, kind) in block.lines().filter_map(|line| line.trim().split_once(" -> ")) {
                let classes = [("Text", "TEXT"), ("Double", "REAL"), ("Binary", "BLOB")];
                let class = classes.iter().find(|(word, _)| kind.contains(word)).map_or("INTEGER", |(_, class)| class);
                columns.insert(format!("{table}.{name} {class} {}", u8::from(kind.starts_with("Nullable"))));
            }
        }
        columns
    }

    #[test]
    fn diesels_schema_agrees_with_the_migrations() {
        let mut connection = SqliteConnection::establish(":memory:").unwrap();
        assert!(run(&mut connection).unwrap());
        let all = "t.name || '.' || c.name || ' ' || c.type || ' ' || (NOT (c.\"notnull\" OR c.pk))
                   FROM sqlite_schema t, pragma_table_info(t.name) c
                   WHERE t.type = 'table' AND t.name NOT IN ('sqlite_sequence', '__diesel_schema_migrations')";
        let migrated: Vec<String> = diesel::select(sql::<Text>(all)).load(&mut connection).unwrap();
        let migrated = migrated.into_iter().collect::<BTreeSet<_>>();
        let declared = declared();
        assert_eq!(migrated.symmetric_difference(&declared).collect::<Vec<_>>(), [] as [&String; 0]);
        assert!(!run(&mut connection).unwrap());
    }
}
