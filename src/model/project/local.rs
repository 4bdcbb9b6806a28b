//! The one rule for where a session's folder is on this machine. `docs/projects.md` explains it.

use std::collections::{BTreeMap, BTreeSet};

use super::{Repository, SessionFolder, Sighting, contains, key, moved};

/// The folders that hold the users' homes on the usual systems, as keys. Those of Windows follow a drive.
const FOLDERS_OF_HOMES: [&str; 4] = ["/home", "/Users", "/var/home", "/mnt/c/users"];

/// The user's `[folders]`: for a folder that sessions name, where it is here.
#[derive(Debug, Clone, Default)]
pub struct FolderMap(pub BTreeMap<String, String>);

impl FolderMap {
    /// The longest match decides.
    fn apply(&self, folder: &str) -> Option<String> {
        let matches =
            self.0.iter().filter_map(|(theirs, ours)| Some((key(theirs).len(), moved(folder, theirs, ours)?)));
        matches.max().map(|(_, mapped)| mapped)
    }
}

/// What the rule has to ask of this machine's files.
pub trait Disk {
    fn has_folder(&self, folder: &str) -> bool;
    /// The repository that `folder` is in, if that has a remote.
    fn repository_of(&self, folder: &str) -> Option<Repository>;
}

pub struct Machine {
    /// The spellings of the user's home folder, the preferred one first.
    pub homes: Vec<String>,
    pub map: FolderMap,
    /// The repository that the user is in, or asks about.
    pub current_clone: Option<Repository>,
    /// The folder that the user asks about, which need not have been made yet.
    pub asked: Option<String>,
    pub disk: Box<dyn Disk>,
}

/// All folders that sessions name, as one machine sees them.
pub struct Projects {
    machine: Machine,
    /// By key. The sessions of one folder share their sightings, so older ones gain by what newer ones have noted.
    folders: BTreeMap<String, SessionFolder>,
    /// For each remote, the clones of it in which this machine has had sessions.
    clones: BTreeMap<String, BTreeSet<String>>,
}

