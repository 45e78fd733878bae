//! The buckets and the filters of a key index, as parts of the file that are cached.

use std::ops::Range;

use bytes::Bytes;

use super::scheduler::Cached;
use crate::Result;
use crate::format::Block;
use crate::index::Bucket;
use crate::key_filter::KeyFilter;
use crate::read::open::{Key, OpenLeaf};

pub struct BucketRef<'a> {
    pub leaf: &'a OpenLeaf,
    pub segment: usize,
    pub number: usize,
}

impl Cached for BucketRef<'_> {
    type Parsed = Bucket;

    fn key(&self) -> Key {
        Key::Bucket(self.leaf.id, [self.segment, self.number])
    }

    fn extent(&self) -> Range<u64> {
        self.leaf.meta.index[self.segment].block(self.number).range()
    }

    fn parse(&self, bytes: Bytes) -> Result<Bucket> {
        let segment = &self.leaf.meta.index[self.segment];
        Bucket::decode(segment, self.number, &bytes)
            .map_err(|error| self.leaf.locate(error, segment.covered()))
    }

    fn memory_size(bucket: &Bucket) -> usize {
        size_of_val(bucket.0.as_slice())
    }
}

pub struct KeyFilterRef<'a> {
    pub leaf: &'a OpenLeaf,
    pub segment: usize,
    pub block: Block,
}

impl Cached for KeyFilterRef<'_> {
    type Parsed = KeyFilter;

    fn key(&self) -> Key {
        Key::Filter(self.leaf.id, self.segment)
    }

    fn extent(&self) -> Range<u64> {
        self.block.range()
    }

    fn parse(&self, bytes: Bytes) -> Result<KeyFilter> {
        let segment = &self.leaf.meta.index[self.segment];
        self.block
            .verify(&bytes, "filter of its index")
            .and_then(|()| KeyFilter::decode(&bytes, segment.hash_bits))
            .map_err(|error| self.leaf.locate(error, segment.covered()))
    }

    fn memory_size(filter: &KeyFilter) -> usize {
        filter.size()
    }
}
