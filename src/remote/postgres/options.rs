//! libpq's connection options: which there are, and where each one's value comes from.
//!
//! No message here quotes a value, since any may be a part of a password.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::{connection_string, service_file};
use crate::model::error::{Error, Result};

/// What becomes of an option.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Handling {
    /// tokio-postgres takes it as it is.
    Driver,
    /// The address looks at it.
    Own,
    /// It has no bearing on what we do.
    Ignored,
    /// It asks for something that we cannot do, unless it has one of these values.
    Only(&'static [&'static str]),
}

use Handling::{Driver, Ignored, Only, Own};

/// Each option's name, its environment variable, and its handling.
const OPTIONS: &[(&str, Option<&str>, Handling)] = &[
    ("application_name", Some("PGAPPNAME"), Driver),
    ("channel_binding", Some("PGCHANNELBINDING"), Driver),
    // All that we send and read is UTF-8.
    ("client_encoding", None, Ignored),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT"), Driver),
    ("dbname", Some("PGDATABASE"), Driver),
    ("fallback_application_name", None, Own),
    ("gssdelegation", None, Ignored),
    ("gssencmode", Some("PGGSSENCMODE"), Only(&["disable", "prefer"])),
    ("gsslib", None, Ignored),
    ("host", Some("PGHOST"), Own),
    ("hostaddr", Some("PGHOSTADDR"), Driver),
    ("keepalives", None, Driver),
    ("keepalives_count", None, Own),
    ("keepalives_idle", None, Driver),
    ("keepalives_interval", None, Driver),
    // It is the driver's name for `keepalives_count`.
    ("keepalives_retries", None, Driver),
    ("krbsrvname", None, Ignored),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS"), Driver),
    ("max_protocol_version", None, Ignored),
    ("min_protocol_version", Some("PGMINPROTOCOLVERSION"), Only(&["3.0"])),
    ("options", Some("PGOPTIONS"), Driver),
    ("passfile", Some("PGPASSFILE"), Own),
    ("password", Some("PGPASSWORD"), Own),
    ("port", Some("PGPORT"), Driver),
    ("replication", None, Only(&["0", "false", "no", "off"])),
    ("require_auth", Some("PGREQUIREAUTH"), Only(&[])),
    ("requirepeer", Some("PGREQUIREPEER"), Only(&[])),
    ("requiressl", Some("PGREQUIRESSL"), Own),
    ("service", Some("PGSERVICE"), Own),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION"), Own),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION"), Own),
    ("sslcert", Some("PGSSLCERT"), Own),
    ("sslcertmode", Some("PGSSLCERTMODE"), Only(&["allow"])),
    ("sslcompression", None, Ignored),
    ("sslcrl", Some("PGSSLCRL"), Only(&[])),
    ("sslcrldir", Some("PGSSLCRLDIR"), Only(&[])),
    ("sslkey", Some("PGSSLKEY"), Own),
    ("sslmode", Some("PGSSLMODE"), Own),
    ("sslnegotiation", Some("PGSSLNEGOTIATION"), Driver),
    // A key that needs it is refused when it is read.
    ("sslpassword", None, Ignored),
    ("sslrootcert", Some("PGSSLROOTCERT"), Own),
    ("sslsni", Some("PGSSLSNI"), Own),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS"), Own),
    ("tcp_user_timeout", None, Driver),
    ("user", Some("PGUSER"), Driver),
];

/// An option's name and its value, which in a password need not be UTF-8.
pub type Setting = (String, Vec<u8>);

pub struct Options(BTreeMap<String, Vec<u8>>);

impl Options {
    /// As in libpq, the connection string comes first, then its service, and then the environment.
    pub fn gather(connection_string: &str) -> Result<Self> {
        let mut options = Self(connection_string::parse(connection_string)?.into_iter().collect());
        if let Some(service) = options.text("service").or_else(|| variable("PGSERVICE")) {
            options.fill_in(service_file::look_up(&service)?);
        }
        let from_environment = |&(name, key, _): &(&str, _, _)| Some((name.to_owned(), variable(key?)?.into()));
        options.fill_in(OPTIONS.iter().filter_map(from_environment));
        options.check().map(|()| options)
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

    fn fill_in(&mut self, settings: impl IntoIterator<Item = Setting>) {
        for (name, value) in settings {
            self.0.entry(name).or_insert(value);
        }
    }

    fn check(&self) -> Result<()> {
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
