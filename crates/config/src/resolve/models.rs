//! Chooses each agent's model: the config's, or else the first that the environment offers.

use std::collections::BTreeMap;
use std::time::Duration;

use url::Url;
use yabby_core::{AgentId, Secret};

use super::{Resolver, server_url};
use crate::choices::Input;
use crate::document::KeyPath;
use crate::file::Provider;
use crate::{Api, Model, ModelId, Problem, Transcription, variables};

const MODEL_VARIABLE: &str = "YABBY_MODEL";
const OLLAMA_VARIABLE: &str = "OLLAMA_HOST";
const OLLAMA_PORT: u16 = 11434;
const DEFAULT_IDLE_SECONDS: u32 = 300;

/// A provider that needs no entry in the config.
struct BuiltIn {
    name: &'static str,
    api: Api,
    url: &'static str,
    url_variable: &'static str,
    key_variable: &'static str,
    /// `None` for a local server, which is asked what it has.
    model: Option<&'static str>,
}

/// In order of preference, for when the environment sets up several.
const BUILT_IN: [BuiltIn; 3] = [
    BuiltIn {
        name: "anthropic",
        api: Api::AnthropicMessages,
        url: "https://api.anthropic.com",
        url_variable: "ANTHROPIC_BASE_URL",
        key_variable: "ANTHROPIC_API_KEY",
        model: Some("claude-sonnet-5-6"),
    },
    BuiltIn {
        name: "openai",
        api: Api::OpenaiCompletions,
        url: "https://api.openai.com/v1",
        url_variable: "OPENAI_BASE_URL",
        key_variable: "OPENAI_API_KEY",
        model: Some("gpt-5.6-terra"),
    },
    BuiltIn {
        name: "ollama",
        api: Api::OpenaiCompletions,
        url: "http://127.0.0.1:11434/v1",
        url_variable: OLLAMA_VARIABLE,
        key_variable: "OLLAMA_API_KEY",
        model: None,
    },
];

