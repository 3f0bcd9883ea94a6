//! Phrases that messages share.

/// The first few of what may be thousands, as in "a, b, c, d and 7 more".
pub fn some_of<T: AsRef<str>>(items: &[T]) -> String {
    const SHOWN: usize = 4;
    let shown: Vec<&str> = items.iter().take(SHOWN).map(AsRef::as_ref).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
