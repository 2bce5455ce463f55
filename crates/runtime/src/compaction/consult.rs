//! Has a model read the older messages, for the day's notes and for a summary.

use std::sync::Arc;

use tokio::time::timeout;
use yabby_core::{
    Answer, Finish, Message, ModelError, ModelErrorKind, ModelRequest, Revision, SessionKind, Spot,
    text,
};
use yabby_store::Purpose;
use yabby_tools::View;

use super::{Compactor, PRUNED_CHARS, Room};
use crate::history::History;
use crate::inspect::said;
use crate::models::{Call, Link, Patience};
use crate::transcript::Transcript;
use crate::turn::Halt;
use crate::{Failure, size};

const SUMMARISE: &str = include_str!("summary.md");
const REMEMBER: &str = include_str!("memory.md");
const READER: &str =
    "You read part of an assistant's conversation, and do what the last message says.";
/// Bounds what one compaction costs. What is older gets a digest.
const MAX_PIECES: usize = 24;
/// Beside the answer, for a model that reasons first.
const THINKING_TOKENS: usize = 2_000;
const MEMORY_TOKENS: usize = 600;
const MAX_NOTES: usize = 15;
const MAX_NOTE_CHARS: usize = 500;

/// A stretch of messages as plain text, and its last entry.
type Piece = (String, Spot);