impl Resolver<'_> {
    pub(super) fn aliases(&self) -> BTreeMap<String, String> {
        let settings = self.file.agents.defaults.models.iter();
        settings.filter_map(|(name, s)| Some((s.alias.clone()?, name.clone()))).collect()
    }

    pub(super) fn chosen_model(&mut self, name: &str, key: &KeyPath) -> Option<Model> {
        let (provider, id) =
            self.split_name(name).map_err(|why| self.report.error(key, why)).ok()?;
        self.model(&provider, ModelId::Named(id))
    }

    /// Returns the name under which `Config::models` has it.
    pub(super) fn other_model(&mut self, name: &str, key: &KeyPath) -> Option<String> {
        let model = self.chosen_model(name.trim(), key)?;
        self.models.insert(name.trim().to_owned(), model);
        Some(name.trim().to_owned())
    }

    /// Every model that the config names and can use. One that it cannot is no error here, since
    /// nothing may ever ask for it.
    pub(super) fn listed_models(&mut self) -> BTreeMap<String, Model> {
        let (providers, defaults) = (&self.file.models.providers, &self.file.agents.defaults);
        let rows = providers
            .iter()
            .flat_map(|(provider, entry)| entry.models.iter().map(move |row| (provider, row)));
        let names = rows.flat_map(|(p, row)| {
            [format!("{p}/{}", row.id), row.id.clone()].into_iter().chain(row.name.clone())
        });
        let names = names.chain(defaults.models.keys().cloned()).chain(self.aliases().into_keys());
        let mut models = self.models.clone();
        for name in names.chain(defaults.model.iter().map(|usual| usual.name().to_owned())) {
            let errors = self.report.errors.len();
            let model = self.chosen_model(&name, &KeyPath::default());
            let is_sound = self.report.errors.split_off(errors).is_empty();
            models.extend(model.filter(|_| is_sound).map(|model| (name, model)));
        }
        models
    }

    /// The model that an IDENTITY.md names, if the config lists it. An agent can write that file,
    /// so nothing in it is ever an error.
    pub(super) fn preferred_model(&mut self, agent: &AgentId, name: &str) -> Option<Model> {
        if let found @ Some(_) = self.listed_models().remove(name) {
            return found;
        }
        self.report.warnings.push(Problem::general(format!(
            "IDENTITY.md of agent {agent} names the model {name:?}, which the config does not list \
             or cannot use; that line has no effect"
        )));
        None
    }

    pub(super) fn transcription(&mut self) -> Transcription {
        let block = &self.file.tools.media.clone().unwrap_or_default().audio;
        let rows = block.models.iter().enumerate().filter(|_| block.enabled != Some(false));
        let models = rows.filter_map(|(index, row)| {
            let key = KeyPath::of("tools.media.audio.models").join(index);
            let name = format!("{}/{}", row.provider.as_deref().unwrap_or("openai"), row.model);
            let model = self.chosen_model(&name, &key)?;
            if model.api != Api::OpenaiCompletions {
                self.report
                    .error(&key, "this provider's api has no transcriptions; choose another");
            }
            Some(model)
        });
        Transcription { models: models.collect(), language: block.language.clone() }
    }

    /// The model of an agent for which the config chooses none.
    pub(super) fn default_model(&mut self) -> Option<Model> {
        if let Some(name) = self.environment.get(MODEL_VARIABLE) {
            let blame = |why| Problem::general(format!("{MODEL_VARIABLE}: {why}"));
            let split = self.split_name(name).map_err(|why| self.report.add(blame(why)));
            let (provider, id) = split.ok()?;
            return self.model(&provider, ModelId::Named(id));
        }
        let mut configured = self.file.models.providers.iter();
        if let Some((provider, row)) = configured.find_map(|(n, p)| Some((n, p.models.first()?))) {
            return self.model(provider, ModelId::Named(row.id.clone()));
        }
        let provider = self.default_provider()?;
        let id = match built_in(provider).map(|known| (known, known.model)) {
            Some((_, None)) => ModelId::FirstListed,
            Some((known, Some(id))) if !self.is_redirected(known) => ModelId::Named(id.to_owned()),
            other => {
                ModelId::OnlyListedOr(other.and_then(|(_, id)| id).unwrap_or_default().to_owned())
            }
        };
        self.model(provider, id)
    }

    fn is_redirected(&self, known: &BuiltIn) -> bool {
        let entry = self.file.models.providers.get(known.name);
        self.environment.get(known.url_variable).is_some()
            || entry.is_some_and(|entry| entry.base_url.is_some())
    }

    /// Takes `provider/model`, an alias, or a model's own name.
    fn split_name(&self, name: &str) -> Result<(String, String), String> {
        let providers = &self.file.models.providers;
        let full = self.aliases().remove(name).unwrap_or_else(|| name.to_owned());
        let split = full.split_once('/');
        if let Some((provider, id)) = split
            && (providers.contains_key(provider) || built_in(provider).is_some())
        {
            return match id {
                "" => Err(format!("name a model after \"{provider}/\"")),
                id => Ok((provider.to_owned(), id.to_owned())),
            };
        }
        for (provider, entry) in providers {
            let mut rows = entry.models.iter();
            if let Some(row) = rows.find(|r| r.id == full || r.name.as_ref() == Some(&full)) {
                return Ok((provider.clone(), row.id.clone()));
            }
        }
        match (split, self.default_provider()) {
            (None, Some(provider)) if !full.is_empty() => Ok((provider.to_owned(), full)),
            (None, _) => Err("expected \"provider/model\", such as \"ollama/qwen3\"".to_owned()),
            (Some((provider, _)), _) => Err(format!(
                "there is no provider {provider:?}; add it to models.providers, or put anthropic/, \
                 openai/ or ollama/ in front"
            )),
        }
    }

    fn model(&mut self, provider: &str, id: ModelId) -> Option<Model> {
        let unlisted = Provider::default();
        let entry = self.file.models.providers.get(provider).unwrap_or(&unlisted);
        let key = KeyPath::of("models.providers").join(provider);
        let known = built_in(provider);
        let (api_key, key_source) = match (&entry.api_key, known) {
            (Some(written), _) => (self.credential(written, &key.join("apiKey")), None),
            (None, Some(BuiltIn { key_variable, .. })) => {
                (self.environment.get(key_variable).map(Secret::new), Some(*key_variable))
            }
            (None, None) => (None, None),
        };
        let key_source = key_source.map_or_else(|| key.join("apiKey").to_string(), str::to_owned);
        self.check_pasted(api_key.as_ref(), &key_source);
        let headers = self.credentials(&entry.headers, &key.join("headers"));
        let named = if let ModelId::Named(id) = &id { id.as_str() } else { "" };
        let row = entry.models.iter().find(|row| row.id == named);
        let settings = self.file.agents.defaults.models.get(&format!("{provider}/{named}"));
        let idle_seconds = entry.timeout_seconds.map_or(DEFAULT_IDLE_SECONDS, u32::from);
        Some(Model {
            provider: provider.to_owned(),
            api: entry.api.or(known.map(|known| known.api)).unwrap_or(Api::OpenaiCompletions),
            base_url: self.base_url(entry, known, &key.join("baseUrl"))?,
            api_key,
            key_source,
            headers,
            params: settings.map(|settings| settings.params.clone()).unwrap_or_default(),
            max_tokens: row.and_then(|row| row.max_tokens).map(u32::from),
            context_window: row.and_then(|row| row.context_window).map(u32::from),
            takes_images: row
                .and_then(|row| row.input.as_ref())
                .is_none_or(|i| i.contains(&Input::Image)),
            idle_timeout: Duration::from_secs(idle_seconds.into()),
            id,
        })
    }

    fn base_url(
        &mut self,
        entry: &Provider,
        known: Option<&BuiltIn>,
        key: &KeyPath,
    ) -> Option<Url> {
        let found = match (&entry.base_url, known) {
            (Some(written), _) => match variables::first_unfilled(written) {
                Some(variable) => Err(self.report.locate(key, variables::not_set(variable))),
                None => server_url(written).map_err(|why| self.report.locate(key, why)),
            },
            (None, Some(known)) => match self.environment.get(known.url_variable) {
                Some(host) if known.url_variable == OLLAMA_VARIABLE => ollama_url(host),
                given => server_url(given.unwrap_or(known.url)),
            }
            .map_err(|why| Problem::general(format!("{}: {why}", known.url_variable))),
            (None, None) => Err(self.report.locate(key, "this provider needs an address")),
        };
        found.map_err(|problem| self.report.add(problem)).ok()
    }
}

impl<'a> Resolver<'a> {
    /// The first provider in the config, or else the first that the environment sets up.
    fn default_provider(&self) -> Option<&'a str> {
        let is_set = |variable: &str| self.environment.get(variable).is_some();
        let offered = BUILT_IN.iter().find(|b| is_set(b.key_variable) || is_set(b.url_variable));
        let configured = self.file.models.providers.keys().next().map(String::as_str);
        configured.or(offered.map(|known| known.name))
    }
}

fn built_in(name: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().find(|known| known.name == name)
}

/// `OLLAMA_HOST` may lack its scheme, host or port, and often names the address that the server
/// listens on.
fn ollama_url(host: &str) -> Result<Url, &'static str> {
    let host = host.replace("0.0.0.0", "127.0.0.1");
    let with_scheme = match host.split('/').next().unwrap_or_default() {
        _ if host.contains("://") => host,
        port if port.starts_with(':') => format!("http://127.0.0.1{host}"),
        name if name.contains(':') && !name.ends_with(']') => format!("http://{host}"),
        name => format!("http://{name}:{OLLAMA_PORT}"),
    };
    server_url(&format!("{}/v1", with_scheme.trim_end_matches('/').trim_end_matches("/v1")))
}
