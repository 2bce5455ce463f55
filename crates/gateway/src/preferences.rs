//! What has been chosen or learnt in chat. It is little and read for every message, so all of it is
//! held in memory.

use std::collections::HashMap;

use parking_lot::Mutex;
use serde_json::{Value, json};
use yabby_config::QueueMode;
use yabby_core::{Account, Address, AgentId, Language, Person, Place, Requester, Role, SessionKey};
use yabby_store::{GatewayStore, Notice, StoreError};

use crate::persist::persist;

const ACTIVATION: &str = "activation";
const FORMER_ID: &str = "former_id";
const LANGUAGE: &str = "language";
const LAST_CHAT: &str = "last_chat";
const APPROVED: &str = "approved";
const QUEUE: &str = "queue";

pub(crate) struct Preferences {
    store: GatewayStore,
    /// By name and subject.
    values: Mutex<HashMap<(String, String), String>>,
}

impl Preferences {
    pub(crate) async fn load(store: GatewayStore) -> Result<Self, StoreError> {
        Ok(Self { values: Mutex::new(store.preferences().await?.into_iter().collect()), store })
    }

    fn get(&self, name: &str, subject: String) -> Option<String> {
        self.values.lock().get(&(name.to_owned(), subject)).cloned()
    }

    async fn set(
        &self,
        name: &str,
        subject: String,
        value: Option<&str>,
    ) -> Result<(), StoreError> {
        let (key, value) = ((name.to_owned(), subject), value.map(str::to_owned));
        persist(|| self.store.set_preference(key.clone(), value.clone())).await?;
        let mut values = self.values.lock();
        match value {
            Some(value) => values.insert(key, value),
            None => values.remove(&key),
        };
        Ok(())
    }

    pub(crate) fn needs_mention(&self, room: &Address) -> Option<bool> {
        self.get(ACTIVATION, self.room_name(room)).map(|word| word == "mention")
    }

    pub(crate) async fn set_needs_mention(
        &self,
        room: &Address,
        needs: Option<bool>,
    ) -> Result<(), StoreError> {
        let word = needs.map(|needs| if needs { "mention" } else { "always" });
        self.set(ACTIVATION, self.room_name(room), word).await
    }

    /// A room's threads go with it.
    fn room_name(&self, room: &Address) -> String {
        format!("{}/{}", room.account, self.former_id(room).as_ref().unwrap_or(&room.chat))
    }

    pub(crate) fn queue_mode(&self, session: &SessionKey) -> Option<QueueMode> {
        QueueMode::named(&self.get(QUEUE, session.to_string())?)
    }

    pub(crate) async fn set_queue_mode(
        &self,
        session: &SessionKey,
        mode: Option<QueueMode>,
    ) -> Result<(), StoreError> {
        self.set(QUEUE, session.to_string(), mode.map(QueueMode::name)).await
    }

    pub(crate) fn language(&self, person: &Person) -> Option<Language> {
        self.get(LANGUAGE, person.to_string()).map(|tag| Language::of_tag(&tag))
    }

    pub(crate) async fn set_language(
        &self,
        person: &Person,
        language: Language,
    ) -> Result<(), StoreError> {
        self.set(LANGUAGE, person.to_string(), Some(language.tag())).await
    }

    pub(crate) fn owners_last_chat(&self) -> Option<Place> {
        serde_json::from_str(&self.get(LAST_CHAT, String::new())?).ok()
    }

    pub(crate) async fn set_owners_last_chat(&self, place: &Place) -> Result<(), StoreError> {
        if self.owners_last_chat().as_ref() == Some(place) {
            return Ok(());
        }
        self.set(LAST_CHAT, String::new(), Some(&json!(place).to_string())).await
    }

    /// Whether the owner has approved this very call for good.
    pub(crate) fn is_approved(
        &self,
        agent: &AgentId,
        requester: &Requester,
        tool: &str,
        arguments: &Value,
    ) -> bool {
        self.get(APPROVED, call_name(agent, requester, tool, arguments)).is_some()
    }

    pub(crate) async fn approve(
        &self,
        agent: &AgentId,
        requester: &Requester,
        tool: &str,
        arguments: &Value,
    ) -> Result<(), StoreError> {
        self.set(APPROVED, call_name(agent, requester, tool, arguments), Some("")).await
    }

    /// Returns how many there were.
    pub(crate) async fn forget_approvals(&self) -> Result<usize, StoreError> {
        let calls = Vec::from_iter(
            self.values.lock().keys().filter(|key| key.0 == APPROVED).map(|key| key.1.clone()),
        );
        for call in &calls {
            self.set(APPROVED, call.clone(), None).await?;
        }
        Ok(calls.len())
    }

    /// The id that the chat had before it moved, which still names its session and its folder.
    pub(crate) fn former_id(&self, chat: &Address) -> Option<String> {
        self.get(FORMER_ID, format!("{}/{}", chat.account.channel, chat.chat))
    }

    /// Also tells the owner, once.
    pub(crate) async fn note_move(
        &self,
        account: &Account,
        (from, to): (&str, &str),
        now: jiff::Timestamp,
    ) -> Result<(), StoreError> {
        self.set(FORMER_ID, format!("{}/{to}", account.channel), Some(from)).await?;
        let notice = Notice::ChatMoved { from: from.to_owned(), to: to.to_owned() };
        persist(|| self.store.add_notice(Some(format!("moved:{to}")), notice.clone(), now)).await
    }
}

/// The owner is one requester wherever they ask, and in their jobs and heartbeats too.
fn call_name(agent: &AgentId, requester: &Requester, tool: &str, arguments: &Value) -> String {
    let who = if requester.role == Role::Owner {
        "owner".to_owned()
    } else {
        requester.person.to_string()
    };
    let mut arguments = arguments.clone();
    arguments.sort_all_objects();
    format!("{agent} {who} {tool} {arguments}")
}
