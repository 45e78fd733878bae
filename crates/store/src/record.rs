//! The frame around each message that is stored: a magic, the format's version and a checksum.

use bytes::Bytes;
use prost::Message;
use twox_hash::XxHash3_64;

use self::proto::{Region, Set};
use crate::storage::{MANIFESTS, PREFIX_LEN, numbered};
use crate::{Error, Result};

pub mod proto {
    include!(concat!(env!("OUT_DIR"), "/bifolio.store.rs"));
}

const MAGIC: [u8; 4] = *b"BFS\x89";
/// The first format, and the one with edits. A record has the lowest that all its readers can do with.
pub const FORMAT_1: u32 = 1;
pub const FORMAT_2: u32 = 2;
/// The magic and the format.
pub const HEADER_LEN: usize = 8;
pub const FRAME_LEN: usize = 16;
/// No version, slot, order, revision or number of rows in a file is greater, which leaves room to count on from one.
pub const MAX_COUNT: u64 = 1 << 56;
/// A repair makes up the renamings that a part of the log has had, if their commits are lost.
const MAX_NAMING: u32 = 1 << 20;

/// A message that is stored.
pub trait Record: Message + Default {
    /// Whether a store can come to its numbers, where those bound loops or are added to, and to its bytes.
    fn is_possible(&self, _key: &str, _record: &[u8]) -> bool {
        true
    }
}

/// For checking a frame alone.
impl Record for () {}

impl Record for proto::Split {
    fn is_possible(&self, _: &str, _: &[u8]) -> bool {
        self.table.iter().all(proto::Table::is_possible)
            && self.logged.iter().all(proto::Part::is_possible)
    }
}

impl Record for proto::Staged {
    fn is_possible(&self, _: &str, _: &[u8]) -> bool {
        self.list.iter().all(proto::List::has_possible_entries)
    }
}

impl Record for proto::List {
    fn is_possible(&self, _: &str, _: &[u8]) -> bool {
        self.has_possible_entries()
    }
}

impl Record for proto::Entry {
    fn is_possible(&self, _: &str, record: &[u8]) -> bool {
        // Some reads take the writer from the first bytes alone.
        let first = Self { writer: self.writer.clone(), ..Self::default() };
        starts_with(record, &first) && self.parts.iter().all(proto::Part::is_possible)
    }
}

impl Record for proto::Manifest {
    fn is_possible(&self, key: &str, _: &[u8]) -> bool {
        let counts = [self.version, self.log_start, self.log_end];
        let mut recent = self.table_tiers.iter().chain(&self.tags).flat_map(|tiers| &tiers.recent);
        numbered(MANIFESTS, self.version) == key
            && self.floor <= self.version
            && counts.iter().chain(self.watermarks.values()).all(|&count| count <= MAX_COUNT)
            && self.tables.values().all(proto::Table::is_possible)
            && recent.all(proto::List::has_possible_entries)
    }
}

impl proto::Table {
    fn is_possible(&self) -> bool {
        let revision = self.revision.as_ref().map_or(0, |revision| revision.number);
        self.next_order.max(revision) <= MAX_COUNT
            && self.recent.iter().all(proto::List::has_possible_entries)
    }
}

impl proto::List {
    fn has_possible_entries(&self) -> bool {
        self.tables.values().all(proto::Table::is_possible)
            && self.files.iter().all(|file| is_partition(&file.partition))
            && self.parts.iter().all(proto::Part::is_possible)
    }
}

impl proto::Part {
    fn is_possible(&self) -> bool {
        self.rows <= MAX_COUNT && self.naming <= MAX_NAMING && is_partition(&self.partition)
    }
}

/// The end is only a bound. No region has it, so no read would find rows that lay there.
fn is_partition(key: &[proto::Point]) -> bool {
    !key.iter().any(|point| matches!(point.value, Some(proto::point::Value::End(_))))
}

/// The checksum starts from the object's key, so an object that has been moved fails it too.
fn checksum(key: &str, body: &[u8]) -> [u8; 8] {
    XxHash3_64::oneshot_with_seed(XxHash3_64::oneshot(key.as_bytes()), body).to_le_bytes()
}

pub fn encode(key: &str, message: &impl Message) -> Bytes {
    encode_in(FORMAT_1, key, message)
}

/// For a message that a release has to refuse unless it knows `format`.
pub fn encode_in(format: u32, key: &str, message: &impl Message) -> Bytes {
    let mut bytes = Vec::with_capacity(FRAME_LEN + message.encoded_len());
    bytes.extend([MAGIC, format.to_le_bytes()].as_flattened());
    // A vector has no end to run into.
    _ = message.encode(&mut bytes);
    bytes.extend(checksum(key, &bytes[HEADER_LEN..]));
    bytes.into()
}

/// Whether the first bytes of an object are those of a message that starts with the fields of `first`.
pub fn starts_with(prefix: &[u8], first: &impl Message) -> bool {
    let expected = first.encode_to_vec();
    let len = expected.len().min(PREFIX_LEN as usize - HEADER_LEN);
    let body = prefix.get(HEADER_LEN..).filter(|_| format_of(prefix).is_some_and(is_known));
    body.is_some_and(|body| body.starts_with(&expected[..len]))
}

pub fn format_of(record: &[u8]) -> Option<u32> {
    record.strip_prefix(&MAGIC)?.first_chunk().copied().map(u32::from_le_bytes)
}

fn is_known(format: u32) -> bool {
    (FORMAT_1..=FORMAT_2).contains(&format)
}

/// The message's bytes are copies, so none of them keeps the rest alive.
pub fn decode<M: Record>(key: &str, bytes: &[u8]) -> Result<M> {
    let parts = bytes.get(HEADER_LEN..).and_then(<[u8]>::split_last_chunk);
    let message = match format_of(bytes).zip(parts) {
        None => Err(Error::corrupt("it is not a record of a Bifolio store")),
        Some((format, _)) if !is_known(format) => Err(Error::unsupported(format!(
            "store format {format} is unknown: this release has {FORMAT_2}"
        ))),
        Some((_, (body, stored))) if *stored != checksum(key, body) => {
            Err(Error::corrupt("it fails its checksum"))
        }
        Some((_, (body, _))) => match M::decode(body) {
            Ok(message) if message.is_possible(key, bytes) => Ok(message),
            Ok(_) => Err(Error::corrupt(
                "it has an impossible version, slot, writer, count or partition",
            )),
            Err(error) => Err(Error::corrupt(error)),
        },
    };
    message.map_err(|error| error.within(key))
}

// A message within another is optional in protobuf, and one that is missing counts as empty.
impl proto::Overwrite {
    pub fn region(&self) -> &Region {
        self.region.as_ref().unwrap_or(const { &Region { sets: Vec::new() } })
    }

    pub fn present(&self) -> &Set {
        self.present.as_ref().unwrap_or(const { &Set { bounds: Vec::new() } })
    }
}

impl proto::Validity {
    pub fn region(&self) -> &Region {
        self.region.as_ref().unwrap_or(const { &Region { sets: Vec::new() } })
    }
}
