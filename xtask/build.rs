//! Tells the crate where the default `targets.toml` and presets are.

use std::path::Path;

fn main() {
    // `defaults/` holds links, which `cargo package` replaces by the files. A checkout uses the
    // originals, because git on Windows may not create links.
    let is_packaged = Path::new("Cargo.toml.orig").exists();
    println!("cargo::rustc-env=DEFAULTS={}", if is_packaged { "defaults" } else { ".." });
    println!("cargo::rerun-if-changed=build.rs");
}
