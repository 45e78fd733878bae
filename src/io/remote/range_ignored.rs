//! How the HTTP client tells a download that a server knows no ranges.

use bytes::Bytes;

/// Marks a reply that was cut out of the whole object, which the server sent in place of a range.
#[derive(Clone)]
#[cfg_attr(not(feature = "_client"), allow(dead_code))]
pub struct RangeIgnored {
    /// All of the object, if it had to be read to learn its length.
    pub whole: Option<Bytes>,
}
