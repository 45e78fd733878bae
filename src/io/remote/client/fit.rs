//! Refuses the settings that fit in no request, since a store would panic at its first.

use http::Uri;
use object_store::{Error, Result};
use url::Url;

/// Where a cloud's settings end up, by the keys of its builder.
pub struct Fit<K: 'static> {
    pub store: &'static str,
    pub urls: &'static [K],
    /// Whether it uses those as they are written, without parsing them first.
    pub has_raw_urls: bool,
    pub headers: &'static [K],
    /// Parts of a host's name.
    pub hosts: &'static [K],
}

impl<K: PartialEq + AsRef<str>> Fit<K> {
    pub fn check(&self, key: &K, value: &str) -> Result<()> {
        let fits_host = |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it);
        let fault = if self.urls.contains(key) && !self.is_url(value) {
            "is no URL, such as https://host:9000"
        } else if self.headers.contains(key) && value.contains(char::is_control) {
            "has a line break or another control character"
        } else if self.hosts.contains(key) && !value.chars().all(fits_host) {
            "has a space, a quote or another character that no host's name has"
        } else {
            return Ok(());
        };
        let source = format!("{} {fault}", key.as_ref()).into();
        Err(Error::Generic { store: self.store, source })
    }

    fn is_url(&self, value: &str) -> bool {
        let is_uri = value.parse().is_ok_and(|uri: Uri| uri.scheme().is_some());
        Url::parse(value).is_ok_and(|url| url.has_host()) && (is_uri || !self.has_raw_urls)
    }
}
