//! How many compilers to run at once.

use sysinfo::System;

use crate::host::parallel;

/// The tokenizer tables and multi-target GPU units each come near this.
const BYTES_PER_JOB: u64 = 2 << 30;

pub fn for_this_machine() -> usize {
    let cores = parallel::cores().get();
    let Ok(mut system) = System::new() else { return cores };
    system.refresh_memory();
    // A container may be allowed less than the machine has.
    let memory = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    fitting(cores, memory)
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
