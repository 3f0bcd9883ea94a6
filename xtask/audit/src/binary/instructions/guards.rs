//! Finds the tests of the processor in a whole file, and takes what they guard out of the
//! summaries of its functions.
//!
//! It does not check that a test asks about the right extension: code that asks at all was written
//! with care, while a compiler flag changes code that never asks.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::answers::{Answers, STRUCTURE_BYTES, Sources, Tracer};
use super::decode::{Convention, Flow};
use super::function::{Function, Functions};
use super::image::{Image, Import};
use super::paths::Paths;
use super::walk::Walker;
use super::{Extension, Extensions};

/// An answer passes through a variable or a function in each round. Real code needs a few.
const MOST_ROUNDS: usize = 8;
/// A function that is larger than any real one gets no credit, so that the work stays bounded.
const MOST_INSTRUCTIONS: usize = 100_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fact {
    Uses(Extension),
    Calls(u64),
    /// The instruction with this number writes a variable.
    Stores(usize),
}

/// One function that handles answers.
struct Traced {
    paths: Paths,
    answers: Answers,
}

pub fn credit(image: &Image<'_>, walker: &mut Walker<'_>, functions: &mut Functions) -> Result<()> {
    let mut sources = first_sources(image, functions);
    let users = users(image, functions, &sources);
    let flags = flags_that_stay_off(image, walker, functions, &users)?;
    sources.variables.extend(&flags);
    let convention = Convention::of(image.is_x64, image.is_windows());
    let mut traced = BTreeMap::<u64, Traced>::new();
    let askers = functions.iter().filter(|(_, it)| it.asks || it.loads_atomics_flag);
    let mut pending = BTreeSet::from_iter(askers.map(|(&start, _)| start));
    let mut news = Vec::from_iter(sources.askers.iter().chain(&flags).map(|&it| it..=it));
    for _ in 0..MOST_ROUNDS {
        pending.extend(news.drain(..).flat_map(|range| users.range(range)).flat_map(|it| it.1));
        for start in std::mem::take(&mut pending) {
            let paths = match traced.remove(&start) {
                Some(earlier) => Some(earlier.paths),
                None => paths(start, image, walker, &sources)?,
            };
            let Some(paths) = paths else { continue };
            let answers =
                Tracer { image, sources: &sources, convention: &convention }.trace(&paths);
            let function = Traced { paths, answers };
            let asks = function.answers.calls_asker || sources.askers.contains(&start);
            if function.returns_answer(asks) && sources.getters.insert(start) {
                news.push(start..=start);
            }
            // Code may name the start of the structure that a variable is in.
            let variables = function.variables(asks).into_iter();
            let new = variables.filter(|&it| sources.variables.insert(it));
            news.extend(new.map(|it| it.saturating_sub(STRUCTURE_BYTES)..=it));
            traced.insert(start, function);
        }
    }
    for (start, traced) in traced {
        // The first walk may have run on into a function that was found only later.
        let mut function = walker.body(start, false)?.summary();
        traced.credit(&mut function);
        functions.insert(start, function);
    }
    Ok(())
}

fn first_sources(image: &Image<'_>, functions: &Functions) -> Sources {
    let mut sources = Sources::default();
    for (&start, function) in functions {
        let Some(slot) = function.stub_for else { continue };
        let target = image.pointers.get(&slot).filter(|_| !image.imports.contains_key(&slot));
        sources.stubs.insert(start, *target.unwrap_or(&slot));
    }
    let is_query = |it: u64| image.imports.get(&it) == Some(&Import::Query);
    sources.askers.extend(image.imports.keys().filter(|&&it| is_query(it)));
    for (&start, function) in functions {
        let mut named = function.calls.iter().chain(&function.mentions);
        if function.asks || named.any(|&it| is_query(sources.behind_stub(it))) {
            sources.askers.insert(start);
        }
    }
    sources
}

