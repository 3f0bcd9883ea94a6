//! What differs between two releases, as far as their manifests say.

use std::collections::BTreeSet;
use std::fmt;

use indicatif::HumanBytes;
use serde::Serialize;
use serde_json::{Value, json};

use crate::formats::{Asset, Manifest};
use crate::host::table::{Table, markdown_text};
use crate::model::Tag;

#[derive(Serialize)]
pub struct Diff {
    old: Tag,
    new: Tag,
    /// The two sources' commits.
    commits: [String; 2],
    changes: Vec<Change>,
    /// Assets of which one manifest states only the name and size, as another tool's does.
    size_only: Vec<String>,
}

/// `old` is null for something that was added, and `new` for something that was removed.
#[derive(Serialize)]
struct Change {
    /// The asset's label.
    asset: String,
    what: String,
    old: Value,
    new: Value,
}

impl Diff {
    pub fn between(old: &Manifest, new: &Manifest) -> Self {
        let mut diff = Self {
            old: old.tag.clone(),
            new: new.tag.clone(),
            commits: [old, new].map(|manifest| manifest.source_commit.clone()),
            changes: Vec::new(),
            size_only: Vec::new(),
        };
        let mut kept = BTreeSet::new();
        for asset in &old.assets {
            match asset.counterpart_in(new) {
                Some(successor) => {
                    kept.insert(&successor.name);
                    diff.compare(asset, successor);
                }
                None => diff.note(asset, "asset", Some(asset.size), None),
            }
        }
        for asset in new.assets.iter().filter(|asset| !kept.contains(&asset.name)) {
            diff.note(asset, "asset", None, Some(asset.size));
        }
        diff
    }

    fn compare(&mut self, old: &Asset, new: &Asset) {
        self.note(new, "label", &old.label, &new.label);
        self.note(new, "size", old.size, new.size);
        let (Some(before), Some(after)) = (&old.promise, &new.promise) else {
            return self.size_only.push(title(new));
        };
        self.note_members(new, "GPU targets", &before.gfx, &after.gfx);
        self.note_members(new, "features", &old.features, &new.features);
        self.note(new, "floor", before.floor.to_string(), after.floor.to_string());
        if let Some((was, is)) = old.cpu_baseline.as_ref().zip(new.cpu_baseline.as_ref()) {
            self.note(new, "processor baseline", was, is);
        }
        self.note(new, "toolchain", &old.toolchain, &new.toolchain);
        // A manifest of the first release lists no files.
        if !old.files.is_empty() && !new.files.is_empty() {
            for name in BTreeSet::from_iter(old.files.keys().chain(new.files.keys())) {
                self.note(new, &format!("file {name}"), old.files.get(name), new.files.get(name));
            }
        }
    }

    /// Notes only the members that one side lacks.
    fn note_members<T: PartialEq + ToString>(
        &mut self,
        asset: &Asset,
        what: &str,
        old: &[T],
        new: &[T],
    ) {
        let only_in = |these: &[T], others: &[T]| {
            let names = these.iter().filter(|member| !others.contains(member)).map(T::to_string);
            Some(Vec::from_iter(names)).filter(|names| !names.is_empty())
        };
        self.note(asset, what, only_in(old, new), only_in(new, old));
    }

    fn note<T: PartialEq + Serialize>(&mut self, asset: &Asset, what: &str, old: T, new: T) {
        if old != new {
            self.changes.push(Change {
                asset: title(asset),
                what: what.to_owned(),
                old: json!(old),
                new: json!(new),
            });
        }
    }

    pub fn markdown(&self) -> String {
        let table = self.table().map(|table| table.markdown()).unwrap_or_default();
        format!(
            "## Since {}\n\n{table}\n{}\n",
            markdown_text(self.old.as_str()),
            markdown_text(&self.verdict())
        )
    }

    fn table(&self) -> Option<Table> {
        let mut table = Table::new(&["asset", "what", self.old.as_str(), self.new.as_str()]);
        for Change { asset, what, old, new } in &self.changes {
            let growth = match (old.as_i64(), new.as_i64()) {
                (Some(old), Some(new)) => format!(" ({:+} bytes)", new - old),
                _ => String::new(),
            };
            table.row([asset.clone(), what.clone(), cell(old), cell(new) + &growth]);
        }
        (!self.changes.is_empty()).then_some(table)
    }

    fn verdict(&self) -> String {
        let mut count = format!("Differences: {}.", self.changes.len());
        let [old, new] = &self.commits;
        if old != new {
            count += &format!(" The source went from {old} to {new}.");
        }
        if self.size_only.is_empty() {
            return count;
        }
        let assets = self.size_only.join(", ");
        format!(
            "{count} Only sizes were compared for these, as one manifest says no more: {assets}."
        )
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let table = self.table().map(|table| format!("{table}\n\n")).unwrap_or_default();
        write!(formatter, "{table}{}", self.verdict())
    }
}

fn title(asset: &Asset) -> String {
    let label = if asset.label.is_empty() { &asset.name } else { &asset.label };
    if asset.is_library() { format!("{label} (library)") } else { label.clone() }
}

/// Every number is a size.
fn cell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(cell)).join(", "),
        other => other.as_u64().map_or("-".to_owned(), |size| HumanBytes(size).to_string()),
    }
}
