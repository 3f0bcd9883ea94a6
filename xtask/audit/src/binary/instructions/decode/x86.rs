//! Decodes x86-64.

use iced_x86::{
    Code, ConditionCode, CpuidFeature, DecoderOptions, EncodingKind, FlowControl, Instruction,
    InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};

use super::{CONDITION_FLAGS, Effect, Flow, Place, Registers, Role, Step};
use crate::binary::instructions::Extension;

pub struct Decoder {
    /// By [`Code`]. Looking these up anew would cost more than decoding does.
    traits: Box<[Option<Traits>]>,
    details: InstructionInfoFactory,
}

#[derive(Clone, Copy)]
struct Traits {
    flow: FlowControl,
    extension: Option<Extension>,
    role: Role,
    /// A program with a fixed address loads the address of a function as a plain number.
    loads_number: bool,
}

impl Decoder {
    pub fn new() -> Self {
        let traits = vec![None; Code::values().len()].into();
        Self { traits, details: InstructionInfoFactory::new() }
    }

    pub fn run(&mut self, code: &[u8], start: u64, mut visit: impl FnMut(&Step) -> bool) -> bool {
        let mut decoder = iced_x86::Decoder::with_ip(64, code, start, DecoderOptions::NONE);
        let mut instruction = Instruction::default();
        let mut address = start;
        loop {
            decoder.decode_out(&mut instruction);
            let code = instruction.code();
            let traits = match &mut self.traits[code as usize] {
                _ if matches!(code, Code::INVALID) => return false,
                Some(traits) => *traits,
                unknown => *unknown.insert(Traits::of(code)),
            };
            let reference = match instruction.memory_base() {
                Register::RIP => Some(instruction.memory_displacement64()),
                _ if traits.loads_number => fixed_address(&instruction),
                _ => None,
            };
            let length = instruction.len() as u64;
            let flow = flow(traits.flow, &instruction);
            let Traits { extension, role, .. } = traits;
            if !visit(&Step { address, length, flow, extension, reference, role }) {
                return true;
            }
            address = instruction.next_ip();
        }
    }

    pub fn effect(&mut self, code: &[u8], address: u64) -> Effect {
        let instruction =
            iced_x86::Decoder::with_ip(64, code, address, DecoderOptions::NONE).decode();
        let details = self.details.info(&instruction);
        let is_choice = instruction.condition_code() != ConditionCode::None;
        let mut effect = Effect { is_choice, ..Effect::default() };
        for used in details.used_registers() {
            effect.reads |= if reads(used.access()) { bit(used.register()) } else { 0 };
            effect.writes |= if writes(used.access()) { bit(used.register()) } else { 0 };
        }
        effect.reads |= if instruction.rflags_read() != 0 { CONDITION_FLAGS } else { 0 };
        effect.writes |= if instruction.rflags_modified() != 0 { CONDITION_FLAGS } else { 0 };
        let operand =
            (0..instruction.op_count()).find(|&index| instruction.op_kind(index) == OpKind::Memory);
        effect.place = match (operand, instruction.code()) {
            (Some(operand), _) => Some(place(&instruction, details.op_access(operand))),
            (_, Code::Call_rm64 | Code::Jmp_rm64) => {
                Place::address(number(instruction.op0_register()), 0)
            }
            (_, Code::Mov_r64_rm64 | Code::Mov_rm64_r64) => {
                Place::address(number(instruction.op1_register()), 0)
            }
            _ => None,
        };
        effect
    }
}

impl Traits {
    fn of(code: Code) -> Self {
        let role = match code.mnemonic() {
            Mnemonic::Cpuid | Mnemonic::Xgetbv => Role::Query,
            Mnemonic::Nop => Role::Padding,
            _ => Role::Plain,
        };
        let loads_number = matches!(code, Code::Mov_r32_imm32 | Code::Mov_rm64_imm32);
        Self { flow: code.flow_control(), extension: extension(code), role, loads_number }
    }
}

