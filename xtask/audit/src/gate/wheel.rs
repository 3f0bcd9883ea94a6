//! A wheel whose tag has pip install it where it cannot be imported. The floor rule checks the rest of the tag.

use regex_lite::Regex;

use super::names::Label;
use crate::bundle::Contents;
use crate::model::Os;
use crate::report::{Remark, Rule};

/// `platforms` counts those for which the wheel has binaries.
pub fn check(contents: &Contents, platforms: usize) -> Option<Remark> {
    let name = &contents.name;
    let [platform, abi, ..] = Vec::from_iter(name.strip_suffix(".whl")?.rsplit('-'))[..] else {
        return None;
    };
    let label = Label::of(platform);
    let is_for_other_processor =
        label.os().is_some_and(|os| os != Os::Macos && label.arches(os).is_empty());
    if is_for_other_processor && platforms > 0 {
        return Some(
            Rule::Archive.error(
                name,
                format!("has the tag {platform}, and 64-bit binaries; correct the tag"),
            ),
        );
    }
    // A module's name says which Python imports it, as `.cpython-312-` and `.cp312-` do.
    let pattern = Regex::new(r"\.(?:cpython-|cp)(\d+)").expect("it is valid");
    let modules = Vec::from_iter(contents.slices.keys().filter_map(|path| pattern.captures(path)));
    let is_imported = modules.iter().any(|module| abi == "none" || abi.contains(&module[1]));
    if let Some(module) = modules.first().filter(|_| !is_imported) {
        let message = format!(
            "has the tag {abi}, but only cp{} can import its modules; correct the tag",
            &module[1]
        );
        return Some(Rule::Archive.error(name, message));
    }
    let message = "has a tag for every system, and binaries for only one; tag it for that one";
    (platform == "any" && platforms == 1).then(|| Rule::Archive.warning(name, message))
}
