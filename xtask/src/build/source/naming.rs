//! Derives a tree's tag: the upstream release that it descends from, and `-u<id>`.

use jiff::Timestamp;

use crate::formats::Stamp;
use crate::host::digest;
use crate::model::Tag;

/// Stands for both the repository and the release of a source whose origin is unknown.
pub const LOCAL: &str = "local";

const ID_DIGITS: usize = 7;
/// 1980-01-01, the earliest date that a zip can hold.
const UNKNOWN_DATE: Timestamp = Timestamp::constant(315_532_800, 0);

/// A change to the head: a pin, a patch or uncommitted work.
pub struct Change {
    /// For people. It may be reworded without changing the tag.
    pub name: String,
    pub identity: String,
}

/// `base`, or `local` without one, followed by an id of `head` and whatever was laid over it.
pub fn tag(base: Option<&Tag>, head: &str, changes: &[Change]) -> Tag {
    let mut id = head.to_owned();
    if !changes.is_empty() {
        let identities: Vec<&str> = changes.iter().map(|change| &*change.identity).collect();
        id = digest::sha256(format!("{head}\n{}", identities.join("\n")).as_bytes());
    }
    id.truncate(ID_DIGITS);
    let name = base.map_or_else(|| format!("{LOCAL}-{id}"), |base| format!("{base}-u{id}"));
    name.parse().expect("a tag followed by hex digits is a tag")
}

pub fn names(changes: Vec<Change>) -> Vec<String> {
    changes.into_iter().map(|change| change.name).collect()
}

/// For a source of which only the content is known.
pub fn stamp_without_history(sha256: &str) -> Stamp {
    Stamp {
        tag: tag(None, sha256, &[]),
        upstream_tag: None,
        source_repo: LOCAL.to_owned(),
        source_commit: sha256.to_owned(),
        patches: Vec::new(),
        source_date: UNKNOWN_DATE,
    }
}
