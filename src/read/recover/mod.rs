//! Gets the rows that are sound out of a file that is damaged, cut short or unfinished.

mod find;
mod join;

use std::ops::Range;
use std::sync::Arc;

use super::fetch::Scheduler;
use super::open::{Caches, OpenFile, Projection};
use super::{Batches, Damage, FileReader, Query, ReaderOptions, Rows, verify};
use crate::filter::Selection;
use crate::io::Source;
use crate::pool::block_on;
use crate::{ColumnPath, Error, ErrorKind, Location, Result, StringLayout};

/// What is left of a damaged file: the rows that are sound in all the columns that were asked for.
///
/// If the end of the file is lost, those are among the rows up to its last
/// [checkpoint](crate::FileWriter::checkpoint).
///
/// ```
#[doc = include_str!("../../doc_setup.txt")]
/// use bifolio::{FileWriter, Location, ReaderOptions, Recovery, WriterOptions};
///
/// let mut unfinished = Vec::new();
/// let mut writer = FileWriter::try_new(&mut unfinished, batch.schema(), WriterOptions::default())?;
/// writer.write(&batch)?;
/// writer.checkpoint()?;
/// writer.write(&batch)?;
/// drop(writer);
///
/// let recovery = Recovery::open(Location::of_bytes("trees", unfinished), None, ReaderOptions::default())?;
/// assert_eq!(recovery.scan()?.collect::<Result<Vec<_>, _>>()?, [batch]);
/// assert!(recovery.missing_rows().is_empty());
/// assert_eq!(recovery.missing_from(), Some(3));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Recovery {
    file: FileReader,
    query: Query,
    damage: Vec<Damage>,
    missing: Selection,
    missing_from: Option<u64>,
}

impl Recovery {
    /// Finds the damage in these columns or nested fields, or in all, which takes reading them twice.
    /// It fails if their metadata is lost and the file has no checkpoint.
    pub fn open(
        location: impl Into<Location>,
        columns: Option<Vec<ColumnPath>>,
        options: ReaderOptions,
    ) -> Result<Self> {
        let location = location.into();
        let paths = columns.as_deref();
        let opened = FileReader::open(location.clone(), options.clone());
        let written_rows = opened.as_ref().ok().map(FileReader::num_rows);
        let described = opened.and_then(|file| {
            file.run(async |scheduler| project(&scheduler, paths).await)?;
            Ok(file)
        });
        let file = match described {
            // Damage to the footer's version looks like a later release.
            Err(error) if matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Unsupported) => {
                open_by_checkpoints(location, options)?.ok_or_else(|| without_checkpoints(error))?
            }
            described => described?,
        };
        let damage = file.run(async |scheduler| find_damage(&scheduler, paths).await)?;

        let known_rows = file.num_rows();
        let damaged = Selection::covering(damage.iter().map(|damage| &damage.rows));
        let sound = Selection::from(0..known_rows).without(&damaged);
        let missing = Selection::from(0..written_rows.unwrap_or(known_rows)).without(&sound);
        // Only all the rows keep a pandas index that is a range.
        let rows = (!damaged.is_empty()).then_some(Rows::Runs(sound));
        Ok(Self {
            query: Query { columns, rows, ..Query::new() },
            missing_from: written_rows.is_none().then_some(known_rows),
            file,
            damage,
            missing,
        })
    }

    /// The sound rows, in order.
    pub fn scan(&self) -> Result<Batches> {
        self.file.scan(self.query.clone())
    }

    /// The rows that [`scan`](Self::scan) leaves out, in order, but for those of [`missing_from`](Self::missing_from).
    pub fn missing_rows(&self) -> &[Range<u64>] {
        self.missing.ranges()
    }

    /// If the end of the file is lost: the row after its last checkpoint. Nothing tells how many more it had.
    pub fn missing_from(&self) -> Option<u64> {
        self.missing_from
    }

    /// What is wrong with the missing rows, column by column.
    pub fn damage(&self) -> &[Damage] {
        &self.damage
    }
}

fn without_checkpoints(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Corrupt => {
            Error::corrupt(format!("{error}; it has no checkpoint to recover from"))
        }
        _ => error,
    }
}

/// Reads all the metadata that the columns need, which includes that of those that they lean on.
async fn project(scheduler: &Scheduler, paths: Option<&[ColumnPath]>) -> Result<Arc<Projection>> {
    let Scheduler { file, jobs, .. } = scheduler;
    let projection = file.project(paths, StringLayout::AsWritten, Vec::new(), jobs).await?;
    for relation in projection.leaves.iter().flat_map(|leaf| &leaf.meta.relation) {
        file.references(&Vec::from_iter(relation.columns()), jobs).await?;
    }
    Ok(projection)
}

async fn find_damage(scheduler: &Scheduler, paths: Option<&[ColumnPath]>) -> Result<Vec<Damage>> {
    let mut paths_by_column = foldhash::HashMap::<usize, Vec<ColumnPath>>::default();
    let projection = project(scheduler, paths).await?;
    for path in paths.unwrap_or_default() {
        let (column, _) = scheduler.file.resolve(path)?;
        paths_by_column.entry(column.position).or_default().push(path.clone());
    }
    let mut damage = Vec::new();
    for output in &projection.outputs {
        let position = output.column.position;
        let own = paths_by_column.remove(&position).unwrap_or_else(|| vec![position.into()]);
        damage.extend(verify::unreadable(scheduler, output, &own).await?);
    }
    damage.retain(|damage| !damage.rows.is_empty());
    Ok(damage)
}

/// The file as it was at its last checkpoint, if it has one.
fn open_by_checkpoints(location: Location, options: ReaderOptions) -> Result<Option<FileReader>> {
    let name = options.name.clone().unwrap_or_else(|| location.to_string());

    let opening = async {
        let source = Source::open(location, options.mmap, None).await?;
        let checkpoints = find::checkpoints(&source).await?;
        if checkpoints.is_empty() {
            return Ok(None);
        }
        let end = join::join(checkpoints, source.len)?;
        let mut source = source.with_more(end);
        source.name.clone_from(&name);
        let caches = Caches::new(options.budget);
        OpenFile::open(source, options, caches).await.map(Some)
    };
    let file = block_on(opening).map_err(|error: Error| error.within(&name))?;
    Ok(file.map(|file| FileReader(Arc::new(file))))
}
