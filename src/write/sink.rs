//! What a writer's bytes can go to.

use std::io::Write;

use bytes::Bytes;
use tokio::io::{AsyncWrite, AsyncWriteExt};

pub(super) use self::sealed::Put;
use crate::{Destination, Result};

mod sealed {
    #[derive(Debug)]
    pub struct Blocking;
    #[derive(Debug)]
    pub struct Async;

    /// `Kind` lets a type be a sink in both ways.
    pub trait Put<Kind>: Send {
        /// Writes `parts`. After the last call, which says so, all must have arrived.
        fn put(
            &mut self,
            parts: Vec<bytes::Bytes>,
            is_last: bool,
        ) -> impl Future<Output = crate::Result<()>> + Send;
    }
}

/// What a [`FileWriter`] can write to: any [`Write`], or a [`Destination`].
pub trait Sink: Put<sealed::Blocking> {}
impl<T: Put<sealed::Blocking>> Sink for T {}

/// What an [`AsyncFileWriter`] can write to: any [`AsyncWrite`], or a [`Destination`].
pub trait AsyncSink: Put<sealed::Async> {}
impl<T: Put<sealed::Async>> AsyncSink for T {}

impl<W: Write + Send> Put<sealed::Blocking> for W {
    async fn put(&mut self, parts: Vec<Bytes>, is_last: bool) -> Result<()> {
        parts.iter().try_for_each(|part| self.write_all(part))?;
        if is_last {
            self.flush()?;
        }
        Ok(())
    }
}

impl<W: AsyncWrite + Unpin + Send> Put<sealed::Async> for W {
    async fn put(&mut self, parts: Vec<Bytes>, is_last: bool) -> Result<()> {
        for part in parts {
            self.write_all(&part).await?;
        }
        if is_last {
            self.flush().await?;
        }
        Ok(())
    }
}

impl<Kind> Put<Kind> for Destination {
    async fn put(&mut self, parts: Vec<Bytes>, is_last: bool) -> Result<()> {
        self.append(parts, is_last).await
    }
}
