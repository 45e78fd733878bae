//! Names for columns and nested fields, and the part of a column's tree that they select.

use std::fmt;
use std::sync::Arc;

use arrow_schema::{DataType, Schema};

use super::{Kind, Node, Shape};
use crate::{Error, Result};

/// One step of a [`ColumnPath`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// The one field with exactly this name.
    Name(String),
    /// The field at this position, which tells apart fields with one name.
    Position(usize),
}

/// A column, or a field of a struct at any depth in one. Paths go through lists as if they weren't there.
///
/// A string names the column that has exactly that name. If there is none, it is split at its dots.
/// A number is a column's position. A list of [`Step`]s names any field whatever it is called.
///
/// ```
/// use bifolio::{ColumnPath, Step};
///
/// let city = ColumnPath::from("user.address.city");
/// let second_column = ColumnPath::from(1);
/// let dotted_field = ColumnPath::new([Step::from("prices"), Step::from("v1.5")]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnPath {
    steps: Vec<Step>,
    /// Whether the one step is a name that may be split.
    dotted: bool,
}

impl ColumnPath {
    /// The path of exactly these steps.
    pub fn new(steps: impl IntoIterator<Item = impl Into<Step>>) -> Self {
        Self { steps: steps.into_iter().map(Into::into).collect(), dotted: false }
    }

    /// The name of the column that it leads to in `schema`, and those of the fields on the way down.
    /// It goes into the entries of dictionaries, as a filter does.
    pub fn names_in(&self, schema: &Schema) -> Result<Vec<String>> {
        let (position, steps) = self.resolve_in(schema)?;
        let shape = Shape::new(&schema.fields()[position])?;
        let (mut node, mut names) = (&shape.trees[0], vec![schema.field(position).name().clone()]);
        for step in &steps {
            loop {
                node = match node.kind {
                    Kind::List | Kind::FixedList(_) | Kind::Runs => &node.children[0],
                    Kind::Dictionary { tree, .. } => &shape.trees[tree],
                    _ => break,
                };
            }
            node = &node.children[node.field_at(step)?];
            names.push(node.field.name().clone());
        }
        Ok(names)
    }

    pub(crate) fn resolve_in(&self, schema: &Schema) -> Result<(usize, Vec<Step>)> {
        let count = schema.fields().len();
        self.resolve(count, |name| {
            (0..count).filter(|&at| schema.field(at).name() == name).collect()
        })
    }

    /// Each thing that the path may mean by its column.
    pub(crate) fn first_steps(&self) -> impl Iterator<Item = Step> {
        let before_dot = match self.steps.as_slice() {
            [Step::Name(name)] if self.dotted => {
                name.split_once('.').map(|(first, _)| Step::from(first))
            }
            _ => None,
        };
        self.steps.first().cloned().into_iter().chain(before_dot)
    }

    /// The column's position and the steps below it. `named` finds the columns with a name.
    pub(crate) fn resolve(
        &self,
        count: usize,
        named: impl Fn(&str) -> Vec<usize>,
    ) -> Result<(usize, Vec<Step>)> {
        let mut steps = match self.steps.as_slice() {
            [Step::Name(name)] if self.dotted && name.contains('.') && named(name).is_empty() => {
                name.split('.').map(Step::from).collect()
            }
            [] => return Err(Error::invalid("a column's path is empty")),
            steps => steps.to_vec(),
        };
        let column = steps.remove(0).find(count, named);
        Ok((column.map_err(|problem| Error::invalid(format!("{problem} column {self}")))?, steps))
    }
}

impl Step {
    fn find(&self, count: usize, named: impl Fn(&str) -> Vec<usize>) -> Result<usize, String> {
        match self {
            Self::Position(position) if *position < count => Ok(*position),
            Self::Position(_) => Err("there is no".into()),
            Self::Name(name) => match named(name).as_slice() {
                [] => Err("there is no".into()),
                [position] => Ok(*position),
                twins => Err(format!("choose by position among {twins:?}: there is more than one")),
            },
        }
    }
}

impl From<&str> for Step {
    fn from(name: &str) -> Self {
        Self::Name(name.into())
    }
}

impl From<String> for Step {
    fn from(name: String) -> Self {
        Self::Name(name)
    }
}

impl From<usize> for Step {
    fn from(position: usize) -> Self {
        Self::Position(position)
    }
}

impl From<String> for ColumnPath {
    fn from(name: String) -> Self {
        Self { steps: vec![Step::Name(name)], dotted: true }
    }
}

impl From<&str> for ColumnPath {
    fn from(name: &str) -> Self {
        name.to_owned().into()
    }
}

