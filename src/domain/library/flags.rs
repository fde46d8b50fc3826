use std::{path::PathBuf, time::Duration};

use crate::{media::audio::DecoderChoice, replica::positive_duration};

const SHORTEST_WATCH: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Media library")]
pub struct MediaFlags {
    /// The directory that holds the recordings; MEDIA_ROOT works too
    /// [default: <DATA_DIR>/media]
    #[arg(long, env = "INSPECTOR_MEDIA_ROOT", value_name = "DIR")]
    pub media_root: Option<PathBuf>,

    /// Where the library keeps its own files (uploads, prepared audio, the trash and its marker), so that the media
    /// root may be read-only [default: the media root]
    #[arg(long, env = "INSPECTOR_LIBRARY_DIR", value_name = "DIR")]
    pub library_dir: Option<PathBuf>,

    /// Keep recordings in the bucket too, so that the media root is only a cache
    #[arg(long, env = "INSPECTOR_MEDIA_IN_BUCKET", value_parser = clap::builder::BoolishValueParser::new())]
    pub media_in_bucket: bool,

    /// With --media-in-bucket: how much of what the library itself fetched or made is kept on the disk, such as 20GB
    /// [default: all of it]
    #[arg(long, env = "INSPECTOR_MEDIA_CACHE_SIZE", value_name = "SIZE", value_parser = byte_size)]
    pub media_cache_size: Option<u64>,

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

    /// What decodes recordings
    #[arg(long, env = "INSPECTOR_DECODER", value_enum, default_value_t, value_name = "DECODER")]
    pub decoder: DecoderChoice,

    /// How many recordings are decoded at once; 0 leaves runs queued [default: half the cores]
    #[arg(long, env = "INSPECTOR_PREPARE_JOBS", value_name = "COUNT")]
    pub prepare_jobs: Option<u8>,

    /// How much prepared audio may wait for workers: a number of runs such as 20, or a length such as 2h
    /// [default: no limit]
    #[arg(long, env = "INSPECTOR_PREPARE_AHEAD", value_name = "COUNT|DURATION", value_parser = prepare_ahead)]
    pub prepare_ahead: Option<PrepareAhead>,

    /// How long a worker holds a run, unless it renews the lease
    #[arg(long, env = "INSPECTOR_LEASE_TIME", default_value = "6h", value_name = "DURATION")]
    #[arg(value_parser = positive_duration)]
    pub lease_time: Duration,

    /// Delete the prepared audio of completed and cancelled runs once they have been idle this long, such as 30d
    /// [default: never]
    #[arg(long, env = "INSPECTOR_RECLAIM_AFTER", value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub reclaim_after: Option<Duration>,
}

#[derive(Debug, Clone, Copy)]
pub enum PrepareAhead {
    Runs(usize),
    Audio(Duration),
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

fn prepare_ahead(text: &str) -> Result<PrepareAhead, &'static str> {
    let audio = |_| humantime::parse_duration(text).map(PrepareAhead::Audio);
    text.parse().map(PrepareAhead::Runs).or_else(audio).map_err(|_| "write a number of runs, or a length such as 2h")
}

fn byte_size(text: &str) -> Result<u64, String> {
    parse_size::parse_size(text).map_err(|_| "write a size such as 500MB or 20GiB".into())
}
