//! Names the layouts that a file uses, going by docs/format.md and not by the reader's code.

use std::collections::{BTreeSet, VecDeque};

use arrow_schema::{DataType, Field};
use bifolio::Encoding;
use pco::metadata::DeltaEncoding;
use pco::wrapped::FileDecompressor;

use crate::forge::Map;
use crate::forge::proto::Fields;
use crate::support::open;

#[derive(Clone, Copy)]
enum Level {
    Bits,
    Integers,
    Count,
}

/// Adds the levels of each leaf under `field`, and the trees of the dictionaries there.
fn leaves(field: &Field, above: &[Level], out: &mut Vec<Vec<Level>>, trees: &mut VecDeque<Field>) {
    use DataType::*;
    let variants: Vec<_>;
    // No arm is a wildcard, so a type that Arrow adds stops this until a golden file has it.
    let (level, children) = match field.data_type() {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | Map(item, _) => {
            (Some(Level::Integers), vec![item])
        }
        FixedSizeList(item, _) => (Some(Level::Count), vec![item]),
        Union(fields, _) => {
            variants = fields
                .iter()
                .map(|(_, it)| it.as_ref().clone().with_nullable(true).into())
                .collect();
            (Some(Level::Integers), variants.iter().collect())
        }
        Struct(fields) => (None, fields.iter().collect()),
        RunEndEncoded(_, values) => (None, vec![values]),
        Dictionary(_, entries) => {
            trees.push_back(Field::new("", entries.as_ref().clone(), true));
            (None, vec![])
        }
        Null | Boolean | Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 | UInt64
        | Float16 | Float32 | Float64 | Timestamp(..) | Date32 | Date64 | Time32(_) | Time64(_)
        | Duration(_) | Interval(_) | Binary | FixedSizeBinary(_) | LargeBinary | BinaryView
        | Utf8 | LargeUtf8 | Utf8View | Decimal32(..) | Decimal64(..) | Decimal128(..)
        | Decimal256(..) => (None, vec![]),
    };
    let has_bits =
        field.is_nullable() && !matches!(field.data_type(), Null | Union(..) | RunEndEncoded(..));
    let mut levels = above.to_vec();
    levels.extend(has_bits.then_some(Level::Bits));
    if children.is_empty() {
        return out.push(levels);
    }
    levels.extend(level);
    children.into_iter().for_each(|child| leaves(child, &levels, out, trees));
}

pub fn add_layouts(file: &[u8], found: &mut BTreeSet<String>) {
    let (reader, map, mut levels) = (open(file.to_vec()), Map::of(file), Vec::new());
    for field in reader.schema().unwrap().fields() {
        let mut trees = VecDeque::from([field.as_ref().clone()]);
        while let Some(tree) = trees.pop_front() {
            leaves(&tree, &[], &mut levels, &mut trees);
        }
    }
    let mut walk = Walk { rest: &[], found };
    for column in map.columns.iter().map(|column| Fields::of(file, column.clone())) {
        for field in column.all(1) {
            walk.note(format!("type {}", Fields::of(file, field).value(2)));
        }
        // The first version's first row is 0, which takes one byte.
        let changes = |versions| Fields::of(file, versions).place(1).is_some_and(|it| it.len() > 1);
        walk.note_if(column.all(3).any(changes), "a dictionary that changes");
        for leaf in column.all(2).map(|leaf| Fields::of(file, leaf)) {
            if let Some(relation) = leaf.place(3) {
                walk.relation(file, &Fields::of(file, relation), &leaf);
            }
        }
    }
    walk.note_if(!map.statistics.is_empty(), "statistics of chunks");
    walk.note_if(reader.num_rows() == 0, "no rows");
    let mut chunks = map.chunks.iter();
    for (leaf, levels) in reader.layout().unwrap().iter().zip(levels) {
        leaf.encodings.iter().for_each(|encoding| walk.note(format!("encoding {encoding}")));
        walk.note_if(leaf.pages > 1, "several pages");
        let mut last = None;
        for chunk in chunks.by_ref().take(leaf.chunks) {
            let page = map.pages.iter().find(|page| page.contains(&chunk.bytes.start)).unwrap();
            let (has_model, before) = (!chunk.model.is_empty(), last.replace((page, &chunk.model)));
            let opens_page = before.is_none_or(|before| before.0 != page);
            let has_new_model = has_model && before.is_some_and(|before| *before.1 != chunk.model);
            walk.note_if(chunk.rows == 0, "a row across chunks");
            walk.note_if(chunk.rows == 0 && opens_page, "a row across pages");
            walk.note_if(has_model && chunk.model.start < page.start, "an earlier page's model");
            walk.note_if(has_new_model && !opens_page, "several models in a page");
            walk.rest = &file[chunk.bytes.clone()];
            walk.chunk(&levels, &leaf.data_type, &file[chunk.model.clone()]);
        }
    }
}

