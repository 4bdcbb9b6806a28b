//! The bytes of a version: its attributes, its list of files, and what a list shows of it, as JSON.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Folder;
use super::history::{History, PlacedItem, PlacedVersion};
use super::item::{self, Base, Content, End, ItemId, Kind, Removals, Version};
use super::pack_writer::PackWriter;
use crate::model::attribute::{Attribute, key};
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::{self, Json};
use crate::model::limits;
use crate::model::project::SessionFolder;
use crate::model::source::SourceInfo;
use crate::model::sync::{Manifest, Outline, Purge};
use crate::remote::checks::damaged;
use crate::remote::listing::Listing;

/// Lists that are longer than this go into a base, so that the next turn's version is small.
const INLINE_LISTS_BYTES: usize = 1_500;
/// A long base is written anew only when a version differs from it by this part of it.
const BASE_SHARE: usize = 32;

/// All that a version says of its session.
#[derive(Clone)]
pub struct Description {
    /// None if it is purged.
    pub manifest: Option<Manifest>,
    /// The last one.
    pub purge: Option<Purge>,
    pub listing: Listing,
    /// The name of the machine.
    pub pushed_by: String,
}

impl Description {
    /// That of a session which the folder does not have.
    pub fn blank() -> Self {
        Self { manifest: None, purge: None, listing: Listing::blank(), pushed_by: String::new() }
    }

    pub fn folder(&self) -> Option<SessionFolder> {
        let mut attributes = self.manifest.as_ref()?.attributes.iter();
        let sightings = attributes.find(|it| it.key == key::SIGHTINGS).map_or_else(Json::null, |it| it.value.clone());
        Some(SessionFolder::new(self.listing.cwd.clone()?, &sightings))
    }

    pub fn removals(&self) -> Removals {
        Removals {
            purges: self.purge.as_ref().map_or(0, |purge| purge.count),
            has_dropped_sources: self.manifest.as_ref().is_some_and(Manifest::has_dropped_sources),
        }
    }
}

/// Where a new version stands among the others.
pub struct Succession<'a> {
    pub supersedes: Vec<ItemId>,
    pub parent_log: Option<End>,
    /// A base that it may share.
    pub base: Option<&'a PlacedItem>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stored {
    pub listing: Listing,
    pub pushed_by: String,
    /// Of the last purge, in base64.
    outline: Option<String>,
    difference: Difference,
}

/// How a version's lists differ from those of its base, or from empty ones.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Difference {
    added: Lists,
    /// Indexes into the base's lists.
    attributes_left_out: Vec<usize>,
    sources_left_out: Vec<usize>,
}

/// The bytes of a base.
#[derive(Default, Serialize, Deserialize)]
struct Lists {
    attributes: Vec<Attribute>,
    sources: Vec<SourceInfo>,
}

impl Difference {
    fn of(manifest: &Manifest, base: &Lists) -> Self {
        fn compare<T: Clone + PartialEq>(now: &[T], base: &[T]) -> (Vec<T>, Vec<usize>) {
            let added = now.iter().filter(|each| !base.contains(each)).cloned().collect();
            (added, (0..base.len()).filter(|&index| !now.contains(&base[index])).collect())
        }
        let (attributes, attributes_left_out) = compare(&manifest.attributes, &base.attributes);
        let (sources, sources_left_out) = compare(&manifest.sources, &base.sources);
        Self { added: Lists { attributes, sources }, attributes_left_out, sources_left_out }
    }

    fn applied_to(self, base: Lists) -> Lists {
        fn apply<T>(base: Vec<T>, left_out: &[usize], added: Vec<T>) -> Vec<T> {
            let kept = base.into_iter().enumerate().filter(|(index, _)| left_out.binary_search(index).is_err());
            kept.map(|(_, each)| each).chain(added).collect()
        }
        Lists {
            attributes: apply(base.attributes, &self.attributes_left_out, self.added.attributes),
            sources: apply(base.sources, &self.sources_left_out, self.added.sources),
        }
    }
}

impl Lists {
    fn files(&self) -> Vec<End> {
        self.sources.iter().map(End::of_file).collect()
    }
}

