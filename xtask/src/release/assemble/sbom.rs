//! The release's bill of materials, as CycloneDX 1.5. Each bundle's own record lists its files.

use serde_json::{Value, json};

use super::{Admitted, Manifest};
use crate::formats::Component;

/// A bundle that is published already keeps its entry from one of the `earlier` SBOMs.
pub fn cyclonedx(manifest: &Manifest, admitted: &[Admitted], earlier: &[Value]) -> Value {
    let bundles = manifest.assets.iter().map(|asset| {
        let hashes = json!([{ "alg": "SHA-256", "content": asset.sha256 }]);
        let mut entries = earlier.iter().filter_map(|sbom| sbom["components"].as_array()).flatten();
        if let Some(kept) =
            entries.find(|entry| entry["name"] == asset.name && entry["hashes"] == hashes)
        {
            return kept.clone();
        }
        let bundle = admitted.iter().find(|bundle| bundle.asset == *asset);
        let components = bundle.iter().flat_map(|bundle| &bundle.components);
        json!({
            "type": "application",
            "name": asset.name,
            "version": manifest.tag,
            "hashes": hashes,
            "components": Vec::from_iter(components.map(library)),
        })
    });
    json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {
            "timestamp": manifest.generated_at,
            "component": { "type": "application", "name": manifest.project().name, "version": manifest.tag },
        },
        "components": Vec::from_iter(bundles),
    })
}

fn library(component: &Component) -> Value {
    let mut library = json!({
        "type": "library",
        "name": component.name,
        "version": component.version,
        "description": format!("From {}", component.origin),
    });
    // A licence without an SPDX name is named by its text in the bundle.
    let texts = component.licence_files.iter().map(|path| json!({ "license": { "name": path } }));
    match &component.licence {
        Some(expression) => library["licenses"] = json!([{ "expression": expression }]),
        None if component.licence_files.is_empty() => {}
        None => library["licenses"] = texts.collect(),
    }
    library
}
