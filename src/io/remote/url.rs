//! URLs to stores, and keeping their secrets out of messages.

use std::sync::Arc;
use std::time::Duration;

use object_store::ObjectStore;
use object_store::path::Path;

use super::{Object, RemoteOptions};
use crate::{Error, Result};

const SECRET_WORDS: [&str; 6] = ["secret", "token", "key", "password", "sas", "credential"];

impl Object {
    /// `rest` is what follows `://`.
    pub fn from_url(scheme: &str, rest: &str, options: &[(String, String)]) -> Result<Self> {
        let scheme = scheme.to_ascii_lowercase();
        let (authority, key) = rest.split_once('/').unwrap_or((rest, ""));
        let mut secrets = secrets_among(options.iter().cloned());
        secrets.extend(secrets_among(cloud_variables()));
        // In a bucket, all that follows its name is the key, whatever characters it has.
        let (mut name, mut base, mut key) =
            (format!("{scheme}://{rest}"), format!("{scheme}://{authority}"), key);
        if scheme.starts_with("http") {
            let mut url = ::url::Url::parse(&name)
                .map_err(|error| Error::invalid(format!("a bad URL: {error}")))?;
            secrets.extend(
                [url.query(), url.password(), Some(url.username())]
                    .into_iter()
                    .flatten()
                    .map(str::to_owned),
            );
            (base, key) = (url.to_string(), "");
            url.set_query(None);
            _ = (url.set_password(None), url.set_username(""));
            name = url.into();
        } else if has_credentials(&scheme, authority, key) {
            return Err(Error::invalid(format!(
                "credentials go in the storage options, not in a {scheme}:// URL"
            )));
        }
        let (mut own, mut others) = (RemoteOptions::default(), Vec::new());
        for (key, value) in options {
            let number = || {
                value
                    .parse::<u32>()
                    .map_err(|_| Error::invalid(format!("{key} must be a number, not {value:?}")))
            };
            own = match key.as_str() {
                "tail_bytes" => own.tail_bytes(number()? as usize),
                "merge_gap" => own.merge_gap(number()? as usize),
                "request_bytes" => own.request_bytes(number()? as usize),
                "reads_in_flight" => own.reads_in_flight(number()? as usize),
                "part_bytes" => own.part_bytes(number()? as usize),
                "timeout_seconds" => own.timeout(Duration::from_secs(number()?.into())),
                _ => {
                    others.push((key.as_str(), value.as_str()));
                    own
                }
            };
        }
        let invalid =
            |error: object_store::Error| Error::invalid(redacted(&error, &secrets)).within(&name);
        let store = build(&scheme, &base, &others).map_err(invalid)?;
        let path = Path::parse(key).map_err(|error| invalid(error.into()))?;
        Ok(Self { name, secrets: secrets.into(), options: own, ..Self::new(store, path) })
    }
}

fn has_credentials(scheme: &str, authority: &str, key: &str) -> bool {
    let query = key.split_once('?').map_or("", |(_, query)| query);
    let has_user =
        authority.contains(':') || (authority.contains('@') && !scheme.starts_with("abfs"));
    has_user || query.contains("sig=") || query.contains("Signature=")
}

fn cloud_variables() -> impl Iterator<Item = (String, String)> {
    let text = std::env::vars_os()
        .filter_map(|(key, value)| Some((key.into_string().ok()?, value.into_string().ok()?)));
    text.filter(|(key, _)| {
        ["AWS_", "AZURE_", "GOOGLE_"].iter().any(|prefix| key.starts_with(prefix))
    })
}

fn secrets_among(options: impl Iterator<Item = (String, String)>) -> Vec<String> {
    let is_secret =
        |key: &str| SECRET_WORDS.iter().any(|word| key.to_ascii_lowercase().contains(word));
    options.filter(|(key, _)| is_secret(key)).map(|(_, value)| value).collect()
}

/// The error with its causes, less any of `secrets`.
pub fn redacted(error: &(dyn std::error::Error + 'static), secrets: &[String]) -> String {
    let mut message = String::new();
    for cause in std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string)
    {
        if !message.contains(&cause) {
            message = if message.is_empty() { cause } else { format!("{message}: {cause}") };
        }
    }
    // Longest first, as one may be a part of another.
    let mut secrets: Vec<&String> = secrets.iter().filter(|secret| !secret.is_empty()).collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets.iter().fold(message, |message, secret| message.replace(secret.as_str(), "***"))
}

#[allow(unused, reason = "which parts are used depends on the features")]
fn build(
    scheme: &str,
    url: &str,
    options: &[(&str, &str)],
) -> object_store::Result<Arc<dyn ObjectStore>> {
    macro_rules! configured {
        ($builder:expr) => {{
            // The default of ten retries would hide an outage for minutes.
            let retry = object_store::RetryConfig { max_retries: 3, ..Default::default() };
            let mut builder = $builder.with_url(url).with_retry(retry);
            // The client's own limit of 30 s would cut short the time that `RemoteOptions` allows.
            for &(key, value) in [("timeout", "1day")].iter().chain(options) {
                builder = builder.with_config(key.to_ascii_lowercase().parse()?, value);
            }
            Ok(Arc::new(builder.build()?))
        }};
    }
    match scheme {
        #[cfg(feature = "aws")]
        "s3" | "s3a" => configured!(object_store::aws::AmazonS3Builder::from_env()),
        #[cfg(feature = "gcp")]
        "gs" => configured!(object_store::gcp::GoogleCloudStorageBuilder::from_env()),
        #[cfg(feature = "azure")]
        "az" | "abfs" | "abfss" => {
            configured!(object_store::azure::MicrosoftAzureBuilder::from_env())
        }
        #[cfg(feature = "http")]
        "http" | "https" => {
            let client = object_store::ClientOptions::new().with_allow_http(scheme == "http");
            configured!(object_store::http::HttpBuilder::new().with_client_options(client))
        }
        _ => {
            let source = format!("this build has no support for {scheme}:// URLs").into();
            Err(object_store::Error::NotSupported { source })
        }
    }
}
