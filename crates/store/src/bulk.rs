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

    fn has_token(&self, manifest: &proto::Manifest, token: &Bytes) -> Result<bool> {
        let lists = self.lists(manifest.version - 1, &manifest.token_lists)?;
        Ok(manifest.tokens.contains(token) || lists.iter().any(|list| list.tokens.contains(token)))
    }

    fn add_token(&self, manifest: &mut proto::Manifest, token: Bytes) -> Result<()> {
        if manifest.tokens.len() >= MOST_RECENT_TOKENS {
            let list =
                proto::List { tokens: std::mem::take(&mut manifest.tokens), ..Default::default() };
            manifest.token_lists.push(self.write_list(manifest.version - 1, list)?);
        }
        manifest.tokens.push(token);
        Ok(())
    }
}

impl Core {
    pub fn stage(&self, table: &str, schema: &SchemaRef, batches: Batches) -> Result<StagedFiles> {
        self.catalog.widened(&*self.catalog.versions.latest()?, table, schema)?;
        let (bare, mut batches) =
            (Arc::new(Schema::new(schema.fields().clone())), batches.peekable());
        let mut files = Vec::new();
        if batches.peek().is_some() {
            let options = self.options.writing().memory_budget(self.options.memory_budget / 2);
            files.push(self.catalog.stage(bare, options, &mut batches)?);
        }
        files.retain(|file| file.entry.rows > 0);
        let (schema, list) = (Schemas::encode(schema)?, Some(proto::List::of(files)));
        Ok(StagedFiles(proto::Staged { table: table.into(), schema, list }))
    }

    /// Returns a version that has the rows.
    pub fn commit_staged(&self, staged: &[StagedFiles], token: Option<&str>) -> Result<u64> {
        let (mut by_table, mut names) =
            (BTreeMap::<&String, Vec<DataFile>>::new(), BTreeSet::new());
        for StagedFiles(proto::Staged { table, list, .. }) in staged {
            let files = list.as_ref().map_or(Ok(Vec::new()), proto::List::data_files)?;
            let new = files.into_iter().filter(|file| names.insert(file.entry.name.clone()));
            by_table.entry(table).or_default().extend(new);
        }
        let identity = match token {
            Some(token) => format!("token {token}"),
            None if names.is_empty() => self.catalog.storage.fresh_name(0)?,
            None => Vec::from_iter(names).join(" "),
        };
        let token = Bytes::from(XxHash3_128::oneshot(identity.as_bytes()).to_le_bytes().to_vec());
        let (catalog, count) = (&self.catalog, by_table.values().flatten().count());
        let committed = catalog.versions.commit(&format!("add {count} staged files"), |manifest| {
            if catalog.has_token(manifest, &token)? {
                return Ok(false);
            }
            if by_table.values().flatten().any(|file| file.is_staged_before(manifest.floor)) {
                let message = "the files were staged before what a vacuum has retained; unless an \
                               earlier try committed them, stage them again";
                return Err(Error::new(ErrorKind::Vacuumed, message));
            }
            for StagedFiles(proto::Staged { table, schema, .. }) in staged {
                if let Some(wide) =
                    catalog.widened(manifest, table, &catalog.schemas.decode(schema)?)?
                {
                    manifest.tables.entry(table.clone()).or_default().schema =
                        Schemas::encode(&wide)?;
                }
            }
            for (&name, files) in &by_table {
                let table = manifest.tables.entry(name.clone()).or_default();
                catalog.append(manifest.version - 1, table, files.clone())?;
            }
            catalog.add_token(manifest, token.clone()).map(|()| true)
        });
        committed.map(|manifest| manifest.version)
    }
}
