//! What a file can't hold. The writer refuses to pass these, and the reader to believe a file that does.

/// Levels of nested types, the column's own included.
pub const MAX_DEPTH: usize = 64;
/// Leaves of all columns together.
pub const MAX_LEAVES: usize = 1 << 20;
/// The decoded size of one row of one column, so that it fits Arrow's 32-bit offsets.
pub const MAX_VALUE_BYTES: u64 = i32::MAX as u64;
/// Rows in a file.
pub const MAX_ROWS: u64 = 1 << 56;
/// Chunks in a page.
pub const MAX_PAGE_CHUNKS: usize = 1 << 16;
