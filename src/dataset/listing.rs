//! The files that a path, a folder or a glob stands for.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::{self, ErrorKind::NotFound, ErrorKind::PermissionDenied};

use foldhash::HashMap;
use glob::{MatchOptions, Pattern};

use super::hive::key_and_value;
use super::shard::{Origin, Shard};
use crate::io::{Entry, Kind};
use crate::{Error, ErrorKind, Location, Result};

pub const EXTENSION: &str = ".bfo";

/// The files under a folder, or those that match a glob.
pub struct Listing {
    /// The folder that their names start from, and how many levels above the glob's end that is.
    pub base: Location,
    pub levels_up: u32,
    pub entries: Vec<Entry>,
}

fn has_wildcard(name: &str) -> bool {
    name.contains(['*', '?', '['])
}

impl Location {
    /// The files under this folder or prefix, or those that match this glob, in the order of their names.
    /// Returns `None` if it names one file.
    #[doc(hidden)]
    pub fn files(&self) -> Result<Option<Vec<Self>>> {
        let listing = Listing::of(self, &|_| true, true)?;
        Ok(listing.map(|it| it.entries.iter().map(|entry| it.base.join(&entry.name)).collect()))
    }

    /// The folders such as `year=2024` that it lies directly under, from the outermost.
    fn hive_parents(&self) -> Vec<String> {
        let parents = std::iter::successors(self.parent(), |(folder, _)| folder.parent());
        let names = parents.skip(1).map(|(_, name)| name);
        let mut folders = Vec::from_iter(names.take_while(|name| key_and_value(name).is_some()));
        folders.reverse();
        folders
    }
}

impl Listing {
    /// The shards of a dataset. Returns `None` if the location names one file.
    /// Unless it `may_ask`, an object whose name ends with `.bfo` is taken for one.
    fn of_shards(location: &Location, may_ask: bool) -> Result<Option<Self>> {
        Self::of(location, &|name| name.ends_with(EXTENSION), may_ask)
    }

    /// The shards under a folder, whatever its name. One that isn't there has none.
    pub fn of_folder(folder: &Location) -> Result<Self> {
        if !folder.is_remote() && folder.kind() == Kind::Absent {
            return Ok(Self { base: folder.clone(), levels_up: 0, entries: Vec::new() });
        }
        Self::under(folder, &|name| name.ends_with(EXTENSION))
    }

    fn of(
        location: &Location,
        is_wanted: &dyn Fn(&str) -> bool,
        may_ask: bool,
    ) -> Result<Option<Self>> {
        let name = location.to_string();
        let is_on_web =
            location.is_remote() && (name.starts_with("http://") || name.starts_with("https://"));
        let is_prefix = location.is_remote() && name.ends_with('/');
        let is_plain_object =
            location.is_remote() && name.ends_with(EXTENSION) && !has_wildcard(&name);
        let kind = match () {
            () if is_prefix => Kind::Absent,
            () if is_on_web || (is_plain_object && !may_ask) => Kind::File,
            () => location.kind(),
        };
        if kind == Kind::File {
            return Ok(None);
        }
        if kind == Kind::Folder || location.is_remote() {
            match Self::under(location, is_wanted) {
                Ok(listing) if kind == Kind::Folder || !listing.entries.is_empty() => {
                    return Ok(Some(listing));
                }
                Err(error) if is_prefix || error.kind() != ErrorKind::Io(PermissionDenied) => {
                    return Err(error);
                }
                _ => {}
            }
        }
        let empty = || Self { base: location.clone(), levels_up: 0, entries: Vec::new() };
        Ok(Self::of_glob(location, is_wanted)?.or(is_prefix.then(empty)))
    }

    fn under(folder: &Location, is_wanted: &dyn Fn(&str) -> bool) -> Result<Self> {
        let (entries, stores) = entries_and_stores(folder, usize::MAX, is_wanted)?;
        if !stores.is_empty() {
            return Err(holds_a_store(folder));
        }
        Ok(Self { base: folder.clone(), levels_up: 0, entries })
    }

