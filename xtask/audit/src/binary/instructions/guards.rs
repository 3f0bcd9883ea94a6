//! Finds the tests of the processor in a whole file, and takes what they guard out of the
//! summaries of its functions.
//!
//! Nothing checks that a test is about the right extension. Code that queries the processor at all
//! was written with care, while a wrong compiler flag changes code that never does.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::decode::{Convention, Flow};
use super::function::{Function, Functions};
use super::image::{Image, Import};
use super::paths::Paths;
use super::taint::{STRUCTURE_BYTES, Sources, Taint, Tracer};
use super::walk::Walker;
use super::{Extension, Extensions};

/// In each round, taint passes through one more variable or function. Real code needs a few.
const MOST_ROUNDS: usize = 8;
/// The tests of a function that is larger than any real one are ignored, which bounds the work.
const MOST_INSTRUCTIONS: usize = 100_000;

/// The functions that call or refer to each address.
type Users = BTreeMap<u64, Vec<u64>>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fact {
    Uses(Extension),
    Calls(u64),
    /// The node with this index writes a variable.
    Stores(usize),
}

/// One function that handles tainted values.
struct Traced {
    paths: Paths,
    taint: Taint,
}

pub fn exclude_guarded(
    image: &Image<'_>,
    walker: &mut Walker<'_>,
    functions: &mut Functions,
) -> Result<()> {
    let mut sources = first_sources(image, functions);
    let users = users(image, functions, &sources);
    if image.is_windows() {
        sources.tainted_variables = flags_that_stay_off(image, walker, functions, &users)?;
    }
    let convention = Convention::of(image.is_x64, image.is_windows());
    let users_of = |first: u64, last: u64| users.range(first..=last).flat_map(|(_, users)| users);
    let starts = functions.iter().filter(|(_, code)| code.has_query || code.loads_atomics_flag);
    let mut pending: BTreeSet<u64> = starts.map(|(&start, _)| start).collect();
    for &source in sources.querying_functions.iter().chain(&sources.tainted_variables) {
        pending.extend(users_of(source, source));
    }
    let mut traced = BTreeMap::<u64, Traced>::new();
    for _ in 0..MOST_ROUNDS {
        for start in std::mem::take(&mut pending) {
            let paths = match traced.remove(&start) {
                Some(earlier) => Some(earlier.paths),
                None => paths(start, image, walker, &sources)?,
            };
            let Some(paths) = paths else { continue };
            let taint = Tracer { image, sources: &sources, convention: &convention }.trace(&paths);
            let queries =
                taint.calls_querying_function || sources.querying_functions.contains(&start);
            let function = Traced { paths, taint };
            if function.is_result_tainted(queries) && sources.tainted_functions.insert(start) {
                pending.extend(users_of(start, start));
            }
            for byte in function.tainted_bytes(queries) {
                if sources.tainted_variables.insert(byte) {
                    // Code may refer to the start of the structure that a variable is in.
                    pending.extend(users_of(byte.saturating_sub(STRUCTURE_BYTES), byte));
                }
            }
            traced.insert(start, function);
        }
    }
    for (start, traced) in traced {
        // The first walk may have run on into a function that was found only later.
        let mut function = walker.body(start, false)?.summary();
        traced.exclude_guarded(&mut function);
        functions.insert(start, function);
    }
    Ok(())
}

fn first_sources(image: &Image<'_>, functions: &Functions) -> Sources {
    let mut sources = Sources::default();
    for (&start, function) in functions {
        let Some(slot) = function.stub_for else { continue };
        let target =
            if image.imports.contains_key(&slot) { None } else { image.pointers.get(&slot) };
        sources.stubs.insert(start, *target.unwrap_or(&slot));
    }
    let is_query = |slot: &u64| image.imports.get(slot) == Some(&Import::Query);
    sources.querying_functions.extend(image.imports.keys().copied().filter(is_query));
    for (&start, function) in functions {
        let mut targets = function.calls.iter().chain(&function.references);
        if function.has_query || targets.any(|&target| is_query(&sources.behind_stub(target))) {
            sources.querying_functions.insert(start);
        }
    }
    sources
}

