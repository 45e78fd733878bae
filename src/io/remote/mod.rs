//! Objects in stores, by the `object_store` crate.

#[cfg(feature = "_client")]
mod client;
mod download;
mod options;
mod range_ignored;
mod secrets;
mod stall;
mod upload;
#[cfg(feature = "_client")]
mod url;

use std::io;
use std::panic::catch_unwind;
use std::sync::{Arc, Mutex};

pub use download::{Access, Download};
use futures::FutureExt;
use futures::future::BoxFuture;
use object_store::ObjectStore;
use object_store::path::{Path, PathPart};
pub use options::RemoteOptions;
use tokio::runtime::{Builder, Handle, Runtime};
pub use upload::Upload;

use self::secrets::Secrets;
use self::stall::Stalled;
use crate::pool::{cores, lock};
use crate::process::PerProcess;
use crate::{Error, Result};

#[derive(Clone)]
pub struct Object {
    store: Store,
    path: Path,
    pub name: String,
    pub options: RemoteOptions,
    secrets: Arc<Secrets>,
}

#[derive(Clone)]
enum Store {
    /// A caller's, of which nothing is known.
    Given(Arc<dyn ObjectStore>),
    /// One that was made for a URL. It retries by itself, and notices its own stalls.
    #[cfg(feature = "_client")]
    Own(Arc<client::Client>),
}

impl Object {
    pub fn new(store: Arc<dyn ObjectStore>, path: Path) -> Self {
        Self {
            store: Store::Given(store),
            name: path.to_string(),
            path,
            options: RemoteOptions::default(),
            secrets: Arc::default(),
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

    /// The prefix that it lies under, and its name there. An object on a web server has none.
    pub fn parent(&self) -> Option<(Self, String)> {
        let last = self.path.filename()?.to_owned();
        let name = self.name.trim_end_matches('/').strip_suffix(&last)?.trim_end_matches('/');
        let path = self.path.parts().take(self.path.parts().count() - 1).collect();
        Some((Self { path, name: name.to_owned(), ..self.clone() }, last))
    }

    pub fn start<T, F>(
        &self,
        make: impl FnOnce(Arc<dyn ObjectStore>, Path) -> F,
    ) -> BoxFuture<'static, Result<T>>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let request = self.store().map(|store| make(store, self.path.clone()));
        let object = self.clone();
        spawn(async move { object.request(request?).await })
    }

    fn store(&self) -> Result<Arc<dyn ObjectStore>> {
        match &self.store {
            Store::Given(store) => Ok(store.clone()),
            #[cfg(feature = "_client")]
            Store::Own(client) => client.store().map_err(|error| self.failure(&error)),
        }
    }

    /// Waits for `request` for as long as it makes progress.
    async fn request<T>(
        &self,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T> {
        let timeout = self.options.timeout;
        let result = match &self.store {
            Store::Given(_) => stall::while_active(timeout, request).await?,
            #[cfg(feature = "_client")]
            Store::Own(_) => client::with_timeout(timeout, request).await,
        };
        result.map_err(|error| self.failure(&error))
    }

    fn failure(&self, error: &object_store::Error) -> Error {
        use object_store::Error::*;
        let kind = match error {
            Precondition { .. } => return replaced(),
            _ if Stalled::caused(error) => io::ErrorKind::TimedOut,
            NotFound { .. } => io::ErrorKind::NotFound,
            AlreadyExists { .. } => io::ErrorKind::AlreadyExists,
            PermissionDenied { .. } | Unauthenticated { .. } => io::ErrorKind::PermissionDenied,
            NotSupported { .. } | NotImplemented { .. } => io::ErrorKind::Unsupported,
            _ => io::ErrorKind::Other,
        };
        io::Error::new(kind, self.secrets.redacted(error)).into()
    }
}

fn replaced() -> Error {
    super::local::replaced().into()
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
        Err(error) => std::future::ready(Err(error)).boxed(),
    }
}

/// If its threads can't start, the next request tries again.
fn runtime() -> Result<Handle> {
    static RUNTIME: PerProcess<Mutex<Option<Runtime>>> = PerProcess::new();
    let mut running = lock(RUNTIME.get(Mutex::default));
    let runtime = match &mut *running {
        Some(runtime) => runtime,
        none => none.insert(start_runtime()?),
    };
    Ok(runtime.handle().clone())
}

fn start_runtime() -> io::Result<Runtime> {
    let build = || {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(cores().min(4)).thread_name("bifolio-io").enable_all().build()
    };
    // Tokio panics if the system refuses a thread.
    catch_unwind(build).map_err(|_| io::Error::other("the threads for requests can't start"))?
}