    /// Returns `None` if it has no wildcard below the deepest folder of it that exists.
    fn of_glob(glob: &Location, is_wanted: &dyn Fn(&str) -> bool) -> Result<Option<Self>> {
        let mut base = glob.clone();
        let mut parts = Vec::new();
        while has_wildcard(&base.to_string())
            && (base.is_remote() || base.kind() != Kind::Folder)
            && let Some((parent, name)) = base.parent()
        {
            parts.insert(0, name);
            base = parent;
        }
        let text = parts.join("/");
        if !has_wildcard(&text) {
            return Ok(None);
        }
        let no_match =
            |reason: &str| io::Error::new(NotFound, format!("no file matches {glob}{reason}"));
        // A shell has both ways to negate a class, and the crate only one.
        let pattern = match Pattern::new(&text.replace("[^", "[!")) {
            Ok(pattern) => pattern,
            // It may be the plain name of an object that can't be listed.
            Err(_) if glob.is_remote() => return Ok(None),
            Err(error) => return Err(no_match(&format!(": {}", error.msg)).into()),
        };
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        // A pattern that names its own ending needs no other.
        let has_ending = !text.ends_with('*');
        let matches = |name: &str| {
            let mut folders = name.match_indices('/').map(|(end, _)| &name[..end]);
            let is_in_match = folders.any(|folder| pattern.matches_with(folder, options));
            let is_match = pattern.matches_with(name, options);
            (is_match && has_ending) || ((is_match || is_in_match) && is_wanted(name))
        };
        // Like a shell's, a glob that names files looks no deeper than it says.
        let names_files =
            !text.contains("**") && text.rsplit('/').next().is_some_and(|last| last.contains('.'));
        let depth = if names_files { parts.len() } else { usize::MAX };
        let is_match = |name: &str| name.split('/').count() <= depth && matches(name);
        let (entries, stores) = entries_and_stores(&base, depth, &is_match)?;
        if entries.iter().any(|entry| stores.iter().any(|store| entry.name.starts_with(store))) {
            return Err(holds_a_store(glob));
        }
        if entries.is_empty() {
            return Err(no_match("").into());
        }
        Ok(Some(Self { base, levels_up: parts.len() as u32, entries }))
    }
}

/// The wanted files under a folder, and how the names start of those in each store there.
fn entries_and_stores(
    folder: &Location,
    depth: usize,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<(Vec<Entry>, BTreeSet<String>)> {
    let stores = RefCell::new(BTreeSet::new());
    let entries = folder.entries(depth, &|name| {
        stores.borrow_mut().extend(store_of_manifest(name).map(String::from));
        is_wanted(name)
    })?;
    Ok((entries, stores.into_inner()))
}

fn store_of_manifest(name: &str) -> Option<&str> {
    let (store, number) = name.rsplit_once("manifest/")?;
    let is_folder = store.is_empty() || store.ends_with('/');
    (is_folder && number.bytes().all(|byte| byte.is_ascii_digit())).then_some(store)
}

/// Its files would have rows twice that were compacted, and lack those in the log.
fn holds_a_store(location: &Location) -> Error {
    Error::invalid(format!("{location} holds a store: name one of its tables"))
}

/// The shards at `roots`. Those among `known` that are unchanged are used again.
pub fn list(roots: &[Location], known: &[Shard]) -> Result<Vec<Shard>> {
    let known = HashMap::from_iter(
        known.iter().filter_map(|shard| Some((shard.file.origin.as_ref()?, shard))),
    );
    let is_alone = roots.len() == 1;
    let mut shards = Vec::new();
    for (root, location) in roots.iter().enumerate() {
        let Some(Listing { base, levels_up, entries }) = Listing::of_shards(location, is_alone)?
        else {
            let folders = if is_alone { Vec::new() } else { location.hive_parents() };
            shards.push(Shard::found(
                location.clone(),
                Some(Origin { root, entry: None, folders }),
                None,
            ));
            continue;
        };
        // A folder that is read by itself is the whole table, whatever its name.
        let above =
            if is_alone && levels_up == 0 { Vec::new() } else { base.join("-").hive_parents() };
        for entry in entries {
            let location = base.join(&entry.name);
            let mut folders = above.clone();
            folders.extend(entry.name.split('/').map(String::from));
            folders.pop();
            let origin = Origin { root, entry: Some((levels_up, entry)), folders };
            let unchanged =
                known.get(&origin).map(|shard| Shard { rows: None, ..Shard::clone(shard) });
            shards.push(unchanged.unwrap_or_else(|| Shard::found(location, Some(origin), None)));
        }
    }
    Ok(shards)
}
