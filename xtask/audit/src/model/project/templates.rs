//! Fills in a project's templates, and recognises the tags and names that they give.

use regex_lite::{Regex, escape};

use super::Project;
use crate::model::{ASSET_ENDINGS, Tag, Version};

/// Each part of a release tag, the text that it matches, and its value in a made-up tag.
const TAG_PARTS: [(&str, &str, &str); 3] = [
    ("number", r"\d+", "0"),
    ("hash", "[0-9a-fA-F]+", "0000000"),
    ("version", r"\d+(?:\.\d+)*", "0.0.0"),
];

pub const PLACEHOLDERS: [&str; 7] =
    ["tag", "number", "hash", "version", "commit", "is_dev", "label"];

impl Project {
    /// Fills in `{tag}` and its parts. In a tag of another form, `{number}` is 0, and the other
    /// parts are the whole tag.
    pub fn fill(&self, template: &str, tag: &Tag) -> String {
        let parts = self.release_pattern("(?:-|$)").captures(tag.as_str());
        TAG_PARTS.iter().fold(template.replace("{tag}", tag.as_str()), |text, (name, ..)| {
            let fallback = if *name == "number" { "0" } else { tag.as_str() };
            let found = parts.as_ref().and_then(|parts| parts.name(name));
            text.replace(&format!("{{{name}}}"), found.map_or(fallback, |part| part.as_str()))
        })
    }

    /// Like [`Self::fill`], and also fills in `{commit}`, as a short hash, and `{is_dev}`.
    pub fn fill_with_commit(&self, template: &str, tag: &Tag, commit: &str) -> String {
        let is_hash = commit.chars().all(|digit| digit.is_ascii_hexdigit());
        let short = if is_hash { &commit[..commit.len().min(7)] } else { commit };
        let is_dev = if self.release_pattern("$").is_match(tag.as_str()) { "OFF" } else { "ON" };
        self.fill(template, tag).replace("{commit}", short).replace("{is_dev}", is_dev)
    }

    /// Stands in where no source has been fetched, and has the form of a real tag.
    pub fn placeholder_tag(&self) -> Tag {
        let release = TAG_PARTS.iter().fold(self.release_tag.clone(), |text, (name, _, value)| {
            text.replace(&format!("{{{name}}}"), value)
        });
        let suffix = if self.plain_tag { "" } else { "-u0000000" };
        format!("{release}{suffix}").parse().unwrap_or_else(|_| Tag::placeholder())
    }

    /// What all of upstream's release tags start with.
    pub fn release_prefix(&self) -> &str {
        self.release_tag.split('{').next().unwrap_or_default()
    }

    /// The highest-numbered release among `tags`. It need not be the newest.
    pub fn highest_release<'a>(&self, tags: impl IntoIterator<Item = &'a str>) -> Option<Tag> {
        let pattern = self.release_pattern("$");
        tags.into_iter()
            .filter_map(|tag| Some((number_in(&pattern, tag)?, tag)))
            .max()?
            .1
            .parse()
            .ok()
    }

    /// The number of the upstream release from which a tag of ours was derived.
    pub fn release_number(&self, tag: &str) -> Option<Version> {
        number_in(&self.release_pattern("(?:-|$)"), tag)
    }

    /// Whether `template` gives `name` for some tag, with any extension or none.
    pub fn gives(template: &str, name: &str) -> bool {
        let pattern = expand(template, |_| ".+".to_owned());
        let endings = ASSET_ENDINGS.map(escape).join("|");
        Regex::new(&format!("(?i)^{pattern}(?:{endings})?$"))
            .is_ok_and(|pattern| pattern.is_match(name))
    }

    fn release_pattern(&self, end: &str) -> Regex {
        let mut unused = TAG_PARTS.to_vec();
        // A group's name may occur only once.
        let pattern = expand(&self.release_tag, |name| {
            match unused.iter().position(|(known, ..)| *known == name) {
                Some(index) => format!("(?<{name}>{})", unused.remove(index).1),
                None => ".+".to_owned(),
            }
        });
        Regex::new(&format!("^{pattern}{end}")).expect("all outside text is escaped")
    }
}

fn number_in(pattern: &Regex, tag: &str) -> Option<Version> {
    let parts = pattern.captures(tag)?;
    parts.name("number").or_else(|| parts.name("version"))?.as_str().parse().ok()
}

pub fn placeholders_in(template: &str) -> impl Iterator<Item = &str> {
    template.split(['{', '}']).skip(1).step_by(2)
}

/// A regular expression for `template`, with `part` giving the one for each placeholder.
fn expand(template: &str, mut part: impl FnMut(&str) -> String) -> String {
    let pieces = template.split(['{', '}']).enumerate();
    pieces.map(|(index, piece)| if index % 2 == 0 { escape(piece) } else { part(piece) }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_tags(release_tag: &str) -> Project {
        Project { release_tag: release_tag.to_owned(), ..Project::default() }
    }

    #[test]
    fn releases_are_ordered_as_numbers() {
        let highest = |form, tags: &[&'static str]| {
            with_tags(form).highest_release(tags.iter().copied()).map(String::from)
        };
        assert_eq!(highest("b{number}", &["b99", "b100", "b200-mix", "v3"]).unwrap(), "b100");
        assert_eq!(highest("v{version}", &["v1.9.0", "v1.10.0", "v2.0-rc1"]).unwrap(), "v1.10.0");
        assert_eq!(highest("master-{number}-{hash}", &["master-9-xyz", "master-abc1234"]), None);
    }

    #[test]
    fn a_template_takes_the_parts_of_a_tag() {
        let fill = |tag: &str| {
            with_tags("master-{number}-{hash}").fill("{number} {hash}", &tag.parse().unwrap())
        };
        assert_eq!(fill("master-957-90e86d1-u1234567"), "957 90e86d1");
        assert_eq!(fill("trial"), "0 trial");
    }
}
