//! Keeps secret variables out of the environment that child processes inherit.

use std::collections::BTreeMap;
use std::env;
use std::sync::OnceLock;

static WITHHELD: OnceLock<BTreeMap<String, String>> = OnceLock::new();

/// Call it once, before the tool starts any work.
pub fn withhold<'a>(names: impl IntoIterator<Item = &'a String>) {
    let take = |name: &String| {
        let value = env::var(name).ok()?;
        // SAFETY: the only other thread waits for Ctrl-C, and never reads the environment.
        unsafe { env::remove_var(name) };
        // Actions passes a missing secret as an empty variable.
        if value.trim().is_empty() { None } else { Some((name.clone(), value)) }
    };
    WITHHELD.get_or_init(|| names.into_iter().filter_map(take).collect());
}

pub fn get(name: &str) -> Option<&'static str> {
    WITHHELD.get()?.get(name).map(String::as_str)
}

pub fn redact(text: &str) -> String {
    let values = WITHHELD.get().into_iter().flat_map(BTreeMap::values);
    values.fold(text.to_owned(), |text, value| text.replace(value.trim(), "***"))
}
