//! libpq's `sslmode`, on rustls.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use directories::BaseDirs;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme, SupportedProtocolVersion, version};
use tokio_postgres::Socket;
use tokio_postgres::config::SslMode as Negotiation;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::options::Options;

/// The names of TLS versions, oldest first. rustls has only the last two.
const VERSIONS: [&str; 4] = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl SslMode {
    fn parse(name: &str) -> Result<Self, &'static str> {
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
#[derive(Default)]
pub struct Security {
    mode: Option<SslMode>,
    /// A file, or `system`.
    roots: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
    versions: Vec<&'static SupportedProtocolVersion>,
    hides_name: bool,
}

impl Security {
    pub fn of(options: &Options) -> Result<Self, String> {
        let file = |name| options.text(name).map(PathBuf::from);
        let mode = options.text("sslmode").map(|mode| SslMode::parse(&mode)).transpose()?;
        let is_required = options.text("requiressl").is_some_and(|flag| flag.starts_with('1'));
        Ok(Self {
            mode: mode.or(is_required.then_some(SslMode::Require)),
            roots: file("sslrootcert"),
            certificate: file("sslcert"),
            key: file("sslkey"),
            versions: versions(options)?,
            hides_name: options.text("sslsni").is_some_and(|flag| flag == "0"),
        })
    }

    /// For a Unix socket, where libpq ignores all of it too.
    pub fn none() -> Self {
        Self { mode: Some(SslMode::Disable), versions: rustls::DEFAULT_VERSIONS.to_vec(), ..Self::default() }
    }

    /// Whether the user would rather have TLS, but has not insisted.
    pub fn is_preferred(&self) -> bool {
        self.mode() == SslMode::Prefer
    }

    /// What to try, in order, for as long as the server refuses.
    pub fn attempts(&self) -> &'static [Negotiation] {
        match self.mode() {
            SslMode::Disable => &[Negotiation::Disable],
            SslMode::Allow => &[Negotiation::Disable, Negotiation::Require],
            SslMode::Prefer => &[Negotiation::Prefer, Negotiation::Disable],
            SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull => &[Negotiation::Require],
        }
    }

    pub fn connector(&self) -> Result<Connector, String> {
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, and builds with a C compiler alone")]
        let provider = crypto::ring::default_provider();
        let has_handshake = Arc::default();
        let verifier = Verifier {
            has_handshake: Arc::clone(&has_handshake),
            roots: self.roots()?,
            checks_name: self.mode() == SslMode::VerifyFull,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider.into()).with_protocol_versions(&self.versions);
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
        config.enable_sni = !self.hides_name;
        // A resumed handshake would go past the verifier.
        config.resumption = Resumption::disabled();
        Ok(Connector { rustls: MakeRustlsConnect::new(config), has_handshake })
    }

    fn mode(&self) -> SslMode {
        self.mode.unwrap_or(if self.wants_system_roots() { SslMode::VerifyFull } else { SslMode::Prefer })
    }

    fn wants_system_roots(&self) -> bool {
        self.roots.as_deref() == Some(Path::new("system"))
    }

    /// What the server's certificate must stem from, if anything. As in libpq, a file of roots makes `require` check.
    fn roots(&self) -> Result<Option<Vec<CertificateDer<'static>>>, String> {
        let file =
            if self.wants_system_roots() { None } else { self.roots.clone().or_else(|| default_file("root.crt")) };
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

/// Makes TLS connections, and knows whether the server that was tried last has made one.
#[derive(Clone)]
pub struct Connector {
    rustls: MakeRustlsConnect,
    has_handshake: Arc<AtomicBool>,
}

impl Connector {
    pub fn has_handshake(&self) -> bool {
        self.has_handshake.load(Ordering::Relaxed)
    }
}

impl MakeTlsConnect<Socket> for Connector {
    type Stream = <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream;
    type TlsConnect = <MakeRustlsConnect as MakeTlsConnect<Socket>>::TlsConnect;
    type Error = <MakeRustlsConnect as MakeTlsConnect<Socket>>::Error;

    /// The driver calls this for each server that it tries, with or without TLS.
    fn make_tls_connect(&mut self, domain: &str) -> Result<Self::TlsConnect, Self::Error> {
        self.has_handshake.store(false, Ordering::Relaxed);
        MakeTlsConnect::<Socket>::make_tls_connect(&mut self.rustls, domain)
    }
}

fn versions(options: &Options) -> Result<Vec<&'static SupportedProtocolVersion>, String> {
    let bound = |option: &str, default: usize| match options.text(option) {
        Some(name) => VERSIONS
            .iter()
            .position(|known| known.eq_ignore_ascii_case(&name))
            .ok_or_else(|| format!("{option} must be one of {}", VERSIONS.join(", "))),
        None => Ok(default),
    };
    let allowed = bound("ssl_min_protocol_version", 0)?..=bound("ssl_max_protocol_version", VERSIONS.len())?;
    let ours = [(3, &version::TLS13), (2, &version::TLS12)].into_iter();
    let versions = Vec::from_iter(ours.filter(|(place, _)| allowed.contains(place)).map(|(_, version)| version));
    if versions.is_empty() {
        Err("the protocol versions allow neither TLSv1.2 nor TLSv1.3".to_owned())
    } else {
        Ok(versions)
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
    has_handshake: Arc<AtomicBool>,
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
        self.has_handshake.store(true, Ordering::Relaxed);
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
