//! Chooses SQLite's journal mode. WAL is quicker, but needs shared memory, and so does not work over a network.

use std::io;
use std::path::Path;
use std::sync::Once;

use super::files::create_private;
use crate::model::error::{Error, Result};
use crate::os::paths::{self, with_suffix};

const OVERRIDE: &str = "THREADKEEP_JOURNAL";

/// The suffix of a file that says that the database is used over a network. The machine that serves the folder sees a
/// local disk, and could not tell otherwise.
pub const ROLLBACK_MARK: &str = "-rollback";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JournalMode {
    Wal,
    Rollback,
}

impl JournalMode {
    /// The journal for the existing file `database`.
    pub fn choose(database: &Path) -> Result<Self> {
        let database = paths::real(database).map_err(Error::storage)?;
        let mark = with_suffix(&database, ROLLBACK_MARK);
        let wish = std::env::var_os(OVERRIDE).unwrap_or_default();
        let (network, is_marked) = (network_file_system(&database), mark.exists());
        let journal = Self::decide(&wish.to_string_lossy(), network.is_some(), is_marked)?;
        let marked = match (journal, is_marked) {
            (Self::Rollback, false) => create_private(&mark),
            (Self::Wal, true) => std::fs::remove_file(&mark),
            _ => Ok(()),
        };
        if let Some(error) = marked.err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
            return Err(Error::storage(format!("cannot change {}: {error}", mark.display())));
        }
        if journal == Self::Rollback && wish.is_empty() {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                tracing::warn!(
                    file_system = network,
                    "the database is or was used over a network, so it has a rollback journal and long reads \
                     hold up writers; name a local one with --db, or set {OVERRIDE} to `wal` or `rollback`"
                );
            });
        }
        Ok(journal)
    }

    fn decide(wish: &str, is_on_network: bool, is_marked: bool) -> Result<Self> {
        match wish {
            "" if is_on_network || is_marked => Ok(Self::Rollback),
            "" | "wal" => Ok(Self::Wal),
            "rollback" => Ok(Self::Rollback),
            _ => Err(Error::storage(format!("{OVERRIDE} must be `wal` or `rollback`, and is {wish:?}"))),
        }
    }

    /// SQLite's name for it. With `DELETE`, a commit would be durable only after a sync of the folder too.
    pub fn sqlite_name(self) -> &'static str {
        match self {
            Self::Wal => "WAL",
            // On Windows, `TRUNCATE` keeps the journal open. A new connection starts with `DELETE`, and would fail.
            Self::Rollback if cfg!(windows) => "DELETE",
            Self::Rollback => "TRUNCATE",
        }
    }
}

#[cfg(target_os = "linux")]
fn network_file_system(path: &Path) -> Option<String> {
    // The field's width and sign differ between architectures.
    named_by_magic(rustix::fs::statfs(path).ok()?.f_type as u32).map(str::to_owned)
}

/// FUSE does not say what is behind it, and that is often sshfs, a cloud drive or a virtual machine's host.
#[cfg(target_os = "linux")]
fn named_by_magic(magic: u32) -> Option<&'static str> {
    Some(match magic {
        0x6969 => "NFS",
        0x517B | 0xFF53_4D42 | 0xFE53_4D42 => "SMB",
        0x0102_1997 => "9p",
        0x6573_5546 => "FUSE",
        0x00C3_6400 => "Ceph",
        0x5346_414F | 0x6B41_4653 => "AFS",
        0x7375_7245 => "Coda",
        0x0BD0_0BD0 => "Lustre",
        0x4750_4653 => "GPFS",
        0x1983_0326 => "BeeGFS",
        0x0116_1970 => "GFS2",
        0x7461_636F => "OCFS2",
        0x786F_4256 => "VirtualBox",
        0xBACB_ACBC => "VMware",
        0x7C7C_6673 => "Parallels",
        _ => return None,
    })
}

#[cfg(target_os = "macos")]
fn network_file_system(path: &Path) -> Option<String> {
    const MNT_LOCAL: u32 = 0x1000;

    let mount = rustix::fs::statfs(path).ok()?;
    let name: String = mount.f_fstypename.iter().take_while(|&&c| c != 0).map(|&c| char::from(c as u8)).collect();
    (mount.f_flags & MNT_LOCAL == 0 || name.contains("fuse")).then_some(name)
}

/// On Windows, the canonical path of a mapped drive is that of its share.
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn network_file_system(path: &Path) -> Option<String> {
    use std::path::{Component, Prefix};

    let Component::Prefix(prefix) = path.components().next()? else { return None };
    matches!(prefix.kind(), Prefix::UNC(..) | Prefix::VerbatimUNC(..)).then(|| "a network share".to_owned())
}

#[cfg(test)]
mod tests {
    use super::JournalMode::{Rollback, Wal};
    use super::*;

    #[test]
    fn a_network_or_its_mark_rules_out_wal_unless_the_user_insists() {
        let places = [(false, false), (true, false), (false, true)];
        let decide = |wish| places.map(|(network, mark)| JournalMode::decide(wish, network, mark).unwrap());
        assert_eq!(["", "wal", "rollback"].map(decide), [[Wal, Rollback, Rollback], [Wal; 3], [Rollback; 3]]);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn network_file_systems_are_told_from_local_ones() {
        let (nfs, smb2, v9fs, fuse) = (0x6969, 0xFE53_4D42, 0x0102_1997, 0x6573_5546);
        assert_eq!([nfs, smb2, v9fs, fuse].map(named_by_magic), ["NFS", "SMB", "9p", "FUSE"].map(Some));
        let (ext4, btrfs, xfs, tmpfs, overlay) = (0xEF53, 0x9123_683E, 0x5846_5342, 0x0102_1994, 0x794C_7630);
        assert_eq!([ext4, btrfs, xfs, tmpfs, overlay].map(named_by_magic), [None; 5]);
    }
}
