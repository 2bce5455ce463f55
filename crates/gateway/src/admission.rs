//! Who gets in, and as what. Ownership is only ever given explicitly: by the config, or by the
//! one-time owner code.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use yabby_config::{Config, DmPolicy};
use yabby_core::{ChatKind, Inbound, Person, Role, Secret};
use yabby_store::{GatewayStore, StoreError};

use crate::api::Owner;

/// Without 0, O, 1 and I, which people mix up. Its 32 letters divide a random byte evenly.
const CODE_ALPHABET: &[u8; 32] = b"ABCDEFGHJKLMNPQRSTUVWXYZ23456789";
const CODE_LENGTH: usize = 8;

/// Once this many strangers have been noticed, further ones hear nothing until a restart.
const MAX_STRANGERS: usize = 1_000;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Admitted(Role),
    /// The message was the owner code.
    NewOwner,
    /// `tell` is true for a stranger who should hear, this once, how to ask for access.
    Refused {
        why: &'static str,
        tell: bool,
    },
}

pub(crate) struct Admission {
    config: Arc<Config>,
    store: GatewayStore,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    owners: Vec<Owner>,
    code: Option<Secret>,
    strangers: HashSet<Person>,
}

/// Everyone who is the owner, the config's first.
pub(crate) async fn owners(
    config: &Config,
    store: Option<&GatewayStore>,
) -> Result<Vec<Owner>, StoreError> {
    let paired = match store {
        Some(store) => store.paired_owners().await?,
        None => Vec::new(),
    };
    let named = config.owners.iter().map(|person| Owner { person: person.clone(), paired: false });
    Ok(named.chain(paired.into_iter().map(|person| Owner { person, paired: true })).collect())
}

impl Admission {
    pub(crate) async fn open(config: Arc<Config>, store: GatewayStore) -> Result<Self, StoreError> {
        let admission = Self { config, store, state: Mutex::default() };
        admission.load().await?;
        Ok(admission)
    }

    /// There is a code exactly while a bot takes messages and has no owner.
    async fn load(&self) -> Result<(), StoreError> {
        let owners = owners(&self.config, Some(&self.store)).await?;
        let is_open =
            self.config.telegram.as_ref().is_some_and(|t| t.dm_policy != DmPolicy::Disabled);
        let code = match is_open && owners.is_empty() {
            true => Some(Secret::new(&self.store.owner_code(fresh_code()?).await?)),
            false => None,
        };
        let state = &mut *self.state.lock();
        (state.owners, state.code) = (owners, code);
        Ok(())
    }

    pub(crate) fn owners(&self) -> Vec<Owner> {
        self.state.lock().owners.clone()
    }

    pub(crate) fn owner_code(&self) -> Option<String> {
        self.state.lock().code.as_ref().map(|code| code.expose().to_owned())
    }

    /// Returns whether the person was paired.
    pub(crate) async fn unpair(&self, person: Person) -> Result<bool, StoreError> {
        let was_paired = self.store.unpair(person).await?;
        if was_paired {
            self.load().await?;
        }
        Ok(was_paired)
    }

    /// A new owner counts at once. The caller makes that durable as it closes the message's row.
    pub(crate) fn judge(&self, message: &Inbound) -> Verdict {
        let refused = |why| Verdict::Refused { why, tell: false };
        let sender = &message.sender;
        let Some(rules) = &self.config.telegram else { return refused("the channel is off") };
        if message.chat_kind == ChatKind::Group {
            return refused("only direct messages are served");
        } else if rules.dm_policy == DmPolicy::Disabled {
            return refused("dmPolicy is disabled");
        }
        let state = &mut *self.state.lock();
        if state.code.take_if(|code| code.matches(&as_code(&message.text))).is_some() {
            tracing::info!("{sender} sent the owner code, and is now the owner");
            state.owners.push(Owner { person: sender.clone(), paired: true });
            return Verdict::NewOwner;
        } else if state.owners.iter().any(|owner| owner.person == *sender) {
            return Verdict::Admitted(Role::Owner);
        } else if rules.dm_policy == DmPolicy::Open || rules.allow_from.contains(&sender.id) {
            return Verdict::Admitted(Role::Guest);
        }
        let is_new =
            state.strangers.len() < MAX_STRANGERS && state.strangers.insert(sender.clone());
        if is_new {
            let (channel, id) = (&sender.channel, &sender.id);
            tracing::info!(
                "refused {sender}; to let them in, add {id} to channels.{channel}.allowFrom"
            );
        }
        let tell = is_new && rules.dm_policy == DmPolicy::Pairing;
        Verdict::Refused { why: "the sender is not in allowFrom", tell }
    }
}

fn fresh_code() -> Result<String, StoreError> {
    let mut bytes = [0; CODE_LENGTH];
    getrandom::fill(&mut bytes)
        .map_err(|error| StoreError::Unusable(format!("the system gave no randomness: {error}")))?;
    let letter = |byte: u8| char::from(CODE_ALPHABET[usize::from(byte) % CODE_ALPHABET.len()]);
    Ok(bytes.map(letter).iter().collect())
}

/// Takes the code as it is typed on a phone, and as a `t.me` link sends it.
fn as_code(text: &str) -> String {
    let typed = text.trim().trim_start_matches("/start");
    typed.chars().filter(|c| c.is_alphanumeric()).collect::<String>().to_uppercase()
}
