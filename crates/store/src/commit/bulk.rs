//! Bulk writes: any process stages files, and one commits them once.

use std::collections::BTreeMap;

use bifolio::schema::CategoryOrders;
use bytes::Bytes;

use super::tokens::{Tokens, token_of};
use crate::files::DataFile;
use crate::ingest::Core;
use crate::partition::Point;
use crate::record::{self, proto};
use crate::rows::{Contents, Intake, Schemas};
use crate::{Error, ErrorKind, Result};

const STAGED: &str = "staged files";

/// Rows that [`Store::stage`](crate::Store::stage) has written, and that no table has yet.
#[derive(Clone, Debug)]
#[must_use = "the rows are lost unless they are committed"]
pub struct StagedFiles(pub(super) proto::Staged);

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
        self.0.list.iter().flat_map(|list| &list.files).map(|file| file.rows).sum()
    }

    pub(super) fn files(&self) -> Result<Vec<DataFile>> {
        self.0.list.as_ref().map_or(Ok(Vec::new()), proto::List::data_files)
    }

    fn job_token(&self, job: Option<&str>) -> Option<Bytes> {
        let table = &self.0.table;
        Some(token_of("token", &format!("{} {table} {}", table.len(), job?)))
    }
}

pub(super) fn file_token(file: &DataFile) -> Bytes {
    token_of("file", &file.entry.name)
}

pub(super) fn staged_too_long_ago() -> Error {
    let message = "the files were staged before what a vacuum has retained; unless an earlier try \
                   committed them, stage them again";
    Error::new(ErrorKind::Vacuumed, message)
}

/// Says what a failure of the storage during a commit means.
pub(super) fn in_doubt(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Io(_) => error.within("the rows may or may not be stored"),
        _ => error,
    }
}

impl Core {
    /// `check` can refuse a partition.
    pub fn stage(
        &self,
        table: &str,
        rows: &mut Intake,
        check: impl Fn(&[Point]) -> Result<()>,
    ) -> Result<StagedFiles> {
        let manifest = self.catalog.versions.latest()?;
        // The rows may go on to replace all others, so only a commit holds them to their categories.
        let check_fit = |contents: Contents| {
            let contents = Contents { categories: CategoryOrders::default(), ..contents };
            self.catalog.widened(&manifest, table, &contents)
        };
        check_fit(rows.first_contents()?)?;
        let partition_by = manifest.partition_by(table).to_vec();
        let files = self.stage_partitions(&partition_by, rows, check)?;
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
    pub fn commit_staged(&self, staged: &[StagedFiles], job: Option<&str>) -> Result<u64> {
        let versions = &self.catalog.versions;
        let files = staged.iter().map(StagedFiles::files).collect::<Result<Vec<_>>>()?;
        let jobs = staged.iter().filter_map(|staged| staged.job_token(job));
        let tokens: Tokens = files.iter().flatten().map(file_token).chain(jobs).collect();
        let operation = format!("add {} staged files", files.iter().flatten().count());
        let mut is_checked = false;
        let committed = versions.commit(&operation, |manifest| {
            let unused = self.catalog.unused_tokens(manifest, tokens.clone())?;
            let (mut taken, mut by_table) = (Tokens::new(), BTreeMap::<_, Vec<DataFile>>::new());
            let mut is_widened = false;
            for (staged, files) in staged.iter().zip(&files) {
                let job = staged.job_token(job);
                if job.as_ref().is_none_or(|job| unused.contains(job)) {
                    is_widened |= self.admit_staged(manifest, &staged.0)?;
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
                by_table.values().try_for_each(|files| self.catalog.check_staged(files))?;
                is_checked = true;
            }
            for (name, files) in by_table {
                self.catalog.append(manifest.version - 1, manifest.table_mut(name)?, files)?;
            }
            // A writer with only large appends would otherwise leave ever more fences to read through.
            self.advance_log(manifest);
            let is_changed = is_widened || !taken.is_empty();
            self.catalog.add_tokens(manifest, taken).map(|()| is_changed)
        });
        committed.map(|manifest| manifest.version).map_err(in_doubt)
    }

    pub(super) fn admit_staged(
        &self,
        manifest: &mut proto::Manifest,
        staged: &proto::Staged,
    ) -> Result<bool> {
        if staged.store_id != manifest.store_id {
            return Err(Error::invalid("the files were staged in another store"));
        }
        let schema = self.catalog.schemas.decode(&staged.schema)?;
        let contents = Contents::new(schema, staged.observed.as_ref());
        self.catalog.admit(manifest, &staged.table, &contents, &staged.partition_by)
    }
}
