//! Decodes x86-64.

use iced_x86::{
    Code, CpuidFeature, DecoderOptions, EncodingKind, FlowControl, Instruction, Mnemonic,
};

use super::{Extension, Flow, Step};

pub struct Decoder<'a> {
    decoder: iced_x86::Decoder<'a>,
    base: u64,
    instruction: Instruction,
    /// By [`Code`]. Looking these up anew would cost more than decoding does.
    traits: Box<[Option<Traits>]>,
}

#[derive(Clone, Copy)]
struct Traits {
    flow: FlowControl,
    extension: Option<Extension>,
    is_cpuid: bool,
}

impl<'a> Decoder<'a> {
    pub fn new(code: &'a [u8], base: u64) -> Self {
        Self {
            decoder: iced_x86::Decoder::new(64, code, DecoderOptions::NONE),
            base,
            instruction: Instruction::default(),
            traits: vec![None; Code::values().len()].into(),
        }
    }

    /// `None` where the bytes are no instruction.
    pub fn step(&mut self, offset: usize) -> Option<Step> {
        self.decoder.set_position(offset).ok()?;
        self.decoder.set_ip(self.base.wrapping_add(offset as u64));
        self.decoder.decode_out(&mut self.instruction);
        let code = self.instruction.code();
        if matches!(code, Code::INVALID) {
            return None;
        }
        let traits = *self.traits[code as usize].get_or_insert_with(|| Traits {
            flow: code.flow_control(),
            extension: extension(code),
            is_cpuid: code == Code::Cpuid,
        });
        let flow = match traits.flow {
            FlowControl::Next | FlowControl::IndirectCall => Flow::Next,
            FlowControl::Call => Flow::Call(self.instruction.near_branch_target()),
            FlowControl::ConditionalBranch => Flow::Branch(self.instruction.near_branch_target()),
            FlowControl::UnconditionalBranch => Flow::Jump(self.instruction.near_branch_target()),
            _ => Flow::End,
        };
        let length = self.instruction.len() as u64;
        Some(Step { length, flow, extension: traits.extension, is_cpuid: traits.is_cpuid })
    }
}

/// Features that only hand-written code uses, such as AES, are left out: such code checks first.
/// So are those that old processors take for a no-op, such as `endbr64`.
fn extension(code: Code) -> Option<Extension> {
    use CpuidFeature as Feature;
    // Compilers emit this for every processor, since old ones run it as `bsf`.
    if code.mnemonic() == Mnemonic::Tzcnt {
        return None;
    }
    if code.encoding() == EncodingKind::EVEX {
        return Some(Extension::Avx512);
    }
    let extensions = code.cpuid_features().iter().filter_map(|feature| match feature {
        Feature::SSE3 | Feature::SSSE3 => Some(Extension::Sse3),
        Feature::SSE4_1 | Feature::SSE4_2 | Feature::POPCNT => Some(Extension::Sse4),
        Feature::AVX => Some(Extension::Avx),
        Feature::AVX2 => Some(Extension::Avx2),
        Feature::FMA => Some(Extension::Fma),
        Feature::F16C => Some(Extension::F16c),
        Feature::BMI1 | Feature::BMI2 | Feature::LZCNT | Feature::MOVBE => Some(Extension::Bmi),
        Feature::AVX_VNNI | Feature::AVX_VNNI_INT8 => Some(Extension::AvxVnni),
        Feature::AVX512F | Feature::AVX512BW | Feature::AVX512DQ => Some(Extension::Avx512),
        Feature::GFNI => Some(Extension::Gfni),
        Feature::AMX_TILE | Feature::AMX_INT8 | Feature::AMX_BF16 => Some(Extension::Amx),
        Feature::SSE4A | Feature::FMA4 | Feature::XOP | Feature::TBM => Some(Extension::AmdOnly),
        _ => None,
    });
    extensions.max()
}
