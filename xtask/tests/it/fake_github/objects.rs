//! The fields that GitHub's description requires of each object, and that the tool never reads.

use serde_json::{Value, json};

pub const TIME: &str = "2026-01-01T00:00:00Z";
const ADDRESS: &str = "http://127.0.0.1:9/unused";

/// `fields`, with an address for `url` and for each `<name>_url`.
fn with_addresses(names: &str, fields: Value) -> Value {
    let keys = names.split_whitespace().map(|name| format!("{name}_url"));
    let mut object: Value = keys.chain(["url".to_owned()]).map(|key| (key, ADDRESS)).collect();
    object["node_id"] = "node".into();
    merged(object, fields)
}

fn each(keys: &str, value: Value) -> Value {
    keys.split_whitespace().map(|key| (key, value.clone())).collect()
}

fn merged(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}

fn all(parts: impl IntoIterator<Item = Value>) -> Value {
    parts.into_iter().reduce(merged).unwrap()
}

fn user() -> Value {
    with_addresses(
        "avatar events followers following gists html organizations received_events repos starred \
         subscriptions",
        json!({ "id": 1, "login": "someone", "type": "User", "site_admin": false, "gravatar_id": null }),
    )
}

pub fn repository(full_name: &str) -> Value {
    let name = full_name.rsplit('/').next();
    all([
        with_addresses(
            "archive assignees blobs branches clone collaborators comments commits compare contents \
             contributors deployments downloads events forks git git_commits git_refs git_tags hooks \
             html issue_comment issue_events issues keys labels languages merges milestones \
             notifications pulls releases ssh stargazers statuses subscribers subscription svn tags \
             teams trees",
            json!({ "id": 1, "name": name, "full_name": full_name, "owner": user(), "default_branch": "trunk" }),
        ),
        each("description homepage language license mirror_url", Value::Null),
        each("archived disabled fork private", false.into()),
        each(
            "has_discussions has_downloads has_issues has_pages has_projects has_wiki",
            false.into(),
        ),
        each("forks forks_count network_count open_issues open_issues_count size", 0.into()),
        each("stargazers_count subscribers_count watchers watchers_count", 0.into()),
        each("created_at pushed_at updated_at", TIME.into()),
    ])
}

pub fn release(fields: Value) -> Value {
    all([with_addresses("assets tarball zipball", json!({ "author": user() })), fields])
}

pub fn asset(fields: Value) -> Value {
    let rest = json!({ "content_type": "application/octet-stream", "download_count": 0, "uploader": user() });
    all([with_addresses("", rest), fields])
}

pub fn tag(name: &str) -> Value {
    let object = json!({ "type": "commit", "sha": "0".repeat(40), "url": ADDRESS });
    with_addresses("", json!({ "ref": format!("refs/tags/{name}"), "object": object }))
}

pub fn commit(sha: &str) -> Value {
    let tree = json!({ "sha": sha, "url": ADDRESS });
    let people = each("author committer", Value::Null);
    let commit = json!({ "message": "", "comment_count": 0, "tree": tree, "url": ADDRESS });
    let fields = json!({ "sha": sha, "commit": merged(commit, people.clone()), "parents": [] });
    all([with_addresses("comments html", fields), people])
}

pub fn pull_request(full_name: &str, fields: Value) -> Value {
    let links = "comments commits html issue review_comment review_comments self statuses";
    let branch = json!({
        "label": "", "ref": "", "sha": "0".repeat(40), "repo": repository(full_name), "user": user(),
    });
    all([
        with_addresses(
            "comments commits diff html issue patch review_comment review_comments statuses",
            json!({ "user": user(), "labels": [], "author_association": "NONE", "mergeable_state": "" }),
        ),
        json!({ "_links": each(links, json!({ "href": ADDRESS })) }),
        each("base head", branch),
        each("assignee auto_merge body closed_at merge_commit_sha", Value::Null),
        each("mergeable merged_at merged_by milestone", Value::Null),
        each("id additions changed_files comments commits deletions review_comments", 1.into()),
        each("locked maintainer_can_modify", false.into()),
        each("created_at updated_at", TIME.into()),
        fields,
    ])
}

pub fn artifact(id: u64, name: &str) -> Value {
    let fields = json!({ "id": id, "name": name, "size_in_bytes": 1024, "expired": false });
    all([
        with_addresses("archive_download", fields),
        each("created_at expires_at updated_at", TIME.into()),
    ])
}

pub fn error(fields: Value) -> Value {
    merged(json!({ "documentation_url": ADDRESS }), fields)
}
