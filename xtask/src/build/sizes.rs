//! Where a bundle's bytes go.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use indicatif::HumanBytes;

use crate::build::pack::Member;
use crate::formats::BundleRecord;
use crate::host::table::Table;
use crate::model::Gfx;

/// One table by component and, where files belong to GPU targets, one by target.
pub fn tables(record: &BundleRecord, members: &[Member]) -> Vec<Table> {
    let mut owners: HashMap<&str, Vec<&str>> = HashMap::new();
    for component in &record.components {
        for file in &component.files {
            owners.entry(&file.path).or_default().push(&component.name);
        }
    }
    let component = |path: &str| {
        Some(owners.get(path).map_or("licences and records".to_owned(), |names| names.join(" + ")))
    };
    let target = |path: &str| Gfx::named_in(path).map(|gfx| gfx.to_string());
    [table("component", members, component), table("kernel data", members, target)]
        .into_iter()
        .flatten()
        .collect()
}

fn table(
    title: &str,
    members: &[Member],
    group_of: impl Fn(&str) -> Option<String>,
) -> Option<Table> {
    let mut groups: BTreeMap<String, (u64, u64)> = BTreeMap::new();
    for member in members {
        if let Some(group) = group_of(&member.path) {
            let (packed, unpacked) = groups.entry(group).or_default();
            *packed += member.packed_size;
            *unpacked += member.size;
        }
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, sizes)| Reverse(*sizes));
    let total = members.iter().map(|member| member.packed_size).sum::<u64>().max(1);
    let mut table = Table::new(&[title, "packed", "share", "unpacked"]);
    for (group, (packed, unpacked)) in &groups {
        let share = format!("{}%", packed * 100 / total);
        table.row([
            group.clone(),
            HumanBytes(*packed).to_string(),
            share,
            HumanBytes(*unpacked).to_string(),
        ]);
    }
    (!groups.is_empty()).then_some(table)
}
