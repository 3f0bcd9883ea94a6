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
#[macro_export]
macro_rules! usage_error {
    ($($format:tt)*) => {
        anyhow::Error::new($crate::host::usage::UsageError(format!($($format)*)))
    };
}

/// The remedy for an unknown name: the nearest known one, or all of them.
pub fn suggest(unknown: &str, known: impl IntoIterator<Item = impl ToString>) -> String {
    let known: Vec<String> = known.into_iter().map(|name| name.to_string()).collect();
    match nearest(unknown, &known) {
        Some(name) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "none is defined".to_owned(),
        None => format!("choose from: {}", known.join(", ")),
    }
}

/// The known name of which `unknown` is probably a misspelling.
pub fn nearest<'a>(
    unknown: &str,
    known: impl IntoIterator<Item = &'a String>,
) -> Option<&'a String> {
    let distance =
        |name: &String| strsim::damerau_levenshtein(&unknown.to_lowercase(), &name.to_lowercase());
    let nearest = known.into_iter().min_by_key(|name| distance(name))?;
    (distance(nearest) <= (nearest.len() / 3).max(1)).then_some(nearest)
}