struct Walk<'a> {
    rest: &'a [u8],
    found: &'a mut BTreeSet<String>,
}

impl<'a> Walk<'a> {
    fn note(&mut self, layout: impl Into<String>) {
        self.found.insert(layout.into());
    }

    fn note_if(&mut self, is_used: bool, layout: &str) {
        self.found.extend(is_used.then(|| layout.into()));
    }

    fn take(&mut self, len: usize) -> &'a [u8] {
        self.rest.split_off(..len).unwrap()
    }

    fn byte(&mut self) -> usize {
        self.take(1)[0].into()
    }

    fn varint(&mut self) -> usize {
        let bytes = self.take(self.rest.iter().position(|&byte| byte < 0x80).unwrap() + 1);
        bytes.iter().rfold(0, |value, &byte| value << 7 | usize::from(byte & 0x7F))
    }

    /// Returns the width.
    fn flat(&mut self, count: usize) -> usize {
        let width = self.byte();
        self.take((count * width).div_ceil(8));
        width
    }

    /// Returns the count.
    fn places(&mut self) -> usize {
        let count = self.varint();
        self.flat(count);
        count
    }

    fn bits(&mut self, count: usize) {
        let layout = self.byte();
        self.note(format!("bits {layout}"));
        match layout {
            0 | 1 => {}
            2 => _ = self.take(count.div_ceil(8)),
            _ => _ = self.places(),
        }
    }

    /// Returns how many masks lie within it.
    fn mask(&mut self, count: usize) -> usize {
        match self.varint() {
            0 => {
                self.take(count.div_ceil(8));
                0
            }
            stored => {
                self.take(stored - 1);
                1 + self.mask(count.div_ceil(8))
            }
        }
    }

    fn outer_mask(&mut self, count: usize) {
        let depth = self.mask(count);
        self.note(format!("a mask of depth {depth}"));
    }

    fn nested(&mut self, count: usize) {
        let len = self.varint();
        let mut inner = Walk { rest: self.take(len), found: self.found };
        let layout = inner.integers(count);
        assert!(inner.rest.is_empty(), "nested integers are longer than the format says");
        self.note(format!("nested integers {layout}"));
    }

    fn relation(&mut self, file: &[u8], relation: &Fields, leaf: &Fields) {
        let form = ["map", "sum", "product"][relation.value(1)];
        self.note(format!("a {form} of {}", relation.all(2).count()));
        for term in relation.all(2).map(|term| Fields::of(file, term)) {
            self.note_if(term.value(2) > 0, &format!("a {form} of floats"));
            self.note_if(term.value(3) % 2 == 1, "a negative term");
            self.note_if(term.value(3) > 2, "a multiple");
        }
        let shift = relation.value(3);
        self.note_if(form == "product" && shift == 0, "an unshifted product");
        self.note_if(shift % 2 == 1, "a product shifted down");
        self.note_if(shift > 0 && shift.is_multiple_of(2), "a product shifted up");
        let has = |encoding: Encoding| leaf.value(1) >> encoding as u8 & 1 == 1;
        self.note_if(has(Encoding::Residual) && has(Encoding::Packed), "a task that falls back");
    }

    /// Walks the body of any kind of dictionary.
    fn entries(&mut self, model: &'a [u8]) {
        let kind = Encoding::ALL[usize::from(model[0])];
        self.rest = &model[1..];
        if kind == Encoding::Mapped {
            self.places();
        }
        let mut streams = 0;
        while !self.rest.is_empty() {
            let len = if kind == Encoding::Dictionary { self.rest.len() } else { self.varint() };
            let mut stream = Walk { rest: self.take(len), found: self.found };
            stream.varint();
            let encoding = Encoding::ALL[stream.byte() & 0x7F];
            self.note(format!("{encoding} entries"));
            streams += 1;
        }
        self.note_if(streams > 1, "entries in several streams");
    }

    fn alp(&mut self, count: usize, width: usize) {
        let way = if self.byte() < 0x80 { "divided" } else { "multiplied" };
        self.note(format!("alp of {width} bytes, {way}"));
        let exceptions = self.places();
        self.note_if(exceptions > 0, "alp with exceptions");
        self.take(exceptions * width);
        self.packed(count);
    }

    /// Returns the layout.
    fn integers(&mut self, count: usize) -> usize {
        let tag = self.byte();
        let (layout, bits) = (tag & 0x7F, if tag < 0x80 { 32 } else { 64 });
        self.note(format!("integers {layout} of {bits} bits"));
        match layout {
            0 => _ = self.varint(),
            1 => self.blocks(count, bits),
            2 => {
                self.varint();
                self.flat(count.div_ceil(256));
                self.blocks(count, bits);
            }
            3 => {
                let runs = self.places();
                let inner = self.integers(runs);
                self.note(format!("runs of integers {inner}"));
            }
            5 => {
                self.varint();
                self.flat(count);
            }
            6 => {
                let ones = self.varint();
                self.outer_mask(count);
                self.nested(count - ones);
                self.nested(ones);
            }
            7 => {
                let runs = self.varint();
                self.outer_mask(count);
                self.nested(runs);
            }
            8 => {
                self.varint();
                self.flat(count.div_ceil(256));
                self.nested(count);
            }
            9 => {
                let len = self.varint();
                let size = self.take(len)[0];
                self.note(format!("repeats of {size} bytes"));
            }
            _ => {
                assert_eq!(layout, 4);
                let len = self.varint();
                let (file, rest) = FileDecompressor::new(self.take(len)).unwrap();
                if bits == 32 {
                    let (chunk, _) = file.chunk_decompressor::<u32, _>(rest).unwrap();
                    let is_direct = chunk.meta().delta_encoding == DeltaEncoding::NoOp;
                    self.note(if is_direct { "pco without deltas" } else { "pco with deltas" });
                }
            }
        }
        layout
    }

    fn blocks(&mut self, count: usize, bits: usize) {
        let widths = self.take(count.div_ceil(256));
        self.flat(widths.len());
        let patches = self.varint();
        if patches > 0 {
            self.note(format!("patches of {bits} bits"));
            self.take(widths.len() + patches);
            self.flat(patches);
        }
        self.take((0..count).map(|at| usize::from(widths[at / 256])).sum::<usize>().div_ceil(8));
    }

    fn packed(&mut self, count: usize) {
        let base = self.byte();
        self.note_if(base >= 0x80, "a negative base");
        self.take(base & 0x7F);
        let len = self.byte();
        let factor = self.take(len & 0x7F);
        self.note_if(factor != [1], "a factor");
        self.note_if(factor.len() > 8, "a factor of over 64 bits");
        self.integers(count);
    }

    fn chunk(&mut self, levels: &[Level], data_type: &DataType, model: &'a [u8]) {
        for level in levels {
            let count = self.varint();
            match level {
                Level::Bits => self.bits(count),
                Level::Integers => _ = self.integers(count),
                Level::Count => {}
            }
        }
        let (count, encoding) = (self.varint(), Encoding::ALL[self.byte() & 0x7F]);
        let width = match data_type {
            DataType::Null | DataType::Struct(_) => Some(0),
            DataType::Boolean => Some(1),
            DataType::Dictionary(..) => Some(8),
            other => other.primitive_width(),
        };
        self.note(format!("{encoding} {}", if width.is_some() { "numbers" } else { "strings" }));
        self.note_if(!model.is_empty(), &format!("{encoding} with a model"));
        if let Some(&kind) = model.first() {
            self.note(format!("a model of kind {kind}"));
        }
        if width.is_none() || matches!(encoding, Encoding::Dictionary | Encoding::Mapped) {
            self.integers(count);
        }
        match (encoding, width) {
            (Encoding::Plain, Some(width)) => _ = self.take(count * width),
            (Encoding::Packed, _) => self.packed(count),
            (Encoding::Dictionary | Encoding::Mapped, _) => {
                assert!(self.rest.is_empty(), "codes are longer than the format says");
                self.entries(model);
            }
            (Encoding::Alp, Some(width)) => self.alp(count, width),
            (Encoding::Residual, Some(width)) if data_type.is_floating() => {
                self.note(format!("residual floats of {width} bytes"));
                self.alp(count, width);
            }
            (Encoding::Residual, Some(width)) => {
                self.note(format!("residual integers of {width} bytes"));
                self.packed(count);
            }
            (Encoding::Tokens, _) => {
                let total = self.varint();
                self.integers(total);
            }
            (Encoding::Split, Some(width)) => {
                let zeros = self.byte();
                let has_sign = zeros + self.flat(count) > [10, 23, 52][width / 4];
                self.note(format!("split of {width} bytes"));
                self.note(if zeros > 0 { "split with zeros" } else { "split without zeros" });
                self.note(if has_sign { "split with signs" } else { "split without signs" });
                self.integers(count);
            }
            (Encoding::Fsst, _) => {
                let escapes_itself = self.rest.windows(2).any(|codes| codes == [255, 255]);
                return self.note_if(escapes_itself, "fsst with an escaped 255");
            }
            (Encoding::OnPair, _) => _ = self.places(),
            // The rest of the chunk is bytes.
            _ => return,
        }
        assert!(self.rest.is_empty(), "a {encoding} chunk is longer than the format says");
    }
}