/// A folder that may be the one, with what has to hold for that.
enum Candidate<'a> {
    Existing(String),
    ExistingOrAsked(String),
    /// As the last, unless it is in a repository that is unrelated to this one.
    BelowHome(String, Option<&'a Repository>),
    /// The clone that it is in still has this remote.
    InClone(String, &'a str),
}

impl Projects {
    pub fn new(machine: Machine, folders: impl IntoIterator<Item = SessionFolder>) -> Self {
        let mut projects = Self { machine, folders: BTreeMap::new(), clones: BTreeMap::new() };
        projects.extend(folders);
        projects
    }

    pub fn extend(&mut self, folders: impl IntoIterator<Item = SessionFolder>) {
        for SessionFolder { path, sightings } in folders {
            let known = self.folders.entry(key(&path)).or_insert(SessionFolder { path, sightings: Vec::new() });
            for sighting in sightings {
                if let Some(Repository { top, remote }) = &sighting.repository
                    && sighting.home.as_deref().is_some_and(|home| self.machine.has_home(home))
                {
                    self.clones.entry(remote.clone()).or_default().insert(top.clone());
                }
                if !known.sightings.contains(&sighting) {
                    known.sightings.push(sighting);
                }
            }
        }
    }

    /// Where a session's `folder` is on this machine. If it is nowhere, that is what the map says, or else `folder`.
    pub fn local_folder(&self, folder: &str) -> String {
        let candidates = self.folders.get(&key(folder)).map(|known| self.candidates(known)).unwrap_or_default();
        let found = candidates.iter().find(|candidate| self.holds(candidate)).map(|it| it.folder().to_owned());
        let local = found.or_else(|| self.machine.map.apply(folder));
        local.filter(|local| key(local) != key(folder)).unwrap_or_else(|| folder.to_owned())
    }

    /// The keys of all folders whose sessions belong to the project in `folder`. Its own is always among them.
    pub fn keys_of(&self, folder: &str) -> Vec<String> {
        let names = BTreeSet::from_iter(self.machine.map.apply(folder).as_deref().into_iter().chain([folder]).map(key));
        let mut keys = self.keys_where(|other| names.contains(&key(other)));
        keys.extend(names);
        keys.into_iter().collect()
    }

    /// Like [`Self::keys_of`], with the folders below `folder`.
    pub fn keys_within(&self, folder: &str) -> Vec<String> {
        self.keys_where(|other| contains(folder, other)).into_iter().collect()
    }

    /// Every folder that the project of a session's `folder` has had, on any machine.
    pub fn all_folders_of(&self, folder: &str) -> Vec<String> {
        let keys = self.keys_of(&self.local_folder(folder));
        let sightings = keys.iter().filter_map(|key| self.folders.get(key)).flat_map(|known| &known.sightings);
        sightings.map(|sighting| sighting.folder.clone()).collect()
    }

    /// Whether only machines with another home are known to have had `folder`.
    pub fn is_foreign(&self, folder: &str) -> bool {
        let homes = Vec::from_iter(self.folders.get(&key(folder)).into_iter().flat_map(SessionFolder::homes));
        !homes.is_empty() && !homes.iter().any(|home| self.machine.has_home(home))
    }

    /// The keys of the folders that are wanted, as sessions name them or as this machine has them.
    pub fn keys_where(&self, is_wanted: impl Fn(&str) -> bool) -> BTreeSet<String> {
        // Only a folder that could be wanted is looked for on the disk, where another may be on a slow mount.
        let could_be = |known: &SessionFolder| self.candidates(known).iter().any(|it| is_wanted(it.folder()));
        let belongs = |known: &SessionFolder| {
            is_wanted(&known.path) || could_be(known) && is_wanted(&self.local_folder(&known.path))
        };
        self.folders.iter().filter(|(_, known)| belongs(known)).map(|(key, _)| key.clone()).collect()
    }

    /// The rule itself: where to look, in order.
    fn candidates<'a>(&'a self, known: &'a SessionFolder) -> Vec<Candidate<'a>> {
        let (machine, path) = (&self.machine, &known.path);
        let sightings = || known.sightings.iter().filter(|sighting| !sighting.is_visit);
        let ours = sightings().filter(|it| it.home.as_deref().is_none_or(|home| machine.has_home(home)));
        let ours = ours.filter(|sighting| !sighting.is_of(path)).map(|sighting| sighting.folder.clone());
        let was_on_this_machine = known.homes().any(|home| machine.has_home(home));

        let mut all = Vec::from_iter(machine.map.apply(path).map(Candidate::ExistingOrAsked));
        if !self.is_foreign(path) {
            all.push(Candidate::Existing(path.clone()));
        }
        // A folder that this machine has moved away from must not get its sessions back by being asked about.
        let here = if was_on_this_machine { Candidate::Existing } else { Candidate::ExistingOrAsked };
        all.extend(ours.map(here));
        all.extend(sightings().filter_map(|sighting| machine.map.apply(&sighting.folder)).map(here));
        all.extend(sightings().filter_map(|sighting| {
            Some(Candidate::BelowHome(machine.below_our_home(sighting)?, sighting.repository.as_ref()))
        }));

        let in_repositories = in_repositories(known);
        let in_clone = |top: &str, (folder, repository): (&str, &'a Repository)| {
            Some(Candidate::InClone(moved(folder, &repository.top, top)?, &repository.remote))
        };
        if let Some(current) = &machine.current_clone {
            let same = in_repositories.iter().filter(|(_, repository)| repository.remote == current.remote);
            all.extend(same.filter_map(|&seen| in_clone(&current.top, seen)));
        }
        if !known.homes().any(|home| contains(home, path)) {
            all.push(Candidate::Existing(path.clone()));
        }
        for &seen in &in_repositories {
            all.extend(self.clones.get(&seen.1.remote).into_iter().flatten().filter_map(|top| in_clone(top, seen)));
        }
        let literal = std::iter::once(path).chain(sightings().map(|sighting| &sighting.folder));
        all.extend(literal.cloned().map(Candidate::Existing));
        all
    }

    fn holds(&self, candidate: &Candidate<'_>) -> bool {
        let Machine { disk, asked, .. } = &self.machine;
        let is_there = |folder| asked.as_ref().is_some_and(|asked| contains(asked, folder)) || disk.has_folder(folder);
        match candidate {
            Candidate::Existing(folder) => disk.has_folder(folder),
            Candidate::ExistingOrAsked(folder) | Candidate::BelowHome(folder, None) => is_there(folder),
            Candidate::BelowHome(folder, Some(theirs)) => {
                is_there(folder) && disk.repository_of(folder).is_none_or(|ours| !ours.is_unrelated_to(theirs))
            }
            Candidate::InClone(folder, remote) => disk.repository_of(folder).is_some_and(|it| it.remote == *remote),
        }
    }
}

impl Candidate<'_> {
    fn folder(&self) -> &str {
        let (Self::Existing(folder)
        | Self::ExistingOrAsked(folder)
        | Self::BelowHome(folder, _)
        | Self::InClone(folder, _)) = self;
        folder
    }
}

