//! How many compilers to run at once.

use std::fs;

use crate::host::parallel;

/// The tokenizer tables and multi-target GPU units each come near this.
const BYTES_PER_JOB: u64 = 2 << 30;

pub fn for_this_machine() -> usize {
    // A container may be allowed less than the machine has.
    let limit = fs::read_to_string("/sys/fs/cgroup/memory.max").unwrap_or_default();
    let allowed = limit.trim().parse().unwrap_or(u64::MAX);
    fitting(parallel::cores().get(), installed_memory().min(allowed))
}

#[cfg(unix)]
fn installed_memory() -> u64 {
    // SAFETY: `sysconf` takes no pointers.
    let value_of = |name| u64::try_from(unsafe { libc::sysconf(name) }).unwrap_or(u64::MAX);
    value_of(libc::_SC_PHYS_PAGES).saturating_mul(value_of(libc::_SC_PAGESIZE))
}

#[cfg(windows)]
fn installed_memory() -> u64 {
    use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};

    let length = size_of::<MEMORYSTATUSEX>() as u32;
    let mut status = MEMORYSTATUSEX { dwLength: length, ..Default::default() };
    // SAFETY: the structure states its own length, as the call requires.
    if unsafe { GlobalMemoryStatusEx(&raw mut status) } == 0 {
        u64::MAX
    } else {
        status.ullTotalPhys
    }
}

fn fitting(cores: usize, memory: u64) -> usize {
    usize::try_from(memory / BYTES_PER_JOB).unwrap_or(usize::MAX).clamp(1, cores)
}

#[cfg(test)]
mod tests {
    #[test]
    fn memory_or_cores_set_the_limit() {
        assert_eq!(super::fitting(64, 16 << 30), 8);
        assert_eq!(super::fitting(4, 16 << 30), 4);
        assert_eq!(super::fitting(4, 1 << 30), 1);
    }
}
