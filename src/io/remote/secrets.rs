//! Keeps credentials out of messages.

use std::cmp::Reverse;
use std::error::Error;
use std::sync::LazyLock;

use regex::Regex;

/// Where S3's errors repeat a request's session token or signature. A fetched token is known in no other way.
static ECHOES: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new("(<(?:Token-[0-9]+|SignatureProvided|CanonicalRequest(?:Bytes)?)>)[^<]*")
});

/// What no message may show.
#[derive(Default)]
pub struct Secrets(Vec<String>);

#[cfg(feature = "_client")]
impl Secrets {
    pub fn add(&mut self, secret: &str) {
        if !secret.is_empty() {
            self.0.push(secret.into());
        }
    }

    /// Adds the value of an option or a variable whose name suggests a secret, or the password in a URL.
    pub fn add_setting(&mut self, name: &str, value: &str) {
        const WORDS: [&str; 6] = ["secret", "token", "key", "password", "sas", "credential"];
        let name = name.to_ascii_lowercase();
        if WORDS.iter().any(|word| name.contains(word)) {
            self.add(value);
        } else if let Ok(url) = url::Url::parse(value) {
            self.add(url.password().unwrap_or_default());
        }
    }
}

impl Secrets {
    /// The error with its causes, less the secrets.
    pub fn redacted(&self, error: &(dyn Error + 'static)) -> String {
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
            let cause = cause.to_string();
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        if let Ok(echoes) = &*ECHOES {
            message = echoes.replace_all(&message, "$1***").into_owned();
        }
        // Longest first, as one may be a part of another.
        let mut secrets = Vec::from_iter(&self.0);
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        secrets.into_iter().fold(message, |message, secret| message.replace(secret, "***"))
    }
}
