//! Text for messages, and lists of words.

use std::env;

use regex_lite::{Regex, escape};

/// The first few of what may be thousands, as in "a, b, c, d and 7 more".
pub fn some_of<T: AsRef<str>>(items: &[T]) -> String {
    first_of(items, 4)
}

pub fn first_of<T: AsRef<str>>(items: &[T], count: usize) -> String {
    let shown: Vec<&str> = items.iter().take(count).map(AsRef::as_ref).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

pub fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

pub fn starts_with_any<T: AsRef<str>>(text: &str, prefixes: &[T]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix.as_ref()))
}

/// Names come from a bundle, and must not be able to forge a line or steer the terminal.
pub fn one_line(text: &str) -> String {
    let shown = |character: char| match character.is_control() {
        true => character.escape_default().to_string(),
        false => character.to_string(),
    };
    text.chars().map(shown).collect()
}

/// `text` without the user's name in any path, so that it can be pasted into a bug report.
pub fn anonymous(text: &str) -> String {
    let home = env::home_dir().map(|home| super::files::name(&home));
    let names = ["USER", "USERNAME", "LOGNAME"].into_iter().flat_map(env::var).chain(home);
    let names = names.filter(|name| !name.is_empty()).map(|name| format!("|{}", escape(&name)));
    // Under WSL, a path may also lead through the Windows user's folder, whose name may have spaces.
    let folder = r#"[^/\\"\n:;,]*[^/\\"\s:;,]([/\\])|[^/\\"\s:;,]+"#;
    let pattern = format!(
        r"(?i)([/\\](?:home|Users)[/\\]+)(?:{folder})|([/\\])(?:<user>{})(?:\b|(\W)|$)",
        String::from_iter(names)
    );
    let pattern = Regex::new(&pattern).expect("names are escaped");
    pattern.replace_all(text, "$1$3<user>$2$4").into_owned()
}
