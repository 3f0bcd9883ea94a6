//! Collects the facts about a tree while it is prepared, and derives its tag.

use jiff::Timestamp;

use crate::formats::Stamp;
use crate::formats::source_archive::TreeFacts;
use crate::host::digest;
use crate::model::Tag;

/// Stands for both the repository and the release of a source whose origin is unknown.
pub const LOCAL: &str = "local";

const ID_DIGITS: usize = 7;
/// 1980-01-01, the earliest date that a zip can hold.
const UNKNOWN_DATE: Timestamp = Timestamp::constant(315_532_800, 0);

pub struct Draft {
    pub facts: TreeFacts,
    /// What the tag of a changed tree starts with.
    pub base: Option<Tag>,
    /// The head, and a line for each change to it.
    history: String,
}

impl Draft {
    pub fn new(stamp: Stamp, ancestors: Vec<String>) -> Self {
        Self {
            base: stamp.upstream_tag.clone(),
            history: stamp.source_commit.clone(),
            facts: TreeFacts {
                stamp,
                ancestors,
                warnings: Vec::new(),
                differences: Vec::new(),
                settings: None,
            },
        }
    }

    /// For a source of which only the content is known.
    pub fn without_history(sha256: &str) -> Self {
        let stamp = Stamp {
            tag: tag(None, sha256),
            upstream_tag: None,
            source_repo: LOCAL.to_owned(),
            source_commit: sha256.to_owned(),
            patches: Vec::new(),
            left_out: Vec::new(),
            source_date: UNKNOWN_DATE,
        };
        Self::new(stamp, Vec::new())
    }

    /// Records a pin, a patch or uncommitted work. `name` is for people, and `identity` for the tag.
    pub fn add_change(&mut self, name: &str, identity: &str) {
        self.history = format!("{}\n{identity}", self.history);
        self.facts.stamp.tag = tag(self.base.as_ref(), &digest::sha256(self.history.as_bytes()));
        self.facts.stamp.patches.push(name.to_owned());
    }

    /// `lack` is published with the release, and `remedy` only goes to the log.
    pub fn leave_out(&mut self, lack: String, remedy: &str) {
        self.facts.warnings.push(format!("{lack}; {remedy}"));
        self.facts.stamp.left_out.push(lack);
    }
}

/// `<base>-u<id>`, or `local-<id>` without a base release. The id is the start of `hash`.
pub fn tag(base: Option<&Tag>, hash: &str) -> Tag {
    let id = &hash[..ID_DIGITS];
    let name = base.map_or_else(|| format!("{LOCAL}-{id}"), |base| format!("{base}-u{id}"));
    name.parse().expect("a tag followed by hex digits is a tag")
}