/// Linkers put a program with a fixed address at 2 MiB or above.
fn fixed_address(instruction: &Instruction) -> Option<u64> {
    Some(instruction.immediate32().into()).filter(|&number| number >= 2 << 20)
}

fn flow(kind: FlowControl, instruction: &Instruction) -> Flow {
    match kind {
        FlowControl::Next => Flow::Next,
        FlowControl::Call => Flow::Call(instruction.near_branch_target()),
        FlowControl::IndirectCall => Flow::CallPointer,
        FlowControl::ConditionalBranch => Flow::Branch(instruction.near_branch_target()),
        FlowControl::UnconditionalBranch => Flow::Jump(instruction.near_branch_target()),
        FlowControl::IndirectBranch => Flow::JumpPointer,
        FlowControl::Return => Flow::Return,
        _ => Flow::Trap,
    }
}

fn place(instruction: &Instruction, access: OpAccess) -> Place {
    Place {
        base: number(instruction.memory_base()),
        offset: instruction.memory_displacement64(),
        size: instruction.memory_size().size() as u64,
        loads: reads(access),
        stores: writes(access),
    }
}

fn reads(access: OpAccess) -> bool {
    use OpAccess::{CondRead, CondWrite, Read, ReadCondWrite, ReadWrite};
    matches!(access, Read | CondRead | CondWrite | ReadWrite | ReadCondWrite)
}

fn writes(access: OpAccess) -> bool {
    use OpAccess::{CondWrite, ReadCondWrite, ReadWrite, Write};
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

/// The general registers come first, and then the first sixteen vector registers.
fn number(register: Register) -> Option<u32> {
    let register = register.full_register();
    match register.number() as u32 {
        number if register.is_gpr() => Some(number),
        number @ ..16 if register.is_vector_register() => Some(16 + number),
        _ => None,
    }
}

/// The stack pointer is left out, since every `push` both reads and writes it.
fn bit(register: Register) -> Registers {
    if register == Register::RSP { 0 } else { number(register).map_or(0, |number| 1 << number) }
}

/// Features that only hand-written code uses, such as AES, are left out: such code checks first.
/// So are those that old processors take for a no-op, such as `endbr64`.
fn extension(code: Code) -> Option<Extension> {
    // Compilers emit this for every processor, since old ones run it as `bsf`.
    if code.mnemonic() == Mnemonic::Tzcnt {
        return None;
    }
    let encoded = (code.encoding() == EncodingKind::EVEX).then_some(Extension::Avx512);
    code.cpuid_features().iter().filter_map(|&feature| extension_with(feature)).chain(encoded).max()
}

fn extension_with(feature: CpuidFeature) -> Option<Extension> {
    use CpuidFeature::*;
    Some(match feature {
        SSE3 | SSSE3 => Extension::Sse3,
        SSE4_1 | SSE4_2 | POPCNT => Extension::Sse4,
        AVX => Extension::Avx,
        AVX2 => Extension::Avx2,
        FMA => Extension::Fma,
        F16C => Extension::F16c,
        BMI1 | BMI2 | LZCNT | MOVBE => Extension::Bmi,
        AVX_VNNI | AVX_VNNI_INT8 | AVX_VNNI_INT16 | AVX_NE_CONVERT | AVX_IFMA => Extension::AvxVnni,
        AVX512F | AVX512BW | AVX512DQ => Extension::Avx512,
        AVX512_VBMI | AVX512_IFMA => Extension::Avx512Vbmi,
        AVX512_VNNI => Extension::Avx512Vnni,
        AVX512_BF16 => Extension::Avx512Bf16,
        AVX512_VBMI2 | AVX512_BITALG | AVX512_VPOPCNTDQ => Extension::Avx512IceLake,
        AVX512_FP16 => Extension::Avx512Fp16,
        GFNI => Extension::Gfni,
        AMX_TILE | AMX_INT8 | AMX_BF16 => Extension::Amx,
        SSE4A | FMA4 | XOP | TBM => Extension::AmdOnly,
        _ => return None,
    })
}
