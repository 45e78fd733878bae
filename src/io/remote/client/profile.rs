//! Profiles in AWS's config and credentials files, by the `aws-config` crate.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_config::Region;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileSet};
use aws_config::provider_config::ProviderConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_runtime::env_config::EnvConfigValue;
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use futures::{FutureExt, TryFutureExt};
use object_store::aws::{AmazonS3ConfigKey, AwsCredential, AwsCredentialProvider};
use object_store::client::{HttpClient, HttpConnector as _};
use object_store::{ClientOptions, CredentialProvider, Error, Result};
use tokio::sync::Mutex;

use super::timeout::unless_stalled;
use super::transport::Connector;

const DEFAULT_PROFILE: &str = "default";
/// Credentials are fetched again this long before they expire, so that they outlast a request's retries.
const RENEWAL_MARGIN: Duration = Duration::from_secs(5 * 60);

/// The profile that is selected, with the others, which it may refer to.
#[derive(Clone, PartialEq)]
pub struct Profile(ProfileSet);

impl Profile {
    /// Only the default profile may be missing.
    pub fn load(name: Option<&str>) -> Result<Self> {
        let failed = |source| Error::Generic { store: "S3", source };
        let name = name.unwrap_or(DEFAULT_PROFILE);
        let selected = Some(name.to_owned().into());
        // It is async only in name: it reads its files with `std::fs`.
        let profiles = aws_config::profile::load(
            &Default::default(),
            &Default::default(),
            &Default::default(),
            selected,
        )
        .now_or_never()
        .ok_or_else(|| failed("the AWS profiles could not be read at once".into()))?
        .map_err(|error| failed(error.into()))?;
        if name != DEFAULT_PROFILE && profiles.get_profile(name).is_none() {
            return Err(failed(format!("there is no AWS profile {name:?}").into()));
        }
        Ok(Self(profiles))
    }

    pub fn region(&self) -> Option<String> {
        self.get("region")
    }

    /// The one for S3 in the profile's `services`, or else its general one.
    pub fn endpoint(&self) -> Option<String> {
        let environment = Default::default();
        let setting = EnvConfigValue::new().profile("endpoint_url").service_id("s3");
        setting.load(&environment, Some(&self.0)).map(|(url, _)| url.into_owned())
    }

    /// The keys that are written in the profile, if it signs with those.
    pub fn keys(&self) -> Option<Vec<(AmazonS3ConfigKey, String)>> {
        use AmazonS3ConfigKey::{AccessKeyId, SecretAccessKey, Token};
        let written = [AccessKeyId, SecretAccessKey, Token]
            .into_iter()
            .filter_map(|key| Some((key, self.get(key.as_ref())?)));
        let written = Vec::from_iter(written);
        (!written.is_empty() && !self.fetches_credentials()).then_some(written)
    }

    /// Whether its credentials come from a role, a program or a login.
    pub fn fetches_credentials(&self) -> bool {
        const SOURCES: [&str; 6] = [
            "role_arn",
            "credential_source",
            "credential_process",
            "sso_session",
            "sso_start_url",
            "login_session",
        ];
        SOURCES.iter().any(|key| self.get(key).is_some())
    }

    pub fn provider(
        &self,
        region: Option<String>,
        options: ClientOptions,
    ) -> Result<AwsCredentialProvider> {
        // An instance's metadata service speaks plain HTTP.
        let client = Connector.connect(&options.with_allow_http(true))?;
        let connector = SharedHttpConnector::new(SdkConnector(client));
        // The region that `object_store` assumes too.
        let region = Region::new(region.unwrap_or_else(|| "us-east-1".into()));
        let config = ProviderConfig::without_region()
            .with_region(Some(region))
            .with_http_client(http_client_fn(move |_, _| connector.clone()));
        let name = self.0.selected_profile().to_owned();
        let source = ProfileFileCredentialsProvider::builder()
            .configure(&config)
            .profile_name(&name)
            .build();
        Ok(Arc::new(FetchedCredentials { name, source, latest: Mutex::default() }))
    }

    fn get(&self, key: &str) -> Option<String> {
        self.0.get(key).filter(|value| !value.is_empty()).map(str::to_owned)
    }
}

#[derive(Debug)]
struct FetchedCredentials {
    /// The profile's.
    name: String,
    source: ProfileFileCredentialsProvider,
    /// Locked while they are fetched, so that the requests that wait share the result.
    latest: Mutex<Option<Lease>>,
}

#[derive(Debug)]
struct Lease {
    credentials: Credentials,
    renew_at: Option<SystemTime>,
}

impl Lease {
    fn new(credentials: Credentials) -> Self {
        let renew_at = credentials.expiry().map(|expiry| {
            // Short-lived ones would otherwise be fetched for every request.
            let lifetime = expiry.duration_since(SystemTime::now()).unwrap_or_default();
            expiry - RENEWAL_MARGIN.min(lifetime / 2)
        });
        Self { credentials, renew_at }
    }

    fn is_fresh(&self) -> bool {
        self.renew_at.is_none_or(|time| SystemTime::now() < time)
    }
}

impl FetchedCredentials {
    async fn fetch(&self) -> Result<Credentials, BoxError> {
        Ok(unless_stalled(0, self.source.provide_credentials()).await??)
    }
}

#[async_trait]
impl CredentialProvider for FetchedCredentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> Result<Arc<AwsCredential>> {
        let failed = |source| Error::Unauthenticated {
            path: format!("of the AWS profile {:?}", self.name),
            source,
        };
        let mut latest = self.latest.lock().await;
        let lease = match latest.take().filter(Lease::is_fresh) {
            Some(lease) => lease,
            None => Lease::new(self.fetch().await.map_err(failed)?),
        };
        let credentials = &latest.insert(lease).credentials;
        Ok(Arc::new(AwsCredential {
            key_id: credentials.access_key_id().into(),
            secret_key: credentials.secret_access_key().into(),
            token: credentials.session_token().map(Into::into),
        }))
    }
}

/// Sends the requests of `aws-config` by the store's own HTTP client, which saves building a second one.
#[derive(Debug)]
struct SdkConnector(HttpClient);

impl HttpConnector for SdkConnector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        HttpConnectorFuture::new(send(self.0.clone(), request).map_err(ConnectorError::io))
    }
}

async fn send(client: HttpClient, request: HttpRequest) -> Result<HttpResponse, BoxError> {
    let (head, body) = request.try_into_http1x()?.into_parts();
    let body = body.bytes().ok_or("a request for credentials has a streaming body")?.to_vec();
    let response = client.execute(http::Request::from_parts(head, body.into())).await?;
    let (head, body) = response.into_parts();
    let body = body.bytes().await?;
    Ok(http::Response::from_parts(head, body.into()).try_into()?)
}
