//! libpq's two forms of a connection string: a URL, and `key=value` pairs.
//!
//! tokio-postgres has a parser too, but it refuses the options that it lacks, and cannot tell a port from its default.

use percent_encoding::percent_decode_str;

use super::options::{self, Setting, invalid};
use crate::model::error::Result;

const NEITHER_FORM: &str = "must be a URL such as postgres://user@host/database, pairs such as host=db user=me, \
                            or a folder such as ~/Sync/threadkeep or ./threadkeep";

/// Where an option comes twice, the later one counts.
pub fn parse(text: &str) -> Result<Vec<Setting>> {
    let text = text.trim();
    let (settings, advice) = match text.strip_prefix("postgres://").or_else(|| text.strip_prefix("postgresql://")) {
        Some(url) => (of_url(url)?, "write `&` as %26 in a password"),
        None => (of_pairs(text).ok_or_else(|| invalid(NEITHER_FORM))?, "put a password with spaces in single quotes"),
    };
    match settings.iter().find(|(name, _)| !options::is_known(name)) {
        None => Ok(settings.into_iter().map(in_todays_words).collect()),
        // It may be the end of the password, so it is not named.
        Some(_) if text.contains("password") => Err(invalid(format!("an option is not valid; {advice}"))),
        Some((name, _)) => Err(invalid(format!("unknown option `{name}`"))),
    }
}

fn in_todays_words((name, value): Setting) -> Setting {
    match name.as_str() {
        "requiressl" => ("sslmode".to_owned(), if value.starts_with(b"1") { "require" } else { "prefer" }.into()),
        _ => (name, value),
    }
}

/// `url` is what follows the scheme.
fn of_url(url: &str) -> Result<Vec<Setting>> {
    let (login, place) = url.split_once('@').unwrap_or(("", url));
    // Otherwise a part of the password would be taken for the host, which errors name.
    if place.contains('@') || login.contains('=') && login.contains('?') {
        return Err(invalid("write `@` as %40 and `?` as %3F in a user name or a password"));
    }
    let (place, query) = place.split_once('?').unwrap_or((place, ""));
    if place.contains(['&', '=']) {
        return Err(invalid("its options must start with `?`"));
    }
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (servers, database) = place.split_once('/').unwrap_or((place, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).collect::<Result<_>>()?;
    let (hosts, ports) = (hosts.join(","), ports.join(","));

    let parts = [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)];
    let given = parts.into_iter().filter(|(_, value)| !value.is_empty());
    let options = query.split('&').filter(|option| !option.is_empty()).map(|option| match option {
        // JDBC's URLs have this.
        "ssl=true" => ("sslmode", "require"),
        _ => option.split_once('=').unwrap_or((option, "")),
    });
    if query.split('&').any(options::is_known) {
        return Err(invalid("an option lacks `=` and its value"));
    }
    let decode =
        |(name, value)| (percent_decode_str(name).decode_utf8_lossy().into(), percent_decode_str(value).collect());
    Ok(given.chain(options).map(decode).collect())
}

fn host_and_port(server: &str) -> Result<(&str, &str)> {
    let Some(bracketed) = server.strip_prefix('[') else { return Ok(server.split_once(':').unwrap_or((server, ""))) };
    let without_port = || Some((bracketed.strip_suffix(']')?, ""));
    bracketed.split_once("]:").or_else(without_port).ok_or_else(|| invalid("an IPv6 address must end with `]`"))
}

/// None unless `text` is one or more pairs.
fn of_pairs(mut text: &str) -> Option<Vec<Setting>> {
    let mut settings = Vec::new();
    loop {
        let (name, rest) = text.split_once('=')?;
        let name = name.trim();
        if !name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_') {
            return None;
        }
        let (value, rest) = take_value(rest.trim_start())?;
        settings.push((name.to_owned(), value.into()));
        if rest.is_empty() {
            return Some(settings);
        }
        text = rest;
    }
}

/// The value that `text` starts with, and what follows it. A backslash escapes the character after it.
fn take_value(text: &str) -> Option<(String, &str)> {
    let (is_quoted, mut value) = (text.starts_with('\''), String::new());
    let mut characters = text[usize::from(is_quoted)..].chars();
    loop {
        match characters.next() {
            None if is_quoted => return None,
            None => break,
            Some('\'') if is_quoted => break,
            Some(space) if space.is_ascii_whitespace() && !is_quoted => break,
            Some('\\') => value.extend(characters.next()),
            Some(character) => value.push(character),
        }
    }
    Some((value, characters.as_str()))
}
