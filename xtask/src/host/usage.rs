//! Errors that the caller can fix by changing the call or the configuration. They exit with 2.

use std::fmt;

#[derive(Debug)]
pub struct UsageError(pub String);

impl fmt::Display for UsageError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for UsageError {}

/// Like `anyhow!`, for a [`UsageError`].
macro_rules! usage_error {
    ($($format:tt)*) => {
        anyhow::Error::new($crate::host::usage::UsageError(format!($($format)*)))
    };
}

pub(crate) use usage_error;

/// The remedy for an unknown name: the nearest known one, or all of them.
pub fn suggest(unknown: &str, known: impl IntoIterator<Item = impl ToString>) -> String {
    let known: Vec<String> = known.into_iter().map(|name| name.to_string()).collect();
    let unknown = unknown.to_lowercase();
    let nearest = known
        .iter()
        .map(|name| (strsim::damerau_levenshtein(&unknown, &name.to_lowercase()), name))
        .min_by_key(|(distance, _)| *distance);
    match nearest {
        Some((distance, name)) if distance <= (name.len() / 3).max(1) => {
            format!("did you mean `{name}`?")
        }
        Some(_) => format!("choose from: {}", known.join(", ")),
        None => "none is defined".to_owned(),
    }
}
