//! The control flow graph of one function, and what runs whatever its tests of the processor find.

use std::collections::BTreeSet;

use super::decode::{Effect, Flow, Step};
use super::function::Body;

/// The instructions of one function, in the order of their addresses.
pub struct Paths {
    pub nodes: Vec<Node>,
    pub entry: usize,
}

pub struct Node {
    pub step: Step,
    pub effect: Effect,
    pub next: Vec<usize>,
    /// The other function that it can jump or run into.
    pub exit: Option<u64>,
}

impl Paths {
    /// `None` for a function that starts with bytes that are no instruction.
    pub fn new(
        start: u64,
        mut body: Body,
        mut effect: impl FnMut(u64) -> Effect,
        never_returns: impl Fn(u64) -> bool,
    ) -> Option<Self> {
        body.steps.sort_unstable_by_key(|step| step.address);
        let index =
            |address: &u64| body.steps.binary_search_by_key(address, |step| step.address).ok();
        let exits = BTreeSet::from_iter(&body.exits);
        let nodes = body.steps.iter().map(|&step| {
            let following = step.address.wrapping_add(step.length);
            let targets = match step.flow {
                Flow::Call(target) if never_returns(target) => Vec::new(),
                Flow::Next | Flow::Call(_) | Flow::CallPointer => vec![following],
                Flow::Branch(target) => vec![following, target],
                Flow::Jump(target) => vec![target],
                Flow::JumpPointer if step.reference.is_none() => body.cases_of(step.address),
                Flow::JumpPointer | Flow::Return | Flow::Trap => Vec::new(),
            };
            Node {
                step,
                effect: effect(step.address),
                next: targets.iter().filter_map(index).collect(),
                exit: targets.iter().rfind(|target| exits.contains(target)).copied(),
            }
        });
        Some(Self { nodes: nodes.collect(), entry: index(&start)? })
    }

    /// Those of the `facts`, each true of some node, that can be met whatever the `tests` find.
    /// So a fact counts after an ordinary branch if either way leads to it, and after a test only
    /// if both do.
    pub fn unavoidable<Fact: Copy + Ord>(
        &self,
        facts: &[(usize, Fact)],
        tests: &BTreeSet<usize>,
    ) -> BTreeSet<Fact> {
        let mut previous = vec![Vec::new(); self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            node.next.iter().for_each(|&next| previous[next].push(index));
        }
        let distinct = Vec::from_iter(BTreeSet::from_iter(facts.iter().map(|&(_, fact)| fact)));
        let mut unavoidable = BTreeSet::new();
        // Each fact of a batch gets one bit.
        for batch in distinct.chunks(u128::BITS as usize) {
            let mut own = vec![0; self.nodes.len()];
            for (index, fact) in facts {
                own[*index] |= batch.binary_search(fact).map_or(0, |bit| 1_u128 << bit);
            }
            let met = self.met_from_entry(&own, &previous, tests);
            unavoidable
                .extend((0..batch.len()).filter(|bit| met >> bit & 1 == 1).map(|bit| batch[bit]));
        }
        unavoidable
    }

    fn met_from_entry(
        &self,
        own: &[u128],
        previous: &[Vec<usize>],
        tests: &BTreeSet<usize>,
    ) -> u128 {
        let mut ahead = vec![0; self.nodes.len()];
        let mut pending = BTreeSet::from_iter((0..own.len()).filter(|&index| own[index] != 0));
        while let Some(index) = pending.pop_last() {
            let met = match (&self.nodes[index].next[..], tests.contains(&index)) {
                (&[one, other], true) => ahead[one] & ahead[other],
                // The other way leaves the function.
                (_, true) => 0,
                (next, false) => next.iter().fold(0, |met, &next| met | ahead[next]),
            };
            if ahead[index] != own[index] | met {
                ahead[index] = own[index] | met;
                pending.extend(&previous[index]);
            }
        }
        ahead[self.entry]
    }
}
