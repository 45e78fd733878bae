//! The names that a store gives its objects. Any other name is somebody else's.

pub const MANIFESTS: &str = "manifest";
pub const FLOORS: &str = "floor";
pub const LOG: &str = "log";
pub const DATA: &str = "data";
pub const LISTS: &str = "lists";
pub const MANIFEST_COPIES: &str = "manifest-copies";
pub const LIST_COPIES: &str = "list-copies";
/// Where a repair puts what it can't use. Nothing reads or deletes that.
pub const SET_ASIDE: &str = "set-aside";

/// Numbers are padded, so that names sort as they do.
pub fn numbered(folder: &str, number: u64) -> String {
    format!("{folder}/{number:020}")
}

/// The number that a name starts with, if the store gives such names in that folder.
pub fn number_of(folder: &str, name: &str) -> Option<u64> {
    let digits = match folder {
        DATA => without_random_part(name.strip_suffix(".bfo")?)?,
        LISTS | LIST_COPIES => without_random_part(name)?,
        _ => name,
    };
    let number = digits.parse().ok().filter(|_| is_made_of(digits, 20, u8::is_ascii_digit))?;
    // Versions count from 1, and slots from 0.
    (number > 0 || folder == LOG).then_some(number)
}

/// Whether it is the name of a local file that is being written, or that a killed writer left.
pub fn is_temporary(name: &str) -> bool {
    let random = name.strip_prefix(".bifolio-").and_then(|rest| rest.strip_suffix(".tmp"));
    random.is_some_and(|random| is_made_of(random, 6, u8::is_ascii_alphanumeric))
}

fn without_random_part(name: &str) -> Option<&str> {
    let (digits, random) = name.split_once('-')?;
    is_made_of(random, 32, |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')).then_some(digits)
}

fn is_made_of(text: &str, len: usize, is_allowed: fn(&u8) -> bool) -> bool {
    text.len() == len && text.as_bytes().iter().all(is_allowed)
}
