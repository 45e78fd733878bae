//! The columns of a file, with those inside them, and the Arrow types that hold them.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields};
use indexmap::IndexMap;

use super::Tally;
use super::tally::Kind;
use crate::input::TextOptions;

#[derive(Clone)]
pub enum Shape {
    Scalar(Tally),
    Object(IndexMap<String, Shape>),
    List(Box<Shape>),
    /// Values that share no type, which are kept as JSON text.
    Mixed,
}

impl Default for Shape {
    fn default() -> Self {
        Self::Scalar(Tally::default())
    }
}

pub fn path_to(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.into() } else { format!("{parent}.{name}") }
}

impl Shape {
    /// An inner object with more keys than this has data for keys, and would make a column of each.
    pub const MOST_FIELDS: usize = 1000;
    /// Rows with more keys than this between them do too, and would take memory without bound.
    const MOST_COLUMNS: usize = 20_000;

    /// [`Self::merge`] for whole rows, which can't fall back on text.
    pub fn merge_rows(&mut self, later: Self) -> anyhow::Result<()> {
        let most = self.width().max(Self::MOST_COLUMNS);
        self.merge(later);
        anyhow::ensure!(self.width() <= most, "the rows have over {most} keys between them");
        Ok(())
    }

    /// Adds what later rows have shown.
    pub fn merge(&mut self, later: Self) {
        let is_null = |shape: &Self| matches!(shape, Self::Scalar(t) if t.kind() == Kind::Null);
        match (self, later) {
            (Self::Scalar(tally), Self::Scalar(later)) => tally.merge(later),
            (Self::List(item), Self::List(later)) => item.merge_inner(*later),
            (Self::Object(fields), Self::Object(later)) => {
                for (name, shape) in later {
                    fields.entry(name).or_default().merge_inner(shape);
                }
            }
            (_, later) if is_null(&later) => {}
            (this, later) => *this = if is_null(this) { later } else { Self::Mixed },
        }
    }

    fn merge_inner(&mut self, later: Self) {
        self.merge(later);
        if self.width() > Self::MOST_FIELDS {
            *self = Self::Mixed;
        }
    }

    pub fn width(&self) -> usize {
        if let Self::Object(fields) = self { fields.len() } else { 0 }
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        if let Self::Object(fields) = self { fields.get(name) } else { None }
    }

    /// Each column of scalars, at any depth, with its path.
    pub fn tallies(&mut self, path: &str) -> Vec<(String, &mut Tally)> {
        match self {
            Self::Scalar(tally) => vec![(path.into(), tally)],
            Self::List(item) => item.tallies(path),
            Self::Object(fields) => {
                let fields = fields.iter_mut();
                fields.flat_map(|(name, shape)| shape.tallies(&path_to(path, name))).collect()
            }
            Self::Mixed => Vec::new(),
        }
    }

    /// Whether later rows could change a type without failing to fit it.
    pub fn is_in_doubt(&self) -> bool {
        match self {
            Self::Scalar(tally) => tally.kind() == Kind::Markers,
            Self::List(item) => item.is_in_doubt(),
            Self::Object(fields) => fields.is_empty() || fields.values().any(Self::is_in_doubt),
            Self::Mixed => false,
        }
    }

    /// Whether a column has this path, below the `parent` that this is.
    pub fn has(&self, parent: &str, path: &str) -> bool {
        let within = |(name, shape): (&String, &Self)| shape.has(&path_to(parent, name), path);
        match self {
            _ if parent == path => true,
            Self::List(item) => item.has(parent, path),
            Self::Object(fields) => fields.iter().any(within),
            _ => false,
        }
    }

    /// The fields of an object. A type that the user has named comes first, and then a `known` one.
    pub fn fields(&self, path: &str, known: &Fields, options: &TextOptions) -> Fields {
        let Self::Object(fields) = self else { return Fields::empty() };
        let known: IndexMap<_, _> = known.iter().rev().map(|field| (field.name(), field)).collect();
        let field = |(name, shape): (&String, &Self)| {
            let known = known.get(name).map(|field| field.as_ref());
            shape.to_field(name, &path_to(path, name), known, options)
        };
        fields.iter().map(field).collect()
    }

    fn to_field(
        &self,
        name: &str,
        path: &str,
        known: Option<&Field>,
        options: &TextOptions,
    ) -> Field {
        let named = options.named_type(path).filter(|_| !matches!(self, Self::List(_)));
        let data_type = match (self, known.map(Field::data_type)) {
            _ if let Some(named) = named => named,
            (Self::Scalar(tally), Some(known))
                if tally.kind() == Kind::Null && known.is_nested() =>
            {
                known.clone()
            }
            (Self::Scalar(_), _) if options.all_text => DataType::Utf8,
            (_, Some(known)) if !known.is_nested() && !known.is_null() => known.clone(),
            (Self::Scalar(tally), _) => tally.kind().data_type(),
            (Self::Object(fields), _) if fields.is_empty() => DataType::Utf8,
            (Self::Object(_), Some(DataType::Struct(known))) => {
                DataType::Struct(self.fields(path, known, options))
            }
            (Self::Object(_), _) => DataType::Struct(self.fields(path, &Fields::empty(), options)),
            (Self::List(item), Some(DataType::List(known))) => {
                DataType::List(Arc::new(item.to_field(known.name(), path, Some(known), options)))
            }
            (Self::List(item), _) => {
                DataType::List(Arc::new(item.to_field("item", path, None, options)))
            }
            (Self::Mixed, _) => DataType::Utf8,
        };
        let same = known.filter(|known| *known.data_type() == data_type);
        let mut field = same.cloned().unwrap_or_else(|| Field::new(name, data_type, true));
        // Text has its categories in no order, and may have any: it is no Polars enum.
        field.metadata_mut().retain(|key, _| !key.starts_with("_PL_ENUM"));
        field.with_nullable(true).with_dict_is_ordered(false)
    }
}
