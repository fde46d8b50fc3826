//! Subcommands. Results go to standard output, logs and progress to standard error.

mod access;
mod backup;
mod client;
mod folders;
mod help;
mod import;
mod logging;
mod media;
mod progress;
mod replaced;
mod serve;

use std::{io::Write, process::ExitCode, time::Duration};

use anyhow::Result;
use clap::Parser;

use crate::{app::Settings, base::Refusal, graphql};

/// Room for the deepest query that the flags allow. An unoptimised build has far larger frames.
const STACK_SIZE: usize = if cfg!(debug_assertions) { 16 << 20 } else { 2 << 20 };
/// Tokio's blocking threads take turns, so with its default of ten seconds a steady load keeps every thread that a burst
/// has ever started, and about 2 MB of heap for each.
const IDLE_THREAD_LIFE: Duration = Duration::from_millis(20);

#[derive(Parser)]
#[command(name = "inspector", version, about, after_help = help::EXAMPLES, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    logging: logging::LogSettings,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Restore the database from the bucket, migrate it and serve GraphQL
    Serve(Box<Settings>),
    /// Scan, submit and check the recordings of a running server
    Media(media::Media),
    /// Take over a legacy list of media folders
    Folders(folders::Folders),
    /// List, restore, verify, snapshot or roll back what the bucket holds
    #[command(subcommand)]
    Backup(backup::Backup),
    /// Make the legacy JSON stores, or a SQLite file, the bucket's database
    Import(Box<import::ImportSettings>),
    /// Print the GraphQL schema
    Schema,
    /// Print a script that completes this command in a shell
    #[command(after_help = help::INSTALLING_COMPLETIONS)]
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
    /// Manage roles on the running server
    Role(access::RoleCommand),
    /// Manage tokens on the running server
    Token(access::TokenCommand),
}

/// Runs the `inspector` command. It exits with 0 for success, 1 for a failure, and 2 for a refusal
/// or a wrong call.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    cli.logging.install();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_stack_size(STACK_SIZE)
        .thread_keep_alive(IDLE_THREAD_LIFE)
        .enable_all()
        .build();
    let outcome = runtime.map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(run(cli.command));
        // A blocking call may hang on a dead mount. If one was removing a scratch file, the next start does that.
        runtime.shutdown_background();
        outcome
    });
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("inspector: {error:#}");
    ExitCode::from(if error.is::<Refusal>() { 2 } else { 1 })
}

async fn run(command: Command) -> Result<()> {
    match command {
        Command::Serve(settings) => serve::run(*settings).await,
        Command::Media(media) => media::run(media).await,
        Command::Folders(folders) => folders::run(folders).await,
        Command::Role(command) => command.run().await,
        Command::Token(command) => command.run().await,
        Command::Backup(command) => backup::run(command).await,
        Command::Import(settings) => import::run(*settings).await,
        Command::Schema => print(graphql::sdl()),
        Command::Completions { shell } => print(&help::completions(shell)?),
    }
}

/// Writes a result. A reader that has gone away, such as `head`, is no failure.
fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => Err(cause.into()),
        _ => Ok(()),
    }
}
