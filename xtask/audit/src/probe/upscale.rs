//! Has `sd-cli` upscale a small picture, on the device that it chooses or on the CPU.

use std::process::Command;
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

pub struct Upscaler<'a> {
    session: &'a Session,
    program: &'a Member,
}

pub struct Upscaled {
    pub log: String,
    pub picture: Picture,
}

impl<'a> Upscaler<'a> {
    pub fn new(session: &'a Session, program: &'a Member) -> Result<Self> {
        files::write(&session.folder().join(MODEL), model::upscaler())?;
        Picture::test_card(SIDE).write(&session.folder().join(INPUT))?;
        Ok(Self { session, program })
    }

    /// No device is named, so the program chooses as it would for a user.
    pub fn on_default_device(&self) -> Result<Verdict<Upscaled>> {
        self.run(self.command())
    }

    pub fn on_cpu(&self) -> Result<Verdict<Upscaled>> {
        let mut command = self.command();
        if self.session.has_flag(self.program, "--backend")? {
            command.args(["--backend", "cpu"]);
        } else {
            command.envs(without_gpus());
        }
        self.run(command)
    }

    fn command(&self) -> Command {
        let arguments =
            ["-M", "upscale", "--upscale-model", MODEL, "-i", INPUT, "-o", OUTPUT, "-v"];
        self.session.command(&self.program.path, &arguments)
    }

    fn run(&self, command: Command) -> Result<Verdict<Upscaled>> {
        let output = self.session.folder().join(OUTPUT);
        files::remove(&output)?;
        Ok(self.session.finish(command, COMPUTE_LIMIT)?.and_then(|outcome| {
            let words = self.session.last_words(&outcome);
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
}
