//! Seeded runs of random faults and kills: never an incomplete public release, never a double,
//! and nothing lost of what a person does meanwhile.
//!
//! `CHAOS_SEEDS=1000` runs more seeds. A seed fixes the sequence of faults, but not which of the
//! concurrent uploads meets each.

use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, mem};

use fastrand::Rng;
use wait_timeout::ChildExt;
use xtask::formats::{CHECKSUMS_FILE, MANIFEST_FILE};

use super::additions::assert_whole;
use super::{LABELS, NOTES, REPOSITORY, Scene, TAG, asset_name};
use crate::fake_github::{Asset, Fault, Operation, State};

const DEFAULT_SEEDS: u64 = 40;
/// Per seed. After them the server is sound, so that a run must succeed in the end.
const MOST_FAULTS: u32 = 25;

#[test]
fn no_sequence_of_faults_and_kills_breaks_a_release() {
    let seeds = env::var("CHAOS_SEEDS").map_or(DEFAULT_SEEDS, |seeds| seeds.parse().unwrap());
    let kills: usize = (0..seeds).map(publish_through_chaos).sum();
    assert!(kills > 0);
}

/// Returns the number of kills.
fn publish_through_chaos(seed: u64) -> usize {
    println!("seed {seed}");
    let (scene, mut random) = (Scene::new(), Rng::with_seed(seed));
    for number in 0..random.u32(0..5) {
        scene.github.add_draft(REPOSITORY, &format!("not-{TAG}-{number}"), &[]);
    }
    inject_faults(&scene, random);

    let mut kills = 0;
    // Every run that does not succeed uses up a fault.
    for _ in 0..=MOST_FAULTS {
        let code = run_until_killed(&scene);
        let releases = scene.releases();
        assert!(releases.len() <= 1, "the release was doubled");
        // Any later change to a public release counts as an offence, so it was born like this.
        assert!(releases.iter().all(|it| it.published_at.is_none() || scene.is_whole(it)));
        match code {
            Some(0) => break,
            Some(code) => assert_eq!(code, 1),
            None => kills += 1,
        }
    }
    scene.assert_published();
    kills
}

/// What a person has done, each with the id of its release.
#[derive(Default)]
struct Work {
    files: Vec<(u64, Asset)>,
    texts: Vec<(u64, String)>,
}

impl Work {
    fn add_to(&mut self, state: &mut State, random: &mut Rng) {
        let Some(id) = random.choice(&state.releases).map(|release| release.id) else { return };
        let mark = format!("<{}>", self.files.len() + self.texts.len());
        let release = state.release(id);
        match random.u32(0..6) {
            0 => release.title += &mark,
            1 => release.body.insert_str(0, &format!("{mark}\n")),
            2 => release.body += &format!("\n{mark}"),
            3 if release.body.contains("suits") => {
                release.body = release.body.replacen("suits", &format!("suits{mark}"), 1);
            }
            4 if release.published_at.is_none() && random.u32(0..4) == 0 => {
                let name = asset_name(LABELS[0]);
                if release.assets.iter().all(|asset| asset.name != name) {
                    self.files.push((id, state.attach(id, &name, mark.as_bytes())));
                }
                return;
            }
            _ => {
                let name = format!("{}.asc", self.files.len());
                return self.files.push((id, state.attach(id, &name, mark.as_bytes())));
            }
        }
        self.texts.push((id, mark));
    }

    fn assert_intact(&self, state: &mut State) {
        for (id, file) in &self.files {
            assert!(state.release(*id).assets.contains(file), "{} is lost", file.name);
        }
        for (id, text) in &self.texts {
            let release = state.release(*id);
            assert!(release.title.contains(text) || release.body.contains(text), "{text} is lost");
        }
    }
}

#[test]
fn what_a_person_does_to_a_draft_or_a_release_survives_and_the_release_stays_whole() {
    let seeds = env::var("CHAOS_SEEDS").map_or(DEFAULT_SEEDS, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let scene = if seed % 2 == 0 { Scene::new() } else { Scene::with_lost_leg() };
        if random.u32(0..4) == 0 {
            scene.github.add_draft(REPOSITORY, TAG, &[]);
        }
        let work = Arc::new(Mutex::new(Work::default()));
        let work_meanwhile = Arc::clone(&work);
        let mut person = random.fork();
        // GitHub has no conditional edit, so the person does not act between our read and write.
        scene.github.state().observer = Some(Box::new(move |state| {
            if state.requests.last().unwrap().operation == Operation::Upload && person.bool() {
                work_meanwhile.lock().unwrap().add_to(state, &mut person);
            }
        }));
        inject_faults(&scene, random.fork());
        let has_succeeded = (0..=2 * MOST_FAULTS).any(|_| {
            let code = run_until_killed(&scene);
            let mut state = scene.github.state();
            let mut work = work.lock().unwrap();
            work.assert_intact(&mut state);
            assert_whole(&state);
            work.add_to(&mut state, &mut random);
            code == Some(0)
        });
        assert!(has_succeeded);
        let public = scene.releases().into_iter().find(|release| release.published_at.is_some());
        let public = public.unwrap();
        let names = LABELS.map(asset_name);
        for name in names.iter().map(String::as_str).chain([MANIFEST_FILE, CHECKSUMS_FILE]) {
            assert_eq!(public.content(name), scene.content(name), "{name}");
        }
        assert!(public.assets.iter().all(|asset| !asset.name.contains("pending")));
        assert!(public.body.contains(&NOTES[..20]), "{}", public.body);
    }
}

fn inject_faults(scene: &Scene, mut random: Rng) {
    scene.github.state().hides_digests = random.u32(0..4) == 0;
    let mut faults_left = MOST_FAULTS;
    scene.github.state().choose_fault = Some(Box::new(move |operation| {
        let fault = random_fault(&mut random, operation)?;
        faults_left = faults_left.checked_sub(1)?;
        Some(fault)
    }));
}

fn random_fault(random: &mut Rng, operation: Operation) -> Option<Fault> {
    let mut faults = vec![
        Fault::Status(500, "Server Error"),
        Fault::RetryAfter(403, 0),
        Fault::RetryAfter(429, 0),
        Fault::BadGateway,
        Fault::Disconnected,
        Fault::LostReply,
        Fault::CutReply,
        Fault::KillDuring,
        Fault::KillAfter,
    ];
    let percent = match operation {
        Operation::Upload => {
            faults.extend([Fault::Starter, Fault::Truncated, Fault::Corrupted]);
            45
        }
        Operation::CreateRelease | Operation::UpdateRelease | Operation::DeleteAsset => 45,
        Operation::RenameAsset => 30,
        _ => 6,
    };
    (random.u32(0..100) < percent).then(|| random.choice(faults))?
}

/// Runs `publish` and kills it when a fault asks for that. Returns its exit code otherwise.
pub fn run_until_killed(scene: &Scene) -> Option<i32> {
    let mut child = scene.command().stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    loop {
        if mem::take(&mut scene.github.state().wants_kill) {
            child.kill().and_then(|()| child.wait()).unwrap();
            return None;
        }
        if let Some(status) = child.wait_timeout(Duration::from_millis(2)).unwrap() {
            return Some(status.code().expect("it crashed"));
        }
    }
}
