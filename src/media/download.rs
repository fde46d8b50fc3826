//! Fetches a recording from a URL without letting the URL reach the server's own network.
//!
//! Every hop is checked, and its connection goes to the very addresses that passed.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use reqwest::{Response, StatusCode, header::LOCATION, redirect::Policy};
use url::{Host, Url};

use crate::base::{Digest, Error, HashingWriter, Result};

const LONGEST_URL: usize = 2048;
const MOST_BYTES: u64 = 5 << 30;
const MOST_REDIRECTS: usize = 5;
const LONGEST_DOWNLOAD: Duration = Duration::from_secs(2 * 3600);
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// Checks a URL's form, as `INVALID` naming `field`. URLs often carry secrets, so no message here quotes one.
pub fn check_url(field: &str, text: &str) -> Result<Url> {
    well_formed(text).map_err(|problem| Error::invalid(field, problem))
}

fn well_formed(text: &str) -> Result<Url, &'static str> {
    if text.len() > LONGEST_URL {
        return Err("is longer than 2048 bytes. Use a shorter address.");
    }
    if text.contains(|letter: char| letter.is_whitespace() || letter.is_control() || letter == '\\') {
        return Err("holds whitespace or a backslash. Percent-encode it.");
    }
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("is not a web address. Start it with https://.")?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err("holds a user name or password. Use an address that needs none.");
    }
    Ok(url)
}

#[async_trait]
pub trait Resolver: Send + Sync {
    async fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>>;
}

pub struct SystemResolver;

#[async_trait]
impl Resolver for SystemResolver {
    async fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        Ok(tokio::net::lookup_host((host, 0)).await?.map(|address| address.ip()).collect())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error("The address, or one that it redirects to, is not public. An operator can allow its host.")]
    NotPublic,
    #[error("The address redirects to one that {0}")]
    BadRedirect(&'static str),
    #[error("The address redirects more than {MOST_REDIRECTS} times.")]
    TooManyRedirects,
    #[error("The host's name could not be resolved.")]
    Unresolved,
    #[error("The host could not be reached, or its certificate is not trusted.")]
    Unreachable,
    #[error("The host answered {0}.")]
    Status(StatusCode),
    #[error("The download broke off.")]
    Interrupted,
    #[error("The download took more than two hours.")]
    TooSlow,
    #[error("The file is larger than {0} bytes.")]
    TooLarge(u64),
    #[error("The file is empty.")]
    Empty,
    #[error("The download could not be saved: {0}.")]
    Write(#[from] io::Error),
}

impl DownloadError {
    pub fn code(&self) -> &'static str {
        match self {
            Self::NotPublic | Self::BadRedirect(_) => "url_refused",
            Self::Write(_) => "write_failed",
            _ => "download_failed",
        }
    }
}

#[derive(Clone)]
pub struct Downloader {
    resolver: Arc<dyn Resolver>,
    private_hosts: Vec<String>,
    most_bytes: u64,
}

impl Downloader {
    /// `private_hosts` may resolve to any address. Each is a host as URLs spell it, or `host:port` for one port only.
    pub fn new(resolver: Arc<dyn Resolver>, private_hosts: Vec<String>) -> Self {
        Self { resolver, private_hosts, most_bytes: MOST_BYTES }
    }

    /// Streams the file into `out`. Dropping the future stops the download.
    pub async fn fetch(&self, url: &Url, out: HashingWriter) -> Result<Digest, DownloadError> {
        let download = async { self.save(self.follow(url.clone()).await?, out).await };
        tokio::time::timeout(LONGEST_DOWNLOAD, download).await.map_err(|_| DownloadError::TooSlow)?
    }

