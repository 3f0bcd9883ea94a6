//! The part of a plan that depends on the machine. `plan` prints placeholders in its place.

use anyhow::Result;

use super::script;

use crate::backend::{GpuCompiler, SdkKind, SdkPaths};
use crate::config::Presets;
use crate::model::{Download, Invocation, Leg, Os, Product};

/// In the leg's folder. ccache logs each call there as "# <source>" and then its counters.
pub const CCACHE_LOG: &str = "ccache.log";

/// In the leg's folder. CMake reads this before the source of a library product.
pub const LIBRARY_RULES: &str = "library.cmake";

/// All paths have forward slashes.
pub struct MachineFacts<'a> {
    pub work: String,
    pub cache: String,
    pub ninja: String,
    pub ccache: Option<String>,
    /// Tells apart the objects of compilers that share a name.
    pub compiler_id: String,
    pub sdk: Option<SdkPlace>,
    /// The source's date, in seconds since 1970.
    pub source_date: String,
    /// The leg's downloads that this source has an option for.
    pub downloads: Vec<&'a Download>,
    pub compilers: Compilers,
    /// The URL of the folder through which shards hand on their objects.
    pub objects: Option<String>,
    pub is_shard: bool,
}

pub struct SdkPlace {
    pub root: String,
    /// Set where the SDK's compiler is not in the vendor's usual place.
    pub compiler_folder: Option<String>,
}

pub enum Compilers {
    /// The compilers that the leg names, or else CMake's default.
    OfLeg,
    /// The user chose the compilers with `CC` and `CXX`.
    FromEnvironment,
    Mingw {
        cc: String,
        cxx: String,
    },
}

impl<'a> MachineFacts<'a> {
    pub fn placeholder(leg: &'a Leg) -> Self {
        Self {
            work: script::WORK.to_owned(),
            cache: script::CACHE.to_owned(),
            ninja: script::NINJA.to_owned(),
            ccache: Some(script::CCACHE.to_owned()),
            compiler_id: script::COMPILER_ID.to_owned(),
            sdk: leg
                .has_sdk()
                .then(|| SdkPlace { root: script::SDK.to_owned(), compiler_folder: None }),
            source_date: script::DATE.to_owned(),
            downloads: leg.downloads.iter().filter(|download| download.is_wanted_by(leg)).collect(),
            compilers: Compilers::OfLeg,
            objects: None,
            is_shard: false,
        }
    }

    /// Everything that CMake is given. `build-leg` runs this, and `plan` prints it.
    pub fn complete(
        &self,
        planned: &Invocation,
        presets: &Presets,
        leg: &Leg,
    ) -> Result<Invocation> {
        let mut invocation = self.with_sdk(planned, presets, leg)?;
        self.add_paths(&mut invocation, leg)?;
        Ok(invocation)
    }

    /// The planned invocation, with the flags of the SDK and of a cross-compiler.
    pub fn with_sdk(
        &self,
        planned: &Invocation,
        presets: &Presets,
        leg: &Leg,
    ) -> Result<Invocation> {
        let mut invocation = planned.clone();
        let mingw = matches!(self.compilers, Compilers::Mingw { .. });
        if mingw {
            presets.lay_over(&mut invocation.cache, "mingw")?;
        }
        if let Some((kind, sdk)) = SdkKind::of(leg.promise.backend).zip(self.sdk.as_ref()) {
            let paths = SdkPaths {
                root: &sdk.root,
                compiler_folder: sdk.compiler_folder.as_deref(),
                mingw,
                version: leg.sdk_version(),
            };
            (kind.configure)(&mut invocation, &leg.promise, &paths);
        }
        // The leg's own defines have the last word.
        invocation.cache.extend(leg.defines.clone());
        Ok(invocation)
    }