impl Folder {
    /// Reads the description of a complete version, and checks it against its digest.
    pub(super) fn description(&self, history: &History, each: PlacedVersion<'_>) -> Result<Description> {
        let Stored { listing, pushed_by, outline, difference } = self.decoded(each.placed)?;
        let outline = outline.map(|text| BASE64_STANDARD.decode(text)).transpose().map_err(damaged)?;
        let purge = outline.map(|outline| Purge { count: each.version.purges, outline: Outline(outline) });
        let Some(content) = &each.version.content else {
            return Ok(Description { manifest: None, purge, listing, pushed_by });
        };
        let base = base_of(history, each.version).map(|base| self.decoded(base)).transpose()?;
        let Lists { attributes, sources } = difference.applied_to(base.unwrap_or_default());
        let is_too_deep = |it: &Attribute| json::nests_deeper_than(it.value.text().as_bytes(), limits::STORED_NESTING);
        if attributes.iter().any(is_too_deep) {
            return Err(damaged("a value is too large"));
        }
        let mut manifest = Manifest { records: content.log.count(), head: content.log.1, attributes, sources };
        manifest.normalize();
        if manifest.digest() != content.digest {
            return Err(self.damaged_pack(&each.placed.pack, "a session does not match its digest"));
        }
        Ok(Description { manifest: Some(manifest), purge, listing, pushed_by })
    }

    /// The bytes of a version or a base.
    pub(super) fn decoded<T: DeserializeOwned>(&self, placed: &PlacedItem) -> Result<T> {
        serde_json::from_slice(&self.bytes(placed)?)
            .map_err(|error| self.damaged_pack(&placed.pack, json::without_position(&error)))
    }

    /// Adds a version of `session` to `pack`. The pieces of its log and its files must be in the folder already, or in
    /// `pack`.
    pub(super) fn add_version(
        &self,
        pack: &mut PackWriter,
        session: &SessionId,
        description: Description,
        Succession { supersedes, parent_log, base }: Succession<'_>,
    ) -> Result<()> {
        let folder = description.folder().map(|folder| Hash::of(Json::of(&folder).text().as_bytes()));
        let Description { manifest, purge, listing, pushed_by } = description;
        let (mut content, mut difference) = (None, Difference::default());
        if let Some(manifest) = &manifest {
            let base_id;
            (base_id, difference) = self.base_and_difference(pack, session, manifest, base)?;
            content = Some(Content {
                digest: manifest.digest(),
                log: End(manifest.records, manifest.head),
                base: base_id,
                files: difference.added.files(),
                folder,
                has_dropped_sources: manifest.has_dropped_sources(),
                shelf: listing.shelf,
                updated_at: listing.updated_at,
            });
        }
        let version = Version {
            writer: self.writer.clone(),
            supersedes,
            purges: purge.as_ref().map_or(0, |purge| purge.count),
            parent: listing.parent.clone(),
            parent_log,
            project: listing.project.as_deref().map(item::hash_of_project),
            content,
        };
        let outline = purge.map(|purge| BASE64_STANDARD.encode(purge.outline.0));
        let stored = Json::of(&Stored { listing, pushed_by, outline, difference });
        pack.add(stored.text().as_bytes()).map_err(|error| self.unwritable(error))?;
        pack.end_item(ItemId::generate(), session, Kind::Version(Box::new(version)));
        Ok(())
    }

    /// Adds a new base to `pack` if the manifest differs too much from the `old` one.
    fn base_and_difference(
        &self,
        pack: &mut PackWriter,
        session: &SessionId,
        manifest: &Manifest,
        old: Option<&PlacedItem>,
    ) -> Result<(Option<ItemId>, Difference)> {
        let old_lists: Lists = old.map(|base| self.decoded(base)).transpose()?.unwrap_or_default();
        let difference = Difference::of(manifest, &old_lists);
        let limit = INLINE_LISTS_BYTES.max(Json::of(&old_lists).text().len() / BASE_SHARE);
        if Json::of(&difference).text().len() <= limit {
            return Ok((old.map(|base| base.item.id.clone()), difference));
        }
        let id = ItemId::generate();
        let lists = Difference::of(manifest, &Lists::default()).added;
        pack.add(Json::of(&lists).text().as_bytes()).map_err(|error| self.unwritable(error))?;
        pack.end_item(id.clone(), session, Kind::Base(Base { files: lists.files() }));
        Ok((Some(id), Difference::default()))
    }
}

pub fn base_of<'a>(history: &'a History, version: &Version) -> Option<&'a PlacedItem> {
    history.item(version.content.as_ref()?.base.as_ref()?)
}
