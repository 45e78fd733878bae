//! Where text can be cut: after lines, and after whole rows.

use std::ops::Range;

/// The whole rows at the start of a text.
#[derive(Default)]
pub struct Cut {
    pub len: usize,
    pub objects: Vec<Range<usize>>,
    /// What is wrong after them.
    pub fault: Option<Fault>,
}

pub struct Fault {
    pub offset: usize,
    pub message: String,
}

/// Old Macs end a line with a carriage return alone.
pub fn count_lines(text: &[u8]) -> u64 {
    let count = |end| memchr::memchr_iter(end, text).count() as u64;
    match count(b'\n') {
        0 => count(b'\r'),
        lines => lines,
    }
}

/// The bytes in the first `lines` lines.
pub fn length_of_lines(text: &str, lines: usize) -> usize {
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    text.split_inclusive(line_end).take(lines).map(str::len).sum()
}
