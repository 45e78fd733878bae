//! A model on its way into a file.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;

use super::Encoding;

/// Tells the versions of one growing model from other models.
#[derive(Clone, Default)]
pub struct Lineage(Arc<()>);

impl PartialEq for Lineage {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// Tasks that share a model hold the same `Arc` of it.
pub struct StoredModel {
    pub encoding: Encoding,
    /// A later model of its lineage decodes this one's chunks too, so a page needs only the last.
    pub lineage: Lineage,
    /// What it takes until it is written.
    pub memory: usize,
    bytes: LazyLock<Bytes, Box<dyn FnOnce() -> Bytes + Send>>,
}

impl StoredModel {
    pub fn new(encoding: Encoding, body: Vec<u8>) -> Arc<Self> {
        Self::lazy(encoding, Lineage::default(), body.len(), || body)
    }

    /// One whose body is made only if it is written.
    pub fn lazy(
        encoding: Encoding,
        lineage: Lineage,
        memory: usize,
        body: impl FnOnce() -> Vec<u8> + Send + 'static,
    ) -> Arc<Self> {
        let bytes = move || Bytes::from([vec![encoding as u8], body()].concat());
        Arc::new(Self { encoding, lineage, memory, bytes: LazyLock::new(Box::new(bytes)) })
    }

    /// The number of the encoding that it serves, then its body.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }
}
