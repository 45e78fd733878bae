//! Backslash escapes, as MySQL, PostgreSQL and Spark write them.
//!
//! What a backslash protects is masked while rows and cells are cut, and unescaped afterwards.

/// Bytes that UTF-8 never has, one for each of [`protected`].
const MASKS: [u8; 5] = [0xF8, 0xF9, 0xFA, 0xFB, 0xFC];

fn protected(delimiter: u8) -> [u8; 5] {
    [b'\\', b'"', b'\n', b'\r', delimiter]
}

/// Has the same length as the text.
pub fn masked(text: &[u8], delimiter: u8) -> Vec<u8> {
    let mut masked = text.to_vec();
    for at in memchr::memchr_iter(b'\\', text) {
        if masked[at] == b'\\'
            && let Some(next) = masked.get_mut(at + 1)
            && let Some(which) = protected(delimiter).iter().position(|byte| byte == next)
        {
            *next = MASKS[which];
        }
    }
    masked
}

/// Appends a cell that is [`masked`]. What is no escape keeps its backslash.
pub fn unescape(cell: &[u8], delimiter: u8, out: &mut Vec<u8>) {
    let mut rest = cell;
    while let Some(at) = memchr::memchr(b'\\', rest) {
        out.extend(&rest[..at]);
        match rest.get(at + 1).and_then(|next| meaning(*next, delimiter)) {
            Some(byte) => {
                out.push(byte);
                rest = &rest[at + 2..];
            }
            None => {
                out.push(b'\\');
                rest = &rest[at + 1..];
            }
        }
    }
    out.extend(rest);
}

fn meaning(escaped: u8, delimiter: u8) -> Option<u8> {
    Some(match escaped {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'0' => 0,
        b'b' => 0x08,
        b'v' => 0x0B,
        b'f' => 0x0C,
        b'\'' => b'\'',
        _ => protected(delimiter)[MASKS.iter().position(|mask| *mask == escaped)?],
    })
}