    async fn follow(&self, mut url: Url) -> Result<Response, DownloadError> {
        for _ in 0..=MOST_REDIRECTS {
            let response = self.get(&url).await?;
            let location = response.headers().get(LOCATION).and_then(|value| str::from_utf8(value.as_bytes()).ok());
            match (response.status(), location) {
                (StatusCode::OK, _) => return Ok(response),
                (status, Some(location)) if status.is_redirection() => {
                    let next = url.join(location).map_err(|_| DownloadError::BadRedirect("is malformed."))?;
                    url = well_formed(next.as_str()).map_err(DownloadError::BadRedirect)?;
                }
                (status, _) => return Err(DownloadError::Status(status)),
            }
        }
        Err(DownloadError::TooManyRedirects)
    }

    async fn get(&self, url: &Url) -> Result<Response, DownloadError> {
        let addresses = self.checked_addresses(url).await?;
        // A proxy would resolve the name again, and might get another answer.
        let builder = reqwest::Client::builder()
            .no_proxy()
            .resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses)
            .redirect(Policy::none())
            .connect_timeout(LONGEST_SILENCE)
            .read_timeout(LONGEST_SILENCE)
            .tls_built_in_root_certs(url.scheme() == "https")
            .user_agent(concat!("inspector/", env!("CARGO_PKG_VERSION")));
        // Building it reads the system's certificates from the disk.
        let client = tokio::task::spawn_blocking(|| builder.build()).await.map_err(|_| DownloadError::Unreachable)?;
        let client = client.map_err(|_| DownloadError::Unreachable)?;
        client.get(url.clone()).send().await.map_err(|_| DownloadError::Unreachable)
    }

    async fn checked_addresses(&self, url: &Url) -> Result<Vec<SocketAddr>, DownloadError> {
        let (host, port) = url.host().zip(url.port_or_known_default()).ok_or(DownloadError::Unresolved)?;
        let addresses = match host {
            Host::Domain(name) => self.resolver.resolve(name).await.map_err(|_| DownloadError::Unresolved)?,
            Host::Ipv4(address) => vec![address.into()],
            Host::Ipv6(address) => vec![address.into()],
        };
        if addresses.is_empty() {
            return Err(DownloadError::Unresolved);
        }
        let spellings = [host.to_string(), format!("{host}:{port}")];
        let is_allowed = self.private_hosts.iter().any(|allowed| spellings.contains(&allowed.to_ascii_lowercase()));
        if !is_allowed && !addresses.iter().copied().all(is_public) {
            return Err(DownloadError::NotPublic);
        }
        Ok(addresses.into_iter().map(|address| SocketAddr::new(address, port)).collect())
    }

    async fn save(&self, mut body: Response, mut out: HashingWriter) -> Result<Digest, DownloadError> {
        let within_cap =
            |bytes| if bytes > self.most_bytes { Err(DownloadError::TooLarge(self.most_bytes)) } else { Ok(()) };
        within_cap(body.content_length().unwrap_or(0))?;
        while let Some(chunk) = body.chunk().await.map_err(|_| DownloadError::Interrupted)? {
            within_cap(out.size() + chunk.len() as u64)?;
            out = out.write(chunk).await?;
        }
        if out.size() == 0 {
            return Err(DownloadError::Empty);
        }
        Ok(out.finish().await?)
    }
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let is_reserved = matches!(
        address.octets(),
        // "This network", carrier-grade NAT, protocol assignments, 6to4 relays, benchmarking, multicast and above.
        [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [192, 88, 99, _] | [198, 18 | 19, ..] | [224..=255, ..]
    );
    !(is_reserved
        || address.is_private()
        || address.is_loopback()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64 leads to the IPv4 address in its last 32 bits.
        [0x64, 0xff9b, 0, 0, 0, 0, ..] => is_public_v4(Ipv4Addr::from_bits(address.to_bits() as u32)),
        // Protocol assignments (Teredo among them), documentation and 6to4.
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x2002, ..] | [0x3fff, 0..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use tokio::{
        io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
        net::TcpListener,
    };

    use super::*;

    struct Loopback;

    #[async_trait]
    impl Resolver for Loopback {
        async fn resolve(&self, _: &str) -> io::Result<Vec<IpAddr>> {
            Ok(vec![Ipv4Addr::LOCALHOST.into()])
        }
    }

    /// A server that gives every request this answer: its port, and the number of connections that it has had.
    async fn serve(answer: &str) -> (u16, Arc<AtomicUsize>) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let connections = Arc::new(AtomicUsize::new(0));
        let answer = format!("HTTP/1.1 {answer}");
        let counter = connections.clone();
        tokio::spawn(async move {
            while let Ok((mut socket, _)) = listener.accept().await {
                counter.fetch_add(1, Ordering::SeqCst);
                let mut lines = BufReader::new(&mut socket).lines();
                while lines.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
                socket.write_all(answer.as_bytes()).await.unwrap();
            }
        });
        (port, connections)
    }

    async fn fetch(port: u16) -> Result<(Digest, Vec<u8>), DownloadError> {
        let downloader =
            Downloader { most_bytes: 5, ..Downloader::new(Arc::new(Loopback), vec!["Allowed.test".into()]) };
        let url = check_url("url", &format!("http://allowed.test:{port}/a.mp3?key=secret")).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        let digest = downloader.fetch(&url, HashingWriter::new(file.reopen().unwrap())).await?;
        Ok((digest, std::fs::read(file.path()).unwrap()))
    }

    #[test]
    fn only_plain_web_addresses_are_well_formed() {
        check_url("url", "https://audio.test/تلاوة/001%20a.mp3?x=1").unwrap();
        let long = format!("https://audio.test/{}", "a".repeat(2048));
        for url in
            ["ftp://audio.test/a", "https://u:p@audio.test/", "https://audio.test/a b", "http://audio.test\\a", &long]
        {
            assert!(!check_url("url", url).unwrap_err().message.contains("audio.test"));
        }
    }

    #[test]
    fn reserved_addresses_are_not_public_in_any_spelling() {
        let reserved = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.2 169.254.1.1 172.31.0.1 192.168.0.1 198.18.0.1 224.0.0.1 \
                        255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1 \
                        2001:db8::1 fc00::1 fe80::1 ff02::1";
        for address in reserved.split(' ') {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        for address in ["100.128.0.1", "172.32.0.1", "::ffff:11.0.0.1", "64:ff9b::b00:1", "2a00::1"] {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }

    #[tokio::test]
    async fn a_redirect_is_followed_only_to_a_host_that_passes_too() {
        let (file, connections) = serve("200 OK\r\n\r\nabc").await;
        for host in ["other.test", "127.0.0.1"] {
            let (port, _) = serve(&format!("302 Found\r\nLocation: http://{host}:{file}/\r\n\r\n")).await;
            assert_eq!(fetch(port).await.unwrap_err().code(), "url_refused");
        }
        assert_eq!(connections.load(Ordering::SeqCst), 0);

        let (port, _) = serve(&format!("302 Found\r\nLocation: http://allowed.test:{file}/\r\n\r\n")).await;
        let sha256 = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad".to_owned();
        assert_eq!(fetch(port).await.unwrap(), (Digest { sha256, size: 3 }, b"abc".to_vec()));
    }

    #[tokio::test]
    async fn a_bad_answer_fails_with_its_cause() {
        for (answer, cause) in [
            ("404 Not Found\r\n\r\n", "The host answered 404 Not Found."),
            ("200 OK\r\n\r\n", "The file is empty."),
            ("200 OK\r\n\r\nabcdef", "The file is larger than 5 bytes."),
            ("200 OK\r\nContent-Length: 4\r\n\r\nab", "The download broke off."),
            ("302 Found\r\nLocation: /again\r\n\r\n", "The address redirects more than 5 times."),
        ] {
            assert_eq!(fetch(serve(answer).await.0).await.unwrap_err().to_string(), cause);
        }
    }
}
