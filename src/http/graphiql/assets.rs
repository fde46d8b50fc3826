//! The third-party files that the page loads. `interop/browser/package.json` names the same versions.

use std::path::Path;

use axum::{
    Router,
    http::header::{CACHE_CONTROL, CONTENT_TYPE},
    routing::get,
};
use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use sha2::{Digest, Sha384};

use crate::base::Refusal;

pub const SCRIPT: &str = "text/javascript; charset=utf-8";
pub const STYLE: &str = "text/css; charset=utf-8";
const CDN: &str = "https://cdn.jsdelivr.net/npm";
/// Relative to the page, which may be under a path.
const HERE: &str = "graphiql/assets";

struct Pinned {
    package: &'static str,
    version: &'static str,
    file: &'static str,
    kind: &'static str,
    sha384: &'static str,
}

/// In the order of loading. Later releases of both projects have no build that a script tag can load.
const PINNED: [Pinned; 4] = [
    Pinned {
        package: "graphiql",
        version: "4.1.2",
        file: "dist/style.css",
        kind: STYLE,
        sha384: "1el1QShFBnnXTx9x/Cprg82hZWKt0ry29OAYIXt05swbi0KcZDFoj0CWguMpopJr",
    },
    Pinned {
        package: "react",
        version: "18.3.1",
        file: "umd/react.production.min.js",
        kind: SCRIPT,
        sha384: "DGyLxAyjq0f9SPpVevD6IgztCFlnMF6oW/XQGmfe+IsZ8TqEiDrcHkMLKI6fiB/Z",
    },
    Pinned {
        package: "react-dom",
        version: "18.3.1",
        file: "umd/react-dom.production.min.js",
        kind: SCRIPT,
        sha384: "gTGxhz21lVGYNMcdJOyq01Edg0jhn/c22nsx0kyqP0TxaV5WVdsSH1fSDUf5YJj1",
    },
    Pinned {
        package: "graphiql",
        version: "4.1.2",
        file: "dist/index.umd.js",
        kind: SCRIPT,
        sha384: "9XdHu7ajgGJziD4J1zNBKQ842Q/+zZfDv+ib1eMhZWBH6hPAs806x+Jbcf0yNO6B",
    },
];

impl Pinned {
    fn release(&self) -> String {
        format!("{}@{}", self.package, self.version)
    }

    fn address(&self, base: &str) -> String {
        format!("{base}/{}/{}", self.release(), self.file)
    }

    /// A browser would refuse a file that differs, and show a blank page. Here the cause can be named.
    fn read(&self, folder: &Path) -> Result<Bytes, Refusal> {
        let path = folder.join(self.package).join(self.file);
        let problem = match std::fs::read(&path) {
            Ok(bytes) if STANDARD.encode(Sha384::digest(&bytes)) == self.sha384 => return Ok(bytes.into()),
            Ok(_) => format!("is not the file of {}", self.release()),
            Err(cause) => format!("cannot be read: {cause}"),
        };
        let releases = releases();
        Err(Refusal(format!(
            "{} {problem}; give --graphiql-assets the node_modules that `npm install {releases}` makes",
            path.display()
        )))
    }
}

/// The packages to install, as npm takes them.
pub fn releases() -> String {
    let releases = std::collections::BTreeSet::from_iter(PINNED.iter().map(Pinned::release));
    Vec::from_iter(releases).join(" ")
}

pub enum Assets {
    Cdn,
    /// The contents of each of [`PINNED`].
    Local(Vec<Bytes>),
}

impl Assets {
    pub fn read(folder: &Path) -> Result<Self, Refusal> {
        PINNED.iter().map(|pinned| pinned.read(folder)).collect::<Result<_, _>>().map(Self::Local)
    }

    pub fn tags(&self) -> String {
        let tag = |pinned: &Pinned| {
            let address = pinned.address(if matches!(self, Self::Cdn) { CDN } else { HERE });
            let checked = format!(r#"integrity="sha384-{}" crossorigin="anonymous""#, pinned.sha384);
            match pinned.kind {
                STYLE => format!(r#"<link rel="stylesheet" href="{address}" {checked} />"#),
                _ => format!(r#"<script src="{address}" {checked}></script>"#),
            }
        };
        PINNED.each_ref().map(tag).join("\n      ")
    }

    /// What a content security policy must allow beyond `'self'`: these very files, not their whole host.
    pub fn sources(&self, kind: &str) -> String {
        let remote = PINNED.iter().filter(|pinned| matches!(self, Self::Cdn) && pinned.kind == kind);
        remote.map(|pinned| format!(" {}", pinned.address(CDN))).collect()
    }

    pub fn routes<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        let Self::Local(files) = self else { return Router::new() };
        PINNED.iter().zip(files).fold(Router::new(), |routes, (pinned, bytes)| {
            let headers = [(CONTENT_TYPE, pinned.kind), (CACHE_CONTROL, "public, max-age=31536000, immutable")];
            routes.route(&format!("/{}", pinned.address(HERE)), get((headers, bytes.clone())))
        })
    }
}
