//! All that a client is made from, but for the files that it names.

use std::collections::BTreeMap;
use std::time::Duration;

use object_store::RetryConfig;

#[derive(Clone, PartialEq)]
pub struct ClientSettings {
    pub scheme: String,
    /// Of the bucket, or of the file on a web server.
    pub url: String,
    /// With keys in lower case.
    pub options: Vec<(String, String)>,
    pub retries: Retries,
    pub environment: Environment,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Retries {
    pub max_retries: usize,
    /// No retry starts later than this after the first try.
    pub timeout: Duration,
}

impl Default for Retries {
    fn default() -> Self {
        let usual = RetryConfig::default();
        Self { max_retries: usual.max_retries, timeout: usual.retry_timeout }
    }
}

impl From<Retries> for RetryConfig {
    fn from(retries: Retries) -> Self {
        Self { max_retries: retries.max_retries, retry_timeout: retries.timeout, ..Self::default() }
    }
}

/// The process's variables, less the empty ones. It has them all, because the libraries below read more
/// than the clouds' own: proxies, certificates and the home folder, for example.
#[derive(Clone, PartialEq)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    pub fn current() -> Self {
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .filter(|(_, value)| !value.is_empty());
        Self(variables.collect())
    }

    #[cfg(any(feature = "aws", feature = "azure", feature = "gcp"))]
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn with_prefix(&self, prefix: &str) -> impl Iterator<Item = (&str, &str)> {
        let variables = self.0.iter().filter(move |(name, _)| name.starts_with(prefix));
        variables.map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

/// Whether a flag is false, by the spellings of `object_store`.
pub fn is_off(value: &str) -> bool {
    ["0", "false", "off", "no", "n"].iter().any(|word| value.eq_ignore_ascii_case(word))
}
