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
/// let recovery = Recovery::open(Location::from_bytes("trees", unfinished), ReaderOptions::default())?;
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
    /// Finds the damage in a file, which takes reading it twice. It fails if metadata is lost and the
    /// file has no checkpoint.
    pub fn open(location: impl Into<Location>, options: ReaderOptions) -> Result<Self> {
        Self::new(location.into(), None, options)
    }

    /// The same for only these columns or nested fields, so that damage to others costs no rows.
    pub fn open_columns(
        location: impl Into<Location>,
        columns: impl IntoIterator<Item = impl Into<ColumnPath>>,
        options: ReaderOptions,
    ) -> Result<Self> {
        Self::new(location.into(), Some(columns.into_iter().map(Into::into).collect()), options)
    }

    fn new(
        location: Location,
        columns: Option<Vec<ColumnPath>>,
        options: ReaderOptions,
    ) -> Result<Self> {
        let paths = columns.as_deref();
        let opened = FileReader::open(location.clone(), options.clone());
        let whole = opened.as_ref().ok().cloned();
        let written_rows = whole.as_ref().map(FileReader::num_rows);
        let described = opened.and_then(|file| {
            file.run(async |scheduler| project(&scheduler, paths).await)?;
            Ok(file)
        });
        let mut damage = Vec::new();
        let file = match described {
            // Damage to the footer's version looks like a later release.
            Err(error) if matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Unsupported) => {
                let Some(file) = open_by_checkpoints(location, options)? else {
                    return Err(without_checkpoints(error, whole));
                };
                let rows = file.num_rows()..written_rows.unwrap_or(0).max(file.num_rows());
                damage.push(Damage { column: None, name: None, rows, error });
                file
            }
            described => described?,
        };
        damage.extend(file.run(async |scheduler| find_damage(&scheduler, paths).await)?);

        let known_rows = file.num_rows();
        let damaged = Selection::covering(damage.iter().map(|damage| &damage.rows));
        let sound = Selection::from(0..known_rows).without(&damaged);
        let missing = Selection::from(0..written_rows.unwrap_or(known_rows)).without(&sound);
        // Only all the rows keep a pandas index that is a range.
        let rows = damaged.meets(0..known_rows).then_some(Rows::Runs(sound));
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

    /// What is wrong with the metadata, if it took the checkpoints, and then with the missing rows.
    pub fn damage(&self) -> &[Damage] {
        &self.damage
    }
}

/// Names the columns that could be asked for, if the file opens.
fn without_checkpoints(error: Error, file: Option<FileReader>) -> Error {
    const MOST_NAMES: usize = 100;
    if error.kind() != ErrorKind::Corrupt {
        return error;
    }
    let mut message = format!("{error}; it has no checkpoint to recover from");
    let names = Vec::from_iter(file.iter().flat_map(described_columns).take(MOST_NAMES));
    if !names.is_empty() {
        message += &format!(", but you can ask for other columns, such as {names:?}");
    }
    Error::corrupt(message)
}

/// The names of those whose metadata is sound.
fn described_columns(file: &FileReader) -> impl Iterator<Item = String> {
    (0..file.0.directory.len()).filter_map(|position| {
        let projection =
            file.run(async |scheduler| project(&scheduler, Some(&[position.into()])).await);
        Some(projection.ok()?.outputs[0].column.name().to_owned())
    })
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