    fn add_paths(&self, invocation: &mut Invocation, leg: &Leg) -> Result<()> {
        let folder = format!("{}/legs/{}", self.work, leg.id);
        invocation.define("CMAKE_MAKE_PROGRAM", &self.ninja);
        invocation.export("SOURCE_DATE_EPOCH", &self.source_date);
        for Download { option, define, .. } in &self.downloads {
            invocation.define(option, "ON");
            invocation.define(define, format!("{folder}/headers/{define}"));
        }
        if leg.promise.product == Product::Library {
            invocation
                .define("CMAKE_PROJECT_TOP_LEVEL_INCLUDES", format!("{folder}/{LIBRARY_RULES}"));
        }
        match &self.compilers {
            Compilers::OfLeg => {}
            Compilers::FromEnvironment => {
                invocation.cache.remove("CMAKE_C_COMPILER");
                invocation.cache.remove("CMAKE_CXX_COMPILER");
            }
            Compilers::Mingw { cc, cxx } => {
                invocation.define("CMAKE_C_COMPILER", cc);
                invocation.define("CMAKE_CXX_COMPILER", cxx);
            }
        }
        add_to_initial_flags(invocation);
        // This makes `__FILE__` read `../src/...` wherever the build runs, and ccache leaves the
        // path out of its hash. MSVC has no such flag, and behind nvcc ccache would hash it.
        if leg.promise.os != Os::Windows || matches!(self.compilers, Compilers::Mingw { .. }) {
            let flag = format!("-ffile-prefix-map={folder}=..");
            for name in ["CFLAGS", "CXXFLAGS", "HIPFLAGS", "OBJCFLAGS", "OBJCXXFLAGS"] {
                invocation.export(name, shlex::try_quote(&flag)?);
            }
        }
        if let Some(ccache) = &self.ccache {
            self.use_ccache(invocation, leg, ccache, &folder);
        }
        Ok(())
    }

    fn use_ccache(&self, invocation: &mut Invocation, leg: &Leg, program: &str, folder: &str) {
        let targets = GpuCompiler::of(leg.promise.backend);
        let kernel_language = targets.and_then(|targets| (targets.language)(leg.promise.os));
        for language in ["C", "CXX", "OBJC", "OBJCXX"].into_iter().chain(kernel_language) {
            invocation.define(&format!("CMAKE_{language}_COMPILER_LAUNCHER"), program);
        }
        let cache = format!("{}/ccache/{}", self.cache, leg.id);
        // With this, ccache reads neither the system's settings nor those of a folder above.
        invocation.export("CCACHE_CONFIGPATH", format!("{cache}/ccache.conf"));
        invocation.export("CCACHE_DIR", cache);
        invocation.export("CCACHE_NAMESPACE", &self.compiler_id);
        // ccache 4.7 at once evicts an object of more than a sixteenth of this, and the tokenizers'
        // tables take 22 MB. A release job keeps only the objects of its own build.
        invocation.export("CCACHE_MAXSIZE", "1200M");
        // Paths below this are hashed as relative ones, so a checkout can move.
        invocation.export("CCACHE_BASEDIR", &self.work);
        invocation.export("CCACHE_NOHASHDIR", "1");
        // A reinstalled SDK has new file times and the same bytes.
        invocation.export("CCACHE_COMPILERCHECK", "content");
        // An archive's times can lie in the future. The time of the last change cannot, and by that
        // ccache refuses to store an object whose header changed while it was being compiled.
        invocation.export("CCACHE_SLOPPINESS", "include_file_mtime");
        // A miss would otherwise run the preprocessor once more for every GPU target.
        invocation.export("CCACHE_DEPEND", "1");
        invocation.export("CCACHE_STATSLOG", format!("{folder}/{CCACHE_LOG}"));
        if let Some(objects) = &self.objects {
            invocation.export("CCACHE_REMOTE_STORAGE", objects);
        }
        if self.is_shard {
            // A shard must also hand on the objects that its own cache had already.
            invocation.export("CCACHE_RESHARE", "1");
        }
    }
}

/// A plain `CMAKE_CXX_FLAGS` would replace CMake's defaults, the preset's `_INIT` and `CXXFLAGS`,
/// and with them the flags that make a build reproducible. As part of `_INIT` it adds to them.
fn add_to_initial_flags(invocation: &mut Invocation) {
    let languages = ["C", "CXX", "CUDA", "HIP", "OBJC", "OBJCXX"];
    for kind in languages.into_iter().chain(["EXE_LINKER", "SHARED_LINKER", "MODULE_LINKER"]) {
        let plain = format!("CMAKE_{kind}_FLAGS");
        let initial = format!("{plain}_INIT");
        if (languages.contains(&kind) || invocation.cache.contains_key(&initial))
            && let Some(flags) = invocation.cache.remove(&plain)
        {
            let all = invocation.cache.entry(initial).or_default();
            *all = format!("{all} {flags}").trim().to_owned();
        }
    }
}
