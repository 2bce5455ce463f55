//! Changes JSON and keeps it valid. Changed bytes mostly stop at the JSON parser, which is not ours.

use fastrand::Rng;
use serde_json::{Value, json};

/// Around serde_json's limit of 128, where a value can be read but not once it is wrapped in another.
const DEEP: std::ops::Range<usize> = 120..128;

/// Changes one value on one line, or repeats that line. `None` if the chosen line has no JSON.
pub(crate) fn json_in(input: &[u8], words: &[String], random: &mut Rng) -> Option<String> {
    let mut lines = Vec::from_iter(str::from_utf8(input).ok()?.split('\n').map(str::to_owned));
    let at = random.choice(Vec::from_iter((0..lines.len()).filter(|at| !lines[*at].is_empty())))?;
    let (lead, json) = lines[at].split_at(lines[at].find('{')?);
    let mut root: Value = json.parse().ok()?;
    let (other, word) = (any_part(&mut root, random).clone(), random.choice(words)?.as_str());
    let new = match random.u8(..16) {
        0..4 => other,
        4..8 => word.into(),
        8 => (0..random.usize(DEEP)).fold(json!(0), |inner, _| json!([inner])),
        9 => json!([other, word]),
        10 => json!({ word: other }),
        11 => random.choice([json!(u64::MAX), json!(i64::MIN), json!(i64::MAX), json!(1e300)])?,
        12 => random.i8(-1..4).into(),
        _ => random.choice([json!(null), json!(true), json!(false), json!(""), json!([])])?,
    };
    match (any_part(&mut root, random), random.u8(..4)) {
        (Value::Object(fields), 0) => {
            drop(fields.remove(&random.choice(fields.keys().cloned().collect::<Vec<_>>())?))
        }
        (Value::Object(fields), 1 | 2) => drop(fields.insert(random.choice(words)?.clone(), new)),
        (Value::Array(items), 0..3) => items.push(new),
        (part, _) => *part = new,
    }
    let changed = format!("{lead}{root}");
    match random.u8(..8) {
        0 if lines.len() > 1 => lines.insert(at, changed + "\n"),
        _ => lines[at] = changed,
    }
    Some(lines.join("\n"))
}

fn any_part<'a>(value: &'a mut Value, random: &mut Rng) -> &'a mut Value {
    let children = value.as_array().map(Vec::len).or(value.as_object().map(|fields| fields.len()));
    match (children.filter(|count| *count > 0 && random.u8(..6) > 0), value) {
        (Some(count), Value::Array(items)) => any_part(&mut items[random.usize(..count)], random),
        (Some(count), Value::Object(fields)) => {
            any_part(fields.values_mut().nth(random.usize(..count)).unwrap(), random)
        }
        (_, value) => value,
    }
}
