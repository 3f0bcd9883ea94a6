//! What one instruction does, in terms that suit both processors.

mod arm;
mod arm_extension;
mod x86;

use super::Extension;

/// What an instruction means for the walk. This is worked out for all code, so it must be cheap.
#[derive(Clone, Copy)]
pub struct Step {
    pub address: u64,
    pub length: u64,
    pub flow: Flow,
    pub extension: Option<Extension>,
    /// The address of a variable or a function that it names.
    pub reference: Option<u64>,
    pub role: Role,
}

#[derive(Clone, Copy)]
pub enum Flow {
    Next,
    Call(u64),
    CallPointer,
    Branch(u64),
    Jump(u64),
    /// A jump through a pointer: a call that ends the function, or a `switch`.
    JumpPointer,
    Return,
    Trap,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// Fills the room before an aligned address.
    Padding,
    /// Asks the processor what it has, as `cpuid` does.
    Query,
    /// Loads the flag by which the outline atomics of GCC and Clang choose LSE.
    LoadsAtomicsFlag,
}

/// One bit for each register, by its number, and the two below.
pub type Registers = u64;
pub const CONDITION_FLAGS: Registers = 1 << 32;
/// The function's variables on the stack, which are not told apart.
pub const STACK: Registers = 1 << 33;

/// Where an instruction moves values. This is worked out only near a test of the processor.
#[derive(Clone, Copy, Default)]
pub struct Effect {
    /// Without the register that `place` starts from.
    pub reads: Registers,
    pub writes: Registers,
    pub place: Option<Place>,
    /// Whether it picks one of two values by a condition.
    pub is_choice: bool,
}

/// An address that an instruction computes.
#[derive(Clone, Copy)]
pub struct Place {
    pub base: Option<u32>,
    pub offset: u64,
    pub size: u64,
    pub loads: bool,
    pub stores: bool,
}

impl Place {
    /// An address that is only put in a register, or jumped to.
    fn address(base: Option<u32>, offset: u64) -> Option<Self> {
        Some(Self { base, offset, size: 0, loads: false, stores: false })
    }
}

/// How calls use the registers.
pub struct Convention {
    pub arguments: Registers,
    pub clobbered: Registers,
    pub stack_pointers: Registers,
}

/// Both processors return a value in their first register.
pub const RESULT: Registers = 1;

impl Convention {
    pub fn of(is_x64: bool, is_windows: bool) -> Self {
        let (arguments, clobbered, stack_pointers) = match (is_x64, is_windows) {
            (true, true) => (0x0306, 0x003f_0f07, 0x30),
            (true, false) => (0x03c6, 0xffff_0fc7, 0x30),
            (false, _) => (0x00ff, 0x4003_ffff, 0xa000_0000),
        };
        Self { arguments, clobbered: clobbered | CONDITION_FLAGS, stack_pointers }
    }
}

pub enum Decoder {
    X86(Box<x86::Decoder>),
    Arm(Box<arm::Decoder>),
}

impl Decoder {
    pub fn new(is_x64: bool) -> Self {
        if is_x64 { Self::X86(Box::new(x86::Decoder::new())) } else { Self::Arm(Box::default()) }
    }

    /// Calls `visit` with each instruction from the start of `code` for as long as it returns
    /// true. Returns false if it came to bytes that are no instruction.
    pub fn run(&mut self, code: &[u8], address: u64, visit: impl FnMut(&Step) -> bool) -> bool {
        match self {
            Self::X86(decoder) => decoder.run(code, address, visit),
            Self::Arm(decoder) => decoder.run(code, address, visit),
        }
    }

    pub fn effect(&mut self, code: &[u8], address: u64) -> Effect {
        match (self, code.first_chunk()) {
            (Self::X86(decoder), _) => decoder.effect(code, address),
            (Self::Arm(_), Some(&word)) => arm::effect(u32::from_le_bytes(word), address),
            (Self::Arm(_), None) => Effect::default(),
        }
    }
}
