//! The store for an Azure container.

use std::sync::Arc;

use object_store::azure::AzureConfigKey::{self, *};
use object_store::azure::MicrosoftAzureBuilder;
use object_store::{ObjectStore, Result};

use super::fit::Fit;
use super::precedence::{Config, Ranking};
use super::settings::ClientSettings;
use super::shared::Shared;
use super::transport::{Connector, client_options};

const CREDENTIALS: Ranking<AzureConfigKey> = &[
    &[SkipSignature],
    &[CredentialType],
    &[FabricTokenServiceUrl, FabricWorkloadHost, FabricSessionToken, FabricClusterIdentifier],
    &[Token],
    &[AccessKey],
    &[FederatedTokenFile],
    &[ClientSecret],
    &[SasKey],
    &[UseAzureCli],
    &[ObjectId, MsiResourceId],
];
const ENDPOINTS: Ranking<AzureConfigKey> = &[&[UseEmulator], &[Endpoint], &[UseFabricEndpoint]];
const FIT: Fit<AzureConfigKey> = Fit {
    store: "MicrosoftAzure",
    urls: &[Endpoint],
    has_raw_urls: false,
    headers: &[AccountName, Token],
    hosts: &[],
};

static STORES: Shared<ClientSettings, Arc<dyn ObjectStore>> = Shared::new();

pub fn connect(settings: &ClientSettings) -> Result<Arc<dyn ObjectStore>> {
    STORES.get_or_make(settings.clone(), || {
        let mut config = Config::new(&settings.options, &settings.environment, "AZURE_")?;
        if let Some(endpoint) = settings.environment.get("IDENTITY_ENDPOINT") {
            config.inherited.push((MsiEndpoint, endpoint.into()));
        }
        let mut builder = MicrosoftAzureBuilder::new()
            .with_url(&settings.url)
            .with_retry(settings.retries.into())
            .with_http_connector(Connector)
            .with_client_options(client_options());
        for (key, value) in config.resolve(&[CREDENTIALS, ENDPOINTS]) {
            FIT.check(&key, &value)?;
            builder = builder.with_config(key, value);
        }
        Ok(Arc::new(builder.build()?))
    })
}
