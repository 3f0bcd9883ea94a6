//! Derives a new `targets.toml` from the shipped one, and keeps its comments.

use std::collections::BTreeSet;

use anyhow::Result;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, Value, value};

use super::{Checkout, Request, Role, is_built_in};
use crate::config::{defaults, selects};
use crate::model::{Arch, Leg, Os, Project};

/// Each table whose entries take effect through a key of a leg, and that key.
const NAMED_TABLES: [(&str, &str); 7] = [
    ("toolchains", "toolchain"),
    ("downloads", "downloads"),
    ("signers", "signer"),
    ("gfx", "gfx"),
    ("floors", "floor"),
    ("fixes", "fixes"),
    ("strings", "strings"),
];

/// `other_project` is the description of any project but stable-diffusion.cpp, which may be empty.
pub(super) fn derive(
    request: &Request<'_>,
    role: Role,
    legs: &[&Leg],
    other_project: Option<&DocumentMut>,
) -> Result<String> {
    let mut file: DocumentMut = defaults::TARGETS.parse()?;
    let head = head(request, role, other_project.unwrap_or(&file));
    file.retain(|table, _| !["release", "sources", "tools"].contains(&table));
    keep_legs(&mut file, legs);
    if role != Role::Mirror {
        leave_out_the_mirrors_choices(&mut file, legs);
    }
    if other_project.is_some() {
        keep_what_is_about_ggml(&mut file);
    } else if request.checkout.patches.is_empty() && role != Role::Mirror {
        file["strings"].as_table_mut().and_then(|strings| strings.remove("ggml-patches"));
    }
    for path in &request.checkout.submodules {
        file["submodules"][path].or_insert(value("fetch"));
    }
    drop_what_is_unused(&mut file);
    Ok(format!("{head}{file}"))
}

/// The tables `[project]`, `[release]` and `[sources]`. `known` is the file that has the project's sources.
fn head(request: &Request<'_>, role: Role, known: &DocumentMut) -> String {
    let Request { checkout, project, repository, .. } = request;
    let source = |name: &str| known.get("sources").and_then(|sources| sources.get(name));
    let mut head = "# Every leg of a release. `sd-xtask check` validates this file.\n".to_owned();
    if *project != Project::stable_diffusion().name {
        head += &project_table(project, checkout);
    }
    let repository = repository.map(ToString::to_string);
    let (name, own) = match (role, &repository, source("upstream")) {
        (Role::Mirror, ..) if !checkout.exists => {
            ("mirror", known["sources"]["mirror"].to_string())
        }
        (Role::Follower, None, Some(upstream)) => ("upstream", upstream.to_string()),
        (Role::Follower | Role::Mirror, Some(fork), Some(upstream)) => {
            let name = if role == Role::Mirror { "mirror" } else { "fork" };
            (name, format!("git = \"{fork}\"\nupstream ={}\n", upstream["git"]))
        }
        _ => {
            let repository = repository.as_deref().unwrap_or("OWNER/NAME");
            ("own", format!("git = \"{repository}\"\nmin_age_hours = 0\n"))
        }
    };
    head += "\n[release]\n";
    if role == Role::Mirror {
        head += &known["release"].to_string();
    } else {
        head += &format!("source = \"{name}\"\n");
        head.extend(repository.map(|repository| format!("repo = \"{repository}\"\n")));
    }
    head += &format!("\n[sources.{name}]\n{own}{}", changes(checkout));
    // Outside a checkout, these give `build-leg` something to try.
    for other in ["upstream", "snapshot"] {
        if let Some(table) = source(other).filter(|_| !checkout.exists && other != name) {
            head += &format!("\n[sources.{other}]\n{table}");
        }
    }
    head
}

fn project_table(name: &str, checkout: &Checkout) -> String {
    let words = name.trim_end_matches(".cpp").split(|letter: char| !letter.is_ascii_alphanumeric());
    let stem = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    let mut table =
        format!("\n[project]\nname = {}\nfile_prefix = \"{stem}\"\n", Value::from(name));
    if is_built_in(name) {
        return table;
    }
    let prefix = checkout.tag_prefix();
    table += &format!(
        "# The CMake targets to ship.\nprograms = {}\nrelease_tag = \"{prefix}{{version}}\"\nplain_tag = true\n\
         asset = \"{stem}-{{tag}}-bin-{{label}}\"\narchive = {{ linux = \"tar.gz\", macos = \"tar.gz\" }}\n",
        Array::from_iter(&checkout.programs)
    );
    let switch = checkout.development_switch.iter();
    table.extend(switch.map(|switch| format!("defines = {{ {switch} = \"{{is_dev}}\" }}\n")));
    table
}

