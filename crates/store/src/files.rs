//! The files of tables: staging and opening them, and the sets of them that tables have.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread;

use arrow_schema::SchemaRef;
use bifolio::schema::without_range_index;
use bifolio::{FileReader, ReaderOptions};

use crate::data_file::DataFile;
use crate::index::{indexable, paths_of};
use crate::lists::Lists;
use crate::manifest::Base;
use crate::partition::Layout;
use crate::record::FORMAT_2;
use crate::record::proto::{self, List, Overwrite, Table, Tiers};
use crate::rows::{Contents, Schemas};
use crate::storage::{DATA, NewFile, Storage};
use crate::tiers::merge;
use crate::versions::Versions;
use crate::{Error, ErrorKind, Result, StoreOptions};

/// The most bytes of a table's files and of its overwrites that aren't in lists.
const INLINE_FILES: usize = 6 << 10;
const INLINE_OVERWRITES: usize = 1 << 10;
/// The most staged files that are opened at once, to see that they are there.
const MOST_CHECKS_AT_ONCE: usize = 16;

impl Table {
    pub fn file_tiers(&self) -> Tiers {
        Tiers { lists: self.lists.clone(), recent: self.recent.clone() }
    }

    pub fn all_overwrite_tiers(&self) -> Tiers {
        let mut tiers = self.overwrite_tiers.clone().unwrap_or_default();
        tiers.lists.splice(..0, self.overwrites.clone());
        tiers
    }

    /// Gives files the places after those that it has.
    pub fn in_next_order(&mut self, mut files: Vec<DataFile>) -> Vec<DataFile> {
        for file in &mut files {
            file.entry.order = self.next_order;
            self.next_order += 1;
        }
        files
    }

    pub fn without_files(&self) -> Self {
        Self { lists: Vec::new(), recent: None, ..self.clone() }
    }
}

/// What is persisted, and ways to read and change it.
pub struct Catalog {
    pub storage: Arc<dyn Storage>,
    pub options: StoreOptions,
    pub versions: Versions,
    pub schemas: Schemas,
}

impl Catalog {
    pub fn new(storage: Arc<dyn Storage>, options: StoreOptions) -> Self {
        let versions = Versions::new(storage.clone());
        Self { storage, options, versions, schemas: Schemas::default() }
    }

    pub fn lists(&self) -> &Lists {
        &self.versions.lists
    }

    pub fn layout(&self, table: &Table) -> Result<Layout> {
        Layout::new(&table.partition_by, &*self.schemas.decode(&table.schema)?)
    }

    pub fn contents(&self, table: &Table) -> Result<Contents> {
        Ok(Contents::new(self.schemas.decode(&table.schema)?, table.observed.as_ref()))
    }

    /// Writes a file that no table has yet, with a key index for those of `index` that it can have one for.
    pub fn stage(&self, mut file: NewFile, index: &[String]) -> Result<DataFile> {
        let schema = file.schema.clone();
        let indexed = indexable(&schema, index);
        file.options = file.options.index(paths_of(&indexed));
        let mut staged = self.stage_with(&schema, |key| self.storage.write_file(key, file))?;
        staged.entry.indexed = indexed;
        Ok(staged)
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
        Ok(DataFile { schema: stored_schema, entry, siblings: Vec::new() })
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
        self.check_files(files, DataFile::staged_after)
    }

    /// The same for any files, each of which some version needs.
    pub fn check_files(
        &self,
        files: &[DataFile],
        version_of: impl Fn(&DataFile) -> u64 + Sync,
    ) -> Result<()> {
        let check = |files: &[DataFile]| {
            files.iter().try_for_each(|file| {
                let open = || self.open(version_of(file), file, ReaderOptions::default());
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

    /// What some tiers of that version hold.
    pub fn merged(&self, version: u64, tiers: &Tiers) -> Result<List> {
        // A store that has been made again has none of the lists.
        self.lists().merged(version, tiers).or_else(|error| match error.kind() {
            ErrorKind::Corrupt => self.versions.check_identity().and(Err(error)),
            _ => Err(error),
        })
    }

    /// The files of a table of that version, in order.
    pub fn files(&self, version: u64, table: &Table) -> Result<Vec<DataFile>> {
        self.merged(version, &table.file_tiers())?.data_files()
    }

    /// What replaces, runs and edits have covered of a table of that version, oldest first.
    pub fn overwrites(&self, version: u64, table: &Table) -> Result<Vec<Overwrite>> {
        Ok(self.merged(version, &table.all_overwrite_tiers())?.overwrites)
    }

    /// For a change to the order of a table's rows, which would give them each other's pandas labels.
    pub fn drop_range_index(&self, table: &mut Table) -> Result<()> {
        let schema = self.schemas.decode(&table.schema)?;
        let unlabelled = without_range_index(&schema);
        if unlabelled.metadata() != schema.metadata() {
            table.schema = Schemas::encode(&unlabelled.into())?;
        }
        Ok(())
    }

    /// Puts files at the end of a table.
    pub fn append(&self, base: Base, table: &mut Table, files: Vec<DataFile>) -> Result<()> {
        let files = table.in_next_order(files);
        self.change_files(base, table, files, Vec::new())
    }

    /// Takes the files with some names out of a table. It also adds files that have their order, each in place
    /// of any with its name.
    pub fn change_files(
        &self,
        base: Base,
        table: &mut Table,
        files: Vec<DataFile>,
        removed: Vec<String>,
    ) -> Result<()> {
        let mut tiers = table.file_tiers();
        self.lists().change(
            base,
            &mut tiers,
            &List { removed, ..List::of(files) },
            INLINE_FILES,
        )?;
        table.lists = tiers.lists;
        table.recent = tiers.recent;
        Ok(())
    }

    pub fn change_overwrites(&self, base: Base, table: &mut Table, change: &List) -> Result<()> {
        let mut tiers = table.all_overwrite_tiers();
        if base.format < FORMAT_2 {
            let all = merge(&[&self.merged(base.version, &tiers)?, change], true)?;
            table.overwrites = Some(self.lists().write(base, &all)?);
            return Ok(());
        }
        self.lists().change(base, &mut tiers, change, INLINE_OVERWRITES)?;
        table.overwrites = None;
        table.overwrite_tiers = Some(tiers);
        Ok(())
    }
}
