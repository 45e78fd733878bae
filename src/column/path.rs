//! Names for columns and nested fields.

use std::fmt;

use arrow_schema::Schema;

use super::{Kind, Node, Shape};
use crate::{Error, Result};

/// One step of a [`ColumnPath`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PathStep {
    /// The one field with exactly this name.
    Name(String),
    /// The field at this position, which tells apart fields with one name.
    Position(usize),
}

/// A column, or a field of a struct at any depth in one. Paths go through lists as if they weren't there.
///
/// A string names the column that has exactly that name. If there is none, it is split at its dots.
/// A number is a column's position. A list of [`PathStep`]s names any field whatever it is called.
///
/// ```
/// use bifolio::{ColumnPath, PathStep};
///
/// let city = ColumnPath::from("user.address.city");
/// let second_column = ColumnPath::from(1);
/// let dotted_field = ColumnPath::new([PathStep::from("prices"), PathStep::from("v1.5")]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnPath {
    steps: Vec<PathStep>,
    /// Whether the one step is a name that may be split.
    dotted: bool,
}

/// Where a [`ColumnPath`] leads in one schema.
pub struct ResolvedPath {
    /// The position of the column.
    pub position: usize,
    /// The steps from the column down to the field.
    pub steps: Vec<PathStep>,
}

impl ColumnPath {
    /// The path of exactly these steps.
    pub fn new(steps: impl IntoIterator<Item = impl Into<PathStep>>) -> Self {
        Self { steps: steps.into_iter().map(Into::into).collect(), dotted: false }
    }

    /// Its steps as they were given. A string is one step, whatever dots it has.
    #[doc(hidden)]
    pub fn steps(&self) -> &[PathStep] {
        &self.steps
    }

    /// The name of the column that it leads to in `schema`, and those of the fields on the way down.
    /// It goes into the entries of dictionaries, as a filter does.
    pub fn names_in(&self, schema: &Schema) -> Result<Vec<String>> {
        let ResolvedPath { position, steps } = self.resolve_in(schema)?;
        let shape = Shape::new(&schema.fields()[position])?;
        let mut node = &shape.trees[0];
        let mut names = vec![schema.field(position).name().clone()];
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

    pub(crate) fn resolve_in(&self, schema: &Schema) -> Result<ResolvedPath> {
        let count = schema.fields().len();
        self.resolve(count, |name| {
            (0..count).filter(|&at| schema.field(at).name() == name).collect()
        })
    }

    /// Each thing that the path may mean by its column.
    pub(crate) fn first_steps(&self) -> impl Iterator<Item = PathStep> {
        let before_dot = match self.steps.as_slice() {
            [PathStep::Name(name)] if self.dotted => {
                name.split_once('.').map(|(first, _)| PathStep::from(first))
            }
            _ => None,
        };
        self.steps.first().cloned().into_iter().chain(before_dot)
    }

    /// Looks among `count` columns, of which `named` finds those with a name.
    pub(crate) fn resolve(
        &self,
        count: usize,
        named: impl Fn(&str) -> Vec<usize>,
    ) -> Result<ResolvedPath> {
        let mut steps = match self.steps.as_slice() {
            [PathStep::Name(name)]
                if self.dotted && name.contains('.') && named(name).is_empty() =>
            {
                name.split('.').map(PathStep::from).collect()
            }
            [] => return Err(Error::invalid("a column's path is empty")),
            steps => steps.to_vec(),
        };
        let found = steps.remove(0).find(count, named);
        let position =
            found.map_err(|problem| Error::invalid(format!("{problem} column {self}")))?;
        Ok(ResolvedPath { position, steps })
    }
}

impl PathStep {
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

impl From<&str> for PathStep {
    fn from(name: &str) -> Self {
        Self::Name(name.into())
    }
}

impl From<String> for PathStep {
    fn from(name: String) -> Self {
        Self::Name(name)
    }
}

impl From<usize> for PathStep {
    fn from(position: usize) -> Self {
        Self::Position(position)
    }
}

impl From<String> for ColumnPath {
    fn from(name: String) -> Self {
        Self { steps: vec![PathStep::Name(name)], dotted: true }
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

impl fmt::Display for PathStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "{name:?}"),
            Self::Position(position) => write!(f, "#{position}"),
        }
    }
}

impl fmt::Display for ColumnPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.steps.iter().map(PathStep::to_string).collect::<Vec<_>>().join("."))
    }
}

impl Node {
    /// The position of the field of this struct that `step` names.
    pub fn field_at(&self, step: &PathStep) -> Result<usize> {
        let fields = if self.kind == Kind::Struct { self.children.as_slice() } else { &[] };
        let named =
            |name: &str| (0..fields.len()).filter(|&at| fields[at].field.name() == name).collect();
        step.find(fields.len(), named).map_err(|problem| {
            Error::invalid(format!("{problem} field {step} in {:?}", self.field.name()))
        })
    }
}
