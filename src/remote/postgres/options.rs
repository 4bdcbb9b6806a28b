//! libpq's connection options: which there are, and where each one's value comes from.
//!
//! No message here quotes a value, since any may be a part of a password.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::model::error::{Error, Result};

/// What becomes of an option.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Handling {
    /// tokio-postgres takes it as it is.
    Driver,
    /// The address looks at it.
    ByUs,
    /// It has no bearing on what we do.
    Ignored,
    /// It asks for something that we cannot do, unless it has one of these values.
    Only(&'static [&'static str]),
}

use Handling::{ByUs, Driver, Ignored, Only};

/// Each option's name, its environment variable, and its handling.
const OPTIONS: &[(&str, Option<&str>, Handling)] = &[
    ("application_name", Some("PGAPPNAME"), Driver),
    ("channel_binding", Some("PGCHANNELBINDING"), Driver),
    // All that we send and read is UTF-8.
    ("client_encoding", None, Ignored),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT"), Driver),
    ("dbname", Some("PGDATABASE"), Driver),
    ("fallback_application_name", None, ByUs),
    ("gssdelegation", None, Ignored),
    ("gssencmode", Some("PGGSSENCMODE"), Only(&["disable", "prefer"])),
    ("gsslib", None, Ignored),
    ("host", Some("PGHOST"), ByUs),
    ("hostaddr", Some("PGHOSTADDR"), Driver),
    ("keepalives", None, Driver),
    ("keepalives_count", None, ByUs),
    ("keepalives_idle", None, Driver),
    ("keepalives_interval", None, Driver),
    // It is the driver's name for `keepalives_count`.
    ("keepalives_retries", None, Driver),
    ("krbsrvname", None, Ignored),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS"), Driver),
    ("max_protocol_version", None, Ignored),
    ("min_protocol_version", Some("PGMINPROTOCOLVERSION"), Only(&["3.0"])),
    ("options", Some("PGOPTIONS"), Driver),
    ("passfile", Some("PGPASSFILE"), ByUs),
    ("password", Some("PGPASSWORD"), ByUs),
    ("port", Some("PGPORT"), Driver),
    ("replication", None, Only(&["0", "false", "no", "off"])),
    ("require_auth", Some("PGREQUIREAUTH"), Only(&[])),
    ("requirepeer", Some("PGREQUIREPEER"), Only(&[])),
    ("requiressl", Some("PGREQUIRESSL"), ByUs),
    ("service", Some("PGSERVICE"), ByUs),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION"), ByUs),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION"), ByUs),
    ("sslcert", Some("PGSSLCERT"), ByUs),
    ("sslcertmode", Some("PGSSLCERTMODE"), Only(&["allow"])),
    ("sslcompression", None, Ignored),
    ("sslcrl", Some("PGSSLCRL"), Only(&[])),
    ("sslcrldir", Some("PGSSLCRLDIR"), Only(&[])),
    ("sslkey", Some("PGSSLKEY"), ByUs),
    ("sslmode", Some("PGSSLMODE"), ByUs),
    ("sslnegotiation", Some("PGSSLNEGOTIATION"), Driver),
    // A key that needs it is refused when it is read.
    ("sslpassword", None, Ignored),
    ("sslrootcert", Some("PGSSLROOTCERT"), ByUs),
    ("sslsni", Some("PGSSLSNI"), ByUs),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS"), ByUs),
    ("tcp_user_timeout", None, Driver),
    ("user", Some("PGUSER"), Driver),
];

/// An option's name and its value, which in a password need not be UTF-8.
pub type Setting = (String, Vec<u8>);

pub struct Options(BTreeMap<String, Vec<u8>>);

impl Options {
    /// Where an option comes twice in `settings`, the later one counts.
    pub fn new(settings: Vec<Setting>) -> Self {
        Self(settings.into_iter().collect())
    }

    /// Takes each option that is not set yet from its environment variable.
    pub fn fill_in_from_environment(&mut self) {
        for &(name, key, _) in OPTIONS {
            if let Some(value) = key.and_then(variable) {
                self.fill_in([(name.to_owned(), value.into())]);
            }
        }
    }

    /// An empty value stands for the default.
    pub fn bytes(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name).map(Vec::as_slice).filter(|value| !value.is_empty())
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.bytes(name).map(|value| String::from_utf8_lossy(value).into_owned())
    }

    /// Those that tokio-postgres takes as they are, as a connection string.
    pub fn for_driver(&self) -> String {
        let quoted = |value: String| value.replace('\\', r"\\").replace('\'', r"\'");
        let names = OPTIONS.iter().filter(|(.., handling)| *handling == Driver).map(|(name, ..)| name);
        names.filter_map(|name| Some(format!("{name}='{}' ", quoted(self.text(name)?)))).collect()
    }

    /// Takes those of `settings` that are not set yet.
    pub fn fill_in(&mut self, settings: impl IntoIterator<Item = Setting>) {
        for (name, value) in settings {
            self.0.entry(name).or_insert(value);
        }
    }

    /// Refuses an option that asks for something which we cannot do.
    pub fn check(&self) -> Result<()> {
        for (name, variable, handling) in OPTIONS {
            if let (Only(allowed), Some(value)) = (handling, self.text(name))
                && !allowed.contains(&value.as_str())
            {
                let also = variable.map(|variable| format!(" (or {variable})")).unwrap_or_default();
                return Err(invalid(match allowed {
                    [] => format!("`{name}`{also} is not supported"),
                    _ => format!("`{name}`{also} is supported only as {}", allowed.join(" or ")),
                }));
            }
        }
        Ok(())
    }
}

pub fn is_known(name: &str) -> bool {
    OPTIONS.iter().any(|(known, ..)| *known == name)
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn invalid(why: impl Display) -> Error {
    Error::invalid_param("remote", why)
}
