//! Each system's own loader: opening a library as ggml does, and listing what is loaded.

pub use self::platform::{loaded_files, open, search_for_libraries_in, suppress_error_dialogs};

/// Whether a library's symbols serve those that are loaded later. Windows has no such notion.
#[derive(Clone, Copy)]
pub enum Visibility {
    Global,
    /// For plugins: the CPU variants all define the same names.
    Local,
}

#[cfg(unix)]
mod platform {
    use std::path::{Path, PathBuf};

    use anyhow::Result;
    use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LOCAL, RTLD_NOW};

    use super::Visibility;

    pub fn open(path: &Path, visibility: Visibility) -> Result<libloading::Library> {
        let visibility = match visibility {
            Visibility::Global => RTLD_GLOBAL,
            Visibility::Local => RTLD_LOCAL,
        };
        // SAFETY: running the library's initialisers is what this process exists to risk.
        Ok(unsafe { Library::open(Some(path), RTLD_NOW | visibility) }?.into())
    }

    /// These loaders do not search a program's folder unless the program says so.
    pub fn search_for_libraries_in(_folder: &Path) -> Result<()> {
        Ok(())
    }

    pub fn suppress_error_dialogs() {}

    #[cfg(not(target_os = "macos"))]
    pub fn loaded_files() -> Result<Vec<PathBuf>> {
        use std::ffi::{c_int, c_void};

        unsafe extern "C" fn add(
            info: *mut libc::dl_phdr_info,
            _: usize,
            files: *mut c_void,
        ) -> c_int {
            // SAFETY: the loader passes a valid record, and the list that it was given below.
            unsafe {
                (*files.cast::<Vec<PathBuf>>()).push(super::super::text((*info).dlpi_name).into())
            };
            0
        }
        let mut files: Vec<PathBuf> = Vec::new();
        // SAFETY: `files` outlives the call, and has the type that `add` expects.
        unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut files).cast()) };
        Ok(files)
    }

    #[cfg(target_os = "macos")]
    pub fn loaded_files() -> Result<Vec<PathBuf>> {
        unsafe extern "C" {
            safe fn _dyld_image_count() -> u32;
            safe fn _dyld_get_image_name(index: u32) -> *const std::ffi::c_char;
        }
        // SAFETY: dyld returns a C string, or null for an image that has gone.
        let name = |index| unsafe { super::super::text(_dyld_get_image_name(index)) }.into();
        Ok((0.._dyld_image_count()).map(name).collect())
    }
}

#[cfg(windows)]
mod platform {
    use std::ffi::OsString;
    use std::os::windows::ffi::{OsStrExt, OsStringExt};
    use std::path::{Path, PathBuf};
    use std::{io, ptr};

    use anyhow::{Result, anyhow, ensure};
    use libloading::Library;
    use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library as WindowsLibrary};
    use windows_sys::Win32::System::Diagnostics::Debug::{
        SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SEM_NOOPENFILEERRORBOX, SetErrorMode,
    };
    use windows_sys::Win32::System::LibraryLoader::{GetModuleFileNameW, SetDllDirectoryW};
    use windows_sys::Win32::System::ProcessStatus::K32EnumProcessModules;
    use windows_sys::Win32::System::Threading::GetCurrentProcess;

    use super::Visibility;

    const MOST_MODULES: usize = 4096;
    const LONGEST_PATH: usize = 32768;

    pub fn open(path: &Path, _visibility: Visibility) -> Result<Library> {
        // As .NET and Python do, this finds the imports of a library beside it.
        let flags = if path.is_absolute() { LOAD_WITH_ALTERED_SEARCH_PATH } else { 0 };
        // SAFETY: running the library's initialisers is what this process exists to risk.
        let opened = unsafe { WindowsLibrary::load_with_flags(path, flags) }.map(Library::from);
        // Windows' message does not name the file.
        opened.map_err(|error| anyhow!("{}: {:#}", path.display(), anyhow::Error::new(error)))
    }

    /// Puts `folder` ahead of the system's, where the real program's own folder would be.
    pub fn search_for_libraries_in(folder: &Path) -> Result<()> {
        let folder: Vec<u16> = folder.as_os_str().encode_wide().chain([0]).collect();
        // SAFETY: the text ends in a null, and is copied by the call.
        ensure!(unsafe { SetDllDirectoryW(folder.as_ptr()) } != 0, io::Error::last_os_error());
        Ok(())
    }

    /// A missing DLL or a crash would otherwise wait for a click. Child processes inherit this.
    pub fn suppress_error_dialogs() {
        // SAFETY: the call takes only flags.
        unsafe {
            SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX)
        };
    }

    pub fn loaded_files() -> Result<Vec<PathBuf>> {
        let mut modules = vec![ptr::null_mut(); MOST_MODULES];
        let size = size_of_val(&modules[..]) as u32;
        let mut used = 0;
        // SAFETY: `size` is that of the list, in bytes.
        let listed = unsafe {
            K32EnumProcessModules(GetCurrentProcess(), modules.as_mut_ptr(), size, &raw mut used)
        };
        ensure!(listed != 0, io::Error::last_os_error());
        modules.truncate(used as usize / size_of_val(&modules[0]));
        let mut name = vec![0; LONGEST_PATH];
        let path = |module| {
            // SAFETY: the capacity is that of the buffer, in characters.
            let length =
                unsafe { GetModuleFileNameW(module, name.as_mut_ptr(), LONGEST_PATH as u32) };
            OsString::from_wide(&name[..length as usize]).into()
        };
        Ok(modules.into_iter().map(path).collect())
    }
}
