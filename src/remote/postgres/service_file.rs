//! libpq's service file: a `[name]` for each service, and then its options as lines of `key=value`.

use std::path::{Path, PathBuf};

use directories::BaseDirs;

use super::options::{self, Setting, invalid, variable};
use crate::model::error::Result;

/// The options of `service` from the user's file, or else from the system's.
pub fn look_up(service: &str) -> Result<Vec<Setting>> {
    let default = |home: BaseDirs| {
        if cfg!(windows) {
            home.config_dir().join("postgresql/.pg_service.conf")
        } else {
            home.home_dir().join(".pg_service.conf")
        }
    };
    let users = variable("PGSERVICEFILE").map(PathBuf::from);
    let users = users.or_else(|| BaseDirs::new().map(default).filter(|file| file.exists()));
    let system = variable("PGSYSCONFDIR").map(|folder| Path::new(&folder).join("pg_service.conf"));
    for file in users.into_iter().chain(system.filter(|file| file.exists())) {
        if let Some(settings) = section(&file, service)? {
            return Ok(settings);
        }
    }
    Err(invalid(format!("the service `{service}` is not in ~/.pg_service.conf, PGSERVICEFILE or PGSYSCONFDIR")))
}

fn section(file: &Path, service: &str) -> Result<Option<Vec<Setting>>> {
    let text = std::fs::read(file).map_err(|error| invalid(format!("cannot read {}: {error}", file.display())))?;
    let (text, heading) = (String::from_utf8_lossy(&text), format!("[{service}]"));
    let mut lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    if !lines.any(|(line, _)| line.starts_with(&heading)) {
        return Ok(None);
    }
    let setting = |(line, number): (&str, u32)| match line.split_once('=') {
        Some((name, value)) if options::is_known(name) && name != "service" => Ok((name.to_owned(), value.into())),
        _ => Err(invalid(format!("{}:{number}: this is no option of the form key=value", file.display()))),
    };
    lines.take_while(|(line, _)| !line.starts_with('[')).map(setting).collect::<Result<_>>().map(Some)
}
