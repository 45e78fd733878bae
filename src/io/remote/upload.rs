//! Writes an object in parts of equal size, a few at a time.

use std::collections::VecDeque;
use std::hash::Hasher;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use futures::future::BoxFuture;
use object_store::{MultipartUpload, ObjectStore, ObjectStoreExt, PutPayload};
use twox_hash::XxHash3_64;

use super::{Object, runtime, spawn};
use crate::pool::Caller;
use crate::{Error, ErrorKind, Result};

const PARTS_IN_FLIGHT: usize = 3;
/// How long dropping a blocking writer waits for the abort, so that it gets out before the process ends.
const ABORT_WAIT: Duration = Duration::from_secs(10);
const INTERRUPTED_ABORT_WAIT: Duration = Duration::from_millis(500);

/// Aborted if it is dropped before its commit.
pub struct Upload {
    object: Object,
    caller: Caller,
    /// The next part so far.
    part: Vec<Bytes>,
    part_len: usize,
    /// Begun with the first whole part. A smaller object takes a single request.
    multipart: Option<Box<dyn MultipartUpload>>,
    in_flight: VecDeque<BoxFuture<'static, Result<()>>>,
    sent_len: u64,
    sent_hash: XxHash3_64,
}

impl Upload {
    pub fn new(object: Object, caller: Caller) -> Self {
        Self {
            object,
            caller,
            part: Vec::new(),
            part_len: 0,
            multipart: None,
            in_flight: VecDeque::new(),
            sent_len: 0,
            sent_hash: XxHash3_64::new(),
        }
    }

    pub async fn put(&mut self, parts: Vec<Bytes>, commit: bool) -> Result<()> {
        let part_bytes = self.object.options.part_bytes;
        for mut bytes in parts {
            self.sent_len += bytes.len() as u64;
            self.sent_hash.write(&bytes);
            while !bytes.is_empty() {
                if self.part_len == part_bytes {
                    self.send_part().await?;
                }
                let len = bytes.len().min(part_bytes - self.part_len);
                self.part.push(bytes.split_to(len));
                self.part_len += len;
            }
        }
        if commit { self.commit().await } else { Ok(()) }
    }

    fn take_part(&mut self) -> PutPayload {
        self.part_len = 0;
        self.part.drain(..).collect()
    }

    async fn wait_for(&mut self, most_in_flight: usize) -> Result<()> {
        while self.in_flight.len() > most_in_flight
            && let Some(oldest) = self.in_flight.pop_front()
        {
            oldest.await?;
        }
        Ok(())
    }

    async fn send_part(&mut self) -> Result<()> {
        self.wait_for(PARTS_IN_FLIGHT - 1).await?;
        let payload = self.take_part();
        let multipart = match &mut self.multipart {
            Some(multipart) => multipart,
            empty => {
                let begun = self
                    .object
                    .start(|store, path| async move { store.put_multipart(&path).await });
                empty.insert(begun.await?)
            }
        };
        let sending = multipart.put_part(payload);
        self.in_flight.push_back(self.object.start(|_, _| sending));
        Ok(())
    }

    async fn commit(&mut self) -> Result<()> {
        if self.multipart.is_some() {
            self.send_part().await?;
            self.wait_for(0).await?;
        }
        let result = match self.multipart.take() {
            Some(multipart) => spawn(complete(self.object.clone(), multipart)).await,
            None => {
                let whole = self.take_part();
                let put = |store: Arc<dyn ObjectStore>, path| async move {
                    store.put(&path, whole).await.map(drop)
                };
                self.object.start(put).await
            }
        };
        match result {
            // The store may have done the work and lost its reply. A repeated completion then fails.
            Err(error) if !is_refusal(&error) && self.is_in_place().await => Ok(()),
            result => result,
        }
    }

    /// Whether the object can be seen to have the bytes of this upload.
    async fn is_in_place(&mut self) -> bool {
        let sent_len = self.sent_len;
        let sent_hash = self.sent_hash.finish();
        let compare = |store: Arc<dyn ObjectStore>, path| async move {
            let found = store.get(&path).await?;
            if found.meta.size != sent_len {
                return Ok(false);
            }
            let mut hash = XxHash3_64::new();
            let mut body = found.into_stream();
            while let Some(frame) = body.try_next().await? {
                hash.write(&frame);
            }
            Ok(hash.finish() == sent_hash)
        };
        self.object.start(compare).await.unwrap_or(false)
    }
}

async fn complete(object: Object, mut multipart: Box<dyn MultipartUpload>) -> Result<()> {
    let result = object.request(multipart.complete()).await;
    if result.is_err() {
        _ = object.request(multipart.abort()).await;
    }
    result.map(drop)
}

fn is_refusal(error: &Error) -> bool {
    error.kind() == ErrorKind::Io(io::ErrorKind::PermissionDenied)
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.in_flight.clear();
        let Some(mut multipart) = self.multipart.take() else { return };
        let Ok(runtime) = runtime() else { return };
        let (done, waiter) = std::sync::mpsc::channel();
        let object = self.object.clone();
        runtime.spawn(async move { done.send(object.request(multipart.abort()).await) });
        if self.caller == Caller::Blocking {
            let is_interrupted = crate::check_interrupt().is_err();
            _ = waiter.recv_timeout(if is_interrupted {
                INTERRUPTED_ABORT_WAIT
            } else {
                ABORT_WAIT
            });
        }
    }
}
