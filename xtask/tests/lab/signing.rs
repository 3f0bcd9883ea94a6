//! Signing a MinGW build with osslsigncode, which also checks the result.

use std::fs;
use std::path::Path;
use std::process::Command;

use xtask::host::{digest, files};

use crate::harness::mirror::Mirror;
use crate::harness::{Project, Run};

const LEG: &str = "windows-x64-cpu";
pub const PASSWORD: &str = "open sesame";
pub const SIGNER: &str = r#"
for file; do
  osslsigncode sign -certs ours.pem -key ours.key -pass "$KEY_PASSWORD" -h sha256 \
    -in "$file" -out "$file.signed" && mv "$file.signed" "$file" || exit
done"#;

fn tool(project: &Project, line: &str) -> Run {
    Run::of(Command::new("sh").args(["-c", line]).current_dir(project.path("")))
}

fn make_certificate(project: &Project, name: &str) {
    let line = format!(
        "openssl req -x509 -newkey rsa:2048 -subj /CN={name} -keyout {name}.key -out {name}.pem \
         -addext extendedKeyUsage=codeSigning -passout 'pass:{PASSWORD}'"
    );
    tool(project, &line).exits(0);
}

fn project(script: &str) -> Project {
    let project = Project::with_source();
    project.keep_legs(&[LEG]);
    add_signer(&project, LEG, script);
    project
}

pub fn add_signer(project: &Project, leg: &str, script: &str) {
    project.add_to_leg(leg, "signer = 'test'");
    project.append(
        "targets.toml",
        "[signers.test]\ncommand = ['./sign']\nsecrets = ['KEY_PASSWORD']\n",
    );
    project.write_script("sign", script);
    make_certificate(project, "ours");
}

fn build(project: &Project, arguments: &[&str]) -> Run {
    Run::of(project.build_command(&[LEG]).args(arguments).env("KEY_PASSWORD", PASSWORD))
}

fn verify(project: &Project, file: &Path, signer: &str) -> Run {
    tool(project, &format!("osslsigncode verify -CAfile {signer}.pem -in '{}'", file.display()))
}

#[test]
fn every_file_is_signed_and_a_later_change_fails_the_gate() {
    let project = project(SIGNER);
    project.append("source/examples/main.cpp", "#include <string>\nstd::string text(99, 'x');");
    project.append("source/CMakeLists.txt", "message(STATUS \"password: $ENV{KEY_PASSWORD}\")");
    build(&project, &["--verbose"])
        .exits(0)
        .says("not checked: whether the signatures come from a certificate that Windows trusts")
        .says("-- password:")
        .never_says(PASSWORD)
        .never_says("unsigned");
    let bundle = project.unpacked();
    for file in ["sd-cli.exe", "sd-server.exe", "ggml-cpu-x64.dll", "libstdc++-6.dll"] {
        verify(&project, &bundle.join(file), "ours").exits(0);
    }

    let report =
        project.run(&["gate", project.asset().to_str().unwrap(), "--json"]).exits(0).json();
    assert_eq!(report["not_checked"].as_array().unwrap().len(), 1, "{report}");

    let plugin = bundle.join("ggml-cpu-x64.dll");
    let mut bytes = fs::read(&plugin).unwrap();
    // A letter of the DOS stub's text, which no other rule reads.
    bytes[80] ^= 1;
    fs::write(&plugin, bytes).unwrap();
    verify(&project, &plugin, "ours").exits(1);
    let gate = project.run(&["gate", bundle.to_str().unwrap()]);
    gate.exits(1).says("error[signature] ggml-cpu-x64.dll: was changed after it was signed");
}

#[test]
fn a_vendors_signature_is_left_alone() {
    let project = project(SIGNER);
    make_certificate(&project, "vendor");
    let folder = project.path("").display().to_string();
    let by_vendor = format!(
        "cd '{folder}' && osslsigncode sign -certs vendor.pem -key vendor.key -pass '{PASSWORD}' \
         -h sha1 -in \"$1\" -out \"$1.signed\" && mv \"$1.signed\" \"$1\""
    );
    project.write_script("vendor", &by_vendor);
    let step = format!(
        "add_custom_command(TARGET sd-server POST_BUILD COMMAND \"{folder}/vendor\" $<TARGET_FILE:sd-server> VERBATIM)"
    );
    project.append("source/CMakeLists.txt", &step);
    build(&project, &[]).exits(0);
    let bundle = project.unpacked();
    verify(&project, &bundle.join("sd-server.exe"), "vendor").exits(0);
    verify(&project, &bundle.join("sd-cli.exe"), "ours").exits(0);
}

#[test]
fn without_its_secrets_or_in_a_rehearsal_a_leg_is_built_unsigned() {
    let project = project("touch called");
    project.build(&[LEG, "--release"]).exits(2).says("not set: KEY_PASSWORD");
    project.build(&[LEG]).exits(0).says("local only: it is unsigned");
    let asset = project.asset();
    let gate = project.run(&["gate", asset.to_str().unwrap(), "--leg", LEG]);
    gate.exits(1).says("has no Authenticode signature");
    build(&project, &["--rehearse"]).exits(0).never_says("it is unsigned");
    assert!(!project.path("called").exists());
}

#[test]
fn a_signer_that_fails_or_does_nothing_gives_no_asset() {
    let project = project("echo \"refused $KEY_PASSWORD\"; exit 3");
    build(&project, &[]).exits(1).says("refused ***").never_says(PASSWORD);
    project.write_script("sign", "true");
    build(&project, &[]).exits(1).says("has no Authenticode signature");
    assert!(project.assets().is_empty());
}

#[test]
fn a_downloaded_signer_runs_only_with_its_pinned_hash_and_is_retried() {
    let project = project(&format!("[ -e tried ] || {{ touch tried; exit 1; }}{SIGNER}"));
    let site = Mirror::start();
    site.add("sign", project.read("sign"));
    let (right, wrong) = (digest::sha256(project.read("sign").as_bytes()), "0".repeat(64));
    files::remove(&project.path("sign")).unwrap();
    project.edit(
        "targets.toml",
        "['./sign']",
        &format!("['sign']\nurl = '{}/sign'\nsha256 = '{wrong}'", site.url()),
    );
    build(&project, &[]).exits(1).says("was expected");
    project.edit("targets.toml", &wrong, &right);
    build(&project, &[]).exits(0).says("trying again");
}

#[test]
fn preflight_has_the_signer_sign_a_tiny_file() {
    let project = project(&format!("{SIGNER}\ncp \"$1\" trial.dll"));
    project.run(&["source", "--source", "source", "--out", "planned"]).exits(0);
    let preflight = |password: &str| {
        let arguments = ["preflight", "--try", "signers", "--plan", "planned/sd-plan.json"];
        let mut command = project.command(&arguments);
        Run::of(command.env("KEY_PASSWORD", password).env("SD_XTASK_RETRY_SECONDS", "0.001"))
    };
    preflight(PASSWORD).exits(0);
    verify(&project, &project.path("trial.dll"), "ours").exits(0);
    tool(&project, "llvm-readobj --file-headers trial.dll").exits(0).says("IMAGE_FILE_DLL");

    preflight("").exits(1).says("not set: KEY_PASSWORD");
    preflight("wrong").exits(1).says("check the signer's secrets");
    project.write_script("sign", "true");
    preflight(PASSWORD).exits(1).says("signs nothing");
}
