//! The HTTP client answers "303 See Other" with a `GET`, and gives that reply for the first request's.
//! A page that asks to sign in would so pass for a write that succeeded.

use http::Uri;
use object_store::client::{HttpError, HttpErrorKind, HttpResponse};
use tower_http::follow_redirect::RequestUri;
use url::{Position, Url};

#[derive(Debug, thiserror::Error)]
#[error("the server answered a write with a redirect, as to a page for signing in")]
struct Redirected;

/// The client can't send the body of a `PUT` twice, so it follows no other kind of redirect for one.
pub fn check_put(sent_to: &Uri, response: &HttpResponse) -> Result<(), HttpError> {
    match response.extensions().get() {
        Some(RequestUri(answered)) if normalized(answered) != normalized(sent_to) => {
            Err(HttpError::new(HttpErrorKind::Unknown, Redirected))
        }
        _ => Ok(()),
    }
}

/// Without the user's name and password, which the client moves to a header.
fn normalized(uri: &Uri) -> Option<String> {
    let url = Url::parse(&uri.to_string()).ok()?;
    Some(format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterQuery]))
}
