//! A running turn's view of its conversation, kept in step with the database.

use std::pin::Pin;
use std::sync::Arc;

use yabby_core::{Answer, Clock, Finish, InboxId, Message, ModelRequest, ToolCall};
use yabby_store::{AgentStore, Prefix, StoreError};

use crate::history::History;
use crate::prompt;

type Write = Pin<Box<dyn Future<Output = Result<(), StoreError>> + Send>>;

pub(crate) struct Transcript {
    store: AgentStore,
    clock: Arc<dyn Clock>,
    turn: InboxId,
    prefix: Prefix,
    private_text: String,
    history: History,
    /// The turn's first write, which overlaps with its first model call. Until it lands, the open
    /// inbox row is the message's durable copy. A resumed turn has none.
    opening: Option<Write>,
    resumed: bool,
}

pub(crate) enum Next {
    Ask,
    /// `whole` is false if the answer that made the call did not end cleanly.
    Call {
        call: ToolCall,
        whole: bool,
    },
    Done {
        text: String,
        finish: Finish,
    },
}

impl Transcript {
    pub(crate) fn new(
        store: AgentStore,
        clock: Arc<dyn Clock>,
        turn: InboxId,
        prefix: Prefix,
        history: History,
        opening: Option<Write>,
    ) -> Self {
        let private_text = prompt::private_text(&prefix.private);
        let resumed = opening.is_none();
        Self { store, clock, turn, prefix, private_text, history, opening, resumed }
    }

    pub(crate) fn is_resumed(&self) -> bool {
        self.resumed
    }

    pub(crate) fn next(&self) -> Next {
        let Some(answer) = self.answers().last() else { return Next::Ask };
        if answer.calls.is_empty() || answer.finish == Finish::Refused {
            return Next::Done { text: answer.text.clone(), finish: answer.finish };
        }
        let newest_first = self.history.messages.iter().rev();
        let results = newest_first.take_while(|m| matches!(m, Message::Tool(_))).count();
        match answer.calls.get(results) {
            Some(call) => {
                Next::Call { call: call.clone(), whole: answer.finish == Finish::Complete }
            }
            None => Next::Ask,
        }
    }

    /// What the model has said in this turn.
    pub(crate) fn answers(&self) -> impl Iterator<Item = &Answer> {
        self.history.messages.iter().skip(self.history.turn_from).filter_map(|m| match m {
            Message::Assistant(answer) => Some(answer),
            _ => None,
        })
    }

    pub(crate) fn request(&self) -> ModelRequest<'_> {
        ModelRequest {
            tools: &self.prefix.tools,
            shared: &self.prefix.shared,
            private: &self.private_text,
            messages: &self.history.messages,
            signed_from: self.history.signed_from,
        }
    }

    pub(crate) async fn append(&mut self, message: Message) -> Result<(), StoreError> {
        self.settle().await?;
        self.store.append(self.turn, message.clone(), self.clock.now()).await?;
        self.history.messages.push(message);
        Ok(())
    }

    /// Waits until the turn's first write is on disk.
    pub(crate) async fn settle(&mut self) -> Result<(), StoreError> {
        let Some(opening) = &mut self.opening else { return Ok(()) };
        let written = opening.await;
        self.opening = None;
        written
    }
}
