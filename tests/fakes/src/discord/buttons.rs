//! Discord's rules for a message's components.

use serde_json::Value;

use crate::record::Button;
use crate::request::{items, require, string};

const ACTION_ROW: u8 = 1;
pub(super) const BUTTON: u8 = 2;

pub(super) fn of(components: &Value) -> Result<Vec<Button>, String> {
    require(items(components).len() <= 5, "components must be 5 or fewer in length")?;
    let mut found: Vec<Button> = Vec::new();
    for row in items(components) {
        let buttons = items(&row["components"]);
        require(row["type"] == ACTION_ROW, "a top-level component must be an action row")?;
        require((1..=5).contains(&buttons.len()), "an action row takes 1 to 5 buttons")?;
        for button in buttons {
            let (label, data) = (string(&button["label"]), string(&button["custom_id"]));
            let has_style = matches!(button["style"].as_u64(), Some(1..=4));
            require(button["type"] == BUTTON && has_style, "not a button that can be pressed")?;
            require((1..=80).contains(&label.chars().count()), "a label has 1 to 80 characters")?;
            require(
                (1..=100).contains(&data.chars().count()),
                "custom_id has 1 to 100 characters",
            )?;
            require(found.iter().all(|other| other.data != data), "custom_id is duplicated")?;
            found.push(Button { label: label.to_owned(), data: data.to_owned() });
        }
    }
    Ok(found)
}
