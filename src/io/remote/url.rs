//! Turns a URL and its storage options into an object.

use std::sync::Arc;
use std::time::Duration;

use object_store::path::Path;
use url::Url;

use super::client::{Client, ClientSettings, Environment, Retries};
use super::secrets::Secrets;
use super::{Object, RemoteOptions, Store};
use crate::{Error, Result};

impl Object {
    /// `rest` is what follows `://`.
    pub fn from_url(scheme: &str, rest: &str, options: &[(String, String)]) -> Result<Self> {
        let scheme = scheme.to_ascii_lowercase();
        let mut secrets = Secrets::default();
        let address = match scheme.as_str() {
            "http" | "https" => Address::on_web_server(&scheme, rest, &mut secrets)?,
            _ => Address::in_bucket(&scheme, rest)?,
        };
        let mut settings = ClientSettings {
            scheme,
            url: address.store_url,
            options: Vec::new(),
            retries: Retries::default(),
            environment: Environment::current(),
        };
        let options = distribute(options, &mut settings)?;

        let client = Client::new(settings, &mut secrets);
        let invalid = |error: object_store::Error| {
            Error::invalid(secrets.redacted(&error)).within(&address.name)
        };
        let store = Store::Own(Arc::new(client.map_err(invalid)?));
        let path = Path::parse(address.key).map_err(|error| invalid(error.into()))?;
        Ok(Self { store, path, name: address.name, options, secrets: Arc::new(secrets) })
    }
}

struct Address<'a> {
    /// For messages.
    name: String,
    store_url: String,
    key: &'a str,
}

impl<'a> Address<'a> {
    fn on_web_server(scheme: &str, rest: &str, secrets: &mut Secrets) -> Result<Self> {
        let mut url = Url::parse(&format!("{scheme}://{rest}"))
            .map_err(|error| Error::invalid(format!("a bad URL: {error}")))?;
        let store_url = url.to_string();
        for secret in [url.query(), url.password(), Some(url.username())].into_iter().flatten() {
            secrets.add(secret);
        }
        url.set_query(None);
        _ = url.set_password(None);
        _ = url.set_username("");
        Ok(Self { name: url.into(), store_url, key: "" })
    }

    /// All that follows the bucket's name is the key, whatever characters it has.
    fn in_bucket(scheme: &str, rest: &'a str) -> Result<Self> {
        let (authority, key) = rest.split_once('/').unwrap_or((rest, ""));
        let query = key.split_once('?').map_or("", |(_, query)| query);
        let has_user =
            authority.contains(':') || (authority.contains('@') && !scheme.starts_with("abfs"));
        if has_user || query.contains("sig=") || query.contains("Signature=") {
            return Err(Error::invalid(format!(
                "credentials go in the storage options, not in a {scheme}:// URL"
            )));
        }
        let store_url = format!("{scheme}://{authority}");
        Ok(Self { name: format!("{scheme}://{rest}"), store_url, key })
    }
}

/// Returns the options that tune requests, and gives the others to the client.
fn distribute(options: &[(String, String)], client: &mut ClientSettings) -> Result<RemoteOptions> {
    let mut own = RemoteOptions::default();
    for (key, value) in options {
        let key = key.to_ascii_lowercase();
        let number = || {
            let invalid = |_| Error::invalid(format!("{key} must be a number, not {value:?}"));
            value.parse::<u32>().map(|number| number as usize).map_err(invalid)
        };
        let seconds = || number().map(|seconds| Duration::from_secs(seconds as u64));
        match key.as_str() {
            "tail_bytes" => own = own.tail_bytes(number()?),
            "merge_gap" => own = own.merge_gap(number()?),
            "request_bytes" => own = own.request_bytes(number()?),
            "reads_in_flight" => own = own.reads_in_flight(number()?),
            "part_bytes" => own = own.part_bytes(number()?),
            "timeout_seconds" => own = own.timeout(seconds()?),
            "max_retries" => client.retries.max_retries = number()?,
            "retry_timeout_seconds" => client.retries.timeout = seconds()?,
            _ => client.options.push((key, value.clone())),
        }
    }
    Ok(own)
}
