//! Zips that Studio cannot use, written by the same `zipfile` that Studio reads with.

use std::process::Command;

use xtask::audit::gate::Rule;
use xtask::model::Severity;

use crate::harness::Run;
use crate::workbench::*;

/// `more` is Python that adds to the open archive `z`, which holds the programs in `folder`.
fn zipped(folder: &str, more: &str) -> Workbench {
    let bench = Workbench::new();
    bench.programs(ELF, MAIN, "");
    bench.write("pack.py", format!(
        "import zipfile\nwith zipfile.ZipFile('bundle.zip', 'w', zipfile.ZIP_DEFLATED) as z:\n  \
         for name in ['sd-cli', 'sd-server']: z.write('bundle/' + name, '{folder}/' + name)\n  {more}"
    ));
    bench.tool("python3 -W ignore pack.py");
    bench
}

fn gate(bench: &Workbench) -> Verdict {
    bench.judge("gate bundle.zip --leg linux-x64-cpu")
}

#[test]
fn members_that_do_not_unpack_as_meant() {
    gate(&zipped("top", "z.writestr('top/a', 'text')")).passes_clean();
    let cases = [
        (
            "link = zipfile.ZipInfo('top/l'); link.external_attr = 0o120777 << 16; z.writestr(link, 'sd-cli')",
            "symlink",
        ),
        ("z.writestr('top/../../evil', '')", "unsafe name"),
        ("z.writestr('/top/absolute', '')", "absolute path"),
        ("z.writestr('top/a\\\\b', '')", "backslash"),
        ("z.writestr('top/a', ''); z.writestr('top/A', '')", "only by case"),
        ("z.writestr('top/a', ''); z.writestr('top/a', '')", "two members of one name"),
        ("z.writestr('top/a', 'text', zipfile.ZIP_BZIP2)", "compression method"),
        ("z.writestr('top/zeros', bytes(300 << 20), compresslevel=4)", "past the limit"),
    ];
    for (more, message) in cases {
        gate(&zipped("top", more)).fails(Rule::Archive, message);
    }
}

#[test]
fn programs_are_where_studio_looks() {
    gate(&zipped("top/bin", "pass")).passes_clean();
    gate(&zipped("top/programs", "z.writestr('top/a', '')"))
        .fails(Rule::Archive, "where Studio does not look");
}

#[test]
fn a_bad_crc_a_lying_size_or_a_cut_zip() {
    let bench = zipped("top", "z.writestr('top/a', 'sound' * 1111, zipfile.ZIP_STORED)");
    let whole = bench.bytes("bundle.zip");
    bench.patch("bundle.zip", b"sound", b"SOUND");
    gate(&bench).fails(Rule::Archive, "bad CRC");

    bench.write("bundle.zip", &whole);
    bench.patch(
        "bundle.zip",
        &[5555_u32, 5555].map(u32::to_le_bytes).concat(),
        &[5555_u32, 10].map(u32::to_le_bytes).concat(),
    );
    gate(&bench).fails(Rule::Archive, "a: is damaged");

    bench.write("bundle.zip", &whole[..whole.len() / 2]);
    gate(&bench).fails(Rule::Archive, "not a readable zip");
    bench.run(&["gate", "absent.zip"]).exits(2);
}

#[test]
fn a_zip_keeps_to_its_budget_and_to_githubs_limit() {
    let bench = zipped("top", "z.writestr('top/a', bytes(2 << 20), zipfile.ZIP_STORED)");
    bench.add_to_leg("linux-x64-cpu", "size_budget_mib = 3");
    gate(&bench).passes_clean();
    bench.edit("targets.toml", "size_budget_mib = 3", "size_budget_mib = 1");
    gate(&bench).fails(Rule::Archive, "budget of 1 MiB");

    // A hole before the first member, so that the file takes no disk.
    let bench = zipped("top", "pass");
    bench.edit(
        "pack.py",
        "with zipfile.ZipFile('bundle.zip'",
        "out = open('bundle.zip', 'wb'); out.seek(2 << 30)\nwith zipfile.ZipFile(out",
    );
    bench.tool("python3 pack.py");
    gate(&bench).fails(Rule::Archive, "under 2 GiB");
}

#[test]
fn a_record_is_held_to_its_files_and_licences() {
    let bench = Workbench(crate::harness::Project::with_source());
    bench.build(&[]).exits(0);
    std::fs::rename(bench.unpacked(), bench.path("bundle")).unwrap();
    bench.judge("gate bundle").passes_clean();
    bench.patch("bundle/sd-cli", b"version %s", b"VERSION %s");
    bench.run(&["pack", "bundle", "--out", "bundle.zip"]).exits(0);
    for path in ["bundle", "bundle.zip"] {
        bench.judge(&format!("gate {path}")).fails(Rule::Licence, "has another SHA-256");
    }
    bench.remove("bundle/LICENSE");
    bench.remove("bundle/libggml-cpu-haswell.so");
    bench
        .judge("gate bundle")
        .fails(Rule::Licence, "LICENSE: is the licence text")
        .fails(Rule::Licence, "haswell");
}

