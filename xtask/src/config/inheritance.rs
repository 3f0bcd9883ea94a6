//! Gives each leg the keys of the `[[defaults]]` that select it.
//!
//! This happens before the file is deserialized. Each value keeps its place in the text, so an error
//! points at the line where the value was written.

use globset::GlobBuilder;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub fn apply(document: &mut DeTable) {
    // A value of the wrong type is passed over here, and deserializing reports it.
    let defaults = document.get("defaults").and_then(|value| value.get_ref().as_array()).cloned();
    let Some(DeValue::Array(legs)) = document.get_mut("leg").map(Spanned::get_mut) else { return };
    for leg in legs.iter_mut() {
        let DeValue::Table(leg) = leg.get_mut() else { continue };
        // What a leg has already wins, so the last entry goes first.
        for entry in defaults.iter().flat_map(|entries| entries.iter().rev()) {
            if let Some(entry) = entry.get_ref().as_table()
                && let Some((pattern, id)) = text_of(entry, "select").zip(text_of(leg, "id"))
                && selects(pattern, id)
            {
                inherit(leg, entry);
            }
        }
    }
}

pub fn selects(pattern: &str, id: &str) -> bool {
    let glob = GlobBuilder::new(pattern).case_insensitive(true).build();
    glob.is_ok_and(|glob| glob.compile_matcher().is_match(id))
}

fn text_of<'a>(table: &'a DeTable, key: &str) -> Option<&'a str> {
    table.get(key)?.get_ref().as_str()
}

fn inherit<'i>(leg: &mut DeTable<'i>, defaults: &DeTable<'i>) {
    for (key, default) in defaults.iter().filter(|(key, _)| key.get_ref() != "select") {
        let Some(own) = leg.get_mut(key) else {
            leg.insert(key.clone(), default.clone());
            continue;
        };
        if own.get_ref().is_array() || default.get_ref().is_array() {
            let inherited = items(default);
            let is_new = |item: &&Spanned<DeValue>| {
                let text = item.get_ref().as_str();
                text.is_none() || inherited.iter().all(|other| other.get_ref().as_str() != text)
            };
            let all = inherited.iter().chain(items(own).iter().filter(is_new)).cloned().collect();
            *own.get_mut() = DeValue::Array(all);
        } else if let DeValue::Table(own) = own.get_mut()
            && let DeValue::Table(default) = default.get_ref()
        {
            for (name, value) in default {
                own.entry(name.clone()).or_insert_with(|| value.clone());
            }
        }
    }
}

/// A single value counts as a list of one, because `gfx` may be written either way.
fn items<'a, 'i>(value: &'a Spanned<DeValue<'i>>) -> &'a [Spanned<DeValue<'i>>] {
    value.get_ref().as_array().map_or(std::slice::from_ref(value), |array| array)
}
