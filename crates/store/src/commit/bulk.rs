//! Bulk writes: any process stages files, and one commits them once.

use std::collections::BTreeMap;

use bifolio::schema::CategoryOrders;
use bytes::Bytes;

use super::admit::widened;
use super::stage::stage_partitions;
use super::tokens::{Tokens, add_tokens, token_of, unused_tokens};
use crate::data_file::DataFile;
use crate::files::Catalog;
use crate::manifest::adding_files;
use crate::partition::{Point, check_same};
use crate::record::{self, proto};
use crate::rows::{Contents, Intake, Schemas, observed};
use crate::tail::Memtable;
use crate::{Error, ErrorKind, Result};

const STAGED: &str = "staged files";

/// Rows that [`Store::stage`](crate::Store::stage) has written, and that no table has yet.
#[derive(Clone, Debug)]
#[must_use = "the rows are lost unless they are committed"]
pub struct StagedFiles(pub(crate) proto::Staged);

impl StagedFiles {
    /// A form to send to the process that commits them.
    pub fn to_bytes(&self) -> Bytes {
        record::encode(STAGED, &self.0)
    }

    /// Reads that form.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        record::decode(STAGED, bytes).map(Self)
    }

    /// The number of rows.
    pub fn num_rows(&self) -> u64 {
        let files = self.0.list.iter().flat_map(|list| &list.files);
        files.map(|file| file.rows).fold(0, u64::saturating_add)
    }

    pub(crate) fn files(&self) -> Result<Vec<DataFile>> {
        self.0.list.as_ref().map_or(Ok(Vec::new()), proto::List::data_files)
    }

    /// For rows whose own dictionaries don't tell which categories they bring.
    pub(crate) fn with_categories(mut self, categories: &CategoryOrders) -> Self {
        let null_columns = self.0.observed.unwrap_or_default().null_columns;
        self.0.observed = observed(null_columns, categories);
        self
    }

    /// Widens their table for them. Returns whether it had to.
    pub(crate) fn admit(&self, catalog: &Catalog, manifest: &mut proto::Manifest) -> Result<bool> {
        let proto::Staged { table, schema, observed, store_id, partition_by, .. } = &self.0;
        if *store_id != manifest.store_id {
            return Err(Error::invalid("the files were staged in another store"));
        }
        let contents = Contents::new(catalog.schemas.decode(schema)?, observed.as_ref());
        check_same(manifest.partition_by(table), partition_by).map_err(|it| it.in_table(table))?;
        manifest.admit(catalog, table, &contents)
    }

    fn job_token(&self, job: Option<&str>) -> Option<Bytes> {
        let table = &self.0.table;
        Some(token_of("token", &format!("{} {table} {}", table.len(), job?)))
    }
}

pub(super) fn file_token(file: &DataFile) -> Bytes {
    token_of("file", &file.entry.name)
}

fn staged_too_long_ago() -> Error {
    let message = "the files were staged before what a vacuum has retained; unless an earlier try \
                   committed them, stage them again";
    Error::new(ErrorKind::Vacuumed, message)
}

pub fn stage(catalog: &Catalog, table: &str, rows: &mut Intake) -> Result<StagedFiles> {
    stage_for(catalog, &*catalog.versions.latest()?, table, rows, |_| Ok(()))
}

/// For the table as `manifest` has it. `check` can refuse a partition.
pub fn stage_for(
    catalog: &Catalog,
    manifest: &proto::Manifest,
    table: &str,
    rows: &mut Intake,
    check: impl Fn(&[Point]) -> Result<()>,
) -> Result<StagedFiles> {
    // The rows may go on to replace all others, so only a commit holds them to their categories.
    let check_fit = |contents: Contents| {
        let contents = Contents { categories: CategoryOrders::default(), ..contents };
        widened(catalog, manifest, table, &contents)
    };
    check_fit(rows.first_contents()?)?;
    let partition_by = manifest.partition_by(table).to_vec();
    let files = stage_partitions(catalog, &partition_by, manifest.index(table), rows, check)?;
    let contents = rows.contents();
    check_fit(contents.clone())?;
    Ok(StagedFiles(proto::Staged {
        table: table.into(),
        schema: Schemas::encode(&contents.schema)?,
        observed: contents.observed(),
        list: Some(proto::List::of(files)),
        store_id: manifest.store_id.clone(),
        partition_by,
    }))
}

/// Returns a version that has the rows.
pub fn commit_staged(
    catalog: &Catalog,
    memtable: &Memtable,
    staged: &[StagedFiles],
    job: Option<&str>,
) -> Result<u64> {
    let files = staged.iter().map(StagedFiles::files).collect::<Result<Vec<_>>>()?;
    let jobs = staged.iter().filter_map(|staged| staged.job_token(job));
    let tokens: Tokens = files.iter().flatten().map(file_token).chain(jobs).collect();
    let operation = adding_files(files.iter().flatten().count());
    let mut is_checked = false;
    let committed = catalog.versions.commit(&operation, |manifest| {
        let unused = unused_tokens(catalog, manifest, tokens.clone())?;
        let mut taken = Tokens::new();
        let mut by_table = BTreeMap::<_, Vec<DataFile>>::new();
        let mut is_widened = false;
        for (staged, files) in staged.iter().zip(&files) {
            let job = staged.job_token(job);
            if job.as_ref().is_none_or(|job| unused.contains(job)) {
                is_widened |= staged.admit(catalog, manifest)?;
                let is_new = |file: &&DataFile| {
                    unused.contains(&file_token(file)) && taken.insert(file_token(file))
                };
                let new = files.iter().filter(is_new).cloned();
                by_table.entry(&staged.0.table).or_default().extend(new);
                taken.extend(job);
            }
        }
        if by_table.values().flatten().any(|file| file.is_staged_before(manifest.floor)) {
            return Err(staged_too_long_ago());
        }
        // Only once, or a large commit might never win its race with others.
        if !is_checked {
            by_table.values().try_for_each(|files| catalog.check_staged(files))?;
            is_checked = true;
        }
        for (name, files) in by_table {
            let base = manifest.base();
            let table = manifest.table_mut(name)?;
            catalog.append(base, table, table.named_as_now(files))?;
        }
        // A writer with only large appends would otherwise leave ever more fences to read through.
        memtable.lock().advance_log_start(manifest);
        let is_changed = is_widened || !taken.is_empty();
        add_tokens(catalog, manifest, taken).map(|()| is_changed)
    });
    committed.map(|manifest| manifest.version).map_err(Error::in_doubt)
}
