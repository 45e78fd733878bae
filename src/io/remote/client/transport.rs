//! What lies between a store and the network.

use async_trait::async_trait;
use futures::stream;
use http::Method;
use http_body_util::{BodyExt, StreamBody};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpResponseBody, HttpService,
    ReqwestConnector,
};
use object_store::{ClientConfigKey, ClientOptions, Result};

use super::settings::{Environment, is_off};
use super::shared::Shared;
use super::timeout::unless_stalled;
use super::{ranges, redirects};

/// The usual options, but without their limit of 30 s on a whole request.
pub fn client_options() -> ClientOptions {
    ClientOptions::new().with_timeout_disabled()
}

#[derive(PartialEq)]
struct Identity {
    /// As text, since they can't be compared.
    options: String,
    environment: Environment,
}

/// They hold connections and certificates, and no credentials for a store.
static CLIENTS: Shared<Identity, HttpClient> = Shared::new();

#[derive(Debug)]
pub struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> Result<HttpClient> {
        let identity =
            Identity { options: format!("{options:?}"), environment: Environment::current() };
        CLIENTS.get_or_make(identity, || Ok(HttpClient::new(Transport(new_client(options)?))))
    }
}

fn new_client(options: &ClientOptions) -> Result<HttpClient> {
    let connect = |options: &ClientOptions| ReqwestConnector::default().connect(options);
    let allows_http = options.get_config_value(&ClientConfigKey::AllowHttp);
    match connect(options) {
        // A client can't be built on a system with no CA certificates, though plain HTTP needs none.
        // The system's come first all the same, since a server may redirect to HTTPS.
        Err(_) if allows_http.is_some_and(|flag| !is_off(&flag)) => {
            connect(&options.clone().with_no_system_certificates(true))
        }
        result => result,
    }
}

#[derive(Debug)]
struct Transport(HttpClient);

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let range = ranges::requested(&request);
        let sent_bytes = request.body().content_length();
        let put_to = (request.method() == Method::PUT).then(|| request.uri().clone());
        let response = unless_stalled(sent_bytes, self.0.execute(request)).await??;
        if let Some(uri) = put_to {
            redirects::check_put(&uri, &response)?;
        }
        let response = response.map(timed);
        match range {
            Some(range) => ranges::as_partial(response, &range).await,
            None => Ok(response),
        }
    }
}

/// Gives each frame of `body` its own time-out.
fn timed(body: HttpResponseBody) -> HttpResponseBody {
    let frames = stream::try_unfold(body, |mut body| async move {
        let frame = unless_stalled(0, body.frame()).await?.transpose()?;
        Ok(frame.map(|frame| (frame, body)))
    });
    HttpResponseBody::new(StreamBody::new(frames))
}
