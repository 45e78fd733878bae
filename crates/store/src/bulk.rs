//! Bulk writes: any process stages files, and one commits them once, beside the streaming writer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use bytes::Bytes;
use twox_hash::XxHash3_128;

use crate::files::{Catalog, DataFile};
use crate::ingest::Core;
use crate::record::{self, proto};
use crate::rows::{Schemas, check_schema, union};
use crate::storage::Batches;
use crate::{Error, ErrorKind, Result};

/// The most tokens that are in the manifest itself.
const MOST_RECENT_TOKENS: usize = if cfg!(test) { 2 } else { 256 };
const STAGED: &str = "staged files";

/// Rows that [`Store::stage`](crate::Store::stage) has written, and that no table has yet.
#[derive(Clone, Debug)]
#[must_use = "the rows are lost unless they are committed"]
pub struct StagedFiles(proto::Staged);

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
}

impl Catalog {
    /// The schema that a table needs for rows of `schema`, unless it has that already.
    pub fn widened(
        &self,
        manifest: &proto::Manifest,
        table: &str,
        schema: &SchemaRef,
    ) -> Result<Option<SchemaRef>> {
        if table.is_empty() {
            return Err(Error::invalid("a table needs a name"));
        }
        let widen = || {
            check_schema(schema)?;
            let Some(stored) = manifest.tables.get(table) else { return Ok(Some(schema.clone())) };
            let old = self.schemas.decode(&stored.schema)?;
            union(&old, schema).map(|new| (new != *old).then(|| Arc::new(new)))
        };
        widen().map_err(|error| error.within(format!("table {table:?}")))
    }

    /// Those of `wanted` that no commit of the version before `manifest` has used.
    fn unused_tokens(
        &self,
        manifest: &proto::Manifest,
        mut wanted: BTreeSet<Bytes>,
    ) -> Result<BTreeSet<Bytes>> {
        let lists = self.lists(manifest.version - 1, &manifest.token_lists)?;
        for used in lists.iter().flat_map(|list| &list.tokens).chain(&manifest.tokens) {
            wanted.remove(used);
        }
        Ok(wanted)
    }

    fn add_tokens(&self, manifest: &mut proto::Manifest, tokens: BTreeSet<Bytes>) -> Result<()> {
        if manifest.tokens.len() >= MOST_RECENT_TOKENS {
            let list =
                proto::List { tokens: std::mem::take(&mut manifest.tokens), ..Default::default() };
            manifest.token_lists.push(self.write_list(manifest.version - 1, list)?);
        }
        manifest.tokens.extend(tokens);
        Ok(())
    }
}

fn token_of(kind: &str, name: &str) -> Bytes {
    XxHash3_128::oneshot(format!("{kind} {name}").as_bytes()).to_le_bytes().to_vec().into()
}

impl Core {
    pub fn stage(&self, table: &str, schema: &SchemaRef, batches: Batches) -> Result<StagedFiles> {
        let manifest = self.catalog.versions.latest()?;
        self.catalog.widened(&manifest, table, schema)?;
        let (bare, mut batches) =
            (Arc::new(Schema::new(schema.fields().clone())), batches.peekable());
        let mut files = Vec::new();
        if batches.peek().is_some() {
            let options = self.options.bulk_writing();
            files.push(self.catalog.stage(bare, options, &mut batches)?);
        }
        files.retain(|file| file.entry.rows > 0);
        let (schema, list) = (Schemas::encode(schema)?, Some(proto::List::of(files)));
        Ok(StagedFiles(proto::Staged {
            table: table.into(),
            schema,
            list,
            store_id: manifest.store_id.clone(),
        }))
    }

    /// Returns a version that has the rows.
    pub fn commit_staged(&self, staged: &[StagedFiles], token: Option<&str>) -> Result<u64> {
        let (catalog, mut files) = (&self.catalog, Vec::new());
        for StagedFiles(proto::Staged { table, list, store_id, .. }) in staged {
            if *store_id != catalog.versions.known().store_id {
                return Err(Error::invalid("the files were staged in another store"));
            }
            let own = list.as_ref().map_or(Ok(Vec::new()), proto::List::data_files)?;
            files.extend(
                own.into_iter().map(|file| (token_of("file", &file.entry.name), table, file)),
            );
        }
        let job =
            |table: &str| Some(token_of("token", &format!("{} {table} {}", table.len(), token?)));
        let jobs = staged.iter().filter_map(|staged| job(&staged.0.table));
        let tokens: BTreeSet<Bytes> = files.iter().map(|file| file.0.clone()).chain(jobs).collect();
        let committed = catalog.versions.commit(&format!("add {} staged files", files.len()), |manifest| {
            let mut unused = catalog.unused_tokens(manifest, tokens.clone())?;
            let is_done = |table: &&String| job(table).is_some_and(|job| !unused.contains(&job));
            let done: BTreeSet<&String> = staged.iter().map(|staged| &staged.0.table).filter(is_done).collect();
            files.iter().filter(|file| done.contains(file.1)).for_each(|file| _ = unused.remove(&file.0));
            let mut is_changed = !unused.is_empty();
            for StagedFiles(proto::Staged { table, schema, .. }) in staged.iter().filter(|staged| !done.contains(&staged.0.table)) {
                if let Some(wide) = catalog.widened(manifest, table, &catalog.schemas.decode(schema)?)? {
                    manifest.tables.entry(table.clone()).or_default().schema = Schemas::encode(&wide)?;
                    is_changed = true;
                }
            }
            let (mut by_table, mut new) = (BTreeMap::<&String, Vec<DataFile>>::new(), unused.clone());
            for (_, table, file) in files.iter().filter(|file| new.remove(&file.0)) {
                if file.is_staged_before(manifest.floor) {
                    let message = "the files were staged before what a vacuum has retained; unless an \
                                   earlier try committed them, stage them again";
                    return Err(Error::new(ErrorKind::Vacuumed, message));
                }
                by_table.entry(table).or_default().push(file.clone());
            }
            for (name, files) in by_table {
                let table = manifest.tables.entry(name.clone()).or_default();
                catalog.append(manifest.version - 1, table, files)?;
            }
            // A writer with only large appends would otherwise leave ever more fences to read through.
            self.advance_log(manifest);
            catalog.add_tokens(manifest, unused).map(|()| is_changed)
        });
        committed.map(|manifest| manifest.version).map_err(|error| match error.kind() {
            ErrorKind::Io(_) => error.within("the rows may or may not be stored"),
            _ => error,
        })
    }
}
