use std::{path::PathBuf, time::Duration};

const SHORTEST_WATCH: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Media library")]
pub struct MediaFlags {
    /// The directory that holds the recordings, which never go to the bucket; MEDIA_ROOT works too
    /// [default: <DATA_DIR>/media]
    #[arg(long, env = "INSPECTOR_MEDIA_ROOT", value_name = "DIR")]
    pub media_root: Option<PathBuf>,

    /// The default domain pack's directory; DOMAIN_PACK_PATH works too [default: the built-in pack `generic`]
    #[arg(long, env = "INSPECTOR_DOMAIN_PACK_PATH", value_name = "DIR")]
    pub domain_pack_path: Option<PathBuf>,

    /// A directory whose subdirectories are domain packs; DOMAIN_PACKS_DIR works too
    #[arg(long, env = "INSPECTOR_DOMAIN_PACKS_DIR", value_name = "DIR")]
    pub domain_packs_dir: Option<PathBuf>,

    /// How often watched folders are scanned, once watching is switched on: 30s or more
    #[arg(long, env = "INSPECTOR_WATCH_INTERVAL", default_value = "5m", value_name = "DURATION")]
    #[arg(value_parser = watch_interval)]
    pub watch_interval: Duration,

    /// The largest upload
    #[arg(long, env = "INSPECTOR_MAX_UPLOAD_BYTES", default_value_t = 5 << 30, value_name = "BYTES")]
    pub max_upload_bytes: u64,

    /// Hosts that recordings may be fetched from although their addresses are not public; host:port allows one port
    #[arg(long, env = "INSPECTOR_ALLOW_PRIVATE_HOSTS", value_delimiter = ',', value_name = "HOST,...")]
    pub allow_private_hosts: Vec<String>,

    /// How many recordings are decoded at once; 0 leaves runs queued [default: half the cores]
    #[arg(long, env = "INSPECTOR_PREPARE_JOBS", value_name = "COUNT")]
    pub prepare_jobs: Option<u8>,

    /// Delete the prepared audio of completed and cancelled runs once they have been idle this long, such as 30d
    /// [default: never]
    #[arg(long, env = "INSPECTOR_RECLAIM_AFTER", value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub reclaim_after: Option<Duration>,
}

impl MediaFlags {
    /// Fills the three paths from the variables that have no `INSPECTOR_` prefix.
    pub fn read_plain_variables(&mut self) {
        for (path, variable) in [
            (&mut self.media_root, "MEDIA_ROOT"),
            (&mut self.domain_pack_path, "DOMAIN_PACK_PATH"),
            (&mut self.domain_packs_dir, "DOMAIN_PACKS_DIR"),
        ] {
            *path =
                path.take().or_else(|| std::env::var_os(variable).filter(|value| !value.is_empty()).map(Into::into));
        }
    }
}

fn watch_interval(text: &str) -> Result<Duration, String> {
    let interval = humantime::parse_duration(text).map_err(|cause| cause.to_string())?;
    (interval >= SHORTEST_WATCH).then_some(interval).ok_or_else(|| "it must be 30s or more".into())
}
