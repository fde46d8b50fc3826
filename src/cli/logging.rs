use std::io::{IsTerminal, stderr};

use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub struct LogSettings {
    /// What to log: a level, or tracing directives such as `warn,inspector=debug`
    #[arg(long, env = "INSPECTOR_LOG", global = true, default_value = "error,inspector=info", value_name = "FILTER")]
    log: String,

    /// Lines of `key=value` fields, or one JSON object a line
    #[arg(long, env = "INSPECTOR_LOG_FORMAT", global = true, default_value = "text", value_name = "FORMAT")]
    log_format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl LogSettings {
    pub fn install(&self) {
        let logs = tracing_subscriber::fmt().with_env_filter(EnvFilter::new(&self.log)).with_writer(stderr);
        match self.log_format {
            Format::Text => logs.with_ansi(stderr().is_terminal()).with_target(false).init(),
            Format::Json => logs.json().flatten_event(true).init(),
        }
    }
}
