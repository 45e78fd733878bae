//! Joins files, without decoding them wherever that can be done.

use bytes::Bytes;

use crate::write::{Joined, join_pages};
use crate::{FileReader, FileWriter, Query, ReaderOptions, Result, WriterOptions};

/// The parts, end to end, of one file with the rows of each of `files`, which must have one schema. Their
/// pages are kept as they are and not even copied, so it suits files that are large already. Only files
/// whose columns [lean](crate::LeafLayout::leans_on) on each other in different ways are encoded again, with
/// the default options and so without a key index.
///
/// Returns `None` if a column has a dictionary type, since the keys would have to change. A file with
/// a type, an encoding or a field of metadata from a later release is refused as
/// [`Unsupported`](crate::ErrorKind::Unsupported), since joining could lose it or make it untrue.
pub fn concat_files(files: &[Bytes]) -> Result<Option<Vec<Bytes>>> {
    match join_pages(files)? {
        Joined::Parts(parts) => Ok(Some(parts)),
        Joined::HasDictionaries => Ok(None),
        Joined::RelationsDiffer => Ok(Some(vec![encode_again(files)?.into()])),
    }
}

fn encode_again(files: &[Bytes]) -> Result<Vec<u8>> {
    let options = ReaderOptions::default().max_value_bytes(usize::MAX);
    let open = |file: &Bytes| FileReader::from_bytes(file.clone(), options.clone());
    let mut writer =
        FileWriter::try_new(Vec::new(), open(&files[0])?.schema()?, WriterOptions::default())?;
    for file in files {
        for batch in open(file)?.scan(Query::new())? {
            writer.write(&batch?)?;
        }
    }
    writer.finish()
}
