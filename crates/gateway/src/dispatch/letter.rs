//! What an agent sends with its `message` tool.

use yabby_core::Source;
use yabby_store::Letter;

use super::job::{Job, Work};
use super::product::Product;
use super::sort::Sorter;
use crate::directory::Chats;
use crate::reply::{Reply, Target};
use crate::routing::Route;

impl Sorter {
    /// It has its sender's route, by which its files are read.
    pub(super) fn letter(&self, job: &mut Job, letter: &Letter) -> Work {
        let (owners, address) = (self.inspector.admission.owners(), &letter.to.address);
        let chats = Chats { config: &self.setup.config, owners: &owners };
        let former_id = self.inspector.preferences.former_id(address);
        let chat = chats.route(&letter.to, former_id.as_deref(), letter.from.agent());
        job.route = Some(Route { session: letter.from.clone(), audience: letter.audience.clone() });
        job.reply_to = Some(address.clone());
        Work::Letter { letter: Box::new(letter.clone()), chat }
    }
}

impl Product {
    pub(super) fn of_letter(job: &Job, letter: &Letter, chat: &Route) -> Self {
        let Letter { text, files: media, about, reaction, from, .. } = letter.clone();
        let quotes = about.map(Target::Message);
        let is_message = reaction.is_none();
        let mut product =
            Self::saying(Reply { text, media, quotes, reaction, may_be_silent: false });
        // Its own conversation has the call.
        if is_message && chat.session != from {
            product.record_in(chat.clone(), job, Source::Errand, "");
        }
        product
    }
}
