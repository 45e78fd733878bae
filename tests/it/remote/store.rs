//! An in-memory object store that records its requests, and can be slow or faulty.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use bifolio::{Location, RemoteOptions};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::*;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Hang,
    ServerError,
    ShortRead,
}

#[derive(Debug, Default)]
pub struct Log {
    /// The bytes of each read.
    pub reads: Vec<u64>,
    /// The longest chain of reads in which each began after the one before had ended.
    pub round_trips: usize,
    pub parts: Vec<usize>,
    pub most_in_flight: usize,
    pub aborts: usize,
    in_flight: usize,
    /// What happens to the next requests.
    pub faults: VecDeque<Option<Fault>>,
    pub delay: Duration,
    pub refuses_suffixes: bool,
}

#[derive(Clone, Debug, Default)]
pub struct TestStore {
    inner: Arc<InMemory>,
    log: Arc<Mutex<Log>>,
}

impl TestStore {
    pub fn holding(bytes: Vec<u8>) -> Self {
        let store = Self::default();
        store.replace(bytes);
        store
    }

    pub fn replace(&self, bytes: Vec<u8>) {
        self.inner.put(&"file.bfo".into(), bytes.into()).now_or_never().unwrap().unwrap();
    }

    pub fn content(&self) -> Option<Vec<u8>> {
        let result = self.inner.get(&"file.bfo".into()).now_or_never().unwrap().ok()?;
        Some(result.bytes().now_or_never().unwrap().unwrap().into())
    }

    pub fn location(&self, options: RemoteOptions) -> Location {
        Location::in_store(Arc::new(self.clone()), "file.bfo".into()).remote_options(options)
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap()
    }

    /// Takes as long as a request does, and fails if it is to. Returns whether to cut the reply short.
    async fn request(&self) -> Result<bool> {
        let (delay, fault, before) = {
            let mut log = self.log();
            log.in_flight += 1;
            log.most_in_flight = log.most_in_flight.max(log.in_flight);
            (log.delay, log.faults.pop_front().flatten(), log.round_trips)
        };
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        {
            let mut log = self.log();
            (log.round_trips, log.in_flight) = (log.round_trips.max(before + 1), log.in_flight - 1);
        }
        match fault {
            Some(Fault::Hang) => std::future::pending().await,
            Some(Fault::ServerError) => {
                Err(Error::Generic { store: "test", source: "503 Slow Down".into() })
            }
            fault => Ok(fault.is_some()),
        }
    }
}

impl std::fmt::Display for TestStore {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("TestStore")
    }
}

#[async_trait]
impl ObjectStore for TestStore {
    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        if self.log().refuses_suffixes && matches!(options.range, Some(GetRange::Suffix(_))) {
            return Err(Error::NotSupported { source: "no suffix ranges".into() });
        }
        let is_short = self.request().await?;
        let result = self.inner.get_opts(path, options).await?;
        self.log().reads.push(result.range.end - result.range.start);
        let (meta, range) = (result.meta.clone(), result.range.clone());
        let body = result
            .into_stream()
            .map(move |part| part.map(|part| part.slice(usize::from(is_short)..)));
        let payload = GetResultPayload::Stream(body.boxed());
        Ok(GetResult {
            payload,
            meta,
            range,
            attributes: Attributes::new(),
            extensions: Extensions::new(),
        })
    }

    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        self.request().await?;
        self.inner.put_opts(path, payload, options).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.request().await?;
        Ok(Box::new(TestUpload(self.clone(), self.inner.put_multipart_opts(path, options).await?)))
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.inner.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.inner.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.inner.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.inner.copy_opts(from, to, options).await
    }
}

#[derive(Debug)]
struct TestUpload(TestStore, Box<dyn MultipartUpload>);

#[async_trait]
impl MultipartUpload for TestUpload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        self.0.log().parts.push(data.content_length());
        let (store, part) = (self.0.clone(), self.1.put_part(data));
        async move { store.request().await.and(part.await) }.boxed()
    }

    async fn complete(&mut self) -> Result<PutResult> {
        self.0.request().await?;
        self.1.complete().await
    }

    async fn abort(&mut self) -> Result<()> {
        self.0.log().aborts += 1;
        self.1.abort().await
    }
}
