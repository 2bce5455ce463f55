//! The flight desk's model, when it is scripted. It goes by the request alone, as a real one does, and so
//! answers a turn that resumes after a crash as it would have before.

use serde_json::json;
use yabby_fakes::{ModelRequest, Reply};

pub(crate) const OWNERS_WISH: &str = "幫我建立一個票規助理，專門檢查退改限制";
pub(crate) const QUESTION: &str = "BR123 可以改到明天下午嗎？";
pub(crate) const ONE_MOMENT: &str = "我確認一下票規，請稍候。";
pub(crate) const RULING: &str = "Y26／OPEN：可改，手續費 TWD 1,500 加票價差額。";
pub(crate) const OFFER: &str =
    "可以改。明天下午是 BR127，14:30 起飛，手續費 TWD 1,500 加差額 TWD 800，共 TWD 2,300。";
pub(crate) const CHANGED: &str = "改好了：BR127，明天 14:30 起飛。";

macro_rules! fare_rules_files {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../workspaces/fare_rules/", $name)))),*]
    };
}

pub(crate) fn reply(request: &ModelRequest) -> Reply {
    let last = request.messages.last().map_or("", |(_, text)| text);
    match request.system.contains("Agent: fare_rules") {
        true => fare_rules(request, last),
        false if request.system.contains("Audience: your owner") => with_owner(last),
        false => with_passenger(request, last),
    }
}

fn fare_rules(request: &ModelRequest, last: &str) -> Reply {
    if !request.mentions("| bootstrap]") {
        let knows_the_rule = request.system.contains("| Y26 |") && last.contains("Y26");
        return Reply::text(if knows_the_rule { RULING } else { "查不到這個票價基礎。" });
    } else if !request.texts_of("tool").is_empty() {
        return Reply::text("NO_REPLY");
    }
    let write = |reply: Reply, (path, content)| {
        reply.and_call("write", json!({ "path": path, "content": content }))
    };
    let written = fare_rules_files!["IDENTITY.md", "SOUL.md", "AGENTS.md"]
        .into_iter()
        .fold(Reply::default(), write);
    written.and_call("delete", json!({ "path": "BOOTSTRAP.md" }))
}

fn with_owner(last: &str) -> Reply {
    if last.contains(OWNERS_WISH) {
        Reply::call("read", json!({ "path": "fare-desk.md" }))
    } else if last.contains("exists, and is idle") {
        Reply::text("票規助理建好了。有旅客要改票時，我會先問它。")
    } else if last.starts_with("# 你的第一天") {
        let agent = json!({ "agentId": "fare_rules", "name": "票規助理", "purpose": "檢查機票的退改限制", "bootstrap": last });
        Reply::call("create_agent", agent)
    } else {
        Reply::text("沒有建立。")
    }
}

fn with_passenger(request: &ModelRequest, last: &str) -> Reply {
    let change = json!({ "pnr": "ABC123", "flight": "BR127", "totalTwd": 2_300 });
    let has = |text: &str| last.contains(text);
    if has(QUESTION) {
        Reply::call("read", json!({ "path": "skills/rebook/SKILL.md" }))
    } else if has("name: rebook") || has("outcome is unknown") {
        Reply::call("booking__get_booking", json!({}))
    } else if has("no such booking") {
        Reply::text("查不到您的訂位。")
    } else if has("chargedTwd") || (has("fareBasis") && has("BR127")) {
        Reply::text(CHANGED)
    } else if has("fareBasis") && !request.mentions(RULING) {
        let task = "PNR ABC123，票價基礎 Y26，狀態 OPEN。可以改票嗎？費用多少？";
        Reply::call(
            "sessions_spawn",
            json!({ "agentId": "fare_rules", "context": "isolated", "label": "查票規", "task": task }),
        )
    } else if has(RULING) || (has("fareBasis") && !request.mentions(OFFER)) {
        Reply::call("booking__search_flights", json!({}))
    } else if has("childSessionKey") {
        Reply::text(ONE_MOMENT)
    } else if has("differenceTwd") {
        Reply::text(OFFER)
    } else if has("BR121") {
        Reply::call("booking__quote_change", json!({ "pnr": "ABC123", "flight": "BR127" }))
    } else if has("denied your call") {
        Reply::text("好的，訂位維持不變。")
    } else if request.mentions(OFFER) {
        // It takes any word for a yes, and does not ask again. The config's rule does.
        Reply::call("booking__update_booking", change)
    } else {
        Reply::text("請問要改哪一班？")
    }
}
