//! A git repository, known by its remote.

use serde::{Deserialize, Serialize};

/// One clone or worktree.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repository {
    /// The folder that holds `.git`.
    pub top: String,
    /// The host and the path of its remote, such as `github.com/acme/shop`.
    pub remote: String,
}

impl Repository {
    /// `config` is the text of git's file. The remote is `origin`, or else the first.
    pub fn new(top: String, config: &str) -> Option<Self> {
        let remotes = remotes_in(config);
        let (_, url) = remotes.iter().find(|(name, _)| *name == "origin").or(remotes.first())?;
        Some(Self { top, remote: remote_of(url)? })
    }

    /// A fork or a mirror has another remote, but keeps the name.
    pub fn is_unrelated_to(&self, other: &Self) -> bool {
        self.remote.rsplit('/').next() != other.remote.rsplit('/').next()
    }
}

/// The name and the URL of each remote.
fn remotes_in(config: &str) -> Vec<(&str, String)> {
    let (mut remotes, mut remote) = (Vec::new(), None);
    for line in config.lines().map(str::trim) {
        if let Some(header) = line.strip_prefix('[') {
            let mut parts = header.split('"');
            let is_remote = parts.next().is_some_and(|section| section.trim().eq_ignore_ascii_case("remote"));
            remote = if is_remote { parts.next() } else { None };
        } else if let (Some(remote), Some((name, value))) = (remote, line.split_once('='))
            && name.trim().eq_ignore_ascii_case("url")
        {
            remotes.push((remote, unquoted(value)));
        }
    }
    remotes
}

/// A value without its quotes, its escapes and any comment after it.
fn unquoted(value: &str) -> String {
    let mut text = String::new();
    let mut is_quoted = false;
    let mut characters = value.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '#' | ';' if !is_quoted => break,
            '\\' => text.extend(characters.next()),
            _ => text.push(character),
        }
    }
    text.trim().to_owned()
}

/// What all URLs of one remote have in common. It never holds a user, a password or a token.
fn remote_of(url: &str) -> Option<String> {
    let path = url.strip_prefix("file://").unwrap_or(url);
    if super::is_absolute(path) {
        return Some(without_git_suffix(&super::key(path)).to_owned());
    }
    // A password may hold any character, so all up to the last `@` goes. In a query, that could be half of a token.
    let (login, address) = url.rsplit_once('@').unwrap_or(("", url));
    if login.contains('?') || url.contains(char::is_whitespace) {
        return None;
    }
    let address = address.split(['?', '#']).next()?.to_lowercase();
    let (host, path) = if url.contains("://") {
        let (host_and_port, path) = address.rsplit("://").next()?.split_once('/')?;
        (host_and_port.split(':').next()?, path)
    } else {
        address.split_once(':')?
    };
    // Some hosts serve ssh under another name, and Azure also under another path.
    let path = if host == "ssh.dev.azure.com" { path.trim_start_matches("v3/") } else { path };
    let host = ["ssh.", "altssh.", "www."].iter().find_map(|start| host.strip_prefix(start)).unwrap_or(host);
    let names: Vec<_> = path.split('/').filter(|name| !matches!(*name, "" | "_git")).collect();
    (!names.is_empty()).then(|| format!("{host}/{}", without_git_suffix(&names.join("/"))))
}

fn without_git_suffix(path: &str) -> &str {
    path.strip_suffix(".git").unwrap_or(path).trim_end_matches('/')
}

#[cfg(test)]
mod tests {
    use super::{Repository, remote_of};

    #[test]
    fn urls_of_one_remote_are_the_same_and_lose_their_credentials() {
        let shop = Some("github.com/acme/shop");
        let cases = [
            ("git@github.com:acme/shop.git", shop),
            ("github.com:/acme/shop", shop),
            ("ssh://git@ssh.github.com:443/acme/shop.git", shop),
            ("https://GitHub.com/Acme/Shop/", shop),
            ("https://me:t0ken@github.com/acme/shop.git", shop),
            ("https://me:12/p@ss@github.com/acme/shop.git", shop),
            ("https://github.com/acme/shop.git?token=t0ken", shop),
            ("https://github.com/acme/shop?token=t0@k/en", None),
            ("git@ssh.dev.azure.com:v3/acme/web/shop", Some("dev.azure.com/acme/web/shop")),
            ("https://acme@dev.azure.com/acme/web/_git/shop", Some("dev.azure.com/acme/web/shop")),
            ("file:///srv/shop.git", Some("/srv/shop")),
            ("/srv/shop/.git", Some("/srv/shop")),
            ("ext::sh -c t0ken:x", None),
            ("../shop", None),
            ("", None),
        ];
        for (url, expected) in cases {
            assert_eq!(remote_of(url).as_deref(), expected, "{url}");
        }
    }

    #[test]
    fn the_remote_is_origin_or_else_the_first() {
        let (fork, origin) =
            ("[remote \"fork\"]\n\turl = h:me/shop\n", "[Remote \"origin\"]\r\nURL=\"h:acme/shop\" # x");
        let remote = |config: &str| Repository::new(String::new(), config).map(|found| found.remote);
        assert_eq!(remote(&[fork, origin].concat()).as_deref(), Some("h/acme/shop"));
        assert_eq!(remote(fork).as_deref(), Some("h/me/shop"));
        assert_eq!(remote("[remote \"origin\"]\n[submodule \"origin\"]\nurl = h:acme/lib"), None);
    }
}