/// The keys of a source that apply the checkout's pins and patches.
fn changes(checkout: &Checkout) -> Table {
    let mut keys = Table::new();
    if let Some(file) = checkout.pins_files.first() {
        keys["pins_file"] = value(file);
    }
    let series = Array::from_iter(checkout.patches.iter().filter_map(|(folder, part)| {
        Some(InlineTable::from_iter([("folder", folder), ("in", part.as_ref()?)]))
    }));
    if !series.is_empty() {
        keys["patch_series"] = value(series);
    }
    keys
}

fn keep_legs(file: &mut DocumentMut, legs: &[&Leg]) {
    let is_chosen = |entry: &Table| legs.iter().any(|leg| entry["id"].as_str() == Some(&leg.id));
    let selects_one = |entry: &Table| {
        legs.iter().any(|leg| selects(entry["select"].as_str().unwrap_or_default(), &leg.id))
    };
    retain_entries(file, "leg", is_chosen);
    retain_entries(file, "defaults", selects_one);
    // A pull request needs a leg to rehearse.
    if !legs.iter().any(|leg| leg.ci.pull_request) {
        file["leg"][0]["pull_request"] = value(true);
    }
}

fn leave_out_the_mirrors_choices(file: &mut DocumentMut, legs: &[&Leg]) {
    // Only Studio lends the CUDA runtime, and a fork's users may not come through Studio. Beside a
    // bundled runtime, profiles save little, and most forks want few assets.
    for entry in leg_keys(file) {
        entry.retain(|key, _| !["signer", "runtime", "profiles"].contains(&key));
    }
    // Upstream's ggml cannot build plugins for Windows on Arm. The Unsloth mirror's patches add that.
    for (index, leg) in legs.iter().enumerate() {
        if (leg.promise.os, leg.promise.arch) == (Os::Windows, Arch::Arm64) {
            file["leg"][index]["linked"] = value(true);
        }
    }
}

/// Removes the entries that describe stable-diffusion.cpp's own source.
fn keep_what_is_about_ggml(file: &mut DocumentMut) {
    file.retain(|table, _| !["downloads", "fixes"].contains(&table));
    if let Some(submodules) = file["submodules"].as_table_mut() {
        submodules.clear();
    }
    if let Some(strings) = file["strings"].as_table_mut() {
        strings.retain(|_, rule| rule.get("glsl_extension").is_some());
    }
}

/// Removes each name that has no entry, and each entry that nothing names.
fn drop_what_is_unused(file: &mut DocumentMut) {
    for (table, key) in NAMED_TABLES {
        let entries = file.get(table).cloned().unwrap_or_default();
        let mut used = BTreeSet::new();
        for item in leg_keys(file).filter_map(|entry| entry.get_mut(key)) {
            used.extend(item.as_str().map(str::to_owned));
            let Some(names) = item.as_array_mut() else { continue };
            // `gfx` also holds targets, which need no entry.
            names.retain(|name| {
                key == "gfx" || name.as_str().is_some_and(|name| entries.get(name).is_some())
            });
            names.fmt();
            used.extend(names.iter().filter_map(Value::as_str).map(str::to_owned));
        }
        if let Some(entries) = file.get_mut(table).and_then(Item::as_table_mut) {
            entries.retain(|name, _| used.contains(name));
            entries.set_implicit(entries.is_implicit() || entries.is_empty());
        }
    }
    for entry in leg_keys(file) {
        entry.retain(|_, item| item.as_array().is_none_or(|list| !list.is_empty()));
    }
    retain_entries(file, "defaults", |entry| entry.len() > 1);
}

fn retain_entries(file: &mut DocumentMut, table: &str, keep: impl FnMut(&Table) -> bool) {
    if let Some(entries) = file[table].as_array_of_tables_mut() {
        entries.retain(keep);
    }
}

/// The entries in which the keys of a leg can stand.
fn leg_keys(file: &mut DocumentMut) -> impl Iterator<Item = &mut Table> {
    let tables = file.iter_mut().filter(|(name, _)| ["defaults", "leg"].contains(&name.get()));
    tables
        .filter_map(|(_, item)| item.as_array_of_tables_mut())
        .flat_map(|entries| entries.iter_mut())
}
