//! Tells which extension an AArch64 instruction belongs to, by the encodings in Arm's manual.

use crate::binary::instructions::Extension::{self, *};

pub fn extension(word: u32) -> Option<Extension> {
    // These bits choose the main group.
    match (word >> 25) & 0xf {
        0b0000 if word >> 31 == 1 => Some(Sme),
        0b0010 => Some(scalable(word)),
        0b1010 if word & 0xffff_f8ff == 0xd503_407f => Some(Sme), // smstart, smstop
        0b1011 if word & 0xffff_fbff == 0xd65f_0bff => Some(Armv84), // retaa, retab
        0b0100 | 0b1100 => memory(word),
        0b0111 => vector(word),
        0b1111 => scalar(word),
        _ => None,
    }
}

fn memory(word: u32) -> Option<Extension> {
    Some(match word {
        _ if word & 0x3fff_fc00 == 0x38bf_c000 => Rcpc, // ldapr
        _ if word & 0x3f20_0c00 == 0x3820_0000 => Lse,  // ldadd, swp and their kin
        _ if word & 0x3fa0_7c00 == 0x08a0_7c00 => Lse,  // cas
        _ if word & 0xbfa0_7c00 == 0x0820_7c00 => Lse,  // casp
        _ if word & 0x3f20_0c00 == 0x1900_0000 => Armv84, // ldapur, stlur
        _ => return None,
    })
}

fn vector(word: u32) -> Option<Extension> {
    Some(match word {
        _ if word & 0xdfe0_f400 == 0x4e80_a400 => Int8Matrix, // smmla, ummla, usmmla
        _ if word & 0xbfe0_fc00 == 0x0e80_9c00 => Int8Matrix, // usdot
        _ if word & 0xbf40_f400 == 0x0f00_f000 => Int8Matrix, // usdot, sudot by lane
        _ if word & 0x9fe0_fc00 == 0x0e80_9400 => DotProduct, // sdot, udot
        _ if word & 0x9fc0_f400 == 0x0f80_e000 => DotProduct, // the same, by lane
        _ if word & 0xbf60_ec00 == 0x2e40_ec00 => Bf16,       // bfdot, bfmlal, bfmmla
        _ if word & 0xbf40_f400 == 0x0f40_f000 => Bf16,       // the same, by lane
        _ if word & 0xbfff_fc00 == 0x0ea1_6800 => Bf16,       // bfcvtn
        _ if word & 0xbf20_c400 == 0x2e00_c400 => Armv84,     // fcmla, fcadd
        _ if word & 0xbf20_f400 == 0x2e00_8400 => Rdm,        // sqrdmlah, sqrdmlsh
        _ if word & 0xbf00_d400 == 0x2f00_d000 => Rdm,        // the same, by lane
        _ if word & 0x9f60_c400 == 0x0e40_0400 => Fp16,       // with two operands
        _ if word & 0x9f7e_0c00 == 0x0e78_0800 => Fp16,       // with one operand
        _ if word & 0x9fc0_3400 == 0x0f00_1000 => Fp16,       // by lane
        _ if word & 0xbf60_fc00 == 0x0e20_ec00 => Fp16,       // fmlal, fmlsl
        _ if word & 0xbf60_fc00 == 0x2e20_cc00 => Fp16,       // fmlal2, fmlsl2
        _ => return None,
    })
}

fn scalar(word: u32) -> Option<Extension> {
    Some(match word {
        // Armv8.0 can convert from half precision, but not compute in it.
        _ if word & 0xfffe_7c00 == 0x1ee2_4000 => return None,
        _ if word & 0x5ec0_0000 == 0x1ec0_0000 => Fp16,
        _ if word & 0xdf60_c400 == 0x5e40_0400 => Fp16,
        _ if word & 0xdf7e_0c00 == 0x5e78_0800 => Fp16,
        _ if word & 0xffff_fc00 == 0x1e63_4000 => Bf16, // bfcvt
        _ if word & 0xffff_fc00 == 0x1e7e_0000 => Armv84, // fjcvtzs
        _ => return None,
    })
}

fn scalable(word: u32) -> Extension {
    match word {
        _ if word & 0xff20_fc00 == 0x4500_9800 => Int8Matrix, // smmla, ummla, usmmla
        _ if word & 0xffe0_fc00 == 0x4480_7800 => Int8Matrix, // usdot
        _ if word & 0xffe0_f800 == 0x44a0_1800 => Int8Matrix, // usdot, sudot by lane
        _ if word & 0xff80_f800 == 0x4480_0000 => Sve,        // sdot, udot
        _ if word & 0xfe00_0000 == 0x4400_0000 => Sve2,       // the other integer arithmetic
        _ if word & 0xff20_f800 == 0x0420_3800 => Sve2,       // eor3, bsl and their kin
        _ if word & 0xff20_f000 == 0x0420_6000 => Sve2,       // mul without a predicate
        _ => Sve,
    }
}