impl From<usize> for ColumnPath {
    fn from(position: usize) -> Self {
        Self::new([position])
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "{name:?}"),
            Self::Position(position) => write!(f, "#{position}"),
        }
    }
}

impl fmt::Display for ColumnPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.steps.iter().map(Step::to_string).collect::<Vec<_>>().join("."))
    }
}

/// The Arrow layout that strings and binary values are read in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StringLayout {
    /// The type that was written.
    #[default]
    AsWritten,
    /// `Utf8View` or `BinaryView`. Values that are stored in a dictionary share its bytes.
    View,
    /// A dictionary with 32-bit keys. Values that are stored in a dictionary keep their codes; any
    /// other gets an entry of its own, so entries may repeat.
    Dictionary,
}

impl Node {
    /// The position of the field of this struct that `step` names.
    pub fn field_at(&self, step: &Step) -> Result<usize> {
        let fields = if self.kind == Kind::Struct { self.children.as_slice() } else { &[] };
        let named =
            |name: &str| (0..fields.len()).filter(|&at| fields[at].field.name() == name).collect();
        step.find(fields.len(), named).map_err(|problem| {
            Error::invalid(format!("{problem} field {step} in {:?}", self.field.name()))
        })
    }

    /// This tree with only what `paths` lead to, and its strings in `layout`.
    pub fn project(&self, paths: &[&[Step]], layout: StringLayout) -> Result<Self> {
        let whole = paths.iter().any(|path| path.is_empty());
        let mut children = Vec::new();
        if matches!(self.kind, Kind::List | Kind::FixedList(_) | Kind::Runs) {
            children.push(self.children[0].project(paths, layout)?);
        } else {
            let mut below =
                vec![if whole { vec![&[][..]] } else { Vec::new() }; self.children.len()];
            for (step, rest) in paths.iter().filter_map(|path| path.split_first()) {
                below[self.field_at(step)?].push(rest);
            }
            for (child, paths) in
                self.children.iter().zip(below).filter(|(_, paths)| !paths.is_empty())
            {
                children.push(child.project(&paths, layout)?);
            }
        }
        let data_type = self.projected_type(&children, layout);
        let mut field = self.field.clone();
        if data_type != *field.data_type() {
            // An extension type is defined by its storage type, so with that it ends.
            let mut metadata = field.metadata().clone();
            metadata.retain(|key, _| !key.starts_with("ARROW:extension:"));
            field =
                Arc::new(field.as_ref().clone().with_data_type(data_type).with_metadata(metadata));
        }
        let leaf_count = children.iter().map(|child| child.leaf_count).sum::<usize>().max(1);
        Ok(Self { field, children, leaf_count, ..*self })
    }

    fn projected_type(&self, children: &[Self], layout: StringLayout) -> DataType {
        use DataType::*;
        let child = || children[0].field.clone();
        let fields = children.iter().map(|child| child.field.clone());
        let dictionary = |entries| Dictionary(Box::new(Int32), Box::new(entries));
        match (self.field.data_type(), layout) {
            (Struct(_), _) => Struct(fields.collect()),
            (Union(variants, mode), _) => {
                Union(variants.iter().map(|(id, _)| id).zip(fields).collect(), *mode)
            }
            (List(_), _) => List(child()),
            (LargeList(_), _) => LargeList(child()),
            (ListView(_), _) => ListView(child()),
            (LargeListView(_), _) => LargeListView(child()),
            (FixedSizeList(_, size), _) => FixedSizeList(child(), *size),
            (RunEndEncoded(ends, _), _) => RunEndEncoded(ends.clone(), child()),
            (Map(_, sorted), _) if children[0].children.len() == 2 => Map(child(), *sorted),
            // Only its keys or only its values are no map.
            (Map(..), _) => List(child()),
            (Utf8 | LargeUtf8, StringLayout::View) => Utf8View,
            (Binary | LargeBinary, StringLayout::View) => BinaryView,
            (Utf8 | LargeUtf8 | Utf8View, StringLayout::Dictionary) => dictionary(Utf8),
            (Binary | LargeBinary | BinaryView, StringLayout::Dictionary) => dictionary(Binary),
            (other, _) => other.clone(),
        }
    }

    /// For each leaf in order, whether it is built from keys into shared strings.
    pub fn shares_strings(&self, out: &mut Vec<bool>) {
        use DataType::*;
        match self.kind {
            Kind::Leaf(_) => {
                out.push(matches!(self.field.data_type(), Utf8View | BinaryView | Dictionary(..)))
            }
            Kind::Dictionary { .. } => out.push(false),
            _ => self.children.iter().for_each(|child| child.shares_strings(out)),
        }
    }
}
