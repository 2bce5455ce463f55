//! All that an agent holds of one guest.

use std::path::PathBuf;

use serde_json::{Value, json};
use yabby_core::{Audience, Message, Person};

use super::MemoryError;
use crate::Agent;

impl Agent {
    fn folder_of(&self, audience: &Audience) -> Option<PathBuf> {
        audience.folder().map(|(parent, own)| self.settings.workspace.join(parent).join(own))
    }

    /// `people` are the guest's accounts. Their files are named by their folder, and not read.
    pub async fn export(
        &self,
        audience: &Audience,
        people: &[Person],
    ) -> Result<Value, MemoryError> {
        let (mut sessions, mut changes, mut in_rooms) = (Vec::new(), Vec::new(), Vec::new());
        if let Some(store) = self.reader().await? {
            for summary in store
                .sessions()
                .await?
                .into_iter()
                .filter(|summary| summary.session.audience == *audience)
            {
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
            changes = store.changes(audience.scope(), i64::MAX, u32::MAX).await?;
            for person in people {
                in_rooms.extend(store.said_in_rooms(person.clone()).await?);
            }
        }
        let folder =
            self.folder_of(audience).filter(|folder| folder.is_dir() && !folder.is_symlink());
        Ok(
            json!({ "folder": folder, "sessions": sessions, "saidInRooms": in_rooms, "changes": changes }),
        )
    }

    /// The index is made anew, which is the one way to be sure that no term of theirs is left in it.
    pub async fn erase(&self, audience: &Audience, people: &[Person]) -> Result<(), MemoryError> {
        if self.reader().await?.is_some() {
            self.writer().await?.erase(audience.clone(), people.to_vec()).await?;
        }
        if let Some(folder) =
            self.folder_of(audience).filter(|folder| folder.symlink_metadata().is_ok())
        {
            let removed =
                tokio::task::spawn_blocking(move || std::fs::remove_dir_all(folder)).await;
            removed
                .unwrap_or_else(|panic| Err(panic.into()))
                .map_err(yabby_tools::FileError::Other)?;
        }
        self.discard_index().await;
        Ok(())
    }
}
