//! Derives a new `targets.toml` from the shipped one, and keeps its comments.

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, Table};

use crate::config::defaults;
use crate::model::Repository;

/// Where the keys of a leg can stand.
const LEG_TABLES: [&str; 2] = ["defaults", "leg"];

/// `other_project` is the file of a built-in project that is not stable-diffusion.cpp.
pub fn derive(other_project: Option<&DocumentMut>, fork: Option<&Repository>) -> Result<String> {
    let mut file: DocumentMut = defaults::TARGETS.parse()?;
    file.remove("release");
    file["sources"].as_table_mut().and_then(|sources| sources.remove("mirror"));
    file.remove("signers");
    remove_from_legs(&mut file, "signer");
    // Only Studio lends the CUDA runtime, and a fork's users may not come through Studio.
    remove_from_legs(&mut file, "runtime");
    // Beside a bundled CUDA runtime, profiles save little, and most forks want few assets.
    remove_from_legs(&mut file, "profiles");
    // Upstream's ggml cannot build plugins for Windows on Arm. The Unsloth mirror's patches add that.
    for leg in entries(&mut file, "leg") {
        if leg["os"].as_str() == Some("windows") && leg["arch"].as_str() == Some("arm64") {
            leg.insert("linked", toml_edit::value(true));
        }
    }

    let mut head = String::from("#:schema targets.schema.json\n\n");
    let upstream = other_project.unwrap_or(&file)["sources"]["upstream"]["git"].as_str();
    let upstream = upstream.context("the project has no upstream")?.to_owned();
    if let Some(project) = other_project {
        head += &format!("[project]\nname ={}\n\n", project["project"]["name"]);
    }
    head += &match fork {
        None => "[release]\nsource = \"upstream\"\n".to_owned(),
        Some(fork) => format!(
            "[release]\nsource = \"fork\"\nrepo = \"{fork}\"\n\n\
             [sources.fork]\ngit = \"{fork}\"\nupstream = \"{upstream}\"\n"
        ),
    };
    if let Some(project) = other_project {
        let mut sources = project.clone();
        sources.retain(|table, _| table == "sources");
        if let Some(upstream) = sources["sources"]["upstream"].as_table_mut() {
            upstream.decor_mut().clear();
        }
        head += &format!(
            "\n{sources}\n# A submodule that is not listed here stops the run.\n[submodules]\n"
        );
        keep_what_is_about_ggml(&mut file);
    }
    if let Some(defaults) = file["defaults"].as_array_of_tables_mut() {
        defaults.retain(|entry| entry.iter().any(|(key, _)| key != "select"));
    }
    Ok(format!("{head}{file}"))
}

/// Removes the entries that describe stable-diffusion.cpp's own source, and its library legs.
fn keep_what_is_about_ggml(file: &mut DocumentMut) {
    file.retain(|table, _| !["sources", "submodules", "downloads", "fixes"].contains(&table));
    if let Some(strings) = file["strings"].as_table_mut() {
        strings.retain(|_, rule| rule.get("glsl_extension").is_some());
    }
    if let Some(legs) = file["leg"].as_array_of_tables_mut() {
        legs.retain(|leg| !leg.contains_key("product"));
    }
    remove_from_legs(file, "downloads");
    remove_from_legs(file, "fixes");
    let strings = file["strings"].clone();
    for table in LEG_TABLES {
        for entry in entries(file, table) {
            if let Some(names) = entry.get_mut("strings").and_then(Item::as_array_mut) {
                names.retain(|name| name.as_str().and_then(|name| strings.get(name)).is_some());
                names.fmt();
            }
            entry.retain(|_, value| value.as_array().is_none_or(|list| !list.is_empty()));
        }
    }
}

fn remove_from_legs(file: &mut DocumentMut, key: &str) {
    for table in LEG_TABLES {
        entries(file, table).for_each(|entry| drop(entry.remove(key)));
    }
}

fn entries<'a>(
    file: &'a mut DocumentMut,
    table: &str,
) -> impl Iterator<Item = &'a mut Table> + use<'a> {
    file[table].as_array_of_tables_mut().into_iter().flat_map(|entries| entries.iter_mut())
}
