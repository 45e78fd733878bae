//! Whole objects at URLs, for the formats that can't be read there in parts.

use std::io::ErrorKind::NotFound;
use std::io::Write;

use anyhow::Result;
use bifolio::{ErrorKind, Location};
use futures::StreamExt;
use futures::executor::block_on;
use object_store::ObjectStoreExt;

pub fn exists(location: &Location) -> Result<bool> {
    match block_on(location.request(|store, path| async move { store.head(&path).await })) {
        Err(error) if error.kind() == ErrorKind::Io(NotFound) => Ok(false),
        found => Ok(found.map(|_| true)?),
    }
}

/// The body's frames come from the network's runtime one by one, so that they are written on this thread.
pub fn download(location: &Location, out: &mut impl Write) -> Result<()> {
    let reply = location.request(|store, path| async move { store.get(&path).await });
    let mut body = block_on(reply)?.into_stream();
    loop {
        let next = |_, _| async move { Ok((body.next().await.transpose()?, body)) };
        let (Some(frame), rest) = block_on(location.request(next))? else { return Ok(()) };
        out.write_all(&frame)?;
        body = rest;
    }
}
