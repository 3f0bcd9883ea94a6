//! Has `sd-cli` upscale a small picture, on the device that it chooses or on the CPU.

use std::time::Duration;

use anyhow::Result;

use super::environment::without_gpus;
use super::installed::Member;
use super::model;
use super::picture::Picture;
use super::session::{Session, Verdict};
use crate::host::files;

/// Small enough for a software Vulkan driver.
const SIDE: u32 = 64;
/// A Vulkan driver compiles every shader first.
const COMPUTE_LIMIT: Duration = Duration::from_secs(600);
/// On a scale of 0 to 255. Below this, two pictures would agree whatever had been computed.
const LEAST_CONTRAST: f64 = 4.0;

const MODEL: &str = "upscaler.safetensors";
const INPUT: &str = "input.png";
const OUTPUT: &str = "output.png";

pub struct Upscaled {
    pub log: String,
    pub picture: Picture,
}

/// Unless `on_cpu` is set no device is named, so the program chooses as it would for a user.
pub fn upscale(session: &Session, program: &Member, on_cpu: bool) -> Result<Verdict<Upscaled>> {
    files::write(&session.folder().join(MODEL), model::upscaler())?;
    Picture::test_card(SIDE).write(&session.folder().join(INPUT))?;
    let output = session.folder().join(OUTPUT);
    files::remove(&output)?;
    let arguments = ["-M", "upscale", "--upscale-model", MODEL, "-i", INPUT, "-o", OUTPUT, "-v"];
    let mut command = session.command(&program.path, &arguments);
    if on_cpu && session.has_flag(program, "--backend")? {
        command.args(["--backend", "cpu"]);
    } else if on_cpu {
        command.envs(without_gpus());
    }
    Ok(session.finish(command, COMPUTE_LIMIT)?.and_then(|outcome| {
        let words = session.last_words(&outcome);
        match Picture::read(&output) {
            _ if !outcome.succeeded() => Err(format!("failed{words}")),
            Err(error) => Err(format!("wrote no readable picture ({error}){words}")),
            // When the upscaler fails, sd-cli saves its input and exits with 0.
            Ok(picture) if picture.side != SIDE * model::SCALE => {
                Err(format!("left the picture as it was{words}"))
            }
            Ok(picture) if picture.contrast() < LEAST_CONTRAST => {
                Err("made a blank picture".to_owned())
            }
            Ok(picture) => Ok(Upscaled { log: outcome.stdout + &outcome.stderr, picture }),
        }
    }))
}
