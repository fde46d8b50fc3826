//! Which pages are ours: this server's, and those of the origins that CORS lists by name.

use axum::http::{
    HeaderMap,
    header::{ORIGIN, REFERER},
};
use url::{Position, Url};

use crate::base::{Error, Result};

/// A return address travels through the provider, inside another address.
const LONGEST_RETURN: usize = 1000;

pub struct Site {
    url: Url,
    other_origins: Vec<String>,
}

impl Site {
    pub fn new(url: Url, other_origins: &[String]) -> Self {
        Self { url, other_origins: other_origins.to_vec() }
    }

    pub fn is_secure(&self) -> bool {
        self.url.scheme() == "https"
    }

    pub fn address_of(&self, route: &str) -> String {
        format!("{}{route}", self.url.as_str().trim_end_matches('/'))
    }

    /// The path under which a proxy serves the routes, such as `/inspector`. Empty at the root.
    pub fn path_prefix(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }

    pub fn home(&self) -> String {
        format!("{}/", self.path_prefix())
    }

    fn has(&self, page: &Url) -> bool {
        let origin = page.origin();
        matches!(page.scheme(), "http" | "https")
            && (origin == self.url.origin() || self.other_origins.contains(&origin.ascii_serialization()))
    }

    pub fn check_origin(&self, headers: &HeaderMap) -> Result<()> {
        let sender = headers.get(ORIGIN).or(headers.get(REFERER));
        match sender.and_then(|page| Url::parse(page.to_str().ok()?).ok()) {
            Some(page) if self.has(&page) => Ok(()),
            _ => Err(Error::forbidden(
                "The session cookie works only from this site's own pages. Send an Origin that --public-url or \
                 --cors-origin names, or use a token.",
            )),
        }
    }

    /// `wanted` if it is a page of ours, and otherwise the home page. It is read as a browser would read it.
    pub fn return_address(&self, wanted: &str) -> String {
        let page = if wanted.starts_with('/') { self.url.join(wanted) } else { Url::parse(wanted) };
        match page.ok().filter(|page| self.has(page) && page.as_str().len() <= LONGEST_RETURN) {
            Some(page) if page.origin() != self.url.origin() => page.into(),
            Some(page) if !page.path().starts_with("//") => page[Position::BeforePath..].to_owned(),
            _ => self.home(),
        }
    }
}
