//! All that an agent holds of one guest.

use std::path::PathBuf;

use serde_json::{Value, json};
use yabby_core::{Audience, Message, Person};

use super::MemoryError;
use crate::Agent;

/// One person, who may have several accounts, and an audience from before those were linked.
#[derive(Clone, Debug)]
pub struct Guest {
    /// The present one comes first.
    pub audiences: Vec<Audience>,
    pub accounts: Vec<Person>,
}

impl Agent {
    fn folders_of(&self, guest: &Guest) -> Vec<PathBuf> {
        let folders = guest
            .audiences
            .iter()
            .filter_map(Audience::folder)
            .map(|(parent, own)| self.settings.workspace.join(parent).join(own));
        folders.filter(|folder| folder.is_dir() && !folder.is_symlink()).collect()
    }

    /// Their files are named by their folders, and not read.
    pub async fn export(&self, guest: &Guest) -> Result<Value, MemoryError> {
        let (mut sessions, mut changes, mut in_rooms) = (Vec::new(), Vec::new(), Vec::new());
        if let Some(store) = self.reader().await? {
            let mut own = store.sessions().await?;
            own.retain(|summary| guest.audiences.contains(&summary.session.audience));
            for summary in own {
                let mut entries = store.transcript(summary.session).await?;
                // What a hook or a skill put before the model is the owner's.
                entries.retain(|entry| {
                    matches!(
                        entry.message,
                        Message::User { .. } | Message::Assistant(_) | Message::Tool(_)
                    )
                });
                let entries = Vec::from_iter(entries.iter().map(
                    |entry| json!({ "at": entry.at, "turn": entry.turn, "message": entry.message }),
                ));
                sessions.push(json!({ "key": summary.key, "id": summary.id, "entries": entries }));
            }
            for audience in &guest.audiences {
                changes.extend(store.changes(audience.scope(), i64::MAX, u32::MAX).await?);
            }
            for person in &guest.accounts {
                in_rooms.extend(store.said_in_rooms(person.clone()).await?);
            }
        }
        Ok(
            json!({ "folders": self.folders_of(guest), "sessions": sessions, "saidInRooms": in_rooms, "changes": changes }),
        )
    }

    /// The index is made anew, which is the one way to be sure that no term of theirs is left in it.
    pub async fn erase(&self, guest: &Guest) -> Result<(), MemoryError> {
        let shelf = self.services.library.shelf(&self.settings.id);
        let _alone = shelf.working.write().await;
        if self.reader().await?.is_some() {
            self.writer().await?.erase(guest.audiences.clone(), guest.accounts.clone()).await?;
        }
        let folders = self.folders_of(guest);
        let removed = tokio::task::spawn_blocking(move || {
            folders.iter().try_for_each(std::fs::remove_dir_all)
        })
        .await;
        removed.unwrap_or_else(|panic| Err(panic.into())).map_err(yabby_tools::FileError::Other)?;
        self.discard_index().await;
        Ok(())
    }
}
