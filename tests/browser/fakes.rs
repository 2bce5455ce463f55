//! The fake model and the fake Telegram, for the browser tests to drive.
//!
//! It prints their addresses as one JSON line, and then answers each line of standard input with one.

use std::collections::HashMap;
use std::io::BufRead;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use yabby_fakes::{FakeModel, FakeTelegram, Fault, Gate, Message, Reply};

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "camelCase")]
enum Order {
    Script {
        replies: Vec<Scripted>,
    },
    /// Lets the reply that has paused after this text go on.
    Release {
        after: String,
    },
    /// Gives the model's request with this index, once it has come.
    Request {
        index: usize,
    },
    /// Writes to the bot, and gives its answer.
    Ask {
        user: i64,
        name: String,
        text: String,
    },
    /// Gives a chat's messages, once there are that many.
    Shown {
        user: i64,
        count: usize,
    },
    /// Telegram refuses the next message for good, and someone then writes to the bot.
    RefuseAnswer {
        user: i64,
        text: String,
    },
    Violations,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Scripted {
    #[serde(default)]
    text: String,
    call: Option<(String, Value)>,
    pause_after: Option<String>,
    /// Tokens in, cached among those, and out.
    counts: Option<(u64, u64, u64)>,
}

struct Fakes {
    model: FakeModel,
    telegram: FakeTelegram,
    gates: HashMap<String, Gate>,
}

impl Fakes {
    fn reply(&mut self, Scripted { text, call, pause_after, counts }: Scripted) -> Reply {
        let mut reply = Reply::text(&text);
        if let Some((name, arguments)) = call {
            reply = reply.and_call(&name, arguments);
        }
        if let Some(text) = pause_after {
            reply = reply.pausing_after(&text, self.gates.entry(text.clone()).or_default());
        }
        counts
            .into_iter()
            .fold(reply, |reply, (prompt, cached, out)| reply.counting(prompt, cached, out))
    }

    async fn obey(&mut self, order: Order) -> Value {
        match order {
            Order::Script { replies } => {
                let replies = Vec::from_iter(replies.into_iter().map(|one| self.reply(one)));
                self.model.script(replies);
            }
            Order::Release { after } => self.gates.entry(after).or_default().open(),
            Order::Request { index } => {
                let request = self.model.request(index).await;
                return json!({ "system": request.system, "messages": request.messages, "images": request.images.len() });
            }
            Order::Ask { user, name, text } => {
                let from = json!({ "from": { "id": user, "is_bot": false, "first_name": name } });
                return self
                    .telegram
                    .answer_to(Message::direct(user, &text).fields(from))
                    .await
                    .into();
            }
            Order::Shown { user, count } => return self.telegram.shown(user, count).await.into(),
            Order::RefuseAnswer { user, text } => {
                self.telegram
                    .fail_sends([Fault::Refuse(403, "Forbidden: bot was blocked by the user")]);
                self.telegram.say(user, &text);
            }
            Order::Violations => {
                return [self.model.violations(), self.telegram.record().violations]
                    .concat()
                    .into();
            }
        }
        Value::Null
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let (model, telegram) = (FakeModel::start()?, FakeTelegram::start()?);
    println!(
        "{}",
        json!({ "model": model.url(), "key": FakeModel::KEY, "telegram": telegram.url(), "token": FakeTelegram::TOKEN })
    );
    let mut fakes = Fakes { model, telegram, gates: HashMap::new() };
    for line in std::io::stdin().lock().lines() {
        println!("{}", fakes.obey(serde_json::from_str(&line?)?).await);
    }
    Ok(())
}
