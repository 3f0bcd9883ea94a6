//! TheRock's wheels, in a private Python environment.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use serde::Deserialize;
use xshell::{Shell, cmd};

use crate::backend::sdk::{Sdk, download_path, require_room_to_unpack};
use crate::host::{Workspace, console, digest, download, files, pip, process};
use crate::model::{Backend, Gfx, Leg, Os, SdkPin};

/// Device wheels are named one by one: pip only warns about an extra that does not exist, and
/// without them the libraries hold no GPU code at all.
fn packages(leg: &Leg) -> Vec<String> {
    let shared =
        ["rocm", "rocm-sdk-core", "rocm-sdk-libraries", "rocm-sdk-devel"].map(str::to_owned);
    let devices = leg.promise.gfx.iter().map(|gfx| format!("rocm-sdk-device-{gfx}"));
    shared.into_iter().chain(devices).collect()
}

fn wheel_platform(leg: &Leg) -> &'static str {
    if leg.promise.os == Os::Windows { "win_amd64" } else { "linux_x86_64" }
}

pub fn downloads(leg: &Leg, pin: &SdkPin) -> Vec<String> {
    let (version, index, platform) = (&pin.version, &pin.index, wheel_platform(leg));
    let describe = |package: &String| format!("{package}=={version} for {platform} from {index}");
    packages(leg).iter().map(describe).collect()
}

pub fn install(workspace: &Workspace, leg: &Leg, pin: &SdkPin) -> Result<Sdk> {
    // The name stays short because Tensile crashes on long Windows paths.
    let identity = digest::sha256(downloads(leg, pin).concat().as_bytes());
    let folder = workspace.cache.join("sdk").join(format!("rocm-{}", &identity[..8]));
    let site = folder.join("site");
    files::fill_once(&folder, || {
        let wheels = fetch(workspace, leg, pin)?;
        install_wheels(leg, &wheels, &folder, &site)?;
        leg.promise.gfx.iter().try_for_each(|gfx| require_device_files(&site, gfx, &pin.version))
    })?;
    let sdk =
        Sdk::pinned(Backend::Rocm, &pin.version, "TheRock wheels", site.join("_rocm_sdk_devel"));
    let trees =
        vec![site.join("_rocm_sdk_libraries"), site.join("_rocm_sdk_core"), sdk.root.clone()];
    Ok(Sdk { trees, ..sdk })
}

fn fetch(workspace: &Workspace, leg: &Leg, pin: &SdkPin) -> Result<Vec<PathBuf>> {
    // Every link comes first, so that a missing wheel is found before gigabytes are fetched.
    let links = packages(leg).into_iter().map(|package| {
        let platform = wheel_platform(leg);
        find_link(pin, &package, platform).with_context(|| {
            format!("{} offers no {package} {} for {platform}", pin.index, pin.version)
        })
    });
    let (mut wheels, mut size) = (Vec::new(), 0);
    for mut link in links.collect::<Result<Vec<Url>>>()? {
        let sha256 =
            link.fragment().and_then(|hash| hash.strip_prefix("sha256=")).map(str::to_owned);
        link.set_fragment(None);
        let wheel = download_path(workspace, link.as_str());
        match sha256 {
            Some(sha256) => download::file(link.as_str(), &sha256, &wheel)?,
            None => {
                console::warning(format!(
                    "the index lists no SHA-256 for {link}, so it is not verified"
                ));
                // Nothing shows whether an earlier download of it is good, so none is reused.
                files::remove(&wheel)?;
                download::unverified_file(link.as_str(), &wheel)?;
            }
        }
        size += wheel.metadata()?.len();
        wheels.push(wheel);
    }
    require_room_to_unpack(workspace, size)?;
    Ok(wheels)
}

/// Reads the package's page of a PEP 503 index.
fn find_link(pin: &SdkPin, package: &str, platform: &str) -> Result<Url> {
    let page_url = Url::parse(&format!("{}/{package}/", pin.index))?;
    let page = download::text(page_url.as_str())?;
    let stem = format!("{}-{}", package.replace('-', "_"), pin.version);
    let is_wanted = |link: &Url| {
        let name = link.path().rsplit('/').next().unwrap_or_default();
        name.strip_prefix(&stem).is_some_and(|rest| {
            let is_wheel_for =
                |tag: &str| rest.starts_with('-') && rest.ends_with(&format!("-{tag}.whl"));
            rest == ".tar.gz" || is_wheel_for(platform) || is_wheel_for("any")
        })
    };
    let page = tl::parse(&page, tl::ParserOptions::default())?;
    let targets = page.nodes().iter().filter_map(|node| node.as_tag()?.attributes().get("href")?);
    let link =
        targets.filter_map(|target| page_url.join(&target.as_utf8_str()).ok()).find(is_wanted);
    link.context("check the version, and that AMD builds this target for this OS")
}

fn install_wheels(leg: &Leg, wheels: &[PathBuf], folder: &Path, site: &Path) -> Result<()> {
    console::note(format!("installing {} ROCm packages", wheels.len()));
    let (shell, python, platform) = (Shell::new()?, pip::python()?, wheel_platform(leg));
    // pip unpacks into the temporary folder first, which on a runner is the small disk.
    let scratch = tempfile::tempdir_in(folder)?;
    // No dependencies are resolved: the public index has placeholders under these names.
    process::read(
        cmd!(
            shell,
            "{python} -m pip install --quiet --disable-pip-version-check --no-deps --no-compile
             --platform {platform} --target {site} {wheels...}"
        )
        .env("TMPDIR", scratch.path()),
    )?;
    // -S hides the machine's own packages, a system `rocm` among them.
    process::read(cmd!(shell, "{python} -S -m rocm_sdk init").env("PYTHONPATH", site))?;
    ensure!(site.join("_rocm_sdk_devel").is_dir(), "`rocm_sdk init` left no _rocm_sdk_devel");
    Ok(())
}

/// A device wheel's own list of its files.
#[derive(Deserialize)]
struct DeviceFiles {
    version: String,
    links: Vec<DeviceFile>,
}

#[derive(Deserialize)]
struct DeviceFile {
    relpath: PathBuf,
}

fn require_device_files(site: &Path, gfx: &Gfx, version: &str) -> Result<()> {
    let libraries = site.join("_rocm_sdk_libraries");
    let listed: DeviceFiles = files::read_json(&libraries.join(format!(".devel_links/{gfx}.json")))
        .with_context(|| format!("the {gfx} device wheel brought no list of its files"))?;
    ensure!(
        listed.version == version,
        "the {gfx} device wheel is {}, not {version}",
        listed.version
    );
    ensure!(!listed.links.is_empty(), "the {gfx} device wheel is empty");
    for DeviceFile { relpath } in listed.links {
        let path = relpath.display();
        ensure!(libraries.join(&relpath).is_file(), "the {gfx} device wheel did not bring {path}");
    }
    Ok(())
}