#[test]
fn whatever_pythons_zipfile_refuses_is_an_error() {
    let bench = zipped("top", "z.writestr('top/abc', 'text')");
    let whole = bench.bytes("bundle.zip");
    let central = memchr::memmem::rfind(&whole, b"PK\x01\x02").unwrap();
    let local_name = memchr::memmem::find(&whole, b"top/abc").unwrap();
    let cases = [
        (local_name + 4, b'x', "another name"),
        (central + 6, 64, "newer version"),
        (central + 8, 1 << 5, "patched"),
        (whole.len() - 10, whole[whole.len() - 10] ^ 1, "another size"),
    ];
    bench.write("unpack.py", "import zipfile; zipfile.ZipFile('bundle.zip').extractall('out')");
    for (offset, byte, message) in cases {
        let mut bytes = whole.clone();
        bytes[offset] = byte;
        bench.write("bundle.zip", bytes);
        Run::of(Command::new("python3").arg("unpack.py").current_dir(bench.path(""))).exits(1);
        gate(&bench).fails(Rule::Archive, message);
    }
    gate(&zipped("top", "z.writestr('top/' + 'n' * 256, '')")).fails(Rule::Archive, "255 bytes");
    gate(&zipped("top", "z.writestr('top/' + 'd/' * 40 + 'f', '')"))
        .fails(Rule::Archive, "limit of 32");
    gate(&zipped(
        "top",
        "[z.writestr(f'top/{n}/' + ('d' * 120 + '/') * 29 + 'f', '') for n in range(400)]",
    ))
    .fails(Rule::Archive, "long and deep names");
}

#[test]
fn a_tarball_may_have_links_but_needs_modes_and_a_whole_stream() {
    let bench = Workbench::new();
    bench.library("bundle/libggml.so.0.9", &defining("compute"), "-Wl,-soname,libggml.so.0");
    bench.compile(
        "bundle/llama-server",
        &calling("compute"),
        &format!("bundle/libggml.so.0.9 {ORIGIN}"),
    );
    bench.tool("ln -s libggml.so.0.9 bundle/libggml.so.0");
    let gate = || {
        bench.tool("tar -czf bundle.tar.gz bundle");
        bench.judge("gate bundle.tar.gz --run")
    };
    gate().passes_clean();
    let whole = bench.bytes("bundle.tar.gz");
    bench.write("bundle.tar.gz", &whole[..whole.len() - 4]);
    bench.judge("gate bundle.tar.gz").fails(Rule::Archive, "is damaged");
    bench.tool("chmod -x bundle/llama-server");
    gate().has(Severity::Error, Rule::Loadable, "is not executable");
    bench.remove("bundle/libggml.so.0.9");
    gate().has(Severity::Error, Rule::Archive, "which is not in the bundle");
}

#[test]
fn every_slice_of_a_universal_bundle_is_checked() {
    let bench = Workbench::new();
    bench.compile("intel", MAIN, "--target=x86_64-apple-macos14 -nostdlib");
    bench.compile("arm", &format!("char text[] = \"MARK\"; {MAIN}"), MACHO);
    bench.write("bundle/notes", "");
    let gate = || {
        bench.tool("llvm-lipo-14 -create intel arm -output bundle/tool");
        bench.judge("gate bundle")
    };
    gate().passes_clean();
    bench.patch("arm", b"MARK", b"PARK");
    gate().fails(Rule::Loadable, "signature");
}

#[test]
fn a_tarball_is_judged_as_tar_unpacks_it() {
    let bench = Workbench::new();
    let gate = || {
        bench.tool("gzip -kf bundle.tar");
        bench.judge("gate bundle.tar.gz")
    };
    bench.library("bundle/libggml.so.0.9", &defining("compute"), "-Wl,-soname,libggml.so.0");
    bench.compile("bundle/tool", &calling("compute"), &format!("bundle/libggml.so.0.9 {ORIGIN}"));
    bench.tool("ln bundle/libggml.so.0.9 bundle/libggml.so.0");
    bench.tool("tar -cf bundle.tar bundle/tool bundle/libggml.so.0.9 bundle/libggml.so.0");
    let replace = |name: &str| {
        bench.remove(name);
        bench.write(name, "broken");
        bench.tool(&format!("tar -rf bundle.tar {name}"));
    };
    // The hard link keeps the first file.
    replace("bundle/libggml.so.0.9");
    gate().passes_clean();
    replace("bundle/libggml.so.0");
    gate().fails(Rule::Resolve, "is no loadable library");
}

#[test]
fn the_limits_hold_for_headers_links_folders_and_records() {
    let bench = Workbench::new();
    for (name, target, message) in [
        ("'n' * (2 << 20)", "'t'", "past the limit of 1"),
        ("'n'", "'t' * 5000", "link target of 5000"),
    ] {
        bench.write("pack.py", format!(
            "import tarfile\nwith tarfile.open('b.tgz', 'w:gz') as t:\n  \
             link = tarfile.TarInfo({name}); link.type = tarfile.SYMTYPE; link.linkname = {target}; t.addfile(link)"
        ));
        bench.tool("python3 pack.py");
        bench.judge("gate b.tgz").fails(Rule::Archive, message);
    }
    bench.write(&format!("deep/{}file", "d/".repeat(40)), "");
    bench.judge("gate deep").fails(Rule::Archive, "limit of 32");
    bench.write("bundle/sd-bundle.json", format!("[{}0]", "0,".repeat(1_000_000)));
    bench.judge("gate bundle").fails(Rule::Archive, "more values than the limit");
}
