//! Writes an object in parts of equal size, a few at a time.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use object_store::{MultipartUpload, ObjectStoreExt, PutPayload};

use super::{Object, runtime, spawn};
use crate::Result;
use crate::pool::Caller;

const PARTS_IN_FLIGHT: usize = 3;
/// How long dropping a blocking writer waits for the abort, so that it gets out before the process ends.
const ABORT_WAIT: Duration = Duration::from_secs(10);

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
        }
    }

    pub async fn put(&mut self, parts: Vec<Bytes>, commit: bool) -> Result<()> {
        let part_bytes = self.object.options.part_bytes;
        for mut bytes in parts {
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
        let (payload, object) = (self.take_part(), self.object.clone());
        let multipart = match &mut self.multipart {
            Some(multipart) => multipart,
            empty => {
                let object = object.clone();
                empty.insert(spawn(async move { object.request(object.store.put_multipart(&object.path)).await }).await?)
            }
        };
        let sending = multipart.put_part(payload);
        self.in_flight.push_back(spawn(async move { object.request(sending).await }));
        Ok(())
    }

    async fn commit(&mut self) -> Result<()> {
        let object = self.object.clone();
        if self.multipart.is_some() {
            self.send_part().await?;
            self.wait_for(0).await?;
        }
        let (payload, multipart) = (self.take_part(), self.multipart.take());
        spawn(async move {
            let Some(mut multipart) = multipart else {
                return object.request(object.store.put(&object.path, payload)).await.map(drop);
            };
            let result = object.request(multipart.complete()).await.map(drop);
            if result.is_err() {
                _ = object.request(multipart.abort()).await;
            }
            result
        })
        .await
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.in_flight.clear();
        let (Some(mut multipart), Ok(runtime)) = (self.multipart.take(), runtime()) else { return };
        let ((done, waiter), object) = (std::sync::mpsc::channel(), self.object.clone());
        runtime.spawn(async move { done.send(object.request(multipart.abort()).await) });
        if self.caller == Caller::Blocking {
            _ = waiter.recv_timeout(ABORT_WAIT);
        }
    }
}
