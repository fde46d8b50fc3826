//! Whom a request counts against.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use axum::http::HeaderMap;
use ipnet::IpNet;

/// An IPv4 address, or the /64 of an IPv6 one, since a single host can use all of that.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Visitor(IpAddr);

impl Visitor {
    pub fn address(self) -> IpAddr {
        self.0
    }

    pub(super) fn at(address: IpAddr) -> Self {
        Self(match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() & (u128::MAX << 64)).into(),
            address => address,
        })
    }

    /// Follows `X-Forwarded-For` from its end for as long as trusted proxies wrote it. The rest is the client's word.
    pub(super) fn behind(peer: IpAddr, headers: &HeaderMap, proxies: &[IpNet]) -> Self {
        let mut address = peer;
        if is_among(peer, proxies) {
            let lines = headers.get_all("x-forwarded-for").into_iter().rev();
            for hop in lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b',')).map_while(hop) {
                address = hop;
                if !is_among(hop, proxies) {
                    break;
                }
            }
        }
        Self::at(address)
    }
}

/// Some proxies add the port.
fn hop(text: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(text).ok()?.trim();
    text.parse().or_else(|_| text.parse().map(|socket: SocketAddr| socket.ip())).ok()
}

pub(super) fn is_among(address: IpAddr, networks: &[IpNet]) -> bool {
    networks.iter().any(|network| network.contains(&address.to_canonical()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_trusted_proxies_wrote_is_believed() {
        let proxies = ["10.0.0.0/8".parse().unwrap()];
        for (peer, forwarded, expected) in [
            ("192.0.2.1", &["192.0.2.9"][..], "192.0.2.1"),
            ("10.0.0.1", &[], "10.0.0.1"),
            ("10.0.0.1", &["192.0.2.9, 192.0.2.2, 10.0.0.2"], "192.0.2.2"),
            ("::ffff:10.0.0.1", &["192.0.2.9", "é, 192.0.2.2:443"], "192.0.2.2"),
            ("10.0.0.1", &["192.0.2.9, unknown"], "10.0.0.1"),
            ("10.0.0.1", &["2001:db8:0:1:2:3:4:5"], "2001:db8:0:1::"),
        ] {
            let line = |line: &&str| ("x-forwarded-for".parse().unwrap(), line.as_bytes().try_into().unwrap());
            let headers = forwarded.iter().map(line).collect();
            assert_eq!(Visitor::behind(peer.parse().unwrap(), &headers, &proxies), Visitor(expected.parse().unwrap()));
        }
    }
}
