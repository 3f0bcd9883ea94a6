//! Zips that Studio cannot use, written by the same `zipfile` that Studio reads with.

use xtask::gate::Rule;

use crate::lab::workbench::*;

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
    bench.remove("bundle/LICENSE");
    bench.remove("bundle/libggml-cpu-haswell.so");
    bench
        .judge("gate bundle")
        .fails(Rule::Licence, "LICENSE: is the licence text")
        .fails(Rule::Licence, "haswell");
}
