//! Follows the processor's answers through one function, to the branches that depend on them.
//!
//! An answer is what `cpuid` or a system query gives, and any value that is computed from one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::decode::{CONDITION_FLAGS, Convention, Flow, Place, RESULT, Registers, Role, STACK};
use super::image::Image;
use super::paths::{Node, Paths};

/// How much of a structure is taken to hold answers, when its address goes to a function that asks.
pub const STRUCTURE_BYTES: u64 = 64;

/// Kept with the answers once the function has taken the address of one of its own variables.
const STACK_IS_SHARED: Registers = STACK << 1;

/// What is known so far of the whole file.
#[derive(Default)]
pub struct Sources {
    /// The system's queries, and the functions that ask the processor or the system themselves.
    pub askers: BTreeSet<u64>,
    /// The functions that return an answer.
    pub getters: BTreeSet<u64>,
    /// Each byte of the variables that hold an answer, such as MSVC's `__isa_available`.
    pub variables: BTreeSet<u64>,
    /// The function or the import that each stub stands for.
    pub stubs: BTreeMap<u64, u64>,
}

impl Sources {
    pub fn behind_stub(&self, address: u64) -> u64 {
        *self.stubs.get(&address).unwrap_or(&address)
    }
}

/// What one function does with answers. The numbers are those of its nodes.
#[derive(Default)]
pub struct Answers {
    pub tests: BTreeSet<usize>,
    /// Whether it picks a value by an answer, without a branch.
    pub chooses: bool,
    pub returns_one: bool,
    pub calls_asker: bool,
    pub calls: BTreeMap<usize, u64>,
    /// The variables that it writes, and whether what it writes is an answer.
    pub stores: BTreeMap<usize, (Range<u64>, bool)>,
    /// The structures that it gives to an asker.
    pub filled: BTreeSet<u64>,
}

#[derive(Clone, Copy, Default)]
struct State {
    answers: Registers,
    /// The address that each register is known to hold, or zero.
    addresses: [u64; 32],
}

pub struct Tracer<'a> {
    pub image: &'a Image<'a>,
    pub sources: &'a Sources,
    pub convention: &'a Convention,
}

impl Tracer<'_> {
    pub fn trace(&self, paths: &Paths) -> Answers {
        let mut found = Answers::default();
        let mut states: Vec<Option<State>> = vec![None; paths.nodes.len()];
        states[paths.entry] = Some(State::default());
        let mut pending = BTreeSet::from([paths.entry]);
        while let Some(index) = pending.pop_first() {
            let (node, mut state) = (&paths.nodes[index], states[index].unwrap_or_default());
            self.apply(index, node, &mut state, &mut found);
            for &next in &node.next {
                // Where two ways meet, an answer on either counts, and the first gives the addresses.
                match &mut states[next] {
                    Some(known) if state.answers & !known.answers == 0 => continue,
                    Some(known) => known.answers |= state.answers,
                    unknown => *unknown = Some(state),
                }
                pending.insert(next);
            }
        }
        found
    }

    fn apply(&self, index: usize, node: &Node, state: &mut State, found: &mut Answers) {
        let Node { step, effect, .. } = node;
        let address = effect.place.and_then(|place| state.address_of(place));
        let is_answer = state.answers & effect.reads != 0
            || matches!(step.role, Role::Asks | Role::LoadsAtomicsFlag)
            || effect.place.is_some_and(|place| self.gives_answer(place, address, state));
        let value = match effect.place {
            Some(place) if place.loads => address.and_then(|it| self.pointer_at(it)),
            Some(place) if !place.stores => address,
            _ => None,
        };
        let takes_address = |place: Place| !place.loads && !place.stores && self.is_on_stack(place);
        if effect.place.is_some_and(takes_address)
            && effect.writes & !self.convention.stack_pointers != 0
        {
            state.answers |= STACK_IS_SHARED;
        }
        found.chooses |= effect.is_choice && state.answers & CONDITION_FLAGS != 0;
        match (step.flow, effect.place) {
            (Flow::Call(target), _) => self.call(index, Some(target), state, found),
            (Flow::CallPointer, _) => self.call(index, value, state, found),
            (Flow::JumpPointer, _) if node.next.is_empty() => {
                self.call(index, value, state, found);
                found.returns_one |= state.answers & RESULT != 0;
            }
            (Flow::Return, _) => found.returns_one |= state.answers & RESULT != 0,
            (Flow::Branch(_), _) if is_answer => drop(found.tests.insert(index)),
            (_, Some(place)) if place.stores => {
                if let Some(start) = address {
                    found
                        .stores
                        .insert(index, (start..start.saturating_add(place.size), is_answer));
                } else if is_answer && self.is_on_stack(place) {
                    state.answers |= STACK;
                }
                state.set(effect.writes, is_answer, None);
            }
            _ => state.set(effect.writes, is_answer, value),
        }
        if let Some(exit) = node.exit.map(|it| self.sources.behind_stub(it)) {
            found.returns_one |=
                self.sources.getters.contains(&exit) || self.sources.askers.contains(&exit);
        }
    }

    fn gives_answer(&self, place: Place, address: Option<u64>, state: &State) -> bool {
        let is_variable = |at: u64| self.sources.variables.contains(&at);
        match address {
            Some(address) => place.loads && is_variable(address),
            None if self.is_on_stack(place) && place.loads => state.answers & STACK != 0,
            None => place.base.is_some_and(|base| state.answers >> base & 1 == 1),
        }
    }

    fn is_on_stack(&self, place: Place) -> bool {
        place.base.is_some_and(|base| self.convention.stack_pointers >> base & 1 == 1)
    }

    /// An import has no address in the file, so that of its slot stands for it.
    fn pointer_at(&self, address: u64) -> Option<u64> {
        let import = self.image.imports.contains_key(&address).then_some(address);
        import.or_else(|| self.image.pointers.get(&address).copied())
    }

    fn call(&self, index: usize, target: Option<u64>, state: &mut State, found: &mut Answers) {
        found.calls.extend(target.map(|target| (index, target)));
        let target = target.map(|it| self.sources.behind_stub(it));
        let asks = target.is_some_and(|it| self.sources.askers.contains(&it));
        if asks {
            // It may write its answers wherever its arguments point.
            found.calls_asker = true;
            state.answers |= if state.answers & STACK_IS_SHARED != 0 { STACK } else { 0 };
            let arguments = (0..32).filter(|it| self.convention.arguments >> it & 1 == 1);
            found.filled.extend(arguments.map(|it| state.addresses[it]).filter(|&it| it != 0));
        }
        state.set(self.convention.clobbered, false, None);
        let gets = target.is_some_and(|it| self.sources.getters.contains(&it));
        state.set(RESULT, asks || gets, None);
    }
}

impl State {
    fn address_of(&self, place: Place) -> Option<u64> {
        match place.base.map(|base| self.addresses[base as usize]) {
            Some(0) => None,
            base => Some(base.unwrap_or(0).wrapping_add(place.offset)),
        }
    }

    fn set(&mut self, registers: Registers, is_answer: bool, address: Option<u64>) {
        self.answers = self.answers & !registers | if is_answer { registers } else { 0 };
        let mut left = registers as u32;
        while left != 0 {
            self.addresses[left.trailing_zeros() as usize] = address.unwrap_or(0);
            left &= left - 1;
        }
    }
}
