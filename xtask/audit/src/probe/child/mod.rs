//! The side of the tool that loads a bundle's code. It runs as a process of its own, so that a
//! crash or a hang in that code is something to report.

mod compute;
mod ggml;
mod system;

use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use libloading::Library;
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};

use self::system::Visibility;
pub use self::system::suppress_error_dialogs;
use super::device::Device;
use super::log;
use crate::backend::Driver;
use crate::host::{console, files};
use crate::loader::{self, Provider};
use crate::model::{Backend, Os};

/// The hidden flag of `probe` that makes its argument a [`Request`].
pub const FLAG: &str = "as-child";
/// The hidden flag of `probe` that calls [`ask_driver`].
pub const DRIVER_FLAG: &str = "ask-driver";

#[derive(Deserialize, Serialize)]
pub struct Request {
    /// Where the program and its plugins are. `None` loads a library as a binding does: by its
    /// path, with no help in finding anything else.
    pub program_folder: Option<PathBuf>,
    /// What the program has loaded by the time it starts, or the library.
    pub libraries: Vec<PathBuf>,
    pub question: Question,
}

#[derive(Deserialize, Serialize)]
pub enum Question {
    /// Those of these libraries that do not load, as a `Vec<String>`.
    Absent(Vec<String>),
    /// Every file that the bundle has brought in once this plugin is loaded too, as a `Vec<PathBuf>`.
    LoadedFiles { plugin: Option<PathBuf> },
    /// What the function of this name returns, as a `String`.
    Version(String),
    /// What ggml finds with these plugins of this folder, as a `Vec<Device>`.
    Devices { plugins: Vec<PathBuf>, folder: PathBuf },
    /// What a library finds by itself, as an `Option<Vec<Device>>`. `None` if it cannot be asked.
    LibraryDevices { function: Option<String> },
    /// Which file multiplied correctly on `device`, as an `Option<PathBuf>`. `None` if ggml cannot be
    /// asked. It chooses among the plugins in `folder`, which need what `plugins` bring in.
    Multiply { plugins: Vec<PathBuf>, folder: Option<PathBuf>, device: String },
}

/// The child writes its answer here, because loaded libraries may print to stdout.
pub fn answer_path(request: &Path) -> PathBuf {
    request.with_added_extension("answer")
}

/// Writes a `Result<_, String>` to [`answer_path`].
pub fn serve(request: &Path) -> Result<()> {
    let answer =
        answer(&files::read_json(request)?).map_err(|error| error.root_cause().to_string());
    files::write_json(&answer_path(request), &answer)
}

/// Prints a [`Driver`] as one line of JSON.
pub fn ask_driver(backend: &str) -> Result<()> {
    let backend: Backend = serde_json::from_value(backend.into())?;
    let mut driver = Driver::default();
    if let Err(error) = (backend.description().devices.ask)(&mut driver) {
        driver.note("driver_error", error.root_cause());
    }
    let is_driver =
        |path: &PathBuf| loader::provider(Os::HOST, &files::name(path)) == Provider::Driver;
    if let Some(library) = system::loaded_files()?.into_iter().find(is_driver) {
        // A link's target shows the version, or that the file is a stub.
        driver.note("library", dunce::canonicalize(library)?.display());
    }
    console::result(format!("\n{}", serde_json::to_string(&driver)?))
}

fn answer(request: &Request) -> Result<Value> {
    // On Windows this program brings the system's Visual C++ runtime, which is not the bundle's doing.
    let own_files = system::loaded_files()?;
    let folder = request.program_folder.as_deref();
    folder.map(system::search_for_libraries_in).transpose()?;
    let visibility = if folder.is_some() { Visibility::Global } else { Visibility::Local };
    let libraries = Libraries::open(&request.libraries, visibility)?;
    let open = |path: &Path| Libraries::open(&[path.to_owned()], Visibility::Local);
    // ggml opens the plugins again by itself, and passes over those that fail without a word.
    let open_all = |plugins: &[PathBuf]| {
        let failures = plugins.iter().filter_map(|plugin| open(plugin).err());
        failures.for_each(|error| console::note(error.root_cause()));
    };
    Ok(match &request.question {
        Question::Absent(names) => {
            to_value(Vec::from_iter(names.iter().filter(|name| open(name.as_ref()).is_err())))?
        }
        Question::LoadedFiles { plugin } => {
            if let Some(plugin) = plugin {
                // SAFETY: the function is not called.
                unsafe { open(plugin)?.function::<unsafe extern "C" fn()>("ggml_backend_init") }?;
            }
            let mut files = system::loaded_files()?;
            files.retain(|file| !own_files.contains(file));
            to_value(files)?
        }
        // SAFETY: the project says that the function has this type, and the text is static.
        Question::Version(function) => to_value(unsafe {
            text(libraries.function::<unsafe extern "C" fn() -> *const c_char>(function)?())
        })?,
        Question::Devices { plugins, folder } => {
            open_all(plugins);
            to_value(ggml::devices(&libraries, Some(folder))?)?
        }
        Question::Multiply { plugins, folder, device } => {
            open_all(plugins);
            to_value(compute::multiply(&libraries, folder.as_deref(), device)?)?
        }
        // ggml says more about a device, but only some builds export its functions.
        Question::LibraryDevices { .. } if ggml::is_exported(&libraries) => {
            to_value(ggml::devices(&libraries, None)?)?
        }
        Question::LibraryDevices { function } => {
            to_value(function.as_ref().and_then(|name| listed_devices(&libraries, name)))?
        }
    })
}

/// `None` for a source that is older than the function.
fn listed_devices(libraries: &Libraries, function: &str) -> Option<Vec<Device>> {
    type ListDevices = unsafe extern "C" fn(*mut c_char, usize) -> usize;
    let mut buffer = vec![0; 1 << 16];
    // SAFETY: the project says that the function has this type, and the buffer's last zero stays.
    let listing = unsafe {
        libraries.function::<ListDevices>(function).ok()?(buffer.as_mut_ptr(), buffer.len() - 1);
        text(buffer.as_ptr())
    };
    Some(log::listed_devices(&listing))
}

/// Never unloaded, as in the real program, so their functions stay valid.
struct Libraries(ManuallyDrop<Vec<Library>>);

impl Libraries {
    fn open(paths: &[PathBuf], visibility: Visibility) -> Result<Self> {
        let opened = paths.iter().map(|path| system::open(path, visibility));
        Ok(Self(ManuallyDrop::new(opened.collect::<Result<_>>()?)))
    }

    /// # Safety
    ///
    /// `F` must be the type of the function.
    unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        let found = self.0.iter().find_map(|library| unsafe { library.get::<F>(name) }.ok());
        found.map(|symbol| *symbol).with_context(|| format!("it does not export {name}"))
    }
}

/// # Safety
///
/// `pointer` must be null or point to a C string.
unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for the pointer.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().trim().to_owned()
}
