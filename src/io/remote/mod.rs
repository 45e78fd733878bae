//! Objects in stores, by the `object_store` crate.

mod download;
mod upload;
mod url;

use std::io;
use std::sync::Arc;
use std::time::Duration;

pub use download::Download;
use futures::FutureExt;
use futures::future::BoxFuture;
use object_store::ObjectStore;
use object_store::path::{Path, PathPart};
use tokio::runtime::{Builder, Runtime};
pub use upload::Upload;

use crate::pool::cores;
use crate::process::PerProcess;
use crate::{Error, Result};

/// How requests to an object store are made. The defaults suit S3 and its like.
#[derive(Clone, Debug)]
#[must_use]
pub struct RemoteOptions {
    tail_bytes: u64,
    merge_gap: u64,
    request_bytes: u64,
    reads_in_flight: usize,
    part_bytes: usize,
    timeout: Duration,
}

impl Default for RemoteOptions {
    fn default() -> Self {
        Self {
            tail_bytes: 128 << 10,
            merge_gap: 128 << 10,
            request_bytes: 16 << 20,
            reads_in_flight: 64,
            part_bytes: 16 << 20,
            timeout: Duration::from_secs(120),
        }
    }
}

impl RemoteOptions {
    /// How much of a file's end opening reads, in the hope of getting all its metadata: 128 KiB.
    pub fn tail_bytes(self, bytes: usize) -> Self {
        Self { tail_bytes: bytes.max(crate::format::FOOTER_LEN) as u64, ..self }
    }

    /// The largest gap between two wanted ranges that is read rather than skipped: 128 KiB.
    pub fn merge_gap(self, bytes: usize) -> Self {
        Self { merge_gap: bytes as u64, ..self }
    }

    /// The size at which ranges stop being merged into one request: 16 MiB.
    pub fn request_bytes(self, bytes: usize) -> Self {
        Self { request_bytes: bytes as u64, ..self }
    }

    /// The most reads of one file that are under way at once: 64.
    pub fn reads_in_flight(self, reads: usize) -> Self {
        Self { reads_in_flight: reads.clamp(1, 1 << 16), ..self }
    }

    /// The size of an upload's parts: 16 MiB. S3 takes up to 10,000 parts of at least 5 MiB.
    pub fn part_bytes(self, bytes: usize) -> Self {
        Self { part_bytes: bytes.max(1), ..self }
    }

    /// How long one request may take, with the store's own retries: two minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

#[derive(Clone)]
pub struct Object {
    store: Arc<dyn ObjectStore>,
    path: Path,
    pub name: String,
    pub options: RemoteOptions,
    /// What no message may show.
    secrets: Arc<[String]>,
}

impl Object {
    pub fn new(store: Arc<dyn ObjectStore>, path: Path) -> Self {
        Self {
            store,
            name: path.to_string(),
            path,
            options: RemoteOptions::default(),
            secrets: [].into(),
        }
    }

    pub fn join(&self, name: &str) -> Self {
        // As in a URL, a name is the key itself, unless no key can have it.
        let parts =
            name.split('/').map(|part| PathPart::parse(part).unwrap_or_else(|_| part.into()));
        let path = self.path.parts().chain(parts).collect();
        Self {
            path,
            name: format!("{}/{}", self.name.trim_end_matches('/'), name.trim_start_matches('/')),
            ..self.clone()
        }
    }

    pub fn start<
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    >(
        &self,
        make: impl FnOnce(Arc<dyn ObjectStore>, Path) -> F,
    ) -> BoxFuture<'static, Result<T>> {
        let (object, request) = (self.clone(), make(self.store.clone(), self.path.clone()));
        spawn(async move { object.request(request).await })
    }

    /// Makes one request, within the time allowed.
    async fn request<T>(
        &self,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T> {
        use object_store::Error::*;
        let Ok(result) = tokio::time::timeout(self.options.timeout, request).await else {
            let message = format!("the request timed out after {:?}", self.options.timeout);
            return Err(io::Error::new(io::ErrorKind::TimedOut, message).into());
        };
        result.map_err(|error| {
            let kind = match error {
                Precondition { .. } => return replaced(),
                NotFound { .. } => io::ErrorKind::NotFound,
                AlreadyExists { .. } => io::ErrorKind::AlreadyExists,
                PermissionDenied { .. } | Unauthenticated { .. } => io::ErrorKind::PermissionDenied,
                NotSupported { .. } | NotImplemented { .. } => io::ErrorKind::Unsupported,
                _ => io::ErrorKind::Other,
            };
            io::Error::new(kind, url::redacted(&error, &self.secrets)).into()
        })
    }
}

fn replaced() -> Error {
    io::Error::new(io::ErrorKind::StaleNetworkFileHandle, "the file was replaced while it was open")
        .into()
}

/// Starts `work` on the network's runtime, so that callers need none. Dropping the result cancels it.
fn spawn<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> BoxFuture<'static, Result<T>> {
    match runtime() {
        Ok(runtime) => {
            let (work, result) = work.remote_handle();
            runtime.spawn(work);
            result.boxed()
        }
        Err(error) => std::future::ready(Err(error.clone())).boxed(),
    }
}

fn runtime() -> &'static Result<Runtime> {
    static RUNTIME: PerProcess<Result<Runtime>> = PerProcess::new();
    RUNTIME.get(|| {
        let mut builder = Builder::new_multi_thread();
        Ok(builder.worker_threads(cores().min(4)).thread_name("bifolio-io").enable_all().build()?)
    })
}
