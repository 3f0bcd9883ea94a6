//! Tells temporary failures, which are retried, from refusals, which are not.

use std::fmt;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::GitHub;
use crate::host::retry::Kind;

/// GitHub understood the request and said no.
#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
    /// The `code` of each detail, such as `already_exists`.
    pub codes: Vec<String>,
}

impl Refusal {
    /// The refusal behind `error`, if it was one with any of these statuses.
    pub fn among<'a>(error: &'a anyhow::Error, statuses: &[StatusCode]) -> Option<&'a Self> {
        error.downcast_ref::<Self>().filter(|refusal| statuses.contains(&refusal.status))
    }

    /// Whether another try can succeed: the upload arrived short, or an earlier try holds its name.
    pub fn is_mendable_upload(&self) -> bool {
        self.status == StatusCode::BAD_REQUEST
            || self.codes.iter().any(|code| code == "already_exists")
    }
}

impl GitHub {
    pub(super) fn classify_octocrab(&self, error: octocrab::Error) -> anyhow::Error {
        let octocrab::Error::GitHub { source, .. } = error else {
            let cause = self.unclear(error);
            return Kind::Temporary.because(format!("{cause}, from {}", self.api_url));
        };
        let details = source.errors.as_deref().unwrap_or_default();
        self.classify(
            source.status_code,
            &source.headers.unwrap_or_default(),
            &source.message,
            details,
        )
    }

    /// Passes a successful response through.
    pub(super) async fn checked(
        &self,
        response: reqwest::Response,
    ) -> anyhow::Result<reqwest::Response> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let headers = response.headers().clone();
        let text = response.text().await.unwrap_or_default();
        let json: Value = serde_json::from_str(&text).unwrap_or_default();
        let details = json["errors"].as_array().map(Vec::as_slice).unwrap_or_default();
        Err(self.classify(status, &headers, json["message"].as_str().unwrap_or(&text), details))
    }

    /// A broken connection, or a reply that was cut short.
    pub(super) fn unclear(&self, error: impl Into<anyhow::Error>) -> anyhow::Error {
        Kind::Temporary.because(self.printable(&error.into().root_cause().to_string()))
    }

    fn classify(
        &self,
        status: StatusCode,
        headers: &HeaderMap,
        message: &str,
        details: &[Value],
    ) -> anyhow::Error {
        let codes = details.iter().filter_map(|detail| detail["code"].as_str());
        let refusal = Refusal {
            status,
            message: self.printable(&with_details(message, details)),
            codes: codes.map(str::to_owned).collect(),
        };
        // For a secondary rate limit GitHub may send no header, so only its message tells.
        let is_rate_limit = status == StatusCode::TOO_MANY_REQUESTS
            || (status == StatusCode::FORBIDDEN && message.contains("rate limit"));
        let kind = match Kind::of_reply(status, headers) {
            Some(stated @ Kind::RateLimited(_)) => stated,
            _ if is_rate_limit => Kind::RateLimited(None),
            Some(kind) => kind,
            None => return refusal.into(),
        };
        if is_rate_limit && self.token.is_none() {
            return kind.because(format!("{refusal}; set GITHUB_TOKEN for a higher limit"));
        }
        kind.because(refusal)
    }
}

/// "Validation Failed" alone names no cause; the details do.
fn with_details(message: &str, details: &[Value]) -> String {
    let describe = |detail: &Value| {
        let parts = [&detail["field"], &detail["code"], &detail["message"], detail];
        format!("; {}", parts.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "))
    };
    details.iter().map(describe).fold(message.trim().to_owned(), |all, detail| all + &detail)
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let remedy = match self.status {
            StatusCode::UNAUTHORIZED => "; set GITHUB_TOKEN or GH_TOKEN to a token that is valid",
            status if status.is_redirection() => {
                "; the token is not sent to another host, so check GITHUB_API_URL"
            }
            _ => "",
        };
        write!(formatter, "GitHub answered {} ({}){remedy}", self.status.as_u16(), self.message)
    }
}

impl std::error::Error for Refusal {}
