//! Makes the `ObjectStore` for a URL.
//!
//! ```text
//! options, environment, profile -> a cloud's store -> transport -> HTTP client
//!                                  (signs, retries)   (stalls,     (connections)
//!                                                      ranges)
//! ```
//!
//! Stores and HTTP clients are each shared, within one process, by the opens whose settings are equal.

#[cfg(feature = "aws")]
mod aws;
#[cfg(feature = "azure")]
mod azure;
#[cfg(any(feature = "aws", feature = "azure", feature = "gcp"))]
mod fit;
#[cfg(feature = "gcp")]
mod google;
#[cfg(any(feature = "aws", feature = "azure", feature = "gcp"))]
mod precedence;
#[cfg(feature = "aws")]
mod profile;
mod ranges;
mod redirects;
mod settings;
mod shared;
mod timeout;
mod transport;
#[cfg(feature = "http")]
mod web;

use std::sync::Arc;

use object_store::{ObjectStore, Result};
pub use settings::{ClientSettings, Environment, Retries};
pub use timeout::with_timeout;

use super::secrets::Secrets;

pub struct Client {
    settings: ClientSettings,
    store: Arc<dyn ObjectStore>,
    /// The one that `store` belongs to.
    process: u32,
}

impl Client {
    /// Adds the credentials that it comes across to `secrets`.
    pub fn new(settings: ClientSettings, secrets: &mut Secrets) -> Result<Self> {
        for (key, value) in &settings.options {
            secrets.add_setting(key, value);
        }
        for prefix in ["AWS_", "AZURE_", "GOOGLE_"] {
            for (name, value) in settings.environment.with_prefix(prefix) {
                secrets.add_setting(name, value);
            }
        }
        let store = connect(&settings, secrets)?;
        Ok(Self { settings, store, process: std::process::id() })
    }

    /// The child of a fork gets one with connections of its own.
    pub fn store(&self) -> Result<Arc<dyn ObjectStore>> {
        if self.process == std::process::id() {
            return Ok(self.store.clone());
        }
        connect(&self.settings, &mut Secrets::default())
    }
}

#[cfg_attr(not(feature = "aws"), allow(unused_variables))]
fn connect(settings: &ClientSettings, secrets: &mut Secrets) -> Result<Arc<dyn ObjectStore>> {
    match settings.scheme.as_str() {
        #[cfg(feature = "aws")]
        "s3" | "s3a" => aws::connect(settings, secrets),
        #[cfg(feature = "gcp")]
        "gs" => google::connect(settings),
        #[cfg(feature = "azure")]
        "az" | "abfs" | "abfss" => azure::connect(settings),
        #[cfg(feature = "http")]
        "http" | "https" => web::connect(settings),
        scheme => {
            let source = format!("this build has no support for {scheme}:// URLs").into();
            Err(object_store::Error::NotSupported { source })
        }
    }
}
