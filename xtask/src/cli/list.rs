//! `list`: a table of the legs.

use anyhow::Result;

use super::Context;
use crate::host::console;
use crate::host::table::Table;
use crate::model::Gfx;

/// Show the legs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sd-xtask list")]
pub struct Args {}

pub fn run(context: &Context, Args {}: Args) -> Result<()> {
    let mut table = Table::new(&["id", "label", "backend", "in a release", "floor", "gfx"]);
    for leg in context.config()?.legs {
        let role = match (leg.required, leg.release) {
            (true, _) => "required",
            (false, true) => "optional",
            (false, false) => "no",
        };
        let promise = leg.promise;
        let gfx = match &promise.gfx[..] {
            [first, .., last] if promise.gfx.len() > 7 => {
                format!("{} from {first} to {last}", promise.gfx.len())
            }
            few => Gfx::join(few, " "),
        };
        let floor = promise.floor.limits().first().map(|(name, limit)| format!("{name} {limit}"));
        table.row([
            leg.id,
            leg.label,
            promise.backend.to_string(),
            role.to_owned(),
            floor.unwrap_or_default(),
            gfx,
        ]);
    }
    console::result(table)
}
