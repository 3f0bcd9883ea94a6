//! Reads what a newer version stored, by leaving out the keys and values that this one does not know.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::model::{Promise, is_plain};

const MOST_UNKNOWN: usize = 200;

pub enum Unreadable {
    /// It cannot do without a name that this version does not know, such as its backend's.
    Newer(String),
    Damaged(String),
}

impl Unreadable {
    fn into_error<E: Error>(self) -> E {
        match self {
            Self::Newer(cause) => E::custom(format!("a newer version wrote this ({cause})")),
            Self::Damaged(cause) => E::custom(format!("a value is damaged ({cause})")),
        }
    }
}

pub fn promise<'de, D: Deserializer<'de>>(input: D) -> Result<Promise, D::Error> {
    read_promise(Value::deserialize(input)?).map_err(Unreadable::into_error)
}

/// A promise that only a newer version can use counts as none.
pub fn optional_promise<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Promise>, D::Error> {
    match Option::deserialize(input)?.map(read_promise).transpose() {
        Err(Unreadable::Newer(_)) => Ok(None),
        promise => promise.map_err(Unreadable::into_error),
    }
}

pub fn list<'de, D: Deserializer<'de>, T: DeserializeOwned>(input: D) -> Result<Vec<T>, D::Error> {
    read(Value::deserialize(input)?).map(|(items, _)| items).map_err(Unreadable::into_error)
}

pub fn read_promise(value: Value) -> Result<Promise, Unreadable> {
    let (promise, not_understood) = read(value)?;
    Ok(Promise { not_understood, ..promise })
}

/// Removes each unknown name, and whatever is incomplete without it. Also returns their paths.
fn read<T: DeserializeOwned>(mut value: Value) -> Result<(T, Vec<String>), Unreadable> {
    let mut removed: Vec<String> = Vec::new();
    let mut last_unknown = String::new();
    loop {
        let error = match serde_path_to_error::deserialize(&value) {
            Ok(read) => return Ok((read, removed)),
            Err(error) => error,
        };
        let path = error.path().to_string();
        let complaint = error.inner().to_string();
        if let Some(key) = complaint.strip_prefix("missing field `") {
            let missing = format!("{path}.{}", key.trim_end_matches('`'));
            if !removed.iter().any(|earlier| earlier == missing.trim_start_matches('.')) {
                return Err(Unreadable::Damaged(error.to_string()));
            }
        } else if is_about_an_unknown_name(&complaint) {
            last_unknown = error.to_string();
        } else {
            return Err(Unreadable::Damaged(error.to_string()));
        }
        if remove(&mut value, &Vec::from_iter(error.path())).is_none() {
            return Err(Unreadable::Newer(last_unknown));
        }
        removed.push(path);
        // Each round reads the whole value again.
        if removed.len() > MOST_UNKNOWN {
            return Err(Unreadable::Damaged(format!(
                "its unknown names pass the limit of {MOST_UNKNOWN}"
            )));
        }
    }
}

/// A newer version adds names. It never writes a value of another type, or one that is no name.
fn is_about_an_unknown_name(complaint: &str) -> bool {
    let is_unknown = complaint.starts_with("unknown ") || complaint.contains("is not a GPU target");
    is_unknown && complaint.split('`').nth(1).is_some_and(is_plain)
}

fn remove(value: &mut Value, path: &[&Segment]) -> Option<Value> {
    match (value, path) {
        (Value::Object(keys), [Segment::Map { key }]) => keys.remove(key),
        (Value::Array(items), [Segment::Seq { index }]) => Some(items.remove(*index)),
        (value, [Segment::Map { key }, rest @ ..]) => remove(value.get_mut(key)?, rest),
        (value, [Segment::Seq { index }, rest @ ..]) => remove(value.get_mut(index)?, rest),
        _ => None,
    }
}
