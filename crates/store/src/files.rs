//! The files of tables. Most are in immutable lists that versions share, so a commit rewrites few.

use std::collections::HashMap;
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex};
use std::thread;

use arrow_schema::SchemaRef;
use bifolio::{FileReader, FileStatistics, ReaderOptions};
use bytes::Bytes;

use crate::partition::{Key, Layout};
use crate::record;
use crate::record::proto::{self, List, ListReference, Overwrite, Table};
use crate::rows::{Contents, Schemas};
use crate::storage::{DATA, LISTS, NewFile, Storage, number_of};
use crate::versions::Versions;
use crate::{Error, ErrorKind, Result, StoreOptions, lock};

/// The most files of a table that are in the manifest itself, and that merging puts in one list.
const MOST_RECENT: usize = if cfg!(test) { 2 } else { 16 };
const MOST_LISTED: u64 = 1024;
/// The most entries in the lists that are cached.
const MOST_CACHED: usize = 1 << 17;
/// The most staged files that are opened at once, to see that they are there.
const MOST_CHECKS_AT_ONCE: usize = 16;

#[derive(Clone, Debug)]
pub struct DataFile {
    /// In its stored form.
    pub schema: Bytes,
    pub entry: proto::File,
}

impl DataFile {
    pub fn key(&self) -> String {
        format!("{DATA}/{}", self.entry.name)
    }

    pub fn in_partition(mut self, partition: Key) -> Self {
        self.entry.partition = partition;
        self
    }

    /// A version from before it was written.
    fn staged_after(&self) -> u64 {
        number_of(DATA, &self.entry.name).unwrap_or(0)
    }

    /// Whether a vacuum with that floor may delete it before it is committed.
    pub fn is_staged_before(&self, floor: u64) -> bool {
        self.staged_after() < floor
    }

    fn is_read_by(&self, reader: &FileReader) -> Result<bool> {
        let entry = &self.entry;
        if reader.num_rows() != entry.rows || reader.size() != entry.bytes {
            return Ok(false);
        }
        Ok(match entry.checksum {
            Some(checksum) => reader.checksum() == checksum,
            None => reader.statistics()? == FileStatistics::from_bytes(entry.statistics.clone())?,
        })
    }
}

impl List {
    pub fn of(files: Vec<DataFile>) -> Self {
        let mut list = Self::default();
        let mut numbers = HashMap::new();
        for DataFile { schema, entry } in files {
            let number = *numbers.entry(schema).or_insert_with_key(|schema| {
                list.schemas.push(schema.clone());
                list.schemas.len() as u32 - 1
            });
            list.files.push(proto::File { schema: number, ..entry });
        }
        list
    }

    fn len(&self) -> usize {
        self.files.len() + self.tokens.len() + self.overwrites.len()
    }

    pub fn data_files(&self) -> Result<Vec<DataFile>> {
        let is_plain =
            |name: &str| name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-.".contains(&b));
        let file = |entry: &proto::File| match self.schemas.get(entry.schema as usize) {
            Some(schema) if is_plain(&entry.name) => {
                Ok(DataFile { schema: schema.clone(), entry: entry.clone() })
            }
            _ => Err(Error::corrupt(format!("a list has an impossible file {:?}", entry.name))),
        };
        self.files.iter().map(file).collect()
    }
}

/// What is persisted, and ways to read and change it.
pub struct Catalog {
    pub storage: Arc<dyn Storage>,
    pub options: StoreOptions,
    pub versions: Versions,
    pub schemas: Schemas,
    lists: Mutex<HashMap<String, Arc<List>>>,
}

impl Catalog {
    pub fn new(storage: Arc<dyn Storage>, options: StoreOptions) -> Self {
        let versions = Versions::new(storage.clone());
        Self { storage, options, versions, schemas: Schemas::default(), lists: Mutex::default() }
    }

    pub fn layout(&self, table: &Table) -> Result<Layout> {
        Layout::new(&table.partition_by, &*self.schemas.decode(&table.schema)?)
    }

    pub fn contents(&self, table: &Table) -> Result<Contents> {
        Ok(Contents::new(self.schemas.decode(&table.schema)?, table.observed.as_ref()))
    }

    /// Writes a file that no table has yet.
    pub fn stage(&self, file: NewFile) -> Result<DataFile> {
        self.stage_with(&file.schema.clone(), |key| self.storage.write_file(key, file))
    }

    /// The same for one that `write` puts at a key.
    pub fn stage_with(
        &self,
        schema: &SchemaRef,
        write: impl FnOnce(&str) -> Result<()>,
    ) -> Result<DataFile> {
        let name = self.storage.fresh_name(self.versions.known().version)? + ".bfo";
        let key = format!("{DATA}/{name}");
        let stored_schema = Schemas::encode(schema)?;
        self.versions.check_identity()?;
        let written = write(&key);
        // A long upload can end in a store that has been made again meanwhile.
        self.versions.check_identity().inspect_err(|error| {
            if error.kind() == ErrorKind::Fenced {
                _ = self.storage.delete(std::slice::from_ref(&key));
            }
        })?;
        written?;
        let file = self.storage.open_file(&key, ReaderOptions::default())?;
        let entry = proto::File {
            name,
            rows: file.num_rows(),
            bytes: file.size(),
            statistics: file.statistics()?.to_bytes(),
            checksum: Some(file.checksum()),
            ..Default::default()
        };
        Ok(DataFile { schema: stored_schema, entry })
    }

    /// Opens a file of that version, and checks that it is the one that was committed.
    pub fn open(
        &self,
        version: u64,
        file: &DataFile,
        options: ReaderOptions,
    ) -> Result<FileReader> {
        let key = file.key();
        let opened = self.storage.open_file(&key, options);
        let reader = opened.map_err(|error| self.explain(error, version, &key))?;
        if !file.is_read_by(&reader)? {
            return Err(Error::corrupt(format!("{key} is not the file that was written there")));
        }
        Ok(reader)
    }

