//! The columns that a query reads, cut down to the fields that it names.

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};

use super::file::{OpenColumn, OpenFile, OpenLeaf};
use super::scheduler::Scheduler;
use crate::Result;
use crate::column::{ColumnPath, Node, PathStep, StringLayout};

/// Trees that are read side by side.
pub struct Projection {
    pub schema: SchemaRef,
    pub outputs: Vec<Output>,
    /// The leaves of each output in turn.
    pub leaves: Arc<[Arc<OpenLeaf>]>,
    /// For each leaf, whether it is read as keys into shared strings.
    pub shares_strings: Vec<bool>,
    /// Each dictionary directly in an output: which output, and its tree.
    pub dictionaries: Vec<(usize, usize)>,
}

pub struct Output {
    pub column: Arc<OpenColumn>,
    pub node: Node,
}

impl Projection {
    /// With `also`, opens those columns in the same round trip.
    pub async fn open(
        file: &OpenFile,
        paths: Option<&[ColumnPath]>,
        strings: StringLayout,
        mut also: Vec<usize>,
        scheduler: &Scheduler,
    ) -> Result<Arc<Self>> {
        let is_whole = paths.is_none() && strings == StringLayout::AsWritten;
        if let Some(whole) = file.whole.get().filter(|_| is_whole) {
            return Ok(whole.clone());
        }
        let all = 0..file.directory.len();
        match paths {
            Some(paths) => paths.iter().for_each(|path| file.candidates(path, &mut also)),
            None => also.extend(all.clone()),
        }
        file.open_columns(also, scheduler).await?;

        let mut wanted: Vec<(&Arc<OpenColumn>, Vec<Vec<PathStep>>)> = Vec::new();
        let mut places = foldhash::HashMap::default();
        for path in paths.unwrap_or_default() {
            let (column, steps) = file.resolve(path)?;
            let place = *places.entry(column.position()).or_insert(wanted.len());
            wanted.resize(wanted.len().max(place + 1), (column, Vec::new()));
            wanted[place].1.push(steps);
        }
        if paths.is_none() {
            wanted.extend(
                all.filter_map(|position| file.column(position))
                    .map(|column| (column, vec![vec![]])),
            );
        }
        let outputs = wanted.into_iter().map(|(column, paths)| {
            let paths: Vec<&[PathStep]> = paths.iter().map(Vec::as_slice).collect();
            Ok(Output {
                node: column.shape.trees[0].project(&paths, strings)?,
                column: column.clone(),
            })
        });
        let projection = Arc::new(Self::new(file, outputs.collect::<Result<_>>()?, 0)?);
        Ok(if is_whole {
            file.whole.get_or_init(|| Box::new(projection)).clone()
        } else {
            projection
        })
    }

    /// Of outputs that are all parts of `tree` in their columns.
    pub fn new(file: &OpenFile, outputs: Vec<Output>, tree: usize) -> Result<Self> {
        let (mut leaves, mut shares_strings, mut dictionaries) =
            (Vec::new(), Vec::new(), Vec::new());
        let mut numbers = Vec::new();
        for (index, Output { column, node }) in outputs.iter().enumerate() {
            node.leaves(&mut numbers);
            for leaf in numbers.drain(..) {
                leaves.push(column.leaf(tree, leaf)?);
            }
            node.dictionaries(&mut numbers);
            dictionaries.extend(numbers.drain(..).map(|tree| (index, tree)));
            node.shares_strings(&mut shares_strings);
        }
        let fields: Vec<_> = outputs.iter().map(|output| output.node.field.clone()).collect();
        let metadata = (tree == 0).then(|| file.directory.table.metadata.clone());
        let schema = Arc::new(Schema::new_with_metadata(fields, metadata.unwrap_or_default()));
        Ok(Self { schema, outputs, leaves: leaves.into(), shares_strings, dictionaries })
    }
}
