//! Which optional processor instructions a file uses, and whether it tests the processor first.
//!
//! `image` says where the code is, and `walk` follows each function with the help of `decode`.
//! `taint` finds the tests in one function: the branches that depend on a query of the processor.
//! `paths` finds what those tests guard, `guards` does both for the whole file, and `reach` finds
//! the functions that run whatever a query returns. `processor` lists what each processor has.

mod decode;
mod extension;
mod function;
mod guards;
mod image;
mod paths;
mod processor;
mod reach;
mod taint;
mod walk;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

pub use self::extension::{Extension, Extensions};
use self::function::Functions;
use self::image::Image;
pub use self::processor::Processor;
use self::walk::Walker;

/// What a file may use without testing the processor.
#[derive(Clone, Copy)]
pub struct Allowed {
    pub anywhere: Extensions,
    /// In constructors, destructors and `ggml_backend_score`, and in whatever they call.
    pub on_loading: Extensions,
}

/// What a file uses beyond [`Allowed`], by the address of the function.
#[derive(Default)]
pub struct Excess {
    pub anywhere: BTreeMap<u64, Extensions>,
    pub on_loading: BTreeMap<u64, Extensions>,
    /// The x86-64 level, from 1 to 4, below which an ELF note has the loader refuse the file.
    pub level_needed: Option<u32>,
}

/// `image` is one thin 64-bit program or library.
pub fn excess(image: &[u8], allowed: Allowed) -> Result<Excess> {
    let image = Image::read(image)?;
    let mut walker = Walker::new(&image);
    let mut functions = walker.functions()?;
    let excess = excess_of(&image, &functions, allowed);
    // Most files are clean even if their tests are ignored, and looking for tests is the slow part.
    if excess.anywhere.is_empty() && excess.on_loading.is_empty() {
        return Ok(excess);
    }
    guards::exclude_guarded(&image, &mut walker, &mut functions)?;
    Ok(excess_of(&image, &functions, allowed))
}

fn excess_of(image: &Image<'_>, functions: &Functions, allowed: Allowed) -> Excess {
    let beyond = |allowed: Extensions, reached: fn(&Image<'_>, &Functions) -> BTreeSet<u64>| {
        let uses = functions.iter().map(|(&start, code)| (start, code.extensions.without(allowed)));
        let mut uses = BTreeMap::from_iter(uses.filter(|(_, used)| !used.is_empty()));
        if !uses.is_empty() {
            let reached = reached(image, functions);
            uses.retain(|start, _| reached.contains(start));
        }
        uses
    };
    Excess {
        anywhere: beyond(allowed.anywhere, reach::without_a_test),
        on_loading: beyond(allowed.on_loading, reach::on_loading),
        level_needed: image.level_needed,
    }
}
