//! libpq's `sslmode`, on rustls.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use directories::BaseDirs;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode as Negotiation;
use tokio_postgres_rustls::MakeRustlsConnect;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl SslMode {
    pub fn parse(name: &str) -> Result<Self, &'static str> {
        Ok(match name {
            "disable" => Self::Disable,
            "allow" => Self::Allow,
            "prefer" => Self::Prefer,
            "require" => Self::Require,
            "verify-ca" => Self::VerifyCa,
            "verify-full" => Self::VerifyFull,
            _ => return Err("sslmode must be disable, allow, prefer, require, verify-ca or verify-full"),
        })
    }
}

/// What the user said about TLS.
pub struct Security {
    pub mode: Option<SslMode>,
    /// A file, or `system`.
    pub roots: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl Security {
    /// What to try, in order, for as long as the server refuses.
    pub fn attempts(&self) -> &'static [Negotiation] {
        match self.mode() {
            SslMode::Disable => &[Negotiation::Disable],
            SslMode::Allow => &[Negotiation::Disable, Negotiation::Require],
            SslMode::Prefer => &[Negotiation::Prefer, Negotiation::Disable],
            SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull => &[Negotiation::Require],
        }
    }

    pub fn connector(&self) -> Result<MakeRustlsConnect, String> {
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, and builds with a C compiler alone")]
        let provider = crypto::ring::default_provider();
        let verifier = Verifier {
            roots: self.roots()?,
            checks_name: self.mode() == SslMode::VerifyFull,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| error.to_string())?.dangerous();
        let builder = builder.with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match self.certificate.clone().or_else(|| default_file("postgresql.crt")) {
            Some(certificate) => {
                let file = self.key.clone().or_else(|| default_file("postgresql.key")).ok_or("sslcert needs sslkey")?;
                let key = PrivateKeyDer::from_pem_file(&file).map_err(|error| unreadable(&file, error))?;
                builder.with_client_auth_cert(certificates(&certificate)?, key).map_err(|why| unreadable(&file, why))?
            }
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }

    fn mode(&self) -> SslMode {
        self.mode.unwrap_or(if self.wants_system_roots() { SslMode::VerifyFull } else { SslMode::Prefer })
    }

    fn wants_system_roots(&self) -> bool {
        self.roots.as_deref() == Some(Path::new("system"))
    }

    /// What the server's certificate must stem from, if anything. As in libpq, a file of roots makes `require` check.
    fn roots(&self) -> Result<Option<Vec<CertificateDer<'static>>>, String> {
        let file = self.roots.clone().or_else(|| default_file("root.crt")).filter(|_| !self.wants_system_roots());
        match (self.mode(), file) {
            (SslMode::VerifyFull, None) => Ok(Some(rustls_native_certs::load_native_certs().certs)),
            // Anybody can get a certificate for some name from one of those.
            _ if self.wants_system_roots() => Err("sslrootcert=system needs sslmode=verify-full".to_owned()),
            (SslMode::VerifyCa, None) => Err("sslmode=verify-ca needs sslrootcert".to_owned()),
            (mode, Some(file)) if mode >= SslMode::Require => certificates(&file).map(Some),
            _ => Ok(None),
        }
    }
}

fn default_file(name: &str) -> Option<PathBuf> {
    let home = BaseDirs::new()?;
    let folder = if cfg!(windows) { home.config_dir().join("postgresql") } else { home.home_dir().join(".postgresql") };
    Some(folder.join(name)).filter(|file| file.exists())
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(none) if none.is_empty() => Err(unreadable(file, "it holds no PEM certificate")),
        read => read.map_err(|error| unreadable(file, error)),
    }
}

fn unreadable(file: &Path, why: impl std::fmt::Display) -> String {
    format!("cannot use {}: {why}", file.display())
}

/// rustls checks both the chain and the name or nothing, and `sslmode` has a step between.
#[derive(Debug)]
struct Verifier {
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        // A self-signed certificate is its own root, which rustls does not allow a server's to be.
        if !roots.contains(certificate) {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(&parsed, &store, intermediates, now, self.algorithms.all)?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
