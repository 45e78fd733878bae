//! The files that a dataset has open. They share one budget, however many they are.

use std::sync::{Arc, Mutex};

use arrow_schema::SchemaRef;
use foldhash::HashSet;
use futures::{StreamExt, TryStreamExt, stream};

use super::shard::{Shard, ShardSummary};
use crate::io::{Counters, replaced};
use crate::pool::{Caller, JobQueue, OwnedQueue, lock};
use crate::process::PerProcess;
use crate::read::{Cache, Caches, Key};
use crate::{Error, FileReader, ReaderOptions, Result};

/// The shards that one call opens or reads at once. Requests to an object store mostly wait.
pub const SHARDS_AT_ONCE: usize = 32;

pub struct OpenFiles {
    pub options: ReaderOptions,
    pub counters: Arc<Counters>,
    readers: Cache,
    caches: Caches,
    /// Shards mostly have the same, and then share it.
    schemas: PerProcess<Mutex<HashSet<SchemaRef>>>,
}

impl OpenFiles {
    pub fn new(options: ReaderOptions) -> Self {
        Self {
            counters: Arc::default(),
            readers: Cache::new(options.budget.open_files()),
            caches: Caches::new(options.budget),
            schemas: PerProcess::new(),
            options,
        }
    }

    /// The open file of a shard, whose summary is known from then on.
    pub async fn open(&self, shard: &Shard, jobs: &Arc<JobQueue>) -> Result<Arc<FileReader>> {
        let cache = self.readers.for_file(shard.id());
        if let Some(reader) = cache.get([Key::File].into_iter()).pop().flatten() {
            return Ok(reader);
        }
        // Boxed, so that a lookup in open files doesn't move all that opening one needs.
        let reader = Box::pin(self.open_anew(shard, jobs)).await;
        let reader = Arc::new(reader.map_err(|error| error.in_shard(shard.id()))?);
        cache.insert(Key::File, reader.clone(), reader.memory_size());
        Ok(reader)
    }

    /// Like [`open`](Self::open), but fails for a file that has been deleted, whether or not it is held open.
    pub async fn open_if_there(
        &self,
        shard: &Shard,
        jobs: &Arc<JobQueue>,
    ) -> Result<Arc<FileReader>> {
        if shard.location().as_path().is_some_and(|path| !path.exists()) {
            Box::pin(self.open_anew(shard, jobs))
                .await
                .map_err(|error| error.in_shard(shard.id()))?;
        }
        self.open(shard, jobs).await
    }

    async fn open_anew(&self, shard: &Shard, jobs: &Arc<JobQueue>) -> Result<FileReader> {
        let location = shard.location();
        let options = ReaderOptions { name: None, ..self.options.clone() };
        let caches = self.caches.for_file(shard.id());
        let reader =
            FileReader::open_shared(location.clone(), options, caches, self.counters.clone())
                .await?;
        if shard.summary().is_none() {
            let (schema, statistics) = reader.describe_on(jobs).await?;
            let checksum = Some(reader.checksum());
            let summary = ShardSummary::new(
                self.shared(schema),
                reader.num_rows(),
                reader.size(),
                statistics,
                checksum,
            );
            _ = shard.file.summary.set(Box::new(summary));
        }
        let known = shard.known_summary()?;
        let is_same = match known.checksum {
            _ if reader.num_rows() != known.rows || reader.size() != known.size => false,
            Some(checksum) => reader.checksum() == checksum,
            None => reader.describe_on(jobs).await?.1 == known.statistics,
        };
        match (is_same, &shard.file.origin) {
            (true, _) => Ok(reader),
            (false, Some(_)) => Err(Error::from(replaced()).within(location)),
            (false, None) => {
                Err(Error::corrupt(format!("{location} is not the file that was written there")))
            }
        }
    }

    fn shared(&self, schema: SchemaRef) -> SchemaRef {
        let mut schemas = lock(self.schemas.get(Mutex::default));
        schemas.get(&schema).cloned().unwrap_or_else(|| {
            schemas.insert(schema.clone());
            schema
        })
    }

    /// Opens those of the shards that have no summary yet, side by side.
    pub fn summarize<'a>(
        self: &Arc<Self>,
        shards: impl Iterator<Item = &'a Shard>,
        threads: Option<usize>,
    ) -> Result<()> {
        let mut unknown = shards.filter(|shard| shard.summary().is_none()).peekable();
        if unknown.peek().is_none() {
            return Ok(());
        }
        let OwnedQueue(jobs) = &OwnedQueue(Arc::new(JobQueue::new(threads, Caller::Blocking)));
        let open = |shard: &Shard| {
            let files = self.clone();
            let shard = shard.clone();
            let own_jobs = jobs.clone();
            jobs.spawn(async move { files.open(&shard, &own_jobs).await.map(drop) })
        };
        jobs.block_on(stream::iter(unknown).map(open).buffered(SHARDS_AT_ONCE).try_collect())
    }
}
