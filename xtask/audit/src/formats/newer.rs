//! Reads what a newer version stored, by leaving out the keys and values that this one does not know.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::model::Promise;

/// Fails only if what is left is no promise, as when its system or backend is unknown.
pub fn promise<'de, D: Deserializer<'de>>(input: D) -> Result<Promise, D::Error> {
    let (promise, not_understood) = read(Value::deserialize(input)?).map_err(D::Error::custom)?;
    Ok(Promise { not_understood, ..promise })
}

pub fn optional_promise<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Promise>, D::Error> {
    Ok(promise(Value::deserialize(input)?).ok())
}

pub fn list<'de, D: Deserializer<'de>, T: DeserializeOwned>(input: D) -> Result<Vec<T>, D::Error> {
    read(Value::deserialize(input)?).map(|(items, _)| items).map_err(D::Error::custom)
}

/// Removes whatever serde objects to, until it reads the rest. Also returns the removed paths.
fn read<T: DeserializeOwned>(mut value: Value) -> Result<(T, Vec<String>), String> {
    let (mut removed, mut last_cause) = (Vec::new(), None);
    loop {
        let error = match serde_path_to_error::deserialize(&value) {
            Ok(read) => return Ok((read, removed)),
            Err(error) => error,
        };
        let path: Vec<&Segment> = error.path().iter().collect();
        if remove(&mut value, &path).is_none() {
            return Err(last_cause.unwrap_or_else(|| error.to_string()));
        }
        removed.push(error.path().to_string());
        last_cause = Some(error.to_string());
    }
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
