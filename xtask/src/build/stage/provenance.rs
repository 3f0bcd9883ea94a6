//! The two files in which a bundle says what it is: one for people, one for programs.

use std::path::Path;

use anyhow::Result;

use crate::config::ReleaseSettings;
use crate::formats::BundleRecord;
use crate::host::files;

pub fn write_record(
    settings: &ReleaseSettings,
    record: &BundleRecord,
    folder: &Path,
) -> Result<()> {
    let BundleRecord { stamp, promise, .. } = record;
    let binaries = promise.products().join(" ");
    let mut lines: Vec<String> = settings.fingerprint.iter().cloned().collect();
    lines.extend([
        format!("tag: {}", stamp.tag),
        format!("label: {}", record.label),
        format!("source_repo: {}", stamp.source_repo),
        format!("source_commit: {}", stamp.source_commit),
        format!("built_at: {}", stamp.source_date),
        format!("binaries: {binaries}"),
        format!("toolchain: {}", record.toolchain),
    ]);
    lines.extend(record.host_supplies.iter().map(|library| format!("host_supplies: {library}")));
    lines.extend(record.local_only.iter().map(|reason| format!("local_only: {reason}")));
    files::write(&folder.join(&settings.provenance_file), lines.join("\n") + "\n")?;
    files::write_json(&folder.join(BundleRecord::FILE_NAME), record)
}