/// Windows' headers put AVX2 into functions such as `wmemchr`, behind a flag that some runtimes
/// never set. A stripped file does not name the flag, so this looks for a variable that starts as
/// zero, is never written, and is read only by functions that use AVX2.
fn flags_that_stay_off(
    image: &Image<'_>,
    walker: &mut Walker<'_>,
    functions: &Functions,
    users: &Users,
) -> Result<BTreeSet<u64>> {
    let uses_avx2 = |start: &u64| functions[start].extensions.has(Extension::Avx2);
    let is_zero = |address: u64| image.bytes_at(address).iter().take(4).all(|&byte| byte == 0);
    let candidates: BTreeMap<_, _> = users
        .iter()
        .filter(|&(&address, users)| is_zero(address) && users.iter().all(uses_avx2))
        .collect();
    let mut read = BTreeSet::new();
    let mut used_otherwise = BTreeSet::new();
    for &start in BTreeSet::from_iter(candidates.values().copied().flatten()) {
        for step in walker.body(start, false)?.steps {
            let Some(address) = step.reference.filter(|to| candidates.contains_key(to)) else {
                continue;
            };
            match walker.effect(step.address).place {
                Some(place) if place.loads && !place.stores && place.size == 4 => {
                    read.insert(address)
                }
                _ => used_otherwise.insert(address),
            };
        }
    }
    Ok(&read - &used_otherwise)
}

fn users(image: &Image<'_>, functions: &Functions, sources: &Sources) -> Users {
    let mut users = Users::new();
    for (&start, function) in functions {
        let calls = function.calls.iter().map(|&target| sources.behind_stub(target));
        let references = function.references.iter().flat_map(|&target| image.chain(target));
        for address in calls.chain(references) {
            users.entry(address).or_default().push(start);
        }
    }
    users
}

fn paths(
    start: u64,
    image: &Image<'_>,
    walker: &mut Walker<'_>,
    sources: &Sources,
) -> Result<Option<Paths>> {
    let body = walker.body(start, true)?;
    if body.steps.len() + body.switches.len() * body.cases.len() > MOST_INSTRUCTIONS {
        return Ok(None);
    }
    let never_returns =
        |target| image.imports.get(&sources.behind_stub(target)) == Some(&Import::NeverReturns);
    Ok(Paths::new(start, body, |address| walker.effect(address), never_returns))
}

impl Traced {
    /// A function that `queries` often turns the answer into a constant by a branch. Any other
    /// function with a test only picks a faster way to the same result, as `memcpy` does.
    fn is_result_tainted(&self, queries: bool) -> bool {
        self.taint.is_result_tainted || (queries && !self.taint.tests.is_empty())
    }

    /// The bytes that the function fills with tainted values, or with constants that a test chose.
    fn tainted_bytes(&self, queries: bool) -> Vec<u64> {
        let Taint { stores, tests, output_arguments, .. } = &self.taint;
        let facts = Vec::from_iter(stores.keys().map(|&index| (index, Fact::Stores(index))));
        let unavoidable = queries.then(|| self.paths.unavoidable(&facts, tests));
        let is_guarded =
            |index| unavoidable.as_ref().is_some_and(|facts| !facts.contains(&Fact::Stores(index)));
        let written =
            stores.iter().filter(|&(&index, &(_, is_tainted))| is_tainted || is_guarded(index));
        let filled = output_arguments.iter().map(|&at| at..at.saturating_add(STRUCTURE_BYTES));
        written.map(|(_, (bytes, _))| bytes.clone()).chain(filled).flatten().collect()
    }

    fn exclude_guarded(&self, function: &mut Function) {
        let Taint { tests, has_conditional_move, calls, .. } = &self.taint;
        if tests.is_empty() && !has_conditional_move {
            return;
        }
        let mut facts = Vec::from_iter(calls.iter().map(|(&index, &to)| (index, Fact::Calls(to))));
        for (index, node) in self.paths.nodes.iter().enumerate() {
            facts.extend(node.step.extension.map(|extension| (index, Fact::Uses(extension))));
            let is_test = matches!(node.step.flow, Flow::Branch(_)) && tests.contains(&index);
            if !is_test {
                facts.extend(node.exit.map(|target| (index, Fact::Calls(target))));
            }
        }
        // Compilers load the address of each candidate before they choose, so no reference counts.
        function.guarded = [function.calls.split_off(0), function.references.split_off(0)].concat();
        function.extensions = Extensions::NONE;
        for fact in self.paths.unavoidable(&facts, tests) {
            match fact {
                Fact::Uses(used) => function.extensions = function.extensions.with(&[used]),
                Fact::Calls(target) => function.calls.push(target),
                Fact::Stores(_) => {}
            }
        }
    }
}
