//! Valid files of each GPU format, each with what a reader should find in it.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::io::Write;

use ggml_audit::model::GpuCode;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::{Value, json};

/// Yields a file's bytes, and what they say.
pub trait Sample<Fact>: Strategy<Value = (Vec<u8>, Fact)> {}
impl<Fact, S: Strategy<Value = (Vec<u8>, Fact)>> Sample<Fact> for S {}

type Names = BTreeSet<String>;

/// With the number that an ELF header has for each.
const TARGETS: &[(&str, u8)] =
    &[("gfx90a", 0x3f), ("gfx1030", 0x36), ("gfx1201", 0x4e), ("gfx11-generic", 0x54)];

/// A few targets, with some code for each.
fn kernels() -> impl Strategy<Value = (Names, Vec<Vec<u8>>)> {
    let target = select(TARGETS).prop_map(|(name, _)| name.to_owned());
    btree_map(target, code(), 1..4).prop_map(|kernels| kernels.into_iter().unzip())
}

fn code() -> impl Strategy<Value = Vec<u8>> {
    vec(any::<u8>(), 1..80)
}

pub fn zlib(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    compress_to_vec(bytes, CompressionLevel::Fastest)
}

/// Several records, with zeros between them.
pub fn section<Fact: Debug>(record: impl Sample<Fact>) -> impl Sample<Vec<Fact>> {
    vec(record, 1..4).prop_map(|records| {
        let mut bytes = Vec::new();
        let mut facts = Vec::new();
        for (record, fact) in records {
            bytes.resize(bytes.len().next_multiple_of(128), 0);
            bytes.extend(record);
            facts.push(fact);
        }
        (bytes, facts)
    })
}

pub fn kpack() -> impl Sample<Names> {
    (kernels(), any::<bool>()).prop_map(|((targets, kernels), is_compressed)| {
        let mut table = json!({ "gfx_arches": targets, "compression_scheme": "none" });
        let mut body = (targets.len() as u32).to_le_bytes().to_vec();
        let mut blobs = Vec::new();
        for (ordinal, (target, kernel)) in targets.iter().zip(kernels).enumerate() {
            let kernel = if is_compressed { zstd(&kernel) } else { kernel };
            body.extend((kernel.len() as u32).to_le_bytes());
            blobs.push(json!({ "offset": 64 + body.len(), "size": kernel.len() }));
            body.extend(kernel);
            table["toc"]["rocblas#0"][target] = json!({ "type": "hsaco", "ordinal": ordinal });
        }
        if is_compressed {
            table["compression_scheme"] = json!("zstd-per-kernel");
            table["zstd_offset"] = json!(64);
            table["zstd_size"] = json!(body.len());
        } else {
            table["blobs"] = json!(blobs);
        }
        let offset = (64 + body.len() as u64).to_le_bytes();
        let table = rmp_serde::to_vec(&table).unwrap();
        ([&b"KPAK\x01\0\0\0"[..], &offset, &[0; 48], &body, &table].concat(), targets)
    })
}

/// Plain, or in any version of the compressed format.
pub fn offload_bundle() -> impl Sample<Names> {
    const TABLE_SIZE: usize = 256;
    let inputs = (kernels(), select(vec!["", ":xnack-"]), 0..4_u16, any::<bool>());
    inputs.prop_map(|((targets, kernels), features, version, is_zstd)| {
        let count = (targets.len() as u64).to_le_bytes();
        let mut table = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &count].concat();
        let mut code = Vec::new();
        for (target, kernel) in targets.iter().zip(kernels) {
            let id = format!("hipv4-amdgcn-amd-amdhsa--{target}{features}");
            let fields = [TABLE_SIZE + code.len(), kernel.len(), id.len()];
            table.extend(fields.iter().flat_map(|field| (*field as u64).to_le_bytes()));
            table.extend(id.bytes());
            code.extend(kernel);
        }
        table.resize(TABLE_SIZE, 0);
        let plain = [table, code].concat();
        match version {
            0 => (plain, targets),
            _ => (compressed_bundle(&plain, version, is_zstd), targets),
        }
    })
}