/// Windows' headers put AVX2 into functions such as `wmemchr`, behind a flag. Some runtimes never
/// set that flag. It has no name here, so this looks for a variable that starts as zero, is never
/// written, and is read only by functions that use AVX2.
fn flags_that_stay_off(
    image: &Image<'_>,
    walker: &mut Walker<'_>,
    functions: &Functions,
    users: &BTreeMap<u64, Vec<u64>>,
) -> Result<BTreeSet<u64>> {
    let uses_avx2 =
        |start: &u64| functions[start].extensions.iter().any(|it| it == Extension::Avx2);
    let is_zero = |address: u64| image.bytes_at(address).iter().take(4).all(|&byte| byte == 0);
    let candidates = (users.iter().filter(|_| image.is_windows()))
        .filter(|&(&address, users)| is_zero(address) && users.iter().all(uses_avx2));
    let (mut read, mut used_otherwise) = (BTreeSet::new(), BTreeSet::new());
    let candidates = BTreeMap::from_iter(candidates);
    for &start in BTreeSet::from_iter(candidates.values().copied().flatten()) {
        for step in walker.body(start, false)?.steps {
            let Some(address) = step.mention.filter(|it| candidates.contains_key(it)) else {
                continue;
            };
            let effect = walker.effect(step.address);
            let is_read = effect.place.is_some_and(|it| it.loads && !it.stores && it.size == 4);
            if is_read { &mut read } else { &mut used_otherwise }.insert(address);
        }
    }
    Ok(&read - &used_otherwise)
}

/// The functions that call or name each address.
fn users(image: &Image<'_>, functions: &Functions, sources: &Sources) -> BTreeMap<u64, Vec<u64>> {
    let mut users = BTreeMap::<u64, Vec<u64>>::new();
    for (&start, function) in functions {
        let calls = function.calls.iter().map(|&it| sources.behind_stub(it));
        for address in calls.chain(function.mentions.iter().flat_map(|&it| image.chain(it))) {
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
    /// A function that `asks` often turns the answer into a constant by a branch. Any other that
    /// tests only picks a faster way to the same result, as `memcpy` does.
    fn returns_answer(&self, asks: bool) -> bool {
        self.answers.returns_one || (asks && !self.answers.tests.is_empty())
    }

    /// The bytes that it fills with answers, or with constants that stand for them.
    fn variables(&self, asks: bool) -> Vec<u64> {
        let Answers { stores, tests, filled, .. } = &self.answers;
        let facts = Vec::from_iter(stores.keys().map(|&index| (index, Fact::Stores(index))));
        let unavoidable = asks.then(|| self.paths.unavoidable(&facts, tests));
        let is_guarded =
            |index| unavoidable.as_ref().is_some_and(|it| !it.contains(&Fact::Stores(index)));
        let written =
            stores.iter().filter(|&(&index, &(_, is_answer))| is_answer || is_guarded(index));
        let filled = filled.iter().map(|&it| it..it.saturating_add(STRUCTURE_BYTES));
        written.map(|(_, (bytes, _))| bytes.clone()).chain(filled).flatten().collect()
    }

    fn credit(&self, function: &mut Function) {
        let Answers { tests, chooses, calls, .. } = &self.answers;
        if tests.is_empty() && !chooses {
            return;
        }
        let mut facts = Vec::from_iter(calls.iter().map(|(&index, &it)| (index, Fact::Calls(it))));
        for (index, node) in self.paths.nodes.iter().enumerate() {
            facts.extend(node.step.extension.map(|it| (index, Fact::Uses(it))));
            let is_guarded = matches!(node.step.flow, Flow::Branch(_)) && tests.contains(&index);
            facts.extend(node.exit.filter(|_| !is_guarded).map(|it| (index, Fact::Calls(it))));
        }
        // Compilers load the address of each candidate before they choose, so none of them counts.
        function.guarded = [function.calls.split_off(0), function.mentions.split_off(0)].concat();
        function.extensions = Extensions::NONE;
        for fact in self.paths.unavoidable(&facts, tests) {
            match fact {
                Fact::Uses(it) => function.extensions = function.extensions.with(&[it]),
                Fact::Calls(target) => function.calls.push(target),
                Fact::Stores(_) => {}
            }
        }
    }
}
