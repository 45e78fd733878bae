//! The part of a column's tree that some paths select, and the type that it is read as.

use std::sync::Arc;

use arrow_schema::DataType;

use super::{Kind, Node, PathStep};
use crate::Result;

/// The Arrow layout that strings and binary values are read in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StringLayout {
    /// The type that was written.
    #[default]
    AsWritten,
    /// `Utf8View` or `BinaryView`. Values that are stored in a dictionary share its bytes.
    View,
    /// A dictionary with 32-bit keys, in which no entry repeats. Each batch has its own.
    Dictionary,
}

impl Node {
    /// This tree with only what `paths` lead to, and its strings in `layout`.
    pub fn project(&self, paths: &[&[PathStep]], layout: StringLayout) -> Result<Self> {
        let whole = paths.iter().any(|path| path.is_empty());
        let mut children = Vec::new();
        if matches!(self.kind, Kind::List | Kind::FixedList(_) | Kind::Runs) {
            children.push(self.children[0].project(paths, layout)?);
        } else {
            let inherited: Vec<&[PathStep]> = if whole { vec![&[]] } else { Vec::new() };
            let mut below = vec![inherited; self.children.len()];
            for (step, rest) in paths.iter().filter_map(|path| path.split_first()) {
                below[self.field_at(step)?].push(rest);
            }
            for (child, paths) in self.children.iter().zip(below) {
                if !paths.is_empty() {
                    children.push(child.project(&paths, layout)?);
                }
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
