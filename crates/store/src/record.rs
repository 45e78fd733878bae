//! The frame around each message that is stored: a magic, the format's version and a checksum.

use bytes::Bytes;
use prost::Message;
use twox_hash::XxHash3_64;

use self::proto::{Region, Set};
use crate::storage::PREFIX_LEN;
use crate::{Error, Result};

pub mod proto {
    include!(concat!(env!("OUT_DIR"), "/bifolio.store.rs"));
}

const MAGIC: [u8; 4] = *b"BFS\x89";
const VERSION: u32 = 1;
pub const FRAME_LEN: usize = 16;

/// The checksum starts from the object's key, so an object that has been moved fails it too.
fn checksum(key: &str, body: &[u8]) -> [u8; 8] {
    XxHash3_64::oneshot_with_seed(XxHash3_64::oneshot(key.as_bytes()), body).to_le_bytes()
}

pub fn encode(key: &str, message: &impl Message) -> Bytes {
    let mut bytes = Vec::with_capacity(FRAME_LEN + message.encoded_len());
    bytes.extend([MAGIC, VERSION.to_le_bytes()].as_flattened());
    // A vector has no end to run into.
    _ = message.encode(&mut bytes);
    bytes.extend(checksum(key, &bytes[8..]));
    bytes.into()
}

/// Whether the first bytes of an object are those of a message that starts with the fields of `first`.
pub fn starts_with(prefix: &[u8], first: &impl Message) -> bool {
    let expected = [&MAGIC[..], &VERSION.to_le_bytes(), &first.encode_to_vec()].concat();
    let len = expected.len().min(PREFIX_LEN as usize);
    prefix.starts_with(&expected[..len])
}

/// The message's bytes are copies, so none of them keeps the rest alive.
pub fn decode<M: Message + Default>(key: &str, bytes: &[u8]) -> Result<M> {
    let parts = bytes.strip_prefix(&MAGIC).and_then(<[u8]>::split_first_chunk);
    let parts = parts.and_then(|(version, rest)| Some((version, rest.split_last_chunk()?)));
    let message = match parts {
        None => Err(Error::corrupt("it is not a record of a Bifolio store")),
        Some((version, _)) if *version != VERSION.to_le_bytes() => {
            let version = u32::from_le_bytes(*version);
            let message = format!("store format {version} is unknown: this release has {VERSION}");
            Err(Error::unsupported(message))
        }
        Some((_, (body, stored))) if *stored != checksum(key, body) => {
            Err(Error::corrupt("it fails its checksum"))
        }
        Some((_, (body, _))) => M::decode(body).map_err(Error::corrupt),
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
