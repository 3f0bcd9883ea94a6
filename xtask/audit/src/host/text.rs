//! Lists of words: in messages, and as prefixes.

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

pub fn starts_with_any<T: AsRef<str>>(text: &str, prefixes: &[T]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix.as_ref()))
}