impl Compactor<'_> {
    /// Best effort. It is for a conversation in which the model could have written the notes itself.
    pub(super) async fn save_to_memory(&self, call: Call<'_>, transcript: &Transcript, cut: usize) {
        let may_write = transcript.request(None).tools.iter().any(|tool| tool.name == "write");
        let is_chat =
            self.line.payer.session.as_ref().is_some_and(|key| key.kind() == SessionKind::Chat);
        if !(self.line.agent.config.compaction.flushes_memory && may_write && is_chat) {
            return;
        }
        let (call, order) = (
            Call { purpose: Purpose::Memory, patience: Patience::NONE, ..call },
            (REMEMBER, MEMORY_TOKENS),
        );
        if let Some(Ok(notes)) = self.in_place(call, transcript, cut, order).await {
            return self.write_notes(&notes).await;
        }
        let own = self.own_model();
        let call = own.as_deref().map_or(call, |link| Call::new(link, call.purpose, call.patience));
        for (piece, _) in
            pieces(transcript.history(), cut, call.window() / 2).iter().rev().take(MAX_PIECES).rev()
        {
            match self.apart(call, piece, order).await {
                Ok(notes) => self.write_notes(&notes).await,
                Err(failure) => {
                    return tracing::warn!(
                        "nothing more is saved to memory before this compaction: {failure:?}"
                    );
                }
            }
        }
    }

    async fn write_notes(&self, answer: &str) {
        let notes = answer
            .lines()
            .filter_map(|line| line.trim().strip_prefix(['-', '*', '•']))
            .map(str::trim);
        let notes = notes.filter(|note| !note.is_empty() && *note != "NO_REPLY").take(MAX_NOTES);
        let lines = Vec::from_iter(notes.map(|note| {
            format!("- {}", yabby_core::mask_secrets(&text::abridge(note, MAX_NOTE_CHARS)))
        }));
        let (agent, reach) = (self.line.agent, self.reach.clone());
        let path = format!(
            "memory/{}.md",
            agent.services.clock.now().to_zoned_datetime(agent.config.time_zone.clone()).date()
        );
        let write = move || View::open(&reach)?.add_lines(&path, &lines);
        if let Ok(Err(error)) = tokio::task::spawn_blocking(write).await {
            tracing::warn!("the day's notes could not be written: {error}");
        }
    }

    /// Puts a summary in the place of the messages before `cut`. Each piece's is stored as it comes, so
    /// that a failure or a crash loses no progress.
    pub(super) async fn summarise(
        &self,
        call: Call<'_>,
        transcript: &mut Transcript,
        (cut, room): (usize, Room),
        wishes: &str,
    ) -> Result<(), Halt> {
        let (call, tokens) = (
            Call { purpose: Purpose::Summary, patience: Patience::BRIEF, ..call },
            room.for_summary(),
        );
        let mut instruction = SUMMARISE.replace("{words}", &(tokens / 2).to_string());
        if !wishes.is_empty() {
            instruction +=
                &format!("\nThe user asks this of the summary: {}", text::fit(wishes, tokens));
        }
        let (order, recalled) = ((instruction.as_str(), tokens), self.recall(room).await);
        let summary = |through, text: &str| {
            Message::Revision(Revision::Summary {
                through,
                text: text::fit(text, tokens).into_owned(),
                recalled: recalled.clone(),
            })
        };
        let last = transcript.history().spots[cut - 1];
        match self.in_place(call, transcript, cut, order).await {
            Some(Ok(text)) => return Ok(transcript.append(summary(last, &text)).await?),
            Some(Err(failure @ Failure::OverBudget(_))) => return Err(failure.into()),
            _ => {}
        }
        let own = self.own_model();
        let mut readers =
            own.iter().map(|link| Call::new(link, call.purpose, call.patience)).chain([call, call]);
        let (mut reader, mut share) = (readers.next().unwrap_or(call), 2);
        while let Some(end) = transcript.history().spots.iter().rposition(|spot| *spot == last) {
            let history = transcript.history();
            let size = reader.window() / share;
            let left = pieces(history, end + 1, size);
            if let Some((_, through)) = left.iter().rev().nth(MAX_PIECES) {
                let cut = history.spots.iter().rposition(|spot| spot == through).unwrap_or(end) + 1;
                self.check_model(call, transcript).await?;
                self.digest(transcript, cut, room).await?;
                continue;
            }
            let Some((piece, through)) = left.into_iter().next() else { break };
            let earlier = history.summary.as_deref().map(|earlier| {
                format!("An earlier summary:\n{}\n\n", text::fit(earlier, size / 2))
            });
            match self
                .apart(reader, &format!("{}{piece}", earlier.unwrap_or_default()), order)
                .await
            {
                Ok(text) => transcript.append(summary(through, &text)).await?,
                Err(Failure::Model(ModelError { kind: ModelErrorKind::Overflow(_), .. }))
                    if share < 32 =>
                {
                    share *= 2
                }
                Err(failure @ Failure::OverBudget(_)) => return Err(failure.into()),
                Err(failure) => reader = readers.next().ok_or(failure)?,
            }
        }
        Ok(())
    }

    /// `compaction.model`.
    fn own_model(&self) -> Option<Arc<Link>> {
        let agent = self.line.agent;
        agent.config.compaction.model.as_ref().map(|model| agent.models.link(model))
    }

    /// Asks at the end of the conversation as it was last sent, which the provider has in its cache.
    /// `None` if that does not fit, or another model is to read it.
    async fn in_place(
        &self,
        call: Call<'_>,
        transcript: &Transcript,
        cut: usize,
        order: (&str, usize),
    ) -> Option<Result<String, Failure>> {
        let history = transcript.history();
        let mut messages = history.messages[..cut.max(history.turn_from())].to_vec();
        messages.push(Message::Note { text: format!("[From Yabby]\n{}", order.0) });
        let needed = transcript.prefix_size() + size::of_messages(&messages) + order.1;
        if needed > call.window() || self.own_model().is_some() {
            return None;
        }
        Some(
            self.read(
                call,
                ModelRequest { messages: &messages, ..transcript.request(self.line.thinking()) },
                order.1,
            )
            .await,
        )
    }

    /// Asks about a text, with nothing of the agent's prompt.
    async fn apart(
        &self,
        call: Call<'_>,
        text: &str,
        (instruction, tokens): (&str, usize),
    ) -> Result<String, Failure> {
        let messages = &[Message::Note { text: format!("{text}\n\n[From Yabby]\n{instruction}") }];
        self.read(
            call,
            ModelRequest {
                shared: READER,
                messages,
                cache_key: "compaction",
                ..ModelRequest::default()
            },
            tokens,
        )
        .await
    }

    async fn read(
        &self,
        call: Call<'_>,
        request: ModelRequest<'_>,
        tokens: usize,
    ) -> Result<String, Failure> {
        let request = ModelRequest {
            max_output: (tokens + THINKING_TOKENS.min(call.window() / 16)).try_into().ok(),
            ..request
        };
        let limit = self.line.agent.config.compaction.timeout;
        let slow = |_| {
            Failure::Model(ModelError::transient(&format!(
                "no answer came within {}",
                text::span(limit)
            )))
        };
        match timeout(limit, self.line.complete(Call { preview: &|_| {}, ..call }, &request))
            .await
            .map_err(slow)??
        {
            Answer { finish: Finish::Refused, .. } => Err(Failure::NoSummary),
            Answer { calls, .. } if !calls.is_empty() => Err(Failure::NoSummary),
            Answer { text, .. } => match text.trim() {
                "" => Err(Failure::NoSummary),
                "NO_REPLY" if call.purpose == Purpose::Summary => Err(Failure::NoSummary),
                text => Ok(text.to_owned()),
            },
        }
    }
}

/// The messages before `cut` that no summary covers, in stretches of about `tokens` that end at seams.
fn pieces(history: &History, cut: usize, tokens: usize) -> Vec<Piece> {
    let line = |message: &Message| match said(message) {
        (role @ "tool", text) => {
            format!("{role}: {}\n", serde_json::Value::from(text::shorten(&text, PRUNED_CHARS)))
        }
        (role, text) => format!("{role}: {}\n", serde_json::Value::from(text)),
    };
    let (mut pieces, mut from, mut room) = (Vec::<Piece>::new(), history.first_unsummarised(), 0);
    for end in history.seams().take_while(|at| *at < cut).chain([cut]) {
        let whole = String::from_iter(history.messages[from..end].iter().map(line));
        let (text, through) = (text::fit(&whole, tokens), history.spots[end - 1]);
        let size = text::estimate_tokens(&text);
        match pieces.last_mut().filter(|_| size <= room) {
            Some(piece) => {
                (*piece, room) = ((std::mem::take(&mut piece.0) + &text, through), room - size)
            }
            None => {
                pieces.push((text.into_owned(), through));
                room = tokens.saturating_sub(size);
            }
        }
        from = end;
    }
    pieces
}