impl Machine {
    fn has_home(&self, home: &str) -> bool {
        self.homes.iter().any(|ours| key(ours) == key(home))
    }

    /// The same path as that of a sighting in another home, below ours.
    fn below_our_home(&self, sighting: &Sighting) -> Option<String> {
        let theirs = sighting.home.clone().or_else(|| usual_home(&sighting.folder))?;
        if self.has_home(&theirs) { None } else { moved(&sighting.folder, &theirs, self.homes.first()?) }
    }
}

/// The sighted folders that lie in a repository. A path such as `/workspace` may have held several, and then has none.
fn in_repositories(known: &SessionFolder) -> Vec<(&str, &Repository)> {
    let all = known.sightings.iter().filter_map(|it| Some((it.folder.as_str(), it.repository.as_ref()?)));
    let all = Vec::from_iter(all);
    if all.windows(2).any(|pair| pair[0].1.is_unrelated_to(pair[1].1)) { Vec::new() } else { all }
}

/// The home that `folder` lies in, if that is where systems usually have one.
fn usual_home(folder: &str) -> Option<String> {
    if contains("/root", folder) {
        return Some("/root".to_owned());
    }
    let folder = key(folder);
    let on_drive = folder.split_once(":/").map(|(drive, _)| format!("{drive}:/users"));
    FOLDERS_OF_HOMES.into_iter().chain(on_drive.as_deref()).find_map(|homes| {
        let user = folder.strip_prefix(homes)?.strip_prefix('/')?.split('/').next()?;
        Some(format!("{homes}/{user}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::json::Json;

    /// Each folder of the machine, with its remote if it is the top of a clone.
    const FOLDERS: [(&str, Option<&str>); 8] = [
        ("/h/me/notes", None),
        ("/h/me/Docs", None),
        ("/h/me/app", Some("h/me/app")),
        ("/h/me/src/store", Some("h/acme/shop")),
        ("/h/me/src/store-2", Some("h/acme/shop")),
        ("/work/shop", Some("h/acme/shop")),
        ("/mapped/x", None),
        ("/home/other/notes", None),
    ];

    struct Listed;

    impl Disk for Listed {
        fn has_folder(&self, folder: &str) -> bool {
            FOLDERS.iter().any(|(own, _)| *own == folder)
        }

        fn repository_of(&self, folder: &str) -> Option<Repository> {
            let (top, remote) = FOLDERS.iter().find(|(top, _)| contains(top, folder))?;
            Some(Repository { top: (*top).to_owned(), remote: (*remote)?.to_owned() })
        }
    }

    /// `words` are a folder, and may go on with its home, and then its repository's top and remote.
    fn seen(words: &str) -> SessionFolder {
        let mut words = words.split(' ').map(str::to_owned);
        let (folder, home) = (words.next().unwrap(), words.next());
        let repository = words.next().zip(words.next()).map(|(top, remote)| Repository { top, remote });
        SessionFolder::new(folder.clone(), &Json::of(&[Sighting { folder, home, repository, is_visit: false }]))
    }

    fn projects(current: &str, folders: &[&str]) -> Projects {
        let map = [("/theirs", "/gone"), ("/theirs/code", "/mapped")].map(|(a, b)| (a.to_owned(), b.to_owned()));
        let machine = Machine {
            homes: vec!["/h/me".to_owned()],
            map: FolderMap(map.into()),
            current_clone: Listed.repository_of(current),
            asked: None,
            disk: Box::new(Listed),
        };
        Projects::new(machine, folders.iter().copied().map(seen))
    }

    #[test]
    fn a_folder_is_found_by_the_map_its_home_or_its_remote() {
        let own_store = "/h/me/src/store /h/me /h/me/src/store h/acme/shop";
        let their_web = "/a/shop/web /a /a/shop h/acme/shop";
        // Where the user is, the sessions' folders, and where the first of those is.
        let cases: [(&str, &[&str], &str); _] = [
            ("/", &["/theirs/code/x"], "/mapped/x"),
            ("/", &["/theirs/y"], "/gone/y"),
            ("/", &["/home/x/notes"], "/h/me/notes"),
            ("/", &["/Users/x/notes"], "/h/me/notes"),
            ("/", &["/root/notes"], "/h/me/notes"),
            ("/", &[r"C:\Users\X\Docs"], "/h/me/Docs"),
            ("/", &["/tmp/a/notes /tmp/a"], "/h/me/notes"),
            ("/", &["/tmp/a/notes"], "/tmp/a/notes"),
            ("/", &["/tmp/a/notes", "/tmp/a/notes /tmp/a"], "/h/me/notes"),
            ("/", &["/home/x/absent"], "/home/x/absent"),
            ("/", &["/home/other/notes"], "/home/other/notes"),
            ("/", &["/home/other/notes /home/other"], "/h/me/notes"),
            ("/", &["/a/app /a /a/app h/acme/app"], "/h/me/app"),
            ("/", &["/a/app /a /a/app h/acme/game"], "/a/app"),
            ("/", &[their_web], "/a/shop/web"),
            ("/", &[their_web, own_store], "/h/me/src/store/web"),
            ("/h/me/src/store-2", &[their_web, own_store], "/h/me/src/store-2/web"),
            ("/h/me/src/store-2", &[own_store], "/h/me/src/store"),
            ("/h/me/src/store", &["/h/me/shop /h/me /h/me/shop h/acme/shop"], "/h/me/src/store"),
            ("/", &["/work/shop /a /work/shop h/acme/shop", own_store], "/work/shop"),
            ("/h/me/src/store", &["/w /a /w h/acme/shop", "/w /a /w h/acme/game"], "/w"),
        ];
        for (current, folders, expected) in cases {
            assert_eq!(projects(current, folders).local_folder(&seen(folders[0]).path), expected, "{folders:?}");
        }
    }

    #[test]
    fn a_project_has_the_keys_of_all_folders_that_are_found_in_it() {
        let all = projects("/", &["/home/x/notes", "/root/notes", "/home/x/Docs", "/h/me/app", "/theirs/code/x"]);
        assert_eq!(all.keys_of("/h/me/notes/"), ["/h/me/notes", "/home/x/notes", "/root/notes"]);
        assert_eq!(all.keys_of("/root/notes"), ["/root/notes"]);
        assert_eq!(all.keys_of("/mapped/x"), ["/mapped/x", "/theirs/code/x"]);
        assert_eq!(all.keys_within("/h/me"), ["/h/me/app", "/home/x/Docs", "/home/x/notes", "/root/notes"]);
    }
}
