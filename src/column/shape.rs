//! What a column's Arrow type means for storage: its leaves, and the levels above each.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, IntervalUnit, TimeUnit, UnionMode};

use crate::encoding::ValueType;
use crate::format::child_fields;
use crate::format::limits::MAX_DEPTH;
use crate::{Error, Result};

/// One step from a column's rows toward its values. Each maps slots to the slots below.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    /// A bit a slot; the valid ones go on.
    Nullable,
    /// A length a slot; each item goes on.
    List,
    /// Nothing stored; each slot becomes this many.
    FixedList(usize),
    /// A union's variant number a slot; those of this variant go on.
    Variant(u32),
    /// The same for a variant that takes memory only for its own slots: any of a dense union's but the
    /// first, which also fills the slots under a null.
    DenseVariant(u32),
}

#[derive(Debug)]
pub struct LeafShape {
    /// The field names from the column down, for people.
    pub path: String,
    pub data_type: DataType,
    pub levels: Vec<Level>,
    pub value_type: ValueType,
    /// The decoded size of an item at each level, and last of a value.
    ///
    /// The *decoded size* is about the bytes that rows take as Arrow arrays, nulls included, and at least one
    /// for every slot. It bounds what reading them allocates.
    pub slot_sizes: Vec<u64>,
}

impl LeafShape {
    /// Whether each row has at most one value, so that filters can test it.
    pub fn is_flat(&self) -> bool {
        self.levels.iter().all(|&level| level == Level::Nullable)
    }

    /// Whether it can lean on other columns or they on it, if it is the first leaf of its own.
    pub fn can_relate(&self) -> bool {
        self.is_flat() && self.levels.len() <= 1 && self.value_type != ValueType::Absent
    }

    pub fn is_text(&self) -> bool {
        self.data_type.is_string()
    }

    /// Whether rows differ in decoded size.
    pub fn varies(&self) -> bool {
        self.value_type == ValueType::Bytes || self.slot_sizes[1..].iter().any(|&size| size > 0)
    }
}

/// A field in a column's tree.
#[derive(Clone, Debug)]
pub struct Node {
    pub field: FieldRef,
    /// Whether it has a [`Level::Nullable`] of its own.
    pub nullable: bool,
    pub kind: Kind,
    pub children: Vec<Node>,
    pub leaf_count: usize,
    /// The decoded size of a slot without its list items and string bytes, over all leaves.
    pub slot_size: u64,
    /// Whether there are list items or string bytes to add to that.
    pub varies: bool,
    /// Whether it or a field below it in its tree has 16-bit run ends.
    pub has_short_ends: bool,
    /// Whether it is the root of a dictionary's tree.
    pub is_entries: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// With its number among the column's leaves.
    Leaf(usize),
    /// Keys, held in that leaf as row numbers of that tree.
    Dictionary {
        leaf: usize,
        tree: usize,
    },
    Struct,
    /// A list of any layout, or a map.
    List,
    FixedList(usize),
    Union,
    /// Run ends, which are rebuilt from the values.
    Runs,
}

impl Node {
    /// The numbers of the leaves under this node, in order.
    pub fn leaves(&self, out: &mut Vec<usize>) {
        match self.kind {
            Kind::Leaf(leaf) | Kind::Dictionary { leaf, .. } => out.push(leaf),
            _ => self.children.iter().for_each(|child| child.leaves(out)),
        }
    }

    /// The trees of the dictionaries directly under this node.
    pub fn dictionaries(&self, out: &mut Vec<usize>) {
        match self.kind {
            Kind::Dictionary { tree, .. } => out.push(tree),
            _ => self.children.iter().for_each(|child| child.dictionaries(out)),
        }
    }
}

/// The storage of one column.
#[derive(Debug)]
pub struct Shape {
    /// The column itself, then the values of each dictionary in it. A dictionary's tree has rows of
    /// its own: the entries of all its versions, end to end.
    pub trees: Vec<Node>,
    /// The leaves of each tree in turn, depth first.
    pub leaves: Vec<Arc<LeafShape>>,
}

