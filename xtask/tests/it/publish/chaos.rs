//! Seeded runs of random faults and kills: never an incomplete public release, never a double.
//!
//! `CHAOS_SEEDS=1000` runs more seeds. A seed fixes the sequence of faults, but not which of the
//! concurrent uploads meets each.

use std::process::Stdio;
use std::time::Duration;
use std::{env, mem};

use fastrand::Rng;
use wait_timeout::ChildExt;

use super::{REPOSITORY, Scene, TAG};
use crate::fake_github::{Fault, Operation};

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
    scene.github.state().hides_digests = random.u32(0..4) == 0;
    let mut faults_left = MOST_FAULTS;
    scene.github.state().choose_fault = Some(Box::new(move |operation| {
        let fault = random_fault(&mut random, operation)?;
        faults_left = faults_left.checked_sub(1)?;
        Some(fault)
    }));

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
