//! What a writer's bytes can go to.

use std::io::Write;

use bytes::Bytes;
use tokio::io::{AsyncWrite, AsyncWriteExt};

pub(super) use self::sealed::Put;
use crate::io::Then;
use crate::{Destination, Result};

mod sealed {
    #[derive(Debug)]
    pub struct Blocking;
    #[derive(Debug)]
    pub struct Async;

    /// `Kind` lets a type be a sink in both ways.
    pub trait Put<Kind>: Send {
        fn put(
            &mut self,
            parts: Vec<bytes::Bytes>,
            then: crate::io::Then,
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
    async fn put(&mut self, parts: Vec<Bytes>, then: Then) -> Result<()> {
        parts.iter().try_for_each(|part| self.write_all(part))?;
        if then != Then::GoOn {
            self.flush()?;
        }
        Ok(())
    }
}

impl<W: AsyncWrite + Unpin + Send> Put<sealed::Async> for W {
    async fn put(&mut self, parts: Vec<Bytes>, then: Then) -> Result<()> {
        for part in parts {
            self.write_all(&part).await?;
        }
        if then != Then::GoOn {
            self.flush().await?;
        }
        Ok(())
    }
}

impl<Kind> Put<Kind> for Destination {
    async fn put(&mut self, parts: Vec<Bytes>, then: Then) -> Result<()> {
        self.append(parts, then).await
    }
}
