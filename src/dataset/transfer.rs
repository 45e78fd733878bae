//! A dataset as bytes, for another process of the same release. It holds no secret, and is never stored.

use std::time::SystemTime;

use arrow_schema::SchemaRef;
use bytes::Bytes;
use foldhash::HashMap;
use prost::Message;

use super::columns::blank_file;
use super::shard::{Origin, Shard, ShardSummary};
use crate::io::Entry;
use crate::{Error, FileReader, FileStatistics, Location, ReaderOptions, Result};

#[derive(Message)]
struct Sent {
    /// Each as a file without rows.
    #[prost(bytes = "bytes", repeated, tag = "1")]
    schemas: Vec<Bytes>,
    #[prost(uint32, optional, tag = "2")]
    schema: Option<u32>,
    #[prost(message, repeated, tag = "3")]
    shards: Vec<SentShard>,
}

#[derive(Message)]
struct SentShard {
    #[prost(uint64, tag = "1")]
    root: u64,
    #[prost(uint32, tag = "2")]
    levels_up: u32,
    #[prost(string, optional, tag = "3")]
    name: Option<String>,
    #[prost(string, repeated, tag = "4")]
    folders: Vec<String>,
    /// The start and the end, unless they are all.
    #[prost(uint64, repeated, tag = "5")]
    rows: Vec<u64>,
    #[prost(message, optional, tag = "6")]
    summary: Option<SentSummary>,
}

#[derive(Message)]
struct SentSummary {
    #[prost(uint32, tag = "1")]
    schema: u32,
    #[prost(uint64, tag = "2")]
    rows: u64,
    #[prost(uint64, tag = "3")]
    size: u64,
    #[prost(bytes = "bytes", tag = "4")]
    statistics: Bytes,
    #[prost(fixed64, optional, tag = "5")]
    checksum: Option<u64>,
}

pub fn encode(shards: &[Shard], schema: Option<&SchemaRef>) -> Result<Bytes> {
    let mut schemas = Vec::new();
    let mut numbers = HashMap::default();
    let mut number_of = |schema: &SchemaRef| {
        *numbers.entry(std::sync::Arc::as_ptr(schema)).or_insert_with(|| {
            schemas.push(schema.clone());
            schemas.len() as u32 - 1
        })
    };
    let mut sent = Sent { schema: schema.map(&mut number_of), ..Sent::default() };
    for shard in shards {
        let unlisted = || Error::invalid("only a dataset that was opened by its paths can be sent");
        let Origin { root, entry, folders } = shard.file.origin.clone().ok_or_else(unlisted)?;
        sent.shards.push(SentShard {
            root: root as u64,
            levels_up: entry.as_ref().map_or(0, |entry| entry.0),
            name: entry.map(|entry| entry.1.name),
            folders,
            rows: shard.rows.iter().flat_map(|rows| [rows.start, rows.end]).collect(),
            summary: shard.summary().map(|it| SentSummary {
                schema: number_of(&it.schema),
                rows: it.rows,
                size: it.size,
                statistics: it.statistics.to_bytes(),
                checksum: it.checksum,
            }),
        });
    }
    sent.schemas =
        schemas.iter().map(|schema| blank_file(schema).map(Bytes::from)).collect::<Result<_>>()?;
    Ok(sent.encode_to_vec().into())
}

pub struct Received {
    pub shards: Vec<Shard>,
    pub schema: Option<SchemaRef>,
}

pub fn decode(bytes: &[u8], roots: &[Location]) -> Result<Received> {
    let refusal = || Error::invalid("these bytes are not those of a dataset at these paths");
    let sent = Sent::decode(bytes).map_err(|_| refusal())?;
    let read_schema =
        |file: Bytes| FileReader::from_bytes(file, ReaderOptions::default())?.schema();
    let schemas = sent.schemas.into_iter().map(read_schema).collect::<Result<Vec<_>>>()?;
    let schema_at = |number: u32| schemas.get(number as usize).cloned().ok_or_else(refusal);
    let mut shards = Vec::new();
    for SentShard { root, levels_up, name, folders, rows, summary } in sent.shards {
        let mut location = roots.get(root as usize).cloned().ok_or_else(refusal)?;
        for _ in 0..levels_up {
            location = location.parent().ok_or_else(refusal)?.0;
        }
        let location = name.as_ref().map_or(location.clone(), |name| location.join(name));
        let entry =
            name.map(|name| (levels_up, Entry { name, size: 0, modified: SystemTime::UNIX_EPOCH }));
        let summary = summary.map(|it| {
            let statistics = FileStatistics::from_bytes(it.statistics)?;
            Ok::<_, Error>(ShardSummary::new(
                schema_at(it.schema)?,
                it.rows,
                it.size,
                statistics,
                it.checksum,
            ))
        });
        let origin = Origin { root: root as usize, entry, folders };
        let shard = Shard::found(location, Some(origin), summary.transpose()?);
        shards.push(if let [start, end] = rows[..] { shard.with_rows(start..end) } else { shard });
    }
    Ok(Received { shards, schema: sent.schema.map(schema_at).transpose()? })
}
