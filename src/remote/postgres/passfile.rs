//! libpq's password file: lines of `host:port:database:user:password`.

use std::path::{Path, PathBuf};

use directories::BaseDirs;

/// The password on the first line that matches, in `file` or else in libpq's default.
pub fn look_up(file: Option<PathBuf>, servers: &[(String, u16)], database: &str, user: &str) -> Option<String> {
    let default = |home: BaseDirs| {
        if cfg!(windows) { home.config_dir().join("postgresql/pgpass.conf") } else { home.home_dir().join(".pgpass") }
    };
    let file = file.or_else(|| BaseDirs::new().map(default)).filter(|file| file.is_file() && is_private(file))?;
    let text = std::fs::read_to_string(file).ok()?;
    servers.iter().find_map(|(host, port)| {
        let host = if host.starts_with('/') { "localhost" } else { host };
        text.lines().find_map(|line| password_on(line, [host, &port.to_string(), database, user]))
    })
}

fn password_on(line: &str, wanted: [&str; 4]) -> Option<String> {
    let mut rest = line;
    for wanted in wanted {
        let is_wildcard = rest.starts_with("*:");
        if take_field(&mut rest) != wanted && !is_wildcard {
            return None;
        }
    }
    Some(take_field(&mut rest))
}

/// Takes all up to the next colon. A backslash escapes the character after it.
fn take_field(rest: &mut &str) -> String {
    let (mut field, mut characters) = (String::new(), rest.chars());
    while let Some(character) = characters.next().filter(|&character| character != ':') {
        field.push(if character == '\\' { characters.next().unwrap_or(character) } else { character });
    }
    *rest = characters.as_str();
    field
}

#[cfg(unix)]
fn is_private(file: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;

    let is_private = file.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o077 == 0);
    if !is_private {
        tracing::warn!(file = %file.display(), "the password file is ignored, as others can read it; `chmod 600` it");
    }
    is_private
}

#[cfg(not(unix))]
fn is_private(_: &Path) -> bool {
    true
}
