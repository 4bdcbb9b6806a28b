//! Where the remote is and how to log in, from libpq's options.
//!
//! No message here quotes the URL.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{Host, TargetSessionAttrs};

use super::options::{Options, invalid, variable};
use super::tls::Security;
use super::{connection_string, passfile, service_file};
use crate::model::error::Result;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// With these, a server that has vanished without a word is noticed within a minute.
const KEEPALIVE: Duration = Duration::from_secs(10);
const KEEPALIVE_RETRIES: u32 = 4;
const UNACKNOWLEDGED: Duration = Duration::from_secs(60);

pub struct Address {
    pub(super) config: Config,
    pub(super) security: Security,
    /// Its hosts, ports and database.
    name: String,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let options = gather_options(url)?;
        let mut config = config(&options)?;
        let has_network = config.get_hosts().iter().any(|host| matches!(host, Host::Tcp(_)));
        let security = if has_network { Security::of(&options).map_err(invalid)? } else { Security::none() };

        let servers = servers(&config);
        let database = config.get_dbname().or(config.get_user()).unwrap_or_default();
        let listed: Vec<_> = servers.iter().map(|(host, port)| format!("{host}:{port}")).collect();
        let name = format!("{}/{database}", listed.join(","));
        let file = options.text("passfile").map(PathBuf::from);
        let user = config.get_user().unwrap_or_default();
        let from_file = || passfile::look_up(file, &servers, database, user).map(String::into_bytes);
        if let Some(password) = options.bytes("password").map(<[u8]>::to_vec).or_else(from_file) {
            config.password(password);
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

/// As in libpq, the connection string comes first, then its service, and then the environment.
fn gather_options(url: &str) -> Result<Options> {
    let mut options = Options::new(connection_string::parse(url)?);
    if let Some(service) = options.text("service").or_else(|| variable("PGSERVICE")) {
        options.fill_in(service_file::look_up(&service)?);
    }
    options.fill_in_from_environment();
    options.check()?;
    Ok(options)
}

/// Builds the driver's config from all options but the password and TLS.
fn config(options: &Options) -> Result<Config> {
    let mut config: Config = options.for_driver().parse().map_err(|error| invalid(super::connection::cause(&error)))?;
    for host in options.text("host").or_else(|| options.text("hostaddr")).unwrap_or_default().split(',') {
        config.host(if host.is_empty() { "localhost" } else { host });
    }
    if config.get_user().is_none() {
        let user = ["USER", "USERNAME"].into_iter().find_map(variable);
        config.user(user.ok_or_else(|| invalid("names no user, and PGUSER is not set"))?);
    }
    if config.get_application_name().is_none() {
        config.application_name(options.text("fallback_application_name").unwrap_or_else(|| "threadkeep".to_owned()));
    }
    // The driver tells servers apart only by whether they take writes.
    config.target_session_attrs(match options.text("target_session_attrs").as_deref() {
        None | Some("any" | "prefer-standby") => TargetSessionAttrs::Any,
        Some("read-write" | "primary") => TargetSessionAttrs::ReadWrite,
        Some("read-only" | "standby") => TargetSessionAttrs::ReadOnly,
        Some(_) => return Err(invalid("invalid value for option `target_session_attrs`")),
    });
    limit_waits(&mut config, options)?;
    Ok(config)
}

/// libpq's defaults wait for ever, and ours do not.
fn limit_waits(config: &mut Config, options: &Options) -> Result<()> {
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if options.text("keepalives_idle").is_none() {
        config.keepalives_idle(KEEPALIVE);
    }
    if config.get_keepalives_interval().is_none() {
        config.keepalives_interval(KEEPALIVE);
    }
    let count = options.text("keepalives_count").map(|count| count.parse());
    let count = count.transpose().map_err(|_| invalid("invalid value for option `keepalives_count`"))?;
    let retries = count.filter(|&count| count > 0).or(config.get_keepalives_retries());
    config.keepalives_retries(retries.unwrap_or(KEEPALIVE_RETRIES));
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
