//! Tags and restores, which both bring a table of an earlier moment into the latest version.

use std::collections::BTreeMap;

use crate::commit::{Once, check_name};
use crate::data_file::DataFile;
use crate::ingest::Scope;
use crate::read::{Part, State};
use crate::record::proto::{self, List, Manifest};
use crate::upkeep::Rewriter;
use crate::version::{Moment, Version};
use crate::{Error, Result, Store, tags};

/// A table with all of its rows in files.
struct Recalled {
    state: State,
    /// With the rows that were in the log.
    staged: Vec<DataFile>,
}

impl Store {
    /// Names a table as it is now, or as it was `at` some version. No vacuum removes what a tag needs.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # use arrow_array::{ArrayRef, Int64Array, RecordBatch};
    /// use bifolio::Filter;
    /// use bifolio_store::{Store, StoreOptions};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let rows = RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from(vec![1, 2])) as ArrayRef)])?;
    /// let store = Store::open(folder.path(), StoreOptions::default())?;
    /// store.append("users", [rows])?;
    /// store.tag("users", "v1")?;
    /// store.delete("users", Filter::all([]))?;
    ///
    /// assert_eq!(store.table_as_of("users", "v1")?.num_rows(), 2);
    /// store.restore("users", "v1")?;
    /// assert_eq!(store.table("users")?.num_rows(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn tag(&self, table: &str, tag: &str) -> Result<()> {
        self.add_tag(table, tag, None)
    }

    /// [`tag`](Self::tag) for the table as it was in a version or in another tag.
    pub fn tag_as_of(&self, table: &str, tag: &str, version: impl Into<Version>) -> Result<()> {
        self.add_tag(table, tag, Some(version.into()))
    }

    fn add_tag(&self, table: &str, tag: &str, at: Option<Version>) -> Result<()> {
        let catalog = self.writable()?;
        // That leaves room for other ways to name a moment.
        let is_reserved = tag.is_empty() || tag.starts_with('@');
        if is_reserved || !matches!(Version::from(tag).0, Moment::Tag(_)) {
            return Err(Error::invalid(format!(
                "{tag:?} can't be a tag, which would be taken for a version"
            )));
        }
        check_name(table)?;
        let check = |manifest: &Manifest, version: u64| {
            manifest.table(table)?;
            if catalog.tags(version, manifest, table)?.contains_key(tag) {
                return Err(Error::invalid(format!("it has a tag {tag:?} already")).in_table(table));
            }
            Ok(())
        };
        self.writer.drain()?;
        let latest = catalog.versions.latest()?;
        check(&latest, latest.version)?;
        let recalled = self.recall(table, at)?;
        let tagged = recalled.once(self).commit(&format!("tag {table:?} as {tag:?}"), |manifest| {
            check(manifest, manifest.version - 1)?;
            let mut state = recalled.to_table(self, manifest)?;
            if state.tagged == 0 {
                state.tagged = recalled.state.version;
            }
            let tables = [(tags::key_of(table, tag), state)].into();
            catalog.change_tags(manifest, &List { tables, ..List::default() }).map(|()| true)
        });
        tagged.map(drop)
    }

    /// The tags of a table, each with the version that it is of.
    pub fn tags(&self, table: &str) -> Result<BTreeMap<String, u64>> {
        let latest = self.readable()?.versions.latest()?;
        latest.table(table)?;
        let tags = self.catalog.tags(latest.version, &latest, table)?;
        Ok(tags.into_iter().map(|(tag, state)| (tag, state.tagged)).collect())
    }

    /// Removes a tag, so that a vacuum may delete what only it needs.
    pub fn drop_tag(&self, table: &str, tag: &str) -> Result<()> {
        let catalog = self.writable()?;
        let once = Once { catalog, since: catalog.versions.latest()?.version, files: &[] };
        let dropped = once.commit(&format!("drop the tag {tag:?} of {table:?}"), |manifest| {
            if !catalog.tags(manifest.version - 1, manifest, table)?.contains_key(tag) {
                return Err(Error::invalid(format!("there is no tag {tag:?}")).in_table(table));
            }
            let removed = vec![tags::key_of(table, tag)];
            catalog.change_tags(manifest, &List { removed, ..List::default() }).map(|()| true)
        });
        dropped.map(drop)
    }

    /// Gives a table the rows and the columns that it had in a retained version or a tag, also if it has been
    /// dropped since. That is a new version, which this returns, so it can be undone in the same way.
    pub fn restore(&self, table: &str, version: impl Into<Version>) -> Result<u64> {
        let catalog = self.writable()?;
        let version = version.into();
        let operation = format!("restore {table:?} to {version}");
        self.writer.drain()?;
        catalog.versions.latest()?.check_writable(table)?;
        let recalled = self.recall(table, Some(version))?;
        if recalled.state.table.revision.is_some() {
            return Err(Error::invalid("it was materialized then: define it again").in_table(table));
        }
        self.prepare_barrier(table)?;
        let restored = recalled.once(self).commit(&operation, |manifest| {
            manifest.check_writable(table)?;
            let mut state = recalled.to_table(self, manifest)?;
            state.tagged = 0;
            state.reshaped = manifest.version;
            manifest.bar_log(catalog)?;
            self.memtable.drop_rows(catalog, manifest, table, |_| true)?;
            // Values that have been deleted since may be in the log.
            state.stale_log_end = manifest.log_end;
            manifest.tables.insert(table.into(), state);
            Ok(true)
        });
        Ok(restored?.version)
    }

    fn recall(&self, name: &str, at: Option<Version>) -> Result<Recalled> {
        let Self { catalog, memtable, .. } = self;
        let find = || match &at {
            Some(version) => State::at(catalog, memtable, name, version.clone()),
            None => State::latest(catalog, memtable, name),
        };
        if !catalog.versions.latest()?.recalls {
            find()?;
            // From now on a vacuum that can't commit leaves the files of old versions. One that began before
            // has raised the floor by the time that they are read again.
            catalog.versions.commit("allow tags and restores", |manifest| {
                manifest.upgrade(catalog)?;
                Ok(!std::mem::replace(&mut manifest.recalls, true))
            })?;
        }
        if at.is_none() {
            self.writer.flush(Scope::Table(name))?;
        }
        let mut state = find()?;
        if at.is_some() {
            // A repair may have set some aside since.
            let layers = Vec::from_iter(state.files.iter().flat_map(DataFile::layers).cloned());
            catalog.check_files(&layers, |_| state.version)?;
        }
        let mut partitions = BTreeMap::<_, Vec<Part>>::new();
        for part in std::mem::take(&mut state.logged) {
            partitions.entry(part.partition().to_vec()).or_default().push(part);
        }
        let rewriter = Rewriter { catalog, name, version: state.version, table: &state.table };
        let staged = partitions.into_values().map(|parts| rewriter.rewrite(parts));
        Ok(Recalled { staged: staged.collect::<Result<_>>()?, state })
    }
}

impl Recalled {
    fn once<'a>(&'a self, store: &'a Store) -> Once<'a> {
        Once { catalog: &store.catalog, since: self.state.version, files: &self.staged }
    }

    /// Its files are listed anew, as a vacuum takes an entry that was once hidden to be gone for good.
    fn to_table(&self, store: &Store, manifest: &Manifest) -> Result<proto::Table> {
        let mut table = self.state.table.clone();
        let mut files = self.state.files.clone();
        files.extend(table.in_next_order(self.staged.clone()));
        store.catalog.change_files(manifest.base(), &mut table, files, Vec::new())?;
        Ok(table)
    }
}