impl Shape {
    pub fn new(field: &FieldRef) -> Result<Self> {
        let path = field.name().chars().take(256).collect();
        let column = Root { field: field.clone(), path, depth: 1 };
        let mut builder = Builder { leaves: Vec::new(), roots: vec![column] };
        let mut trees = Vec::new();
        while let Some(Root { field, path, depth }) = builder.roots.get(trees.len()).cloned() {
            let root = builder.node(field, false, path, Vec::new(), depth)?;
            trees.push(Node { is_entries: !trees.is_empty(), ..root });
        }
        Ok(Self { trees, leaves: builder.leaves })
    }

    /// The leaves under `node`, and those of the dictionaries there.
    pub fn leaves_with_dictionaries(&self, node: &Node, out: &mut Vec<usize>) {
        let mut trees = Vec::new();
        node.leaves(out);
        node.dictionaries(&mut trees);
        trees.iter().for_each(|&tree| self.leaves_with_dictionaries(&self.trees[tree], out));
    }
}

struct Builder {
    leaves: Vec<Arc<LeafShape>>,
    /// The root of each tree found so far.
    roots: Vec<Root>,
}

#[derive(Clone)]
struct Root {
    field: FieldRef,
    path: String,
    depth: usize,
}

impl Builder {
    fn node(
        &mut self,
        field: FieldRef,
        is_variant: bool,
        path: String,
        mut levels: Vec<Level>,
        depth: usize,
    ) -> Result<Node> {
        if depth > MAX_DEPTH {
            return Err(Error::limit(format!("types nest deeper than the limit of {MAX_DEPTH}")));
        }
        let data_type = field.data_type();
        let kind = self.classify(data_type, &path, depth)?;
        let children = match kind {
            Kind::Dictionary { .. } => Vec::new(),
            Kind::Runs => child_fields(data_type).split_off(1),
            _ => child_fields(data_type),
        };
        let has_validity = !matches!(kind, Kind::Union | Kind::Runs) && !data_type.is_null();
        // A union has its nulls in its variants, and Arrow's builder calls none of them nullable.
        let nullable = has_validity && (field.is_nullable() || is_variant);
        levels.extend(nullable.then_some(Level::Nullable));

        let mut nodes = Vec::new();
        for (index, child) in (0..).zip(children) {
            let level = match kind {
                Kind::List => Some(Level::List),
                Kind::FixedList(size) => Some(Level::FixedList(size)),
                Kind::Union if is_dense(data_type, index as usize) => {
                    Some(Level::DenseVariant(index))
                }
                Kind::Union => Some(Level::Variant(index)),
                _ => None,
            };
            let is_named = matches!(kind, Kind::Struct | Kind::Union);
            let path = if is_named { joined(&path, child.name()) } else { path.clone() };
            let levels = levels.iter().copied().chain(level).collect();
            nodes.push(self.node(child, kind == Kind::Union, path, levels, depth + 1)?);
        }
        let is_apart = |index: usize| kind == Kind::List || is_dense(data_type, index);
        let mut varies =
            nodes.iter().enumerate().any(|(index, node)| node.varies || is_apart(index));
        let size = |(index, node): (usize, &Node)| {
            if is_apart(index) { OFFSET_SIZE * node.leaf_count as u64 } else { node.slot_size }
        };
        let below = nodes.iter().enumerate().map(size).fold(0, u64::saturating_add);
        let leaf_count = nodes.iter().map(|node| node.leaf_count).sum::<usize>().max(1);
        let slot_size = match kind {
            Kind::Leaf(_) | Kind::Dictionary { .. } => {
                let leaf = leaf_shape(path, data_type, levels);
                varies = leaf.value_type == ValueType::Bytes;
                self.leaves.push(Arc::new(leaf));
                value_size(data_type)
            }
            Kind::FixedList(size) => below.saturating_mul(size.max(1) as u64),
            _ => below,
        };
        let has_short_ends =
            has_short_ends(data_type) || nodes.iter().any(|node| node.has_short_ends);
        Ok(Node {
            field,
            nullable,
            kind,
            children: nodes,
            leaf_count,
            slot_size,
            varies,
            has_short_ends,
            is_entries: false,
        })
    }

