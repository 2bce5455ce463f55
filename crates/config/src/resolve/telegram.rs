//! `channels.telegram`, and the owner's accounts.

use std::collections::HashSet;
use std::time::Duration;

use yabby_core::{Pace, Person, Secret};

use super::{Resolver, seconds, server_url};
use crate::document::KeyPath;
use crate::{DmPolicy, Telegram};

const TOKEN_VARIABLE: &str = "TELEGRAM_BOT_TOKEN";
const API_ROOT: &str = "https://api.telegram.org";
/// Leaves room under Telegram's 4,096 for the mark on a possible repeat.
const MAX_CHUNK: usize = 4_000;
const MIN_CHUNK: usize = 100;
const DEFAULT_POLL: Duration = Duration::from_secs(30);
const MAX_POLL: Duration = Duration::from_secs(50);
const NOT_A_USER_ID: &str = "is not a Telegram user id. Ids are numbers, and never change hands as \
                             @names do; the log shows the id of anyone who writes to the bot";

fn key(name: &str) -> KeyPath {
    KeyPath::of("channels.telegram").join(name)
}

impl Resolver<'_> {
    pub(super) fn telegram(&mut self) -> Option<Telegram> {
        let block = &self.file.channels.telegram;
        if block.enabled == Some(false) {
            return None;
        }
        let dm_policy = block.dm_policy.unwrap_or(DmPolicy::Pairing);
        let allow_from = self.allow_from(dm_policy);
        let chunk_limit = block.text_chunk_limit.unwrap_or(MAX_CHUNK);
        if !(MIN_CHUNK..=MAX_CHUNK).contains(&chunk_limit) {
            let message = format!("expected a number from {MIN_CHUNK} to {MAX_CHUNK}");
            self.report.error(&key("textChunkLimit"), message);
        }
        let poll_timeout = block.poll_timeout_seconds.map_or(DEFAULT_POLL, seconds);
        if poll_timeout > MAX_POLL {
            self.report.error(&key("pollTimeoutSeconds"), "expected a number from 1 to 50");
        }
        let api_root = server_url(block.api_root.as_deref().unwrap_or(API_ROOT))
            .map_err(|why| self.report.error(&key("apiRoot"), why));
        let pace = Pace {
            per_second: block.rate_limit.per_second.map_or(30, usize::from),
            gap_per_chat: Duration::from_secs(60)
                / block.rate_limit.per_chat_per_minute.map_or(60, u32::from),
        };
        let (token, token_source) = self.bot_token()?;
        self.check_pasted(Some(&token), &token_source);
        let api_root = api_root.ok()?;
        Some(Telegram {
            token,
            token_source,
            api_root,
            dm_policy,
            allow_from,
            chunk_limit,
            poll_timeout,
            pace,
        })
    }

    pub(super) fn owners(&mut self) -> Vec<Person> {
        let mut owners = Vec::new();
        for (index, entry) in self.file.commands.owner_allow_from.iter().enumerate() {
            let key = KeyPath::of("commands.ownerAllowFrom").join(index);
            let on_telegram = |owner: &Person| matches!(owner.channel.as_str(), "telegram" | "tg");
            match entry.0.parse::<Person>() {
                Ok(owner) if !on_telegram(&owner) => {
                    let channel = &owner.channel;
                    self.report.warn(&key, format!("Yabby has no {channel} channel; no effect"));
                }
                Ok(owner) if is_user_id(&owner.id) => {
                    owners.push(Person::new("telegram", &owner.id));
                }
                Ok(owner) => self.report.error(&key, format!("{:?} {NOT_A_USER_ID}", owner.id)),
                Err(why) => self.report.error(&key, why),
            }
        }
        owners
    }

    fn bot_token(&mut self) -> Option<(Secret, String)> {
        let block = &self.file.channels.telegram;
        if let Some(token) = &block.bot_token {
            return Some((self.credential(token, &key("botToken"))?, key("botToken").to_string()));
        }
        if let Some(path) = &block.token_file {
            return Some((self.credential_in_file(path, &key("tokenFile"))?, path.clone()));
        }
        let token = self.environment.get(TOKEN_VARIABLE);
        if token.is_none() && block.enabled == Some(true) {
            let message = format!("Telegram has no token; set botToken here, or {TOKEN_VARIABLE}");
            self.report.error(&key("enabled"), message);
        }
        Some((Secret::new(token?), TOKEN_VARIABLE.to_owned()))
    }

    fn allow_from(&mut self, policy: DmPolicy) -> HashSet<String> {
        let mut ids = HashSet::new();
        for (index, entry) in self.file.channels.telegram.allow_from.iter().enumerate() {
            let lower = entry.0.to_lowercase();
            let id = lower.trim_start_matches("telegram:").trim_start_matches("tg:");
            if id == "*" && policy != DmPolicy::Open && policy != DmPolicy::Disabled {
                let message = "\"*\" lets anyone in; set dmPolicy to \"open\" if you mean that";
                self.report.error(&key("allowFrom").join(index), message);
            } else if id != "*" && !is_user_id(id) {
                self.report.error(&key("allowFrom").join(index), format!("{id:?} {NOT_A_USER_ID}"));
            }
            ids.insert(id.to_owned());
        }
        if policy == DmPolicy::Open && !ids.contains("*") {
            let message = "\"open\" lets anyone in; add \"*\" to allowFrom if you mean that";
            self.report.error(&key("dmPolicy"), message);
        }
        ids
    }
}

fn is_user_id(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
