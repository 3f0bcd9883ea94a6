//! A project that releases its own tags, set up by `init`.

use jiff::Timestamp;

use crate::fake_github::{FakeGitHub, Release};
use crate::harness::fixture::{PATH, host_leg};
use crate::harness::repository::Repository;
use crate::harness::{Project, Run, copy_folder, repository};

struct Author {
    project: Project,
    repository: Repository,
    github: FakeGitHub,
}

impl Author {
    fn new() -> Self {
        let project = Project::empty();
        let own = Repository::init(&project.path("github/me/dot"));
        copy_folder(&repository().join("xtask/tests/fixture"), &own.folder);
        own.commit_all();
        own.git(&["tag", "v1.0"]);
        project
            .run(&["init", "--project", "dot", "--repo", "me/dot", "--legs", &host_leg()])
            .exits(0);
        project.edit("targets.toml", "programs = []", "programs = ['sd-cli']");
        project.lift_floors();
        project.edit(
            "targets.toml",
            "plain_tag",
            "defines = { SD_BUILD_SHARED_GGML_LIB = 'ON', SD_BUILD_EXAMPLES = 'ON' }\nplain_tag",
        );
        let github = FakeGitHub::start();
        github.state().allows_additions = true;
        Self { project, repository: own, github }
    }

    #[track_caller]
    fn run(&self, line: &str) -> Run {
        let mut command = self.project.command(&Vec::from_iter(line.split(' ')));
        command.env("GITHUB_SERVER_URL", self.project.path("github")).env("PATH", &*PATH);
        Run::of(self.github.connect(&mut command))
    }

    /// The workflow's commands, up to the upload of the leg.
    fn build(&self, source_flags: &str) {
        let wanted = self
            .run(&format!("source --out source --repo me/dot --allow-skip --json{source_flags}"));
        assert_eq!(wanted.exits(0).json()["wanted"], true);
        for line in ["preflight --try token", "build-leg LEG", "upload LEG dist"] {
            self.run(&format!("{} --plan source/sd-plan.json", line.replace("LEG", &host_leg())))
                .exits(0);
        }
    }

    fn publish(&self, tag: &str) -> Release {
        for bundle in
            xtask::host::files::matching(&self.project.path("dist"), "*.{gz,zip}").unwrap()
        {
            std::fs::remove_file(self.project.path("dist").join(bundle)).unwrap();
        }
        self.run("assemble dist --previous-release --plan source/sd-plan.json").exits(0);
        self.run("publish dist").exits(0);
        self.run(&format!("verify --tag {tag}")).exits(0);
        let releases = self.github.state().releases.clone();
        let [release] =
            Vec::from_iter(releases.into_iter().filter(|it| it.tag == tag)).try_into().unwrap();
        release
    }

    fn release_by_hand(&self, tag: &str) {
        let files: [(&str, &[u8]); 2] = [("theirs.zip", b"by hand"), ("SHA256SUMS", b"theirs")];
        self.github.add_release("me/dot", tag, Timestamp::now(), &files);
        let mut state = self.github.state();
        let release = state.releases.last_mut().unwrap();
        (release.body, release.is_prerelease) = ("My changelog".to_owned(), true);
    }
}

#[test]
fn our_assets_join_the_maintainers_release_whenever_that_is_made() {
    for is_made_first in [true, false] {
        let author = Author::new();
        if is_made_first {
            author.release_by_hand("v1.0");
        }
        author.build(" --ref refs/tags/v1.0 --tag v1.0");
        if !is_made_first {
            author.release_by_hand("v1.0");
        }
        let release = author.publish("v1.0");
        assert!(release.is_prerelease && release.body.starts_with("My changelog\n"));
        assert_eq!(release.content("theirs.zip"), b"by hand");
        let names = Vec::from_iter(release.assets.iter().map(|asset| &*asset.name));
        assert!(names.len() == 7 && names.contains(&"dot-prebuilt-manifest.json"), "{names:?}");
        assert!(author.project.path("source/dot-v1.0-source.tar.gz").is_file());
        author
            .run("source --out source --repo me/dot --allow-skip")
            .exits(0)
            .says("released already");
    }
}

#[test]
fn a_tag_is_a_full_release_and_a_later_commit_is_not() {
    let author = Author::new();
    author.repository.git(&["tag", "v0.9"]);
    author.build(" --tag v0.9");
    assert!(!author.publish("v0.9").is_prerelease);
    author.build("");
    let release = author.publish("v1.0");
    assert!(!release.is_prerelease && !release.is_passed_over);

    let commit = author.repository.commit("README.md", "later");
    author.build("");
    let release = author.publish(&format!("v1.0-u{}", &commit[..7]));
    assert!(release.is_prerelease && release.is_passed_over);
    author.run(&format!("diff latest {}", release.tag)).exits(0).says(&format!("to {commit}"));
}

#[test]
fn a_release_that_cannot_take_our_assets_fails_the_run() {
    let author = Author::new();
    author.release_by_hand("v1.0");
    author.github.state().has_immutable_releases = true;
    author.run("source --repo me/dot --allow-skip").exits(1).says("immutable");

    author.github.state().has_immutable_releases = false;
    let asset = author.run("plan --json --tag v1.0").json()["legs"][0]["asset"].take();
    author.github.state().releases[0].assets[0].name = asset.as_str().unwrap().to_owned();
    author.run("source --repo me/dot --allow-skip").exits(1).says("would compete with ours");

    author.github.state().releases[0].published_at = None;
    author.run("source --repo me/dot --allow-skip").exits(0);
    author.run("preflight --plan dist/sd-plan.json").exits(1).says("publish that draft");
    assert_eq!(author.github.state().releases.len(), 1);
}

#[test]
fn a_project_without_a_tag_can_rehearse() {
    let author = Author::new();
    author.repository.git(&["tag", "--delete", "v1.0"]);
    author.run("source").exits(2).says("descends from no");
    author.run("source --rehearse").exits(0);
}
