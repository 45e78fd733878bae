//! Whole objects at URLs, for the formats that can't be read and written there in parts.

use std::fs::File;
use std::io::ErrorKind::NotFound;
use std::io::{Read, Seek, Write};

use anyhow::Result;
use bifolio::{ErrorKind, Location};
use futures::StreamExt;
use futures::executor::block_on;
use object_store::ObjectStoreExt;

/// S3 takes 10,000 parts.
const LEAST_PART_BYTES: u64 = 16 << 20;
const MOST_PARTS: u64 = 10_000;

pub fn exists(location: &Location) -> Result<bool> {
    match block_on(location.request(|store, path| async move { store.head(&path).await })) {
        Err(error) if error.kind() == ErrorKind::Io(NotFound) => Ok(false),
        found => Ok(found.map(|_| true)?),
    }
}

/// Each piece is a request of its own, so that the time-out is for a stall and not for the whole.
pub fn download(location: &Location, out: &mut impl Write) -> Result<()> {
    let reply = location.request(|store, path| async move { store.get(&path).await });
    let mut body = block_on(reply)?.into_stream();
    loop {
        let next = |_, _| async move { Ok((body.next().await.transpose()?, body)) };
        let (Some(piece), rest) = block_on(location.request(next))? else { return Ok(()) };
        out.write_all(&piece)?;
        body = rest;
    }
}

/// The object appears whole or not at all.
pub fn upload(mut file: &File, location: &Location) -> Result<()> {
    let size = file.metadata()?.len();
    let part_bytes = size.div_ceil(MOST_PARTS).max(LEAST_PART_BYTES);
    file.rewind()?;
    let next_part = || {
        let mut part = Vec::new();
        file.take(part_bytes).read_to_end(&mut part).map(|_| part.into())
    };
    if size <= part_bytes {
        let whole = next_part()?;
        block_on(location.request(|store, path| async move { store.put(&path, whole).await }))?;
        return Ok(());
    }
    let started = location.request(|store, path| async move { store.put_multipart(&path).await });
    let mut upload = block_on(started)?;
    let sent = (0..size.div_ceil(part_bytes)).try_for_each(|_| {
        let sending = upload.put_part(next_part()?);
        anyhow::Ok(block_on(location.request(|_, _| sending))?)
    });
    let is_whole = sent.is_ok();
    let ended = block_on(location.request(|_, _| async move {
        if is_whole { upload.complete().await.map(drop) } else { upload.abort().await }
    }));
    sent.and(ended.map_err(Into::into))
}