fn compressed_bundle(plain: &[u8], version: u16, is_zstd: bool) -> Vec<u8> {
    let stream = if is_zstd { zstd(plain) } else { zlib(plain) };
    let sizes = match version {
        1 => (plain.len() as u32).to_le_bytes().to_vec(),
        2 => [24 + stream.len() as u32, plain.len() as u32].map(u32::to_le_bytes).concat(),
        _ => [32 + stream.len() as u64, plain.len() as u64].map(u64::to_le_bytes).concat(),
    };
    let method = u16::from(is_zstd).to_le_bytes();
    [&b"CCOB"[..], &version.to_le_bytes(), &method, &sizes, &[0; 8], &stream].concat()
}

/// A header, some code, and a table of one section.
pub fn elf_code_object() -> impl Sample<Names> {
    (select(TARGETS), code()).prop_map(|((target, number), code)| {
        let mut header = [0; 64];
        header[..4].copy_from_slice(b"\x7fELF");
        header[40..48].copy_from_slice(&(64 + code.len() as u64).to_le_bytes());
        // The machine, the target, and the counts of segments and of sections.
        (header[18], header[48], header[56], header[60]) = (224, number, 1, 1);
        ([&header[..], &code, &[0; 64]].concat(), Names::from([target.to_owned()]))
    })
}

pub fn fat_binary() -> impl Sample<GpuCode> {
    vec((any::<bool>(), 50..130_u32, code()), 1..5).prop_map(|entries| {
        let mut body = Vec::new();
        let mut fact = GpuCode::default();
        for (is_ptx, capability, code) in entries {
            let mut header = [0; 64];
            // The kind of entry, and the size of its header.
            (header[0], header[4]) = (if is_ptx { 1 } else { 2 }, 64);
            header[8..16].copy_from_slice(&(code.len() as u64).to_le_bytes());
            header[28..32].copy_from_slice(&capability.to_le_bytes());
            body.extend([&header[..], &code].concat());
            if is_ptx { &mut fact.portable } else { &mut fact.native }
                .insert(format!("sm_{capability}"));
        }
        let size = (body.len() as u64).to_le_bytes();
        ([&b"\x50\xed\x55\xba\x01\0\x10\0"[..], &size, &body].concat(), fact)
    })
}

pub fn catalogue(rows: usize) -> impl Sample<Names> {
    vec((0..90_usize, value()), rows).prop_map(|drawn| {
        let mut parts = Names::new();
        let mut rows = Vec::new();
        for (number, (length, predicate)) in drawn.into_iter().enumerate() {
            let part = format!("TensileLibrary_{}{number}", "x".repeat(length));
            rows.push(json!({ "predicate": predicate, "library": { "value": part } }));
            parts.insert(part);
        }
        let catalogue = json!({ "solutions": [], "library": { "rows": rows } });
        (rmp_serde::to_vec(&catalogue).unwrap(), parts)
    })
}

/// Numbers, strings, lists and maps of each width that MessagePack tells apart.
fn value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        any::<Option<bool>>().prop_map(|flag| json!(flag)),
        (any::<u64>(), 0..64_u32).prop_map(|(number, shift)| json!(number >> shift)),
        (any::<i64>(), 0..64_u32).prop_map(|(number, shift)| json!(number >> shift)),
        (0.0..1.0).prop_map(|number: f64| json!(number)),
        select(vec![0, 5, 20, 40, 300]).prop_map(|length| json!("T".repeat(length))),
    ];
    scalar.prop_recursive(2, 40, 20, |member| {
        let key = any::<u8>().prop_map(|key| key.to_string());
        prop_oneof![
            vec(member.clone(), 0..20).prop_map(Value::from),
            btree_map(key, member, 0..20).prop_map(Value::from_iter),
        ]
    })
}
