//! A file that the loader refuses.

use super::{Bundle, Remark, Rule};
use crate::audit::gate::bundle::plugin_name;
use crate::binary::{Binary, Defect, Kind};
use crate::model::{Arch, Os, Promise};

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let mut remarks = Vec::new();
    for (path, binary) in bundle.binaries {
        let faults = faults(&bundle.promise, binary);
        remarks.extend(faults.into_iter().map(|fault| Rule::Loadable.error(path, fault)));
    }
    for (path, _) in bundle.contents.tree.files() {
        if plugin_name(path).is_some() && bundle.contents.bytes(path).is_none() {
            let message =
                "has a plugin's name but is no library, so ggml skips it; ship the built one";
            remarks.push(Rule::Loadable.error(path, message));
        }
    }
    remarks
}

fn faults(promise: &Promise, binary: &Binary) -> Vec<String> {
    let Promise { os, arch, .. } = promise;
    if !binary.runs_on(*os, *arch) {
        return vec![format!(
            "is for the machine {} {}, but the bundle is for {os} {arch}; ship the right build",
            binary.os, binary.machine
        )];
    }
    let defects = binary.defects.iter().map(explain);
    defects.chain(interpreter(*arch, binary)).chain(subsystem(promise, binary)).collect()
}

fn explain(defect: &Defect) -> String {
    match defect {
        Defect::ExecutableStack => "asks for an executable stack, which SELinux and dlopen since \
                                    glibc 2.41 refuse; link with -z noexecstack"
            .to_owned(),
        Defect::Segments(fault) => format!(
            "cannot be mapped: {fault}; ship the file as it was linked, since patchelf and a \
             broken copy both do this"
        ),
        Defect::Signature(fault) => {
            format!(
                "is killed by macOS: {fault}; run `codesign --force --sign -` on it last of all"
            )
        }
        Defect::Platform(number) => {
            format!("is for Apple's platform {number}, not macOS; build with the macOS SDK")
        }
    }
}

fn interpreter(arch: Arch, binary: &Binary) -> Option<String> {
    let standard = match arch {
        Arch::X64 => "/lib64/ld-linux-x86-64.so.2",
        Arch::Arm64 => "/lib/ld-linux-aarch64.so.1",
    };
    let path = binary.interpreter.as_ref().filter(|_| binary.kind == Kind::Program)?;
    (path != standard).then(|| {
        format!(
            "is started by {path}, where hosts have {standard}; link against the system's glibc"
        )
    })
}

/// Windows compares this for programs alone. The other versions in a PE header mean nothing to it.
fn subsystem(promise: &Promise, binary: &Binary) -> Option<String> {
    let (needed, floor) = (binary.minimum_os.as_ref()?, promise.floor.windows.as_ref()?);
    (binary.os == Os::Windows && binary.kind == Kind::Program && needed > floor).then(|| {
        format!(
            "asks for subsystem version {needed}, which Windows {floor} refuses; lower /SUBSYSTEM"
        )
    })
}
