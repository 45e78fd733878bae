//! HTTP lets a server answer a request for a range with the whole object, or without a length, and
//! `object_store` refuses that. This makes of such a reply the one that was asked for.

use std::ops::Range;

use futures::stream;
use http::header::{CONTENT_LENGTH, CONTENT_RANGE, RANGE};
use http::{HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, StreamBody};
use object_store::GetRange;
use object_store::client::{HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody};

use crate::io::remote::range_ignored::RangeIgnored;

pub fn requested(request: &HttpRequest) -> Option<GetRange> {
    let header = request.headers().get(RANGE).filter(|_| request.method() == Method::GET)?;
    Some(match header.to_str().ok()?.strip_prefix("bytes=")?.split_once('-')? {
        ("", len) => GetRange::Suffix(len.parse().ok()?),
        (first, "") => GetRange::Offset(first.parse().ok()?),
        (first, last) => GetRange::Bounded(first.parse().ok()?..last.parse::<u64>().ok()? + 1),
    })
}

pub async fn as_partial(
    mut response: HttpResponse,
    range: &GetRange,
) -> Result<HttpResponse, HttpError> {
    let is_partial = response.status() == StatusCode::PARTIAL_CONTENT;
    if response.status() != StatusCode::OK && !is_partial {
        return Ok(response);
    }
    *response.status_mut() = StatusCode::PARTIAL_CONTENT;
    let (mut head, mut body) = response.into_parts();

    let declared = head.headers.get(CONTENT_LENGTH).and_then(|len| len.to_str().ok()?.parse().ok());
    let mut whole = None;
    let size = match declared {
        Some(size) => size,
        None => {
            let bytes = whole.insert(body.bytes().await?);
            body = bytes.clone().into();
            bytes.len() as u64
        }
    };
    // Some servers send the range, and only the status is wrong.
    let all = content_range(&(0..size), size);
    if is_partial || head.headers.get(CONTENT_RANGE).is_some_and(|sent| *sent != all) {
        head.headers.insert(CONTENT_LENGTH, size.into());
        return Ok(HttpResponse::from_parts(head, body));
    }
    let Some(range) = range.as_range(size).ok().filter(|range| !range.is_empty()) else {
        head.status = StatusCode::RANGE_NOT_SATISFIABLE;
        return Ok(HttpResponse::from_parts(head, String::new().into()));
    };
    let sent = HeaderValue::try_from(content_range(&range, size))
        .map_err(|error| HttpError::new(HttpErrorKind::Decode, error))?;
    head.headers.insert(CONTENT_RANGE, sent);
    head.headers.insert(CONTENT_LENGTH, (range.end - range.start).into());
    head.extensions.insert(RangeIgnored { whole });
    Ok(HttpResponse::from_parts(head, slice(body, range)))
}

fn content_range(range: &Range<u64>, size: u64) -> String {
    format!("bytes {}-{}/{size}", range.start, range.end.saturating_sub(1))
}

/// Skips what comes before the range, and reads nothing after it.
fn slice(body: HttpResponseBody, range: Range<u64>) -> HttpResponseBody {
    let frames = stream::try_unfold((body, range), |(mut body, range)| async move {
        if range.is_empty() {
            return Ok(None);
        }
        let Some(frame) = body.frame().await.transpose()? else { return Ok(None) };
        let len = frame.data_ref().map_or(0, |data| data.len() as u64);
        let wanted = range.start.min(len) as usize..range.end.min(len) as usize;
        let range = range.start.saturating_sub(len)..range.end.saturating_sub(len);
        Ok(Some((frame.map_data(|data| data.slice(wanted)), (body, range))))
    });
    HttpResponseBody::new(StreamBody::new(frames))
}
