//! Tells temporary failures, which are retried, from refusals, which are not.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::GitHub;

/// An error that is worth another try. Every other error is final.
#[derive(Debug)]
pub enum Failure {
    /// The request may or may not have taken effect.
    Unclear(String),
    /// `wait` is how long the server asks for, if it says.
    RateLimited { cause: String, wait: Option<Duration> },
}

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
        self.status == StatusCode::BAD_REQUEST || self.codes.iter().any(|it| it == "already_exists")
    }
}

impl GitHub {
    pub(super) fn classify_octocrab(&self, error: octocrab::Error) -> anyhow::Error {
        let octocrab::Error::GitHub { source, .. } = error else { return self.unclear(error) };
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
        response: reqwest::Result<reqwest::Response>,
    ) -> anyhow::Result<reqwest::Response> {
        let response = response.map_err(|error| self.unclear(error))?;
        let (status, headers) = (response.status(), response.headers().clone());
        if status.is_success() {
            return Ok(response);
        }
        let text = response.text().await.unwrap_or_default();
        let json: Value = serde_json::from_str(&text).unwrap_or_default();
        let details = json["errors"].as_array().map(Vec::as_slice).unwrap_or_default();
        Err(self.classify(status, &headers, json["message"].as_str().unwrap_or(&text), details))
    }

    /// A broken connection, or a reply that was cut short.
    pub(super) fn unclear(&self, error: impl Into<anyhow::Error>) -> anyhow::Error {
        Failure::Unclear(self.printable(&error.into().root_cause().to_string())).into()
    }

    fn classify(
        &self,
        status: StatusCode,
        headers: &HeaderMap,
        message: &str,
        details: &[Value],
    ) -> anyhow::Error {
        let codes =
            details.iter().filter_map(|it| it["code"].as_str().map(str::to_owned)).collect();
        let refusal =
            Refusal { status, message: self.printable(&with_details(message, details)), codes };
        let wait = requested_wait(headers);
        let is_temporary = status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT;
        let is_rate_limit = match status {
            StatusCode::TOO_MANY_REQUESTS => true,
            // For a secondary rate limit GitHub may send no header, so only its message tells.
            StatusCode::FORBIDDEN => wait.is_some() || message.contains("rate limit"),
            _ => is_temporary && wait.is_some(),
        };
        if is_rate_limit {
            Failure::RateLimited { cause: refusal.to_string(), wait }.into()
        } else if is_temporary {
            Failure::Unclear(refusal.to_string()).into()
        } else {
            refusal.into()
        }
    }
}

fn requested_wait(headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let until = |time: Timestamp| Timestamp::now().duration_until(time).try_into().ok();
    if let Some(retry_after) = text("retry-after") {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(retry_after);
        return retry_after.parse().map(Duration::from_secs).ok().or_else(|| until(date.ok()?));
    }
    let reset = text("x-ratelimit-reset").filter(|_| text("x-ratelimit-remaining") == Some("0"))?;
    Some(until(Timestamp::from_second(reset.parse().ok()?).ok()?).unwrap_or_default())
}

/// "Validation Failed" alone names no cause; the details do.
fn with_details(message: &str, details: &[Value]) -> String {
    let describe = |detail: &Value| {
        let parts = [&detail["field"], &detail["code"], &detail["message"], detail];
        format!("; {}", parts.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "))
    };
    details.iter().map(describe).fold(message.trim().to_owned(), |all, detail| all + &detail)
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Unclear(cause) | Self::RateLimited { cause, .. }) = self;
        formatter.write_str(cause)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let remedy = match self.status {
            StatusCode::UNAUTHORIZED => "; set GITHUB_TOKEN or GH_TOKEN to a token that is valid",
            status if status.is_redirection() => "; the repository has moved, so use its new name",
            _ => "",
        };
        write!(formatter, "GitHub answered {} ({}){remedy}", self.status.as_u16(), self.message)
    }
}

impl std::error::Error for Failure {}

impl std::error::Error for Refusal {}
