//! Which functions can run without a test of the processor having allowed it.

use std::collections::BTreeSet;

use super::function::Functions;
use super::image::Image;

/// Every function, except those that the file reaches only by way of a test. A function that
/// nothing is seen to reach counts, since it is called in some way that the walk cannot follow.
pub fn without_a_test(image: &Image<'_>, functions: &Functions) -> BTreeSet<u64> {
    &reached_without_a_test(image, functions) - &unused_overrides(image, functions)
}

/// Microsoft's static runtime has a `memcpy` for each kind of processor. Nothing in the file refers to
/// the later ones, because the loader of Windows 11 patches them in after its own test.
fn unused_overrides(image: &Image<'_>, functions: &Functions) -> BTreeSet<u64> {
    if !image.is_windows() || !functions.values().any(|function| function.has_query) {
        return BTreeSet::new();
    }
    let mut unused = BTreeSet::from_iter(functions.keys().copied());
    let in_code =
        functions.values().flat_map(|code| [&code.calls, &code.references, &code.guarded]);
    let in_tables = image.exports.iter().chain(&image.on_loading).chain(image.pointers.values());
    for address in in_code.flatten().chain(in_tables) {
        unused.remove(address);
    }
    unused
}

fn reached_without_a_test(image: &Image<'_>, functions: &Functions) -> BTreeSet<u64> {
    let guarded = BTreeSet::from_iter(functions.values().flat_map(|function| &function.guarded));
    if guarded.is_empty() {
        return functions.keys().copied().collect();
    }
    let named = BTreeSet::from_iter(functions.values().flat_map(|function| &function.references));
    let named = named.union(&guarded).flat_map(|&&address| image.chain(address).take(2));
    let named = BTreeSet::from_iter(named);
    let next = |address: u64| match functions.get(&address) {
        Some(function) => [&function.calls[..], &function.references].concat(),
        None => table(image, &named, address).map(|(_, target)| target).collect(),
    };
    let behind_a_test = closure(guarded.into_iter().copied().collect(), next);

    let mut roots = Vec::from_iter(functions.keys().copied());
    roots.retain(|start| !behind_a_test.contains(start));
    roots.extend(&image.exports);
    roots.retain(|start| !image.inline_exports.contains(start));
    roots.extend(&image.on_loading);
    // Nothing says who reads a table that no code names.
    let in_named_table = named.iter().flat_map(|&address| table(image, &named, address));
    let in_named_table = BTreeSet::from_iter(in_named_table.map(|(slot, _)| slot));
    let others = image.pointers.iter().filter(|(slot, _)| !in_named_table.contains(slot));
    roots.extend(others.map(|(_, target)| target));
    closure(roots, next)
}

/// The functions that run when the file is opened, scored and closed.
pub fn on_loading(image: &Image<'_>, functions: &Functions) -> BTreeSet<u64> {
    closure(image.on_loading.clone(), |address| {
        // A call through a pointer names the place of that pointer.
        let Some(function) = functions.get(&address) else {
            return Vec::from_iter(image.pointers.get(&address).copied());
        };
        let mut next = function.calls.clone();
        if image.is_windows() {
            let named = function.references.iter().chain(&function.guarded);
            let named =
                BTreeSet::from_iter(named.flat_map(|&address| image.chain(address).take(2)));
            next.extend(named.iter().flat_map(|&start| constructors(image, &named, start)));
        }
        next
    })
}

fn closure(mut pending: Vec<u64>, next: impl Fn(u64) -> Vec<u64>) -> BTreeSet<u64> {
    let mut reached = BTreeSet::new();
    while let Some(address) = pending.pop() {
        if reached.insert(address) {
            pending.extend(next(address));
        }
    }
    reached
}

/// The pointers from `start` on, up to the next address that code names, each with its place.
fn table<'a>(
    image: &'a Image<'_>,
    named: &'a BTreeSet<u64>,
    start: u64,
) -> impl Iterator<Item = (u64, u64)> {
    let slots = (start..u64::MAX).step_by(8);
    let slots = slots.take_while(move |slot| *slot == start || !named.contains(slot));
    slots.map_while(|slot| Some((slot, *image.pointers.get(&slot)?)))
}

/// No header lists a DLL's constructors, but its entry point names their table. MSVC's lies
/// between two null pointers that are both named, and MinGW's runs from -1 to a null pointer.
fn constructors(image: &Image<'_>, named: &BTreeSet<u64>, start: u64) -> Vec<u64> {
    let is_mingw = match image.word_at(start) {
        Some(0) => false,
        Some(u64::MAX) => true,
        _ => return Vec::new(),
    };
    let mut functions = Vec::new();
    for slot in (start..u64::MAX).step_by(8).skip(1) {
        match (image.pointers.get(&slot), image.word_at(slot)) {
            (Some(&function), _) => functions.push(function),
            (None, Some(0)) if is_mingw || named.contains(&slot) => return functions,
            (None, Some(0)) => {}
            (None, _) => break,
        }
    }
    Vec::new()
}
