//! The store for a Google Cloud Storage bucket.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::gcp::GoogleConfigKey::{self, *};
use object_store::{ObjectStore, Result};

use super::fit::Fit;
use super::precedence::{Config, Ranking};
use super::settings::{ClientSettings, Environment};
use super::shared::Shared;
use super::transport::{Connector, client_options};

const CREDENTIALS: Ranking<GoogleConfigKey> = &[
    &[SkipSignature],
    &[BearerToken],
    &[ServiceAccountKey],
    &[ServiceAccount],
    &[ApplicationCredentials],
];
/// The builder refuses to have both, so a key displaces a file too.
const SERVICE_ACCOUNTS: Ranking<GoogleConfigKey> = &[&[ServiceAccount], &[ServiceAccountKey]];
const FIT: Fit<GoogleConfigKey> =
    Fit { store: "GCS", urls: &[BaseUrl], has_raw_urls: true, headers: &[BearerToken], hosts: &[] };

#[derive(PartialEq)]
struct Identity {
    settings: ClientSettings,
    /// What the files with credentials hold now.
    files: Vec<Option<Vec<u8>>>,
}

static STORES: Shared<Identity, Arc<dyn ObjectStore>> = Shared::new();

pub fn connect(settings: &ClientSettings) -> Result<Arc<dyn ObjectStore>> {
    let mut config = Config::new(&settings.options, &settings.environment, "GOOGLE_")?;
    if let Some(path) = settings.environment.get("SERVICE_ACCOUNT") {
        config.inherited.insert(0, (ServiceAccount, path.into()));
    }
    let config = config.resolve(&[CREDENTIALS, SERVICE_ACCOUNTS]);
    let files = config
        .iter()
        .filter(|(key, _)| matches!(key, ServiceAccount | ApplicationCredentials))
        .map(|(_, path)| PathBuf::from(path))
        .chain(login_file(&settings.environment))
        .map(|path| std::fs::read(path).ok())
        .collect();

    STORES.get_or_make(Identity { settings: settings.clone(), files }, || {
        let mut builder = GoogleCloudStorageBuilder::new()
            .with_url(&settings.url)
            .with_retry(settings.retries.into())
            .with_http_connector(Connector)
            .with_client_options(client_options());
        for (key, value) in config {
            FIT.check(&key, &value)?;
            builder = builder.with_config(key, value);
        }
        Ok(Arc::new(builder.build()?))
    })
}

/// Where `gcloud auth application-default login` writes, and the builder looks when no file is named.
fn login_file(environment: &Environment) -> Option<PathBuf> {
    let folder = if cfg!(windows) {
        PathBuf::from(environment.get("APPDATA")?)
    } else {
        Path::new(environment.get("HOME")?).join(".config")
    };
    Some(folder.join("gcloud/application_default_credentials.json"))
}
