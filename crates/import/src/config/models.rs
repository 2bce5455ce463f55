//! Providers, their keys, and the settings of single models.

use serde_json::{Map, Value, json};

use super::draft::{Draft, Key};
use crate::secrets::Variables;
use crate::source::{State, members, word, words};

/// Yabby adds `params` to a request as they are, where OpenClaw reads most of them itself.
const WIRE_PARAMS: [&str; 7] =
    ["temperature", "top_p", "top_k", "seed", "num_ctx", "keep_alive", "chat_template_kwargs"];

pub(super) fn translate(draft: &mut Draft, state: &State, variables: &mut Variables) {
    let providers = Key::of("models.providers");
    let in_use = draft.at("agents").to_string();
    for (name, provider) in state.agents.iter().flat_map(|agent| members(&agent.providers)) {
        let key = providers.join(name);
        if !draft.has(&key) && in_use.contains(&format!("\"{name}/")) {
            draft.change(&key, provider.clone(), "taken from an agent's models.json");
        }
    }
    for provider in draft.all("models.providers.*") {
        if draft.get(&provider)["api"] == "google-generative-ai" {
            draft.take(&provider.join("api"));
            draft.put(&provider.join("preset"), "google");
            let url = word(&draft.get(&provider)["baseUrl"]).unwrap_or_default();
            if url.contains("generativelanguage.googleapis.com") {
                draft.take(&provider.join("baseUrl"));
            }
            draft
                .changed(&provider.join("api"), "Gemini is reached on its OpenAI-compatible route");
        }
        let key = provider.join("apiKey");
        let is_variable = |name: &String| name.ends_with("_KEY") && *name == name.to_uppercase();
        if let Some(name) =
            word(draft.get(&key)).filter(|n| is_variable(n) && yabby_config::dotenv::is_name(n))
        {
            draft.change(&key, format!("${{{name}}}"), "a variable's name is written ${NAME} here");
        }
    }
    auth_profiles(draft, state, variables);
    draft.all("agents.defaults.models.*.params").iter().for_each(|key| params(draft, key));
}

fn auth_profiles(draft: &mut Draft, state: &State, variables: &mut Variables) {
    let order = draft.at("auth.order").clone();
    let rank = |(id, profile): &(String, Value)| match &order[word(&profile["provider"])?] {
        Value::Null => Some(0),
        listed => words(listed).iter().position(|own| own == id),
    };
    let mut profiles = Vec::from_iter(&state.auth_profiles);
    profiles.sort_by_key(|profile| rank(profile));
    for entry @ (id, profile) in profiles {
        let (name, provider) =
            (format!("auth profile {id}"), word(&profile["provider"]).unwrap_or_default());
        let block = Key::of("models.providers").join(&provider);
        let secret = word(&profile["key"]).or(word(&profile["apiKey"])).or(word(&profile["token"]));
        let reference =
            [&profile["keyRef"], &profile["tokenRef"]].into_iter().find(|r| r.is_object());
        let stored = reference.filter(|r| r["source"] == "store");
        let stored = stored.and_then(|r| state.stored_secrets.get(&word(&r["id"])?).cloned());
        let is_sign_in = profile["type"] == "oauth"
            || secret.as_ref().is_some_and(|s| s.starts_with("sk-ant-oat"));
        let credential = match (stored.or(secret), reference) {
            _ if rank(entry).is_none() => Err("auth.order leaves it out"),
            _ if is_sign_in => Err("Yabby has no subscription sign-in; put an API key in .env"),
            (Some(secret), _) if draft.get(&block)["apiKey"] == *secret => continue,
            (Some(secret), _) if secret.starts_with("${") => Ok(secret.into()),
            (Some(secret), _) => {
                let variable = variables.add(&format!("{provider}_API_KEY"), &secret, &name);
                Ok(format!("${{{variable}}}").into())
            }
            (None, Some(reference)) => Ok(reference.clone()),
            (None, None) => Err("it holds no key"),
        };
        match credential {
            Ok(credential) => add_key(draft, &block, credential, &name),
            Err(why) => draft.unsupported(&Key(vec![name]), why),
        }
    }
    if draft.take(&Key::of("auth")).is_some() {
        draft.changed(&Key::of("auth"), "keys are under models.providers, and serve every agent");
    }
}

fn add_key(draft: &mut Draft, provider: &Key, credential: Value, origin: &str) {
    let (first, more) = (provider.join("apiKey"), provider.join("apiKeys"));
    let mut others = draft.get(&more).as_array().cloned().unwrap_or_default();
    if !draft.has(&first) {
        draft.change(&first, credential, format!("from {origin}"));
    } else if *draft.get(&first) != credential && !others.contains(&credential) {
        others.push(credential);
        draft.change(&more, others, format!("with the key of {origin}"));
    }
}

fn params(draft: &mut Draft, key: &Key) {
    let (theirs, mut ours) = (draft.get(key).clone(), Map::new());
    for (name, value) in members(&theirs) {
        match name.as_str() {
            "extra_body" | "extraBody" => {
                ours.extend(members(value).map(|(name, value)| (name.clone(), value.clone())));
                draft.changed(&key.join(name), "its fields are directly in params");
            }
            "topP" => drop(ours.insert("top_p".to_owned(), value.clone())),
            _ if WIRE_PARAMS.contains(&name.as_str()) => {
                drop(ours.insert(name.clone(), value.clone()))
            }
            _ => draft
                .unsupported(&key.join(name), "params takes only the provider's own fields here"),
        }
    }
    draft.put(key, json!(ours));
}
