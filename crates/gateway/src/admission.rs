//! Who gets in, and as what. Ownership is only ever given explicitly: by the config, or by the
//! one-time owner code.

use std::collections::HashMap;

use parking_lot::Mutex;
use yabby_config::{Config, DmPolicy};
use yabby_core::{Account, Address, ChatKind, Inbound, Person, Role, Secret};
use yabby_store::{GatewayStore, StoreError};

use crate::api::Owner;
use crate::setup::Live;
use crate::{code, terminal};

const CODE_LENGTH: usize = 8;

/// Once this many strangers have been noticed, further ones hear nothing until a restart.
const MAX_STRANGERS: usize = 1_000;
/// How often one stranger is told that a code is wrong.
const MAX_HINTS: u32 = 5;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Admitted(Role),
    /// The message was the owner code.
    NewOwner,
    /// A stranger, who should hear this once how to get in.
    Unknown,
    WrongCode,
    Ignored(&'static str),
}

pub(crate) struct Admission {
    live: Live,
    store: GatewayStore,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    paired: Vec<Person>,
    code: Option<Secret>,
    /// How often each has written.
    strangers: HashMap<Person, u32>,
}

/// Everyone who is the owner, while no gateway runs.
pub(crate) async fn owners(
    config: &Config,
    store: Option<&GatewayStore>,
) -> Result<Vec<Owner>, StoreError> {
    match store {
        Some(store) => Ok(all_owners(config, &store.paired_owners().await?)),
        None => Ok(all_owners(config, &[])),
    }
}

fn all_owners(config: &Config, paired: &[Person]) -> Vec<Owner> {
    let named = config.owners.iter().map(|person| Owner { person: person.clone(), paired: false });
    named
        .chain(paired.iter().map(|person| Owner { person: person.clone(), paired: true }))
        .collect()
}

/// Where the first owner can be written to unasked. The error says why there is no such place.
pub(crate) fn owners_chat(
    config: &Config,
    owners: &[Owner],
) -> Result<(Person, Address), &'static str> {
    match (&config.telegram, owners.first()) {
        (None, _) => Err("no chat channel is set up"),
        (Some(rules), _) if rules.dm_policy == DmPolicy::Disabled => {
            Err("dmPolicy is \"disabled\"")
        }
        (_, None) => Err("the bot has no owner yet"),
        (_, Some(Owner { person, .. })) => {
            // On Telegram, a direct chat has its user's id.
            let (account, chat) = (Account::default_on(&person.channel), person.id.clone());
            Ok((person.clone(), Address { account, chat, thread: None }))
        }
    }
}

impl Admission {
    pub(crate) async fn open(live: Live, store: GatewayStore) -> Result<Self, StoreError> {
        let state = Mutex::new(State { paired: store.paired_owners().await?, ..State::default() });
        let admission = Self { live, store, state };
        admission.review_code().await?;
        Ok(admission)
    }

    /// There is a code exactly while a bot takes messages and has no owner.
    pub(crate) async fn review_code(&self) -> Result<(), StoreError> {
        let setup = self.live.now();
        let is_open =
            setup.config.telegram.as_ref().is_some_and(|t| t.dm_policy != DmPolicy::Disabled);
        let code = match is_open && self.owners().is_empty() {
            true => Some(self.store.owner_code(code::generate::<CODE_LENGTH>()?).await?),
            false => None,
        };
        let state = &mut *self.state.lock();
        state.code = code.filter(|_| state.paired.is_empty()).as_deref().map(Secret::new);
        Ok(())
    }

    pub(crate) fn owners(&self) -> Vec<Owner> {
        all_owners(&self.live.now().config, &self.state.lock().paired)
    }

    pub(crate) fn owner_code(&self) -> Option<String> {
        self.state.lock().code.as_ref().map(|code| code.expose().to_owned())
    }

    /// Returns whether the person was paired.
    pub(crate) async fn unpair(&self, person: Person) -> Result<bool, StoreError> {
        let was_paired = self.store.unpair(person.clone()).await?;
        self.state.lock().paired.retain(|other| *other != person);
        self.review_code().await.map(|()| was_paired)
    }

    /// `None` for a stranger.
    pub(crate) fn role_of(&self, person: &Person) -> Option<Role> {
        let config = &self.live.now().config;
        if *person == terminal::requester().person {
            return Some(Role::Owner);
        }
        let rules =
            config.telegram.as_ref().filter(|rules| rules.dm_policy != DmPolicy::Disabled)?;
        if config.owners.contains(person) || self.state.lock().paired.contains(person) {
            return Some(Role::Owner);
        }
        (rules.dm_policy == DmPolicy::Open || rules.allow_from.contains(&person.id))
            .then_some(Role::Guest)
    }

    /// A new owner counts at once. The caller makes that durable as it closes the message's row.
    pub(crate) fn judge(&self, message: &Inbound) -> Verdict {
        let policy = self.live.now().config.telegram.as_ref().map(|rules| rules.dm_policy);
        if message.chat_kind == ChatKind::Group {
            return Verdict::Ignored("only direct messages are served");
        } else if policy.is_none_or(|policy| policy == DmPolicy::Disabled) {
            return Verdict::Ignored("dmPolicy is disabled");
        }
        let (sender, role) = (&message.sender, self.role_of(&message.sender));
        let state = &mut *self.state.lock();
        // A `t.me` link sends the code after `/start`.
        let typed = state
            .code
            .as_ref()
            .map(|_| code::as_typed(message.text.trim().trim_start_matches("/start")));
        if state.code.take_if(|code| code.matches(typed.as_deref().unwrap_or_default())).is_some() {
            tracing::info!("{sender} sent the owner code, and is now the owner");
            state.paired.push(sender.clone());
            return Verdict::NewOwner;
        } else if let Some(role) = role {
            return Verdict::Admitted(role);
        }
        let ignored = Verdict::Ignored("the sender is not in allowFrom");
        if state.strangers.len() == MAX_STRANGERS && !state.strangers.contains_key(sender) {
            return ignored;
        }
        let count = state.strangers.entry(sender.clone()).or_default();
        *count = count.saturating_add(1);
        if *count == 1 {
            let Person { channel, id } = sender;
            tracing::info!(
                "refused {sender}; to let them in, add {id} to channels.{channel}.allowFrom"
            );
        }
        match *count {
            _ if policy != Some(DmPolicy::Pairing) => ignored,
            1 => Verdict::Unknown,
            ..=MAX_HINTS if typed.is_some_and(|typed| typed.len() == CODE_LENGTH) => {
                Verdict::WrongCode
            }
            _ => ignored,
        }
    }
}
