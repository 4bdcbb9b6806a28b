//! Where the remote is and how to log in, from a URL and libpq's environment variables.
//!
//! No message here quotes the URL.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_postgres::Config;
use tokio_postgres::config::Host;

use super::passfile;
use super::tls::{Security, SslMode};
use crate::model::error::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// With these, a server that has vanished without a word is noticed within a minute.
const KEEPALIVE: Duration = Duration::from_secs(10);
const KEEPALIVE_RETRIES: u32 = 4;
const UNACKNOWLEDGED: Duration = Duration::from_secs(60);

/// The options that tokio-postgres does not know.
const OWN_OPTIONS: [&str; 5] = ["sslmode", "sslrootcert", "sslcert", "sslkey", "passfile"];

/// A URL such as `postgres://user@host/database?sslmode=verify-full`.
// It may hold a password, so it cannot be printed.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct RemoteUrl(String);

impl From<String> for RemoteUrl {
    fn from(url: String) -> Self {
        Self(url)
    }
}

impl fmt::Debug for RemoteUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RemoteUrl")
    }
}

pub struct Address {
    pub(super) config: Config,
    pub(super) security: Security,
    /// Its hosts, ports and database.
    name: String,
}

impl Address {
    pub fn parse(RemoteUrl(url): &RemoteUrl) -> Result<Self> {
        let (mut config, own) = split(url.trim())?;
        let option = |name: &str, variable_name| own.get(name).cloned().or_else(|| variable(variable_name));
        fill_in(&mut config)?;

        let security = Security {
            mode: option("sslmode", "PGSSLMODE").map(|mode| SslMode::parse(&mode).map_err(invalid)).transpose()?,
            roots: option("sslrootcert", "PGSSLROOTCERT").map(PathBuf::from),
            certificate: option("sslcert", "PGSSLCERT").map(PathBuf::from),
            key: option("sslkey", "PGSSLKEY").map(PathBuf::from),
        };
        let (servers, database) = (servers(&config), config.get_dbname().or(config.get_user()).unwrap_or_default());
        let listed: Vec<_> = servers.iter().map(|(host, port)| format!("{host}:{port}")).collect();
        let name = format!("{}/{database}", listed.join(","));
        if config.get_password().is_none_or(<[u8]>::is_empty) {
            let (file, user) = (option("passfile", "PGPASSFILE"), config.get_user().unwrap_or_default());
            let from_file = || passfile::look_up(file.map(PathBuf::from), &servers, database, user);
            variable("PGPASSWORD").or_else(from_file).map(|password| config.password(password));
        }
        Ok(Self { config, security, name })
    }

    pub(super) fn connect_timeout(&self) -> Duration {
        self.config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// The URL's [`OWN_OPTIONS`], and the config that the rest of it gives.
fn split(url: &str) -> Result<(Config, HashMap<String, String>)> {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err(invalid("must be a URL such as postgres://user@host/database"));
    }
    // Otherwise a part of the password would be taken for the host, which errors name.
    let (login, place) = url.split_at(url.find('@').map_or(0, |at| at + 1));
    if place.contains('@') || login.contains('=') && login.contains('?') {
        return Err(invalid("write `@` as %40 and `?` as %3F in a user name or a password"));
    }
    let (place, query) = place.split_once('?').unwrap_or((place, ""));
    let (mut own, mut others) = (HashMap::new(), Vec::new());
    for option in query.split('&').filter(|option| !option.is_empty()) {
        match option.split_once('=').filter(|(name, _)| OWN_OPTIONS.contains(name)) {
            Some((name, value)) => drop(own.insert(name.into(), percent_decode_str(value).decode_utf8_lossy().into())),
            None => others.push(option),
        }
    }
    let config = format!("{login}{place}?{}", others.join("&")).parse();
    config.map(|config| (config, own)).map_err(|error| invalid(super::link::cause(&error)))
}

/// Adds what libpq would take from the environment, and our defaults.
fn fill_in(config: &mut Config) -> Result<()> {
    if config.get_hosts().is_empty() {
        config.host(variable("PGHOST").unwrap_or_else(|| "localhost".to_owned()));
    }
    if let Some(port) = variable("PGPORT").filter(|_| config.get_ports().is_empty()) {
        config.port(port.parse().map_err(|_| invalid("PGPORT is not a port number"))?);
    }
    if config.get_user().is_none_or(str::is_empty) {
        let user = ["PGUSER", "USER", "USERNAME"].into_iter().find_map(variable);
        config.user(user.ok_or_else(|| invalid("names no user, and PGUSER is not set"))?);
    }
    if let Some(database) = variable("PGDATABASE").filter(|_| config.get_dbname().is_none()) {
        config.dbname(database);
    }
    if config.get_application_name().is_none() {
        config.application_name("threadkeep");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if config.get_keepalives_interval().is_none() {
        config.keepalives_idle(KEEPALIVE).keepalives_interval(KEEPALIVE).keepalives_retries(KEEPALIVE_RETRIES);
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(UNACKNOWLEDGED);
    }
    Ok(())
}

fn servers(config: &Config) -> Vec<(String, u16)> {
    let ports = config.get_ports();
    let server = |(index, host): (usize, &Host)| {
        let host = match host {
            Host::Tcp(name) => name.clone(),
            #[cfg(unix)]
            Host::Unix(folder) => folder.display().to_string(),
        };
        (host, ports.get(index).or(ports.first()).copied().unwrap_or(5432))
    };
    config.get_hosts().iter().enumerate().map(server).collect()
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn invalid(why: impl fmt::Display) -> Error {
    Error::invalid_param("remote", why)
}
