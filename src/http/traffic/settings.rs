use std::{net::IpAddr, num::NonZeroU32, time::Duration};

use ipnet::IpNet;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Traffic limits")]
pub struct TrafficLimits {
    /// The largest GraphQL request body or WebSocket message
    #[arg(long, env = "INSPECTOR_MAX_BODY_SIZE", default_value_t = 1 << 20, value_name = "BYTES")]
    pub max_body_size: usize,

    /// How many GraphQL request bodies over 64 KiB may be held at once
    #[arg(long, env = "INSPECTOR_MAX_LARGE_BODIES", default_value = "32", value_name = "COUNT")]
    pub max_large_bodies: NonZeroU32,

    /// How long a client may stay silent, leave a response unread, or take over its headers or a GraphQL body
    #[arg(long, env = "INSPECTOR_IDLE_TIMEOUT", default_value = "75s", value_name = "DURATION")]
    #[arg(value_parser = timeout)]
    pub idle_timeout: Duration,

    /// How long a new WebSocket may take to send `connection_init`
    #[arg(long, env = "INSPECTOR_SOCKET_INIT_TIMEOUT", default_value = "10s", value_name = "DURATION")]
    #[arg(value_parser = timeout)]
    pub socket_init_timeout: Duration,

    /// How many connections may be open, WebSockets included
    #[arg(long, env = "INSPECTOR_MAX_CONNECTIONS", default_value = "4096", value_name = "COUNT")]
    pub max_connections: NonZeroU32,

    /// How many of them may come from one address that is not a trusted proxy
    #[arg(long, env = "INSPECTOR_MAX_CONNECTIONS_PER_ADDRESS", default_value = "2048", value_name = "COUNT")]
    pub max_connections_per_address: NonZeroU32,

    /// How many queries may be running or waiting to run
    #[arg(long, env = "INSPECTOR_MAX_QUERIES", default_value = "1024", value_name = "COUNT")]
    pub max_queries: NonZeroU32,

    /// How many mutations may be running or waiting for the bucket
    #[arg(long, env = "INSPECTOR_MAX_MUTATIONS", default_value = "1024", value_name = "COUNT")]
    pub max_mutations: NonZeroU32,

    /// How many subscriptions may be open
    #[arg(long, env = "INSPECTOR_MAX_SUBSCRIPTIONS", default_value = "4096", value_name = "COUNT")]
    pub max_subscriptions: NonZeroU32,

    /// How many subscriptions and other operations may be open on one WebSocket
    #[arg(long, env = "INSPECTOR_MAX_SUBSCRIPTIONS_PER_CONNECTION", default_value = "100", value_name = "COUNT")]
    pub max_subscriptions_per_connection: NonZeroU32,

    /// How many mutation fields one address may run in a minute without signing in
    #[arg(long, env = "INSPECTOR_ANONYMOUS_WRITE_RATE", default_value = "120", value_name = "COUNT")]
    pub anonymous_write_rate: NonZeroU32,

    /// How many bytes of arguments one address may send in an hour in mutations without signing in
    #[arg(long, env = "INSPECTOR_ANONYMOUS_WRITE_BYTES", default_value = "2097152", value_name = "BYTES")]
    pub anonymous_write_bytes: NonZeroU32,

    /// How many wrong tokens one address may send in a minute
    #[arg(long, env = "INSPECTOR_FAILED_AUTH_RATE", default_value = "60", value_name = "COUNT")]
    pub failed_auth_rate: NonZeroU32,

    /// A proxy whose X-Forwarded-For is believed: an address, or a network such as 10.0.0.0/8. Repeat it, or use commas
    #[arg(long = "trusted-proxy", env = "INSPECTOR_TRUSTED_PROXY", value_name = "NETWORK")]
    #[arg(value_delimiter = ',', value_parser = network)]
    pub trusted_proxies: Vec<IpNet>,
}

fn timeout(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text).map_err(|cause| cause.to_string())?;
    let allowed = Duration::from_millis(1)..=Duration::from_secs(24 * 60 * 60);
    allowed.contains(&duration).then_some(duration).ok_or_else(|| "it must be from 1ms to 1d".into())
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| "write an IP address, or a network such as 10.0.0.0/8")
}
