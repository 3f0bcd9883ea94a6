//! The model of the ELF loader against glibc itself, on seeded random layouts.

use std::process::Command;

use fastrand::Rng;
use xtask::audit::gate::{self, Expected, Rule};

use crate::harness::Run;
use crate::workbench::*;

const FOLDERS: [&str; 3] = ["", "/lib", "/lib/deep"];
const LIBRARIES: usize = 4;
const SEEDS: u64 = 150;

/// None, or DT_RPATH or DT_RUNPATH with some entries that lead somewhere and some that do not.
fn search_path(random: &mut Rng) -> String {
    let entries =
        ["", "/lib", "/lib/deep", "/deep", "/.."].into_iter().filter(|_| random.u8(..3) > 0);
    let entries = Vec::from_iter(entries.map(|entry| format!("$ORIGIN{entry}"))).join(":");
    match random.u8(..4) {
        0 => String::new(),
        _ if entries.is_empty() => String::new(),
        1 => format!("--enable-new-dtags -rpath {entries}"),
        _ => format!("--disable-new-dtags -rpath {entries}"),
    }
}

/// Any library may need any other, so there are cycles and shared dependencies.
fn needs(random: &mut Rng) -> String {
    let mut all = Vec::from_iter(0..LIBRARIES);
    random.shuffle(&mut all);
    all[..random.usize(..3)].iter().map(|index| format!(" sdk/lib{index}.so")).collect()
}

#[test]
fn the_model_agrees_with_the_real_loader() {
    let bench = Workbench::new();
    (0..LIBRARIES).for_each(|index| bench.library(&format!("sdk/lib{index}.so"), "", ""));
    bench.compile("empty.o", "", "-c -fPIC");
    bench.compile(
        "start.o",
        "void _start(void) { __asm__(\"mov $60, %eax; xor %edi, %edi; syscall\"); }",
        "-c -fPIC",
    );
    let mut started = 0;
    for seed in 0..SEEDS {
        let random = &mut Rng::with_seed(seed);
        let bundle = format!("{seed}/bundle");
        bench.write(&format!("{bundle}/lib/deep/folder"), "");
        // One name may be there twice, with other needs, so the order of the search matters.
        for index in (0..LIBRARIES).chain([0]) {
            let out = format!("{bundle}{}/lib{index}.so", FOLDERS[random.usize(..3)]);
            bench.tool(&format!(
                "ld.lld -shared -soname lib{index}.so -o {out} empty.o {} {}",
                needs(random),
                search_path(random)
            ));
        }
        let program = format!(
            "-pie -dynamic-linker /lib64/ld-linux-x86-64.so.2 start.o sdk/lib0.so {}",
            needs(random)
        );
        bench.tool(&format!("ld.lld -o {bundle}/sd-cli {program} {}", search_path(random)));

        let real = Run::of(Command::new(bench.path(&format!("{bundle}/sd-cli"))).env_clear());
        let report = gate::audit(&bench.path(&bundle), &Expected::default()).unwrap();
        assert_eq!(
            real.code == Some(0),
            !report.has_error(Rule::Resolve),
            "seed {seed}: {real:?}\n{report}"
        );
        started += u64::from(real.code == Some(0));
    }
    assert!(
        (SEEDS / 5..SEEDS * 4 / 5).contains(&started),
        "{started} started, so the layouts prove little"
    );
}
