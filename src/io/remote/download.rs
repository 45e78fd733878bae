//! Reads ranges of one version of an object.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use object_store::{GetOptions, GetRange, ObjectMeta, ObjectStoreExt};
use tokio::sync::Semaphore;

use super::{Object, replaced, spawn};
use crate::io::{Reading, Tuning};
use crate::{ErrorKind, Result};

const ATTEMPTS: u32 = 3;

#[derive(Clone)]
pub struct Download(Arc<Opened>);

struct Opened {
    object: Object,
    version: ObjectMeta,
    /// Fair, so reads go out in the order that they were started.
    permits: Semaphore,
}

impl Download {
    /// Also returns the object's length, its tail and how many requests that took.
    pub async fn open(object: Object) -> Result<(Self, u64, Bytes, u64)> {
        spawn(async move {
            let wanted = object.options.tail_bytes;
            let (version, tail, requests) = match get(&object, GetRange::Suffix(wanted), None).await
            {
                Ok((version, tail)) => (version, tail, 1),
                // Azure has no suffix ranges, and an empty object has no ranges at all.
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::Io(io::ErrorKind::Unsupported | io::ErrorKind::Other)
                    ) =>
                {
                    let Ok(version) = object.request(object.store.head(&object.path)).await else {
                        return Err(error);
                    };
                    let range = version.size.saturating_sub(wanted)..version.size;
                    if range.is_empty() {
                        (version, Bytes::new(), 1)
                    } else {
                        let (_, tail) = get(&object, range.into(), Some(&version)).await?;
                        (version, tail, 2)
                    }
                }
                Err(error) => return Err(error),
            };
            let (len, permits) = (version.size, Semaphore::new(object.options.reads_in_flight));
            Ok((Self(Arc::new(Opened { object, version, permits })), len, tail, requests))
        })
        .await
    }

    pub fn tuning(&self) -> Tuning {
        let options = &self.0.object.options;
        Tuning { merge_gap: options.merge_gap, request_bytes: options.request_bytes }
    }

    pub fn start(&self, range: Range<u64>) -> Reading {
        let opened = self.0.clone();
        spawn(async move {
            let _permit = opened.permits.acquire().await;
            Ok(get(&opened.object, range.into(), Some(&opened.version)).await?.1)
        })
    }
}

/// Gets exactly `range` of `version`, and tries again after failures that may pass.
async fn get(
    object: &Object,
    range: GetRange,
    version: Option<&ObjectMeta>,
) -> Result<(ObjectMeta, Bytes)> {
    use io::ErrorKind::{Other, TimedOut, UnexpectedEof};
    let mut attempt = 1;
    loop {
        match get_once(object, range.clone(), version).await {
            Err(error)
                if attempt < ATTEMPTS
                    && matches!(error.kind(), ErrorKind::Io(Other | TimedOut | UnexpectedEof)) =>
            {
                tokio::time::sleep(Duration::from_millis(25) * 2u32.pow(attempt)).await;
                attempt += 1;
            }
            result => return result,
        }
    }
}

async fn get_once(
    object: &Object,
    range: GetRange,
    version: Option<&ObjectMeta>,
) -> Result<(ObjectMeta, Bytes)> {
    // A weak tag never matches, by the rules of HTTP.
    let if_match =
        version.and_then(|version| version.e_tag.clone()).filter(|tag| !tag.starts_with("W/"));
    let options = GetOptions { range: Some(range.clone()), if_match, ..GetOptions::default() };
    let (meta, bytes) = object
        .request(async {
            let result = object.store.get_opts(&object.path, options).await?;
            Ok((result.meta.clone(), result.bytes().await?))
        })
        .await?;
    // Not every server honours the condition.
    if version.is_some_and(|version| version.size != meta.size || version.e_tag != meta.e_tag) {
        return Err(replaced());
    }
    let expected = match range {
        GetRange::Bounded(range) => range.end - range.start,
        GetRange::Suffix(len) | GetRange::Offset(len) => len.min(meta.size),
    };
    if bytes.len() as u64 != expected {
        let message = format!("the store sent {} bytes of {expected}", bytes.len());
        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, message).into());
    }
    Ok((meta, bytes))
}
