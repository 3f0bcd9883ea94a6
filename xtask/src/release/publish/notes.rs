//! Keeps our part of a release's text apart from what people write there.
//!
//! Our notes stand between two comments, which the page does not show. The first comment has the
//! hash of the notes, so an edit between the two is seen. A draft also lists what we upload to it.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::host::digest;

const NOTES_START: &str = "<!-- sd-xtask notes ";
const NOTES_END: &str = "<!-- end of sd-xtask notes -->";
const UPLOADS_START: &str = "<!-- sd-xtask uploads ";
const COMMENT_END: &str = " -->";

/// Puts `notes` in the place of our earlier notes, or at the end if a person has edited those.
///
/// Earlier versions wrote no comments. `unmarked` are the texts that they may have written.
pub fn update(body: &str, notes: &str, unmarked: &[String]) -> String {
    let start = start_of(notes);
    if body.contains(&start) {
        return body.to_owned();
    }
    let block = format!("{start}\n{}\n\n{NOTES_END}", notes.trim());
    match unedited_notes(body, unmarked) {
        Some(old) => [&body[..old.start], &block, &body[old.end..]].concat(),
        None if body.is_empty() => block,
        None => format!("{body}\n\n{block}"),
    }
}

pub fn has_our_notes(body: &str) -> bool {
    body.contains(NOTES_START)
}

/// Whether `body` has no word by a person.
pub fn is_all_ours(body: &str, unmarked: &[String]) -> bool {
    let body = without_uploads(body);
    unedited_notes(&body, unmarked).is_some_and(|ours| body[ours] == *body.trim())
}

/// Whether we created the draft that has this text.
pub fn is_our_draft(body: &str, unmarked: &[String]) -> bool {
    uploads(body).is_some() || unmarked.iter().any(|text| find(body, text).is_some())
}

/// Adds files, each as its name and SHA-256, to the list of what we upload to a draft.
pub fn with_uploads<'a>(body: &str, files: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let earlier = uploads(body).unwrap_or_default().split_whitespace().map(str::to_owned);
    let new = files.map(|(name, sha256)| upload_id(name, sha256));
    let ids = Vec::from_iter(BTreeSet::from_iter(earlier.chain(new))).join(" ");
    format!("{}\n{UPLOADS_START}{ids}{COMMENT_END}", without_uploads(body))
}

pub fn without_uploads(body: &str) -> String {
    let Some(ids) = uploads(body) else { return body.to_owned() };
    let comment = format!("{UPLOADS_START}{ids}{COMMENT_END}");
    body.replace(&format!("\n{comment}"), "").replace(&comment, "")
}

pub fn lists_upload(body: &str, name: &str, sha256: &str) -> bool {
    uploads(body).is_some_and(|ids| ids.contains(&upload_id(name, sha256)))
}

fn uploads(body: &str) -> Option<&str> {
    let (_, rest) = body.split_once(UPLOADS_START)?;
    let (ids, _) = rest.split_once(COMMENT_END)?;
    ids.chars().all(|digit| digit.is_ascii_hexdigit() || digit == ' ').then_some(ids)
}

fn upload_id(name: &str, sha256: &str) -> String {
    short_hash(&format!("{name} {sha256}"))
}

fn unedited_notes(body: &str, unmarked: &[String]) -> Option<Range<usize>> {
    let Some(start) = body.rfind(NOTES_START) else {
        return unmarked.iter().find_map(|text| find(body, text));
    };
    let (block, _) = body[start..].split_once(NOTES_END)?;
    let (first_line, notes) = block.split_once('\n')?;
    let is_unedited = first_line.trim_end() == start_of(notes);
    is_unedited.then_some(start..start + block.len() + NOTES_END.len())
}

/// GitHub's editor saves a text with CRLF, which is no edit.
fn find(body: &str, text: &str) -> Option<Range<usize>> {
    let forms = [text.trim().to_owned(), text.trim().replace('\n', "\r\n")];
    let mut forms = forms.iter().filter(|form| !form.is_empty());
    forms.find_map(|form| body.find(form).map(|start| start..start + form.len()))
}

fn start_of(notes: &str) -> String {
    format!("{NOTES_START}{}{COMMENT_END}", short_hash(&notes.trim().replace('\r', "")))
}

fn short_hash(text: &str) -> String {
    digest::sha256(text.as_bytes())[..12].to_owned()
}
