//! The store for an S3 bucket: from options, then the environment, then a profile.

use std::sync::Arc;

use object_store::aws::AmazonS3Builder;
use object_store::aws::AmazonS3ConfigKey::{self, *};
use object_store::{ClientOptions, ObjectStore, Result};

use super::fit::Fit;
use super::precedence::{Config, Ranking};
use super::profile::Profile;
use super::settings::{ClientSettings, is_off};
use super::shared::Shared;
use super::transport::{Connector, client_options};
use crate::io::remote::secrets::Secrets;

type Setting = (AmazonS3ConfigKey, String);

const CREDENTIALS: Ranking<AmazonS3ConfigKey> = &[
    &[SkipSignature],
    &[AccessKeyId, SecretAccessKey, Token],
    &[WebIdentityTokenFile],
    &[ContainerCredentialsRelativeUri],
    &[ContainerCredentialsFullUri],
];
/// A session token is good only with the secret that it was issued with.
const SESSION: Ranking<AmazonS3ConfigKey> = &[&[Token], &[SecretAccessKey]];
const ENDPOINTS: Ranking<AmazonS3ConfigKey> = &[&[S3Endpoint], &[Endpoint]];
const REGIONS: Ranking<AmazonS3ConfigKey> = &[&[Region], &[DefaultRegion]];
const FIT: Fit<AmazonS3ConfigKey> = Fit {
    store: "S3",
    urls: &[Endpoint, S3Endpoint],
    has_raw_urls: true,
    headers: &[AccessKeyId, Token, Region, DefaultRegion],
    hosts: &[Region, DefaultRegion],
};

#[derive(PartialEq)]
struct Identity {
    settings: ClientSettings,
    /// As its files are now.
    profile: Option<Profile>,
}

static STORES: Shared<Identity, Arc<dyn ObjectStore>> = Shared::new();

pub fn connect(settings: &ClientSettings, secrets: &mut Secrets) -> Result<Arc<dyn ObjectStore>> {
    let (mut profile_options, options): (Vec<_>, Vec<_>) = settings
        .options
        .iter()
        .cloned()
        .partition(|(key, _)| key == "aws_profile" || key == "profile");
    let explicit_profile = profile_options.pop().map(|(_, name)| name);
    let is_profile_explicit = explicit_profile.is_some();
    let profile_name = explicit_profile.as_deref().or(settings.environment.get("AWS_PROFILE"));

    let mut config = Config::new(&options, &settings.environment, "AWS_")?;
    if is_profile_explicit {
        config.inherited.retain(|(key, _)| !is_credential(key));
    }
    let is_signed_by_profile = !beats_profile(&config);
    let mut config = config.resolve(&[CREDENTIALS, SESSION, ENDPOINTS, REGIONS]);

    let profile = match Profile::load(profile_name) {
        // A fault in a profile that nothing needs is no failure.
        Err(_) if !is_signed_by_profile && !is_profile_explicit => None,
        loaded => Some(loaded?),
    };
    if let Some(profile) = &profile {
        add_default(&mut config, REGIONS, profile.region());
        add_default(&mut config, ENDPOINTS, profile.endpoint());
    }
    let signer = profile.as_ref().filter(|_| is_signed_by_profile);
    if let Some(keys) = signer.and_then(Profile::keys) {
        config.retain(|(key, _)| *key != Token);
        for (key, value) in keys {
            secrets.add(&value);
            config.push((key, value));
        }
    }

    let identity = Identity { settings: settings.clone(), profile: profile.clone() };
    STORES.get_or_make(identity, || {
        let mut builder = AmazonS3Builder::new()
            .with_url(&settings.url)
            .with_retry(settings.retries.into())
            .with_http_connector(Connector)
            .with_client_options(client_options());
        let fit = if is_region_in_a_host(&config) { FIT } else { Fit { hosts: &[], ..FIT } };
        for (key, value) in &config {
            fit.check(key, value)?;
            builder = builder.with_config(*key, value);
        }
        if let Some(profile) = signer.filter(|profile| profile.fetches_credentials()) {
            let region = builder.get_config_value(&Region);
            builder = builder.with_credentials(profile.provider(region, http_options(&config))?);
        }
        Ok(Arc::new(builder.build()?))
    })
}

/// With an endpoint it is only signed, unless the credentials come from a host of AWS.
fn is_region_in_a_host(config: &[Setting]) -> bool {
    let has_any = |keys: &[AmazonS3ConfigKey]| config.iter().any(|(key, _)| keys.contains(key));
    !has_any(FIT.urls) || has_any(&[WebIdentityTokenFile, S3Express])
}

fn is_credential(key: &AmazonS3ConfigKey) -> bool {
    CREDENTIALS.iter().any(|tier| tier.contains(key))
}

/// Whether something other than a profile says how to sign. As in AWS's own tools, a container's
/// variables come after the profile.
fn beats_profile(config: &Config<AmazonS3ConfigKey>) -> bool {
    let is_choice = |(key, value): &Setting| match key {
        AccessKeyId | SecretAccessKey | WebIdentityTokenFile => true,
        SkipSignature => !is_off(value),
        _ => false,
    };
    let is_container = |(key, _): &Setting| {
        matches!(key, ContainerCredentialsRelativeUri | ContainerCredentialsFullUri)
    };
    config.explicit.iter().chain(&config.inherited).any(is_choice)
        || config.explicit.iter().any(is_container)
}

/// Settles a matter by `value`, unless one of its keys is set.
fn add_default(
    config: &mut Vec<Setting>,
    matter: Ranking<AmazonS3ConfigKey>,
    value: Option<String>,
) {
    let keys = matter.concat();
    if !config.iter().any(|(key, _)| keys.contains(key)) {
        config.extend(keys.first().copied().zip(value));
    }
}

fn http_options(config: &[Setting]) -> ClientOptions {
    let mut options = client_options();
    for (key, value) in config {
        if let Client(key) = key {
            options = options.with_config(*key, value);
        }
    }
    options
}
