//! The release's bill of materials, as CycloneDX 1.5. Each bundle's own record lists its files.

use serde_json::{Value, json};

use super::{Admitted, Manifest};
use crate::formats::Component;

pub fn cyclonedx(manifest: &Manifest, admitted: &[Admitted]) -> Value {
    let bundles = admitted.iter().map(|Admitted { asset, components }| {
        json!({
            "type": "application",
            "name": asset.name,
            "version": manifest.tag,
            "hashes": [{ "alg": "SHA-256", "content": asset.sha256 }],
            "components": Vec::from_iter(components.iter().map(library)),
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