    fn classify(&mut self, data_type: &DataType, path: &str, depth: usize) -> Result<Kind> {
        use DataType::*;
        let leaf = self.leaves.len();
        let is_entries = |field: &Field| {
            !field.is_nullable()
                && matches!(field.data_type(), Struct(pair) if pair.len() == 2 && !pair[0].is_nullable())
        };
        Ok(match data_type {
            Struct(fields) if !fields.is_empty() => Kind::Struct,
            Union(fields, _) if !fields.is_empty() => Kind::Union,
            List(_) | LargeList(_) | ListView(_) | LargeListView(_) => Kind::List,
            Map(entries, _) if is_entries(entries) => Kind::List,
            FixedSizeList(_, size @ 0..) => Kind::FixedList(*size as usize),
            RunEndEncoded(ends, _)
                if ends.data_type().is_run_ends_type() && !ends.is_nullable() =>
            {
                Kind::Runs
            }
            Dictionary(key, values) if key.is_dictionary_key_type() => {
                let field = Arc::new(Field::new("", values.as_ref().clone(), true));
                let path = format!("{path}[dictionary]");
                self.roots.push(Root { field, path, depth: depth + 1 });
                Kind::Dictionary { leaf, tree: self.roots.len() - 1 }
            }
            Time32(TimeUnit::Microsecond | TimeUnit::Nanosecond)
            | Time64(TimeUnit::Second | TimeUnit::Millisecond)
            | FixedSizeBinary(..0)
            | Map(..)
            | FixedSizeList(..)
            | RunEndEncoded(..)
            | Dictionary(..) => {
                return Err(Error::invalid(format!("{data_type} is no valid Arrow type")));
            }
            _ => Kind::Leaf(leaf),
        })
    }
}

const OFFSET_SIZE: u64 = 4;

pub fn has_short_ends(data_type: &DataType) -> bool {
    matches!(data_type, DataType::RunEndEncoded(ends, _) if *ends.data_type() == DataType::Int16)
}

/// Whether that child of a type is a [`Level::DenseVariant`].
pub fn is_dense(data_type: &DataType, child: usize) -> bool {
    child > 0 && matches!(data_type, DataType::Union(_, UnionMode::Dense))
}

/// A path is cut short, as every leaf has a copy of the names above it.
fn joined(path: &str, name: &str) -> String {
    path.chars().chain(['.']).chain(name.chars()).take(256).collect()
}

fn leaf_shape(path: String, data_type: &DataType, levels: Vec<Level>) -> LeafShape {
    // A slot's size includes all that is fixed below it, whether it is null or not. So only rows and
    // list items have a decoded size.
    let mut slot_sizes = vec![0; levels.len() + 1];
    let mut size = value_size(data_type);
    for (at, level) in levels.iter().enumerate().rev() {
        match level {
            Level::List | Level::DenseVariant(_) => {
                slot_sizes[at + 1] = std::mem::replace(&mut size, OFFSET_SIZE)
            }
            Level::FixedList(items) => size = size.saturating_mul(*items.max(&1) as u64),
            Level::Nullable | Level::Variant(_) => {}
        }
    }
    slot_sizes[0] = size;
    let value_type = value_type(data_type);
    LeafShape { path, data_type: data_type.clone(), levels, value_type, slot_sizes }
}

fn value_size(data_type: &DataType) -> u64 {
    match data_type {
        DataType::FixedSizeBinary(size) => 4 + *size as u64,
        _ => value_type(data_type).width().max(1) as u64,
    }
}

fn value_type(data_type: &DataType) -> ValueType {
    use DataType::*;
    match (data_type, data_type.primitive_width()) {
        (Boolean, _) => ValueType::Unsigned(1),
        (Dictionary(..), _) => ValueType::Signed(8),
        (Null | Struct(_) | Union(..), _) => ValueType::Absent,
        (_, None) => ValueType::Bytes,
        (Interval(IntervalUnit::DayTime), Some(width)) => ValueType::Unsigned(width),
        (_, Some(width)) if data_type.is_floating() => ValueType::Float(width),
        (_, Some(width)) if data_type.is_unsigned_integer() => ValueType::Unsigned(width),
        (_, Some(width)) => ValueType::Signed(width),
    }
}
