//! Where the parts of a file are, found without checking any of them.

use std::ops::Range;

use twox_hash::XxHash3_64;

use super::proto::Fields;

const FOOTER_LEN: usize = 36;
/// Parts may point at each other, so the walk has to end somewhere.
const MOST_PARTS: usize = 5000;

pub struct Chunk {
    pub bytes: Range<usize>,
    pub rows: usize,
    pub model: Range<usize>,
}

#[derive(Default)]
pub struct Map {
    pub columns: Vec<Range<usize>>,
    pub pages: Vec<Range<usize>>,
    pub statistics: Vec<Range<usize>>,
    pub chunks: Vec<Chunk>,
    /// Some bytes and the place of their checksum, from the bottom of the tree up.
    checksums: Vec<(Range<usize>, Range<usize>)>,
}

/// Makes the checksums pass, as the maker of a hostile file would.
pub fn seal(file: &mut [u8]) {
    correct(Map::of(file), file);
}

/// The same for the checkpoint that `file` ends with. Returns the rows that it claims.
pub fn seal_checkpoint(file: &mut [u8]) -> u64 {
    let mut map = Map::default();
    let rows = map.add_checkpoint(file);
    correct(map, file);
    rows.unwrap_or(0) as u64
}

fn correct(map: Map, file: &mut [u8]) {
    for (covered, place) in map.checksums {
        if let (Some(bytes), true) = (file.get(covered), place.len() <= 8) {
            let checksum = XxHash3_64::oneshot(bytes).to_le_bytes();
            file[place.clone()].copy_from_slice(&checksum[..place.len()]);
        }
    }
    if let Some(footer) = file.len().checked_sub(FOOTER_LEN) {
        let checksum = XxHash3_64::oneshot(&file[footer..][..20]) ^ file.len() as u64;
        file[footer + 20..][..8].copy_from_slice(&checksum.to_le_bytes());
    }
}

fn span(start: usize, len: usize) -> Range<usize> {
    start..start.saturating_add(len)
}

fn number(file: &[u8], at: usize, len: usize) -> Option<usize> {
    Some(file.get(span(at, len))?.iter().rfold(0, |value, &byte| value << 8 | usize::from(byte)))
}

/// Reads a flat array, and moves past it.
fn flat(file: &[u8], at: &mut usize, count: usize) -> Option<Vec<usize>> {
    let width = number(file, *at, 1).filter(|&width| width <= 64)?;
    let bytes = file.get(span(*at + 1, (count * width).div_ceil(8)))?;
    *at += 1 + bytes.len();
    let bit = |bit: usize| usize::from(bytes[bit / 8] >> (bit % 8) & 1);
    let value = |index: usize| span(index * width, width).rfold(0, |all, at| all << 1 | bit(at));
    Some((0..count).map(value).collect())
}

impl Map {
    pub fn of(file: &[u8]) -> Self {
        let mut map = Self::default();
        map.add_file(file);
        map
    }

    fn add_file(&mut self, file: &[u8]) -> Option<()> {
        let footer = file.len().checked_sub(FOOTER_LEN)?;
        let directory = footer.checked_sub(number(file, footer, 8)?)?..footer;
        let columns = number(file, footer + 16, 4)?.min(directory.len() / 32);
        for entry in directory.clone().step_by(24).take(columns) {
            let column = span(number(file, entry, 8)?, number(file, entry + 8, 8)?);
            self.add_column(file, column.clone());
            self.columns.push(column.clone());
            self.checksums.push((column, span(entry + 16, 8)));
        }
        self.checksums.push((directory, span(footer + 8, 8)));
        Some(())
    }

    /// Returns its rows.
    fn add_checkpoint(&mut self, file: &[u8]) -> Option<usize> {
        let trailer = file.len().checked_sub(FOOTER_LEN)?;
        let message = trailer.checked_sub(number(file, trailer, 8)?)?..trailer;
        let checkpoint = Fields::of(file, message.clone());
        checkpoint.all(2).for_each(|column| self.add_column(file, column));
        self.checksums.push((message, span(trailer + 8, 8)));
        checkpoint.all(1).map(|table| Fields::of(file, table).value(1)).max()
    }

    fn add_column(&mut self, file: &[u8], column: Range<usize>) {
        for leaf in Fields::of(file, column).all(2) {
            for page in Fields::of(file, leaf).all(2) {
                self.add_page(file, page);
            }
        }
    }

    fn add_page(&mut self, file: &[u8], page: Range<usize>) {
        let page = Fields::of(file, page);
        let header = span(page.value(1).saturating_add(page.value(2)), page.value(3));
        self.pages.push(page.value(1)..header.end.saturating_add(page.value(5)));
        if self.checksums.len() < MOST_PARTS {
            self.add_header(file, header.clone());
            self.checksums.extend(page.place(4).map(|place| (header, place)));
        }
    }

    fn add_header(&mut self, file: &[u8], place: Range<usize>) -> Option<()> {
        let (header, mut models) = (Fields::of(file, place.clone()), Vec::new());
        for run in header.all(3).map(|run| Fields::of(file, run)) {
            models.push((
                run.value(1),
                run.place(2).map(|block| self.add_block(file, block, place.start)),
            ));
        }
        if let Some(block) = header.place(4) {
            let statistics = self.add_block(file, block, place.start);
            self.statistics.push(statistics);
        }
        let table = header.place(2)?;
        let count = header.value(1).min(table.len() / 4);
        let (mut at, mut bytes) = (table.start + 4 * count, span(place.end, 0));
        let (lens, rows) = (flat(file, &mut at, count)?, flat(file, &mut at, count)?);
        for (index, (len, rows)) in lens.into_iter().zip(rows).enumerate() {
            bytes = span(bytes.end, len);
            let model = models.iter().rfind(|run| run.0 <= index).and_then(|run| run.1.clone());
            self.chunks.push(Chunk { bytes: bytes.clone(), rows, model: model.unwrap_or(0..0) });
            self.checksums.push((bytes.clone(), span(table.start + 4 * index, 4)));
        }
        Some(())
    }

    fn add_block(&mut self, file: &[u8], block: Range<usize>, header: usize) -> Range<usize> {
        let block = Fields::of(file, block);
        let bytes = span(header.saturating_sub(block.value(1)), block.value(2));
        self.checksums.extend(block.place(3).map(|place| (bytes.clone(), place)));
        bytes
    }
}