    /// Fails unless each of some staged files is still there, and still the one that was written.
    pub fn check_staged(&self, files: &[DataFile]) -> Result<()> {
        let check = |files: &[DataFile]| {
            files.iter().try_for_each(|file| {
                let open = || self.open(file.staged_after(), file, ReaderOptions::default());
                self.storage.retrying(open).map(drop)
            })
        };
        if files.len() <= MOST_CHECKS_AT_ONCE {
            return check(files);
        }
        thread::scope(|scope| {
            let chunks = files.chunks(files.len().div_ceil(MOST_CHECKS_AT_ONCE));
            let spawn = |chunk| thread::Builder::new().spawn_scoped(scope, move || check(chunk));
            let threads = chunks.map(spawn).collect::<Result<Vec<_>, _>>()?;
            threads.into_iter().try_for_each(|it| it.join().unwrap_or_else(|it| resume_unwind(it)))
        })
    }

    /// Says why a file of that version isn't there, if that is the error.
    pub fn explain(&self, error: Error, version: u64, key: &str) -> Error {
        if error.is_not_found() { self.versions.explain_missing(version, key) } else { error }
    }

    /// Some lists of that version.
    pub fn lists(&self, version: u64, wanted: &[ListReference]) -> Result<Vec<Arc<List>>> {
        let cached = |list: &ListReference| lock(&self.lists).get(&list.name).cloned();
        let mut found: Vec<_> = wanted.iter().map(cached).collect();
        let missing = Vec::from_iter((0..found.len()).filter(|&at| found[at].is_none()));
        let keys = Vec::from_iter(missing.iter().map(|&at| format!("{LISTS}/{}", wanted[at].name)));
        for ((at, key), bytes) in missing.into_iter().zip(&keys).zip(self.storage.get_all(&keys)?) {
            let bytes = bytes.ok_or_else(|| self.versions.explain_missing(version, key))?;
            found[at] = Some(self.keep(&wanted[at].name, record::decode(key, &bytes)?));
        }
        Ok(found.into_iter().flatten().collect())
    }

    fn keep(&self, name: &str, list: List) -> Arc<List> {
        let mut lists = lock(&self.lists);
        let list = Arc::new(list);
        if lists.values().map(|list| list.len()).sum::<usize>() > MOST_CACHED {
            lists.clear();
        }
        lists.insert(name.to_owned(), list.clone());
        list
    }

    /// Stores a list for the version after `base`. It isn't cached, so a writer's memory doesn't grow.
    pub fn write_list(&self, base: u64, list: List) -> Result<ListReference> {
        let name = self.storage.fresh_name(base)?;
        let key = format!("{LISTS}/{name}");
        self.storage.ensure(&key, &[record::encode(&key, &list)])?;
        Ok(ListReference { name, len: list.len() as u64 })
    }

    /// The files of a table of that version, in order.
    pub fn files(&self, version: u64, table: &Table) -> Result<Vec<DataFile>> {
        let lists = self.lists(version, &table.lists)?;
        let mut files = Vec::new();
        for list in lists.iter().map(Arc::as_ref).chain(&table.recent) {
            files.extend(list.data_files()?);
        }
        files.sort_by_key(|file| file.entry.order);
        Ok(files)
    }

    /// What replaces and runs have covered of a table of that version, oldest first.
    pub fn overwrites(&self, version: u64, table: &Table) -> Result<Vec<Overwrite>> {
        let lists = self.lists(version, table.overwrites.as_slice())?;
        Ok(lists.iter().flat_map(|list| &list.overwrites).cloned().collect())
    }

    /// Puts files at the end of a table of version `base`.
    pub fn append(&self, base: u64, table: &mut Table, mut files: Vec<DataFile>) -> Result<()> {
        for file in &mut files {
            file.entry.order = table.next_order;
            table.next_order += 1;
        }
        self.insert(base, table, files)
    }

    /// Adds files that have their order.
    pub fn insert(&self, base: u64, table: &mut Table, new: Vec<DataFile>) -> Result<()> {
        let mut files = table.recent.take().unwrap_or_default().data_files()?;
        files.extend(new);
        if files.len() <= MOST_RECENT {
            table.recent = Some(List::of(files));
            return Ok(());
        }
        // Lists merge like the digits of a binary counter, so each file is rewritten a few times at most.
        let merges =
            |list: &ListReference, len: u64| list.len <= len && list.len + len <= MOST_LISTED;
        while let Some(last) = table.lists.pop_if(|last| merges(last, files.len() as u64)) {
            files.extend(self.lists(base, std::slice::from_ref(&last))?[0].data_files()?);
            lock(&self.lists).remove(&last.name);
        }
        table.lists.push(self.write_list(base, List::of(files))?);
        Ok(())
    }

    /// Takes files out of a table of version `base`, and returns them.
    pub fn remove(
        &self,
        base: u64,
        table: &mut Table,
        goes: impl Fn(&proto::File) -> bool,
    ) -> Result<Vec<DataFile>> {
        let mut loose = table.recent.take().unwrap_or_default().data_files()?;
        let lists = self.lists(base, &table.lists)?;
        for (reference, list) in std::mem::take(&mut table.lists).into_iter().zip(lists) {
            if list.files.iter().any(&goes) {
                loose.extend(list.data_files()?);
            } else {
                table.lists.push(reference);
            }
        }
        let (gone, kept) = loose.into_iter().partition(|file| goes(&file.entry));
        self.insert(base, table, kept).map(|()| gone)
    }
}
