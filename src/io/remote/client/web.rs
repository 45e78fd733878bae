//! The store for a file on a web server. It has no credentials to keep, so only its connections are shared.

use std::sync::Arc;

use object_store::http::HttpBuilder;
use object_store::{ObjectStore, Result};

use super::settings::ClientSettings;
use super::transport::{Connector, client_options};

pub fn connect(settings: &ClientSettings) -> Result<Arc<dyn ObjectStore>> {
    let mut builder = HttpBuilder::new()
        .with_url(&settings.url)
        .with_retry(settings.retries.into())
        .with_http_connector(Connector)
        .with_client_options(client_options().with_allow_http(settings.scheme == "http"));
    for (key, value) in &settings.options {
        builder = builder.with_config(key.parse()?, value);
    }
    Ok(Arc::new(builder.build()?))
}
