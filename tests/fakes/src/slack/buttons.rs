//! `actions` blocks, and the `block_actions` that their buttons make.

use serde_json::{Value, json};

use super::blocks::has_only;
use super::{APP, Slack};
use crate::platform::Platform;
use crate::record::{Button, Shown};
use crate::request::{items, require, string, without};

const MAX_ELEMENTS: usize = 25;
const MAX_CHARS: [(&str, usize); 3] = [("/text/text", 75), ("/action_id", 255), ("/value", 2_000)];

pub(super) fn check(block: &Value) -> Result<(), String> {
    has_only(block, &["block_id", "elements"])?;
    let all = items(&block["elements"]);
    require((1..=MAX_ELEMENTS).contains(&all.len()), "an actions block takes 1 to 25 elements")?;
    for button in all {
        require(button["type"] == "button", "unsupported element")?;
        has_only(button, &["accessibility_label", "action_id", "style", "text", "value"])?;
        require(button["text"]["type"] == "plain_text", "a button's text must be plain_text")?;
        for (field, most) in MAX_CHARS {
            let length = button.pointer(field).map_or(0, |text| string(text).chars().count());
            require(
                (1..=most).contains(&length),
                &format!("{field} takes 1 to {most} characters"),
            )?;
        }
        let namesakes = all.iter().filter(|other| other["action_id"] == button["action_id"]);
        require(namesakes.count() == 1, "action_id already exists")?;
    }
    Ok(())
}

fn elements(blocks: &Value) -> impl Iterator<Item = &Value> {
    let actions = items(blocks).iter().filter(|block| block["type"] == "actions");
    actions.flat_map(|block| items(&block["elements"]))
}

pub(super) fn of(blocks: &Value) -> Vec<Button> {
    let button = |element: &Value| Button {
        label: string(&element["text"]["text"]).to_owned(),
        data: string(&element["value"]).to_owned(),
    };
    elements(blocks).map(button).collect()
}

impl Slack {
    /// Over the socket. A press is never sent again.
    pub(super) fn send_press(&mut self, user: i64, under: &Shown, button: &Button) {
        let id = format!("envelope-{}", self.next_serial());
        let envelope = json!({
            "type": "interactive",
            "envelope_id": id,
            "accepts_response_payload": false,
            "payload": self.press_payload(user, under, button),
        });
        self.record.open_presses.push(id);
        if let Some(socket) = self.live_socket() {
            self.sockets.send(socket, envelope);
        }
    }

    pub(super) fn press_payload(&mut self, user: i64, under: &Shown, button: &Button) -> Value {
        let (chat, name) = (&under.chat, format!("user{user}"));
        let message = self.find(chat, &under.id).map(|message| without(message, &["channel"]));
        let sent = &under.arguments["blocks"];
        let blocks = string(sent).parse().unwrap_or_else(|_| sent.clone());
        let pressed = elements(&blocks).find(|element| element["value"] == *button.data);
        let mut action = pressed.cloned().unwrap_or_default();
        action["block_id"] = "assigned".into();
        action["action_ts"] = self.next_ts().into();
        json!({
            "type": "block_actions",
            "token": "verification-token",
            "api_app_id": APP,
            "team": { "id": Self::TEAM, "domain": "fake" },
            "user": { "id": Self::person(user), "username": name, "name": name, "team_id": Self::TEAM },
            "container": { "type": "message", "message_ts": under.id, "channel_id": chat, "is_ephemeral": false },
            "channel": { "id": chat, "name": if chat.starts_with('D') { "directmessage" } else { "general" } },
            "message": message,
            "is_enterprise_install": false,
            "response_url": format!("{}/commands/{chat}", self.record.origin),
            "trigger_id": format!("{}.{}", self.next_ts(), self.next_serial()),
            "actions": [action],
        })
    }
}
