//! A feature that was compiled in or out, as betrayed by a string that the leg names.

use memchr::memmem;

use super::{Bundle, Remark, Rule, backend};
use crate::leg::{Scope, StringRule};

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    bundle.promise.strings.iter().flat_map(|rule| apply(bundle, rule)).collect()
}

fn apply(bundle: &Bundle<'_>, rule: &StringRule) -> Vec<Remark> {
    let StringRule { text, present, scope, severity, reason } = rule;
    let paths = match scope {
        Scope::Programs => bundle.products.clone(),
        Scope::Backend => backend::files(bundle).into_keys().collect(),
    };
    if paths.is_empty() {
        return vec![Remark::NotChecked(format!(
            "the string \"{text}\": there is no file to search"
        ))];
    }
    let contains = |path: &str| {
        memmem::find(bundle.contents.image(path, bundle.binaries[path]), text.as_bytes()).is_some()
    };
    let message = format!("{} \"{text}\": {reason}", if *present { "lacks" } else { "contains" });
    let breaches = paths.into_iter().filter(|path| contains(path) != *present);
    breaches.map(|path| Rule::Strings.at(*severity, path, &message)).collect()
}
