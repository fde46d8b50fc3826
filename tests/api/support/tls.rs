//! HTTPS before a loopback server, with a certificate that no public authority vouches for.

use std::{net::SocketAddr, process::Command, sync::Arc};

use tempfile::NamedTempFile;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::ring, pki_types::PrivatePkcs8KeyDer},
};

pub struct TlsFront {
    pub address: SocketAddr,
    certificate: NamedTempFile,
    _serving: JoinSet<()>,
}

impl TlsFront {
    pub async fn before(server: SocketAddr) -> Self {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let certificate = NamedTempFile::new().unwrap();
        std::fs::write(&certificate, made.cert.pem()).unwrap();
        let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
        #[expect(deprecated, reason = "ring has no post-quantum algorithms, and is the only provider that we build")]
        let config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], key.into());
        let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let mut serving = JoinSet::new();
        serving.spawn(async move {
            loop {
                let handshake = acceptor.accept(listener.accept().await.unwrap().0);
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(&mut handshake.await?, &mut TcpStream::connect(server).await?).await
                });
            }
        });
        Self { address, certificate, _serving: serving }
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    /// Makes its certificate the system's trust store, as far as `command` can tell.
    pub fn trusted_by<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("SSL_CERT_FILE", self.certificate.path())
    }
}
