//! Takes a person out of an agent's database. This alone ever changes an entry.

use rusqlite::Connection;
use yabby_core::{Audience, Message, Person};

use super::AgentStore;
use super::retention::{UNUSED_IMAGES, UNUSED_TEXTS};
use crate::StoreError;
use crate::column::{Cached, Json};

const ERASED: &str = "[Erased at its writer's request.]";
const QUOTATION: &str = "[Quoting, as information";
const QUOTED_CHARS: usize = 60;
/// The entries of rooms that may hold something of the person's. `?1` is their id.
const IN_ROOMS: &str = "SELECT e.seq, e.message FROM sessions s JOIN turns t ON t.session = s.seq JOIN entries e ON e.turn = t.seq
                        WHERE s.audience ->> 'kind' = 'group' AND instr(e.message, '| ' || ?1 || ' ') ORDER BY e.seq";

impl AgentStore {
    /// What they have written in rooms, each with the line that says when.
    pub async fn said_in_rooms(&self, person: Person) -> Result<Vec<String>, StoreError> {
        let work = move |connection: &Connection| {
            Ok(in_rooms(connection, &person)?
                .into_iter()
                .flat_map(|(_, mut message)| take_words(&mut message, &person))
                .collect())
        };
        self.database.run(work).await
    }

    /// Removes the audiences' sessions and versions, and what `people` have written in rooms. Nothing of
    /// that stays in the file.
    pub async fn erase(
        &self,
        audiences: Vec<Audience>,
        people: Vec<Person>,
    ) -> Result<(), StoreError> {
        let work = move |connection: &Connection| {
            audiences.iter().try_for_each(|audience| erase_audience(connection, audience))?;
            people.iter().try_for_each(|person| erase_in_rooms(connection, person))?;
            [UNUSED_TEXTS, UNUSED_IMAGES].iter().try_for_each(|sql| connection.execute_batch(sql))
        };
        self.database.run(work).await?;
        self.database.scrub().await
    }
}

fn erase_audience(connection: &Connection, audience: &Audience) -> rusqlite::Result<()> {
    for sql in [
        "DELETE FROM entries WHERE turn IN (SELECT t.seq FROM turns t JOIN sessions s ON s.seq = t.session WHERE s.audience = ?1)",
        "DELETE FROM turns WHERE session IN (SELECT seq FROM sessions WHERE audience = ?1)",
        "DELETE FROM generations WHERE session IN (SELECT seq FROM sessions WHERE audience = ?1)",
        "DELETE FROM sessions WHERE audience = ?1",
    ] {
        connection.change(sql, [Json(audience)])?;
    }
    // The owner's tools can change a guest's files too.
    let sql = "DELETE FROM changes WHERE scope = ?1 OR instr(change, '\"path\":\"' || ?1 || '/')";
    connection.change(sql, [audience.scope()])?;
    connection.change("DELETE FROM dreams WHERE scope = ?1", [audience.scope()]).map(drop)
}

/// A reply to one of their messages quotes it, and loses that line.
fn erase_in_rooms(connection: &Connection, person: &Person) -> rusqlite::Result<()> {
    let save = |seq: i64, message: Message| {
        connection
            .change("UPDATE entries SET message = ?2 WHERE seq = ?1", (seq, Json(message)))
            .map(drop)
    };
    let mut beginnings = Vec::new();
    for (seq, mut message) in in_rooms(connection, person)? {
        let own = if let Message::User { text, .. } = &message {
            Some(serde_json::Value::from(text.as_str()).to_string())
        } else {
            None
        };
        let taken = take_words(&mut message, person);
        let said = taken.iter().filter_map(|line| {
            own.clone().or_else(|| Some(format!("\"{}", line.split_once(": \"")?.1)))
        });
        beginnings.extend(
            said.map(|quoted| {
                yabby_core::text::head(quoted.trim_matches('"'), QUOTED_CHARS).to_owned()
            })
            .filter(|words| !words.is_empty()),
        );
        save(seq, message)?;
    }
    let sql = "SELECT e.seq, e.message FROM sessions s JOIN turns t ON t.session = s.seq JOIN entries e ON e.turn = t.seq
               WHERE s.audience ->> 'kind' = 'group' AND instr(e.message ->> 'inbound', ?1)";
    for (seq, Json(mut message)) in
        connection.all(sql, [QUOTATION], |row| Ok((row.get(0)?, row.get(1)?)))?
    {
        let Message::User { inbound, .. } = &mut message else { continue };
        let is_theirs = |line: &&str| {
            line.starts_with(QUOTATION) && beginnings.iter().any(|words| line.contains(words))
        };
        if inbound.lines().any(|line| is_theirs(&line)) {
            *inbound = Vec::from_iter(inbound.lines().filter(|line| !is_theirs(line))).join("\n");
            save(seq, message)?;
        }
    }
    Ok(())
}

fn in_rooms(connection: &Connection, person: &Person) -> rusqlite::Result<Vec<(i64, Message)>> {
    connection
        .all(IN_ROOMS, [person.to_string()], |row| Ok((row.get(0)?, row.get::<_, Json<_>>(1)?.0)))
}

/// Takes the person's words out of a message, and returns them. A line that Yabby wrote about them has
/// their id as its second field, where nobody else can put it.
fn take_words(message: &mut Message, person: &Person) -> Vec<String> {
    let is_theirs = |line: &str| {
        line.split(" | ").nth(1).and_then(|field| field.split(' ').next())
            == Some(&person.to_string())
    };
    match message {
        Message::User { inbound, .. } if is_theirs(inbound) => {
            let words = message.user_text().map(String::from);
            *message = Message::User {
                inbound: String::new(),
                text: ERASED.to_owned(),
                id: None,
                images: Vec::new(),
            };
            Vec::from_iter(words)
        }
        Message::Overheard { text, .. } => {
            let (theirs, others): (Vec<String>, Vec<String>) =
                text.lines().map(str::to_owned).partition(|line| is_theirs(line));
            *text = others.join("\n");
            theirs
        }
        _ => Vec::new(),
    }
}
