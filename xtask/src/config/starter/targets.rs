//! Derives a new `targets.toml` from the shipped one, and keeps its comments.

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, Table};

use crate::config::defaults;
use crate::model::Repository;

/// `other_project` is the file of a built-in project that is not stable-diffusion.cpp.
pub fn derive(other_project: Option<&DocumentMut>, fork: Option<&Repository>) -> Result<String> {
    let mut file: DocumentMut = defaults::TARGETS.parse()?;
    file.remove("release");
    file["sources"].as_table_mut().and_then(|sources| sources.remove("mirror"));
    file.remove("signers");
    legs(&mut file).for_each(|leg| drop(leg.remove("signer")));
    // Only Studio lends the CUDA runtime, and a fork's users may not come through Studio.
    legs(&mut file).for_each(|leg| drop(leg.remove("runtime")));
    // Beside a bundled CUDA runtime they save little, and most forks want few assets.
    legs(&mut file).for_each(|leg| drop(leg.remove("profiles")));
    // Upstream's ggml cannot build plugins for Windows on Arm. The Unsloth mirror's patches add that.
    for leg in legs(&mut file) {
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
        sources["sources"]["upstream"]
            .as_table_mut()
            .into_iter()
            .for_each(|it| it.decor_mut().clear());
        head += &format!(
            "\n{sources}\n# A submodule that is not listed here stops the run.\n[submodules]\n"
        );
        keep_what_is_about_ggml(&mut file);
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
    let strings = file["strings"].clone();
    for leg in legs(file) {
        if let Some(names) = leg.get_mut("strings").and_then(Item::as_array_mut) {
            names.retain(|name| name.as_str().and_then(|name| strings.get(name)).is_some());
            names.fmt();
        }
        leg.retain(|key, value| match key {
            "downloads" | "fixes" => false,
            _ => value.as_array().is_none_or(|list| !list.is_empty()),
        });
    }
}

fn legs(file: &mut DocumentMut) -> impl Iterator<Item = &mut Table> {
    file["leg"].as_array_of_tables_mut().into_iter().flat_map(|legs| legs.iter_mut())
}
