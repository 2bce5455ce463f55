//! Which agent answers a message, in which session, for which audience.

use yabby_config::{Binding, DmScope, Routing};
use yabby_core::{Address, Audience, ChatKind, Person, Role, SessionKey};

#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub(crate) session: SessionKey,
    pub(crate) audience: Audience,
}

/// `None` if no binding matches and there is no default agent.
pub(crate) fn route(
    routing: &Routing,
    kind: ChatKind,
    chat: &Address,
    sender: &Person,
    role: Role,
) -> Option<Route> {
    let peer = if kind == ChatKind::Direct { &sender.id } else { &chat.chat };
    let ranked = routing.bindings.iter().filter_map(|b| Some((tier(b, kind, chat, peer)?, b)));
    let binding = ranked.min_by_key(|(tier, _)| *tier).map(|(_, binding)| binding);
    let agent = binding.map(|binding| &binding.agent).or(routing.default_agent.as_ref())?;

    let (channel, account) = (&chat.account.channel, &chat.account.id);
    if kind == ChatKind::Group {
        let topic = chat.thread.as_ref().map(|id| format!(":topic:{id}")).unwrap_or_default();
        let session = SessionKey::new(agent, &format!("{channel}:group:{peer}{topic}"));
        return Some(Route { session, audience: Audience::Group(format!("{channel}-{peer}")) });
    }

    let linked = [sender.to_string(), sender.id.clone()]
        .iter()
        .find_map(|account| routing.linked_names.get(&account.to_lowercase()));
    let name = linked.unwrap_or(peer);
    let rest = match (binding.and_then(|b| b.dm_scope).unwrap_or(routing.dm_scope), role) {
        (DmScope::Main, Role::Owner) => "main".to_owned(),
        (DmScope::PerPeer, _) => format!("direct:{name}"),
        (DmScope::Main | DmScope::PerChannelPeer, _) => format!("{channel}:direct:{name}"),
        (DmScope::PerAccountChannelPeer, _) => format!("{channel}:{account}:direct:{name}"),
    };
    let thread = chat.thread.as_ref().map(|id| format!(":thread:{}:{id}", chat.chat));
    let audience = match role {
        Role::Owner => Audience::Owner,
        Role::Guest => Audience::Guest(linked.cloned().unwrap_or(format!("{channel}-{peer}"))),
    };
    Some(Route { session: SessionKey::new(agent, &(rest + &thread.unwrap_or_default())), audience })
}

/// How specific a match is, most specific first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    Peer,
    AnyPeer,
    Account,
    AnyAccount,
}

fn tier(binding: &Binding, kind: ChatKind, chat: &Address, peer: &str) -> Option<Tier> {
    let any_account = binding.account == "*";
    if binding.channel != chat.account.channel
        || !(any_account || binding.account == chat.account.id)
    {
        return None;
    }
    match &binding.peer {
        Some((wanted, _)) if *wanted != kind => None,
        Some((_, id)) if id == "*" => Some(Tier::AnyPeer),
        Some((_, id)) => id.eq_ignore_ascii_case(peer).then_some(Tier::Peer),
        None if any_account => Some(Tier::AnyAccount),
        None => Some(Tier::Account),
    }
}

#[cfg(test)]
mod tests {
    use yabby_config::{Environment, Home};
    use yabby_core::Account;

    use super::*;

    fn routed(config: &str, chat: &str, thread: Option<&str>, role: Role) -> String {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("yabby.json"), config).unwrap();
        let config = yabby_config::load(&Home::at(folder.path()), &Environment::default()).unwrap();
        let kind = if chat.starts_with('-') { ChatKind::Group } else { ChatKind::Direct };
        let (account, thread) = (Account::default_on("telegram"), thread.map(str::to_owned));
        let address = Address { account, chat: chat.to_owned(), thread };
        let route = route(&config.routing, kind, &address, &Person::new("telegram", "7"), role);
        route.map_or("nobody".to_owned(), |r| format!("{} for {}", r.session, r.audience))
    }

    #[test]
    fn each_scope_gives_its_session_key() {
        for (session, role, expected) in [
            ("", Role::Owner, "agent:main:main for owner"),
            ("", Role::Guest, "agent:main:telegram:direct:7 for guest telegram-7"),
            ("dmScope: 'per-peer'", Role::Owner, "agent:main:direct:7 for owner"),
            ("dmScope: 'per-channel-peer'", Role::Owner, "agent:main:telegram:direct:7 for owner"),
            (
                "dmScope: 'per-account-channel-peer'",
                Role::Guest,
                "agent:main:telegram:default:direct:7 for guest telegram-7",
            ),
            (
                "dmScope: 'per-peer', identityLinks: { Ann: ['Telegram:7'] }",
                Role::Guest,
                "agent:main:direct:ann for guest ann",
            ),
        ] {
            assert_eq!(
                routed(&format!("{{ session: {{ {session} }} }}"), "7", None, role),
                expected
            );
        }
    }

    #[test]
    fn threads_have_their_own_sessions_and_the_owner_in_a_group_has_its_audience() {
        assert_eq!(routed("", "7", Some("3"), Role::Owner), "agent:main:main:thread:7:3 for owner");
        assert_eq!(
            routed("", "-50", Some("3"), Role::Owner),
            "agent:main:telegram:group:-50:topic:3 for group telegram--50"
        );
    }

    #[test]
    fn the_most_specific_binding_wins_and_then_the_first() {
        let mut bindings = vec![
            ("e", "channel: 'slack'"),
            ("d", "channel: 'telegram', accountId: '*'"),
            ("c", "channel: 'telegram'"),
            ("e", "channel: 'telegram'"),
            ("b", "channel: 'telegram', peer: { kind: 'direct', id: '*' }"),
            ("a", "channel: 'telegram', peer: { kind: 'direct', id: 7 }"),
        ];
        let mut winners = Vec::new();
        while !bindings.is_empty() {
            let list =
                bindings.iter().map(|(id, m)| format!("{{ agentId: '{id}', match: {{ {m} }} }},"));
            let agents = "agents: { entries: { a: {}, b: {}, c: {}, d: {}, e: {} } }";
            let config = format!("{{ {agents}, bindings: [{}] }}", String::from_iter(list));
            winners.push(routed(&config, "7", None, Role::Owner).replace(":main for owner", ""));
            bindings.pop();
        }
        assert_eq!(winners, ["agent:a", "agent:b", "agent:c", "agent:c", "agent:d", "nobody"]);
    }
}
