//! Has the leg's signer give each staged Windows file an Authenticode signature.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use object::pe;
use object::write::pe::{NtHeaders, Writer};

use super::Build;
use crate::binary::{Authenticode, Binary};
use crate::config::{self, Config};
use crate::formats::{BundleRecord, RemoteFile, UsedDownload};
use crate::host::retry::{Kind, Policy};
use crate::host::{Workspace, console, digest, download, files, logins, process, secrets};
use crate::model::Signer;

/// A signer logs in once per call, and Windows limits the length of a command line.
const FILES_PER_CALL: usize = 40;
const TIME_LIMIT: Duration = Duration::from_mins(30);

/// Why the signer cannot be used here, if one of its secrets is missing.
pub fn missing_secrets(signer: &Signer) -> Option<String> {
    let names = signer.secrets.iter().map(String::as_str);
    let missing = Vec::from_iter(names.filter(|name| secrets::get(name).is_none())).join(", ");
    (!missing.is_empty()).then(|| format!("these variables are not set: {missing}"))
}

/// Has the signer sign a tiny file, which takes all that signing a bundle will take.
pub fn try_out(config: &Config, workspace: &Workspace, signer: &Signer) -> Result<()> {
    if let Some(reason) = missing_secrets(signer) {
        bail!("{reason}; add each as a secret, or take `signer` off the leg");
    }
    let (program, _) = program(config, workspace, signer)?;
    let scratch = tempfile::tempdir()?;
    let trial = [scratch.path().join("trial.dll")];
    files::write(&trial[0], empty_dll()?)?;
    let signed = sign(signer, &program, &config.root, &trial);
    signed.context("check the signer's secrets, and that the signer runs on this runner")?;
    let name = &signer.command[0];
    ensure!(unsigned(&trial)?.is_empty(), "the signer {name} signs nothing; correct its `command`");
    Ok(())
}

fn empty_dll() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(true, 0x1000, 0x200, &mut bytes);
    writer.reserve_dos_header_and_stub();
    writer.reserve_nt_headers(pe::IMAGE_NUMBEROF_DIRECTORY_ENTRIES);
    writer.reserve_section_headers(1);
    let data = writer.reserve_rdata_section(1);
    writer.write_dos_header_and_stub()?;
    writer.write_nt_headers(NtHeaders {
        machine: pe::IMAGE_FILE_MACHINE_AMD64,
        time_date_stamp: 0,
        characteristics: pe::IMAGE_FILE_EXECUTABLE_IMAGE | pe::IMAGE_FILE_DLL,
        major_linker_version: 14,
        minor_linker_version: 0,
        address_of_entry_point: 0,
        image_base: 0x1_8000_0000,
        major_operating_system_version: 6,
        minor_operating_system_version: 0,
        major_image_version: 0,
        minor_image_version: 0,
        major_subsystem_version: 6,
        minor_subsystem_version: 0,
        subsystem: pe::IMAGE_SUBSYSTEM_WINDOWS_CUI,
        dll_characteristics: pe::IMAGE_DLLCHARACTERISTICS_NX_COMPAT,
        size_of_stack_reserve: 0x10_0000,
        size_of_stack_commit: 0x1000,
        size_of_heap_reserve: 0x10_0000,
        size_of_heap_commit: 0x1000,
    });
    writer.write_section_headers();
    writer.write_section(data.file_offset, &[0]);
    Ok(bytes)
}

/// Signs the files in `folder`, and brings their hashes in `record` up to date. Returns the
/// signer's download, if the signer is one.
///
/// `signed` keeps what this run has signed, so that a profile gets the very files of its leg.
pub(super) fn bundle(
    build: &Build<'_>,
    folder: &Path,
    signed: &Path,
    record: &mut BundleRecord,
) -> Result<Option<UsedDownload>> {
    let request = build.request;
    let Some(signer) = &build.leg.signer else { return Ok(None) };
    let (program, download) = program(request.config, request.workspace, signer)?;
    let staged: Vec<PathBuf> =
        files::files_below(folder)?.iter().map(|file| folder.join(file)).collect();
    let wanted = unsigned(&staged)?;
    let mut new = BTreeMap::new();
    for path in &wanted {
        match signed.join(digest::sha256_file(path)?) {
            copy if copy.exists() => files::copy(&copy, path)?,
            copy => drop(new.insert(path.clone(), copy)),
        }
    }
    console::note(format!("signing {} files", new.len()));
    for batch in Vec::from_iter(new.keys().cloned()).chunks(FILES_PER_CALL) {
        sign(signer, &program, &request.config.root, batch)?;
    }
    new.iter().try_for_each(|(path, copy)| files::copy(path, copy))?;
    for file in record.components.iter_mut().flat_map(|component| &mut component.files) {
        let path = folder.join(&file.path);
        if wanted.contains(&path) {
            file.size = path.metadata()?.len();
            file.sha256 = digest::sha256_file(&path)?;
        }
    }
    Ok(download)
}

fn program(
    config: &Config,
    workspace: &Workspace,
    signer: &Signer,
) -> Result<(PathBuf, Option<UsedDownload>)> {
    let name = &signer.command[0];
    let Some((url, sha256)) = signer.url.as_ref().zip(signer.sha256.as_ref()) else {
        let found = which::which_in(name, std::env::var_os("PATH"), &config.root);
        return Ok((
            found.with_context(|| format!("cannot find the signer {name}; install it"))?,
            None,
        ));
    };
    let path = workspace.cache.join("signers").join(sha256).join(name);
    download::file(url, sha256, &path)?;
    #[cfg(unix)]
    std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    let size = path.metadata()?.len();
    let file =
        RemoteFile { name: name.clone(), url: url.clone(), size, sha256: sha256.to_lowercase() };
    Ok((path, Some(UsedDownload { file, vouched_by: Some(config::FILE_NAME.to_owned()) })))
}

/// A vendor's signature stays. If that signature is broken, the gate must get to see it.
fn unsigned(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut unsigned = Vec::new();
    for path in paths {
        let facts = Binary::read(path)?.and_then(|binary| binary.windows);
        if facts.is_some_and(|facts| facts.signature == Authenticode::Absent) {
            unsigned.push(path.clone());
        }
    }
    Ok(unsigned)
}

fn sign(signer: &Signer, program: &Path, folder: &Path, batch: &[PathBuf]) -> Result<()> {
    // Signing services fail now and then, and their tools exit alike for every cause.
    Policy::from_env()?.run("sign", || {
        let outcome = sign_once(signer, program, folder, batch);
        outcome.map_err(|error| Kind::Unexplained.because(format!("{error:#}")))
    })
}

fn sign_once(signer: &Signer, program: &Path, folder: &Path, batch: &[PathBuf]) -> Result<()> {
    // An earlier try may have signed some.
    let paths = unsigned(batch)?;
    if paths.is_empty() {
        return Ok(());
    }
    let mut command = Command::new(program);
    command.args(signer.command[1..].iter().map(|word| logins::restore(word)));
    command.args(paths).current_dir(folder);
    command.envs(signer.secrets.iter().filter_map(|name| Some((name, secrets::get(name)?))));
    let outcome = process::capture(command, Some(TIME_LIMIT))?;
    let ending = outcome.status.map_or("it took too long".to_owned(), |status| status.to_string());
    let output = secrets::redact(&format!("{}{}", outcome.stdout, outcome.stderr));
    ensure!(
        outcome.succeeded(),
        "the signer {} failed ({ending}):\n{}",
        signer.command[0],
        output.trim()
    );
    Ok(())
}
