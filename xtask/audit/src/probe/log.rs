//! Reads what `sd-cli` prints about its devices.

use super::device::Device;

/// The output of `--list-devices`. llama.cpp puts a colon where stable-diffusion.cpp has a tab.
pub fn listed_devices(output: &str) -> Vec<Device> {
    let fields = output.lines().filter_map(|line| {
        line.split_once('\t').or_else(|| line.strip_prefix("  ")?.split_once(": "))
    });
    let devices = fields.filter(|(name, _)| !name.is_empty() && !name.contains(' '));
    devices.map(|(name, description)| Device::named(name, description.trim())).collect()
}

/// The devices in a `--verbose` log, for a source that has no `--list-devices`.
pub fn logged_devices(log: &str) -> Vec<Device> {
    let names = log.lines().filter_map(|line| {
        let (index, name) = line.rsplit_once(" #")?.1.split_once(": ")?;
        index.parse::<u32>().ok().map(|_| name.trim())
    });
    names.map(|name| Device::named(name, description(log, name).unwrap_or_default())).collect()
}

/// The product name that the device's backend logs when it starts.
fn description<'a>(log: &'a str, name: &str) -> Option<&'a str> {
    let [start, end] = Device::named(name, "").backend()?.description().devices.log_line?;
    let start = start.replace("{}", name.trim_start_matches(char::is_alphabetic));
    log.lines().find_map(|line| Some(line.split_once(&start)?.1.split_once(end)?.0))
}

/// The name of the device that did the work.
pub fn computing_device(log: &str) -> Option<&str> {
    // This follows the line for a GPU when that GPU then fails to start.
    if log.contains("Using CPU backend") {
        return Some("CPU");
    }
    let started =
        log.lines().filter_map(|line| Some(line.split_once("Initializing backend: ")?.1.trim()));
    // The CPU may be started as well, to hold weights or to take what the GPU cannot do.
    started.filter(|name| !name.is_empty()).min_by_key(|name| name.eq_ignore_ascii_case("cpu"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: &str = "\
[INFO ] ggml_extend.hpp:63   -   Device 0: Some GPU, compute capability 9.0, VMM: yes
[DEBUG] ggml_extend.hpp:60   - ggml_vulkan: 0 = Other GPU (driver) | uma: 0 | fp16: 1
[DEBUG] util.cpp:716  - #0: CUDA0
[DEBUG] util.cpp:716  - #1: Vulkan0
[DEBUG] util.cpp:716  - #2: CPU
[DEBUG] ggml_extend.hpp:110  - Initializing backend: CPU
[DEBUG] ggml_extend.hpp:110  - Initializing backend: CUDA0
";

    #[test]
    fn devices_get_their_descriptions() {
        let expected = [("CUDA0", "Some GPU"), ("Vulkan0", "Other GPU (driver)"), ("CPU", "")];
        assert_eq!(logged_devices(LOG), expected.map(|(name, text)| Device::named(name, text)));
    }

    #[test]
    fn a_gpu_that_failed_to_start_did_not_compute() {
        assert_eq!(computing_device(LOG), Some("CUDA0"));
        assert_eq!(computing_device(&format!("{LOG}[DEBUG] - Using CPU backend\n")), Some("CPU"));
    }
}
