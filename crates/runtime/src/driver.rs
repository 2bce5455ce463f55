//! The agent loop: model, tools, results, model. What to do next is read off the transcript, so a
//! turn that is resumed after a crash takes the same path as one that never stopped.

use futures_util::future::join_all;
use yabby_core::{
    Ask, Message, ModelError, ModelErrorKind, Preview, Provider, Source, ToolCall, ToolResult,
};
use yabby_store::StoreError;

use crate::gate::{Gate, Past};
use crate::transcript::{Next, Transcript};
use crate::{Ending, Failure, Stage};

const MAX_SIDE_BY_SIDE: usize = 8;

const CUT_OFF: &str = "Not run: your answer was cut off before this call was complete. If it was \
                       too long, do the work in smaller calls.";
const SUPERSEDED: &str = "Not run: a new message has come. Read it, and call again if need be.";
const UNSEEN: &str = "Answer from the text alone.";

pub(crate) struct Driver<'a> {
    pub(crate) provider: &'a dyn Provider,
    pub(crate) gate: Gate<'a>,
    pub(crate) max_steps: usize,
}

impl Driver<'_> {
    /// Each step is committed before the next begins. Dropping this future loses only the step
    /// in progress. An `approved` call is the turn's first step.
    pub(crate) async fn run(
        &self,
        transcript: &mut Transcript,
        approved: Option<&Ask>,
    ) -> Result<Ending, StoreError> {
        if transcript.has_context_from(Source::Stop) {
            return Ok(Ending::Stopped);
        }
        // A crash can have cut off only the first batch of calls that lacks its results.
        let (mut may_have_run, controls) = (transcript.is_resumed(), self.gate.controls);
        if let Some(ask) = approved.filter(|_| !transcript.has_context_from(Source::ApprovedCall)) {
            transcript.settle().await?;
            let past = Past {
                may_have_run: std::mem::take(&mut may_have_run),
                approved,
                ..Past::default()
            };
            let result = self.call(&ask.call, past).await;
            if let Some(another) = result.awaits {
                return Ok(Ending::Asks(vec![another]));
            }
            // It is given in the user's role, where no line of it may pass for one of Yabby's.
            let text = format!("> {}", result.content.replace(['\n', '\r'], "\n> "));
            transcript.append(Message::Context { source: Source::ApprovedCall, text }).await?;
        }
        loop {
            let next = transcript.next();
            let gives_way = (controls.gives_way)(match (&next, transcript.answers().next()) {
                (_, None) => Stage::Fresh,
                (Next::Calls { .. }, _) => Stage::Calling,
                _ => Stage::Midway,
            });
            let step = match next {
                Next::Done { text, finish } => return Ok(Ending::Answered { text, finish }),
                Next::Asks(asks) => return Ok(Ending::Asks(asks)),
                Next::Ask if gives_way => return Ok(Ending::GaveWay),
                Next::Ask if transcript.answers().count() >= self.max_steps => {
                    return Ok(Ending::Failed(Failure::TooManySteps(self.max_steps)));
                }
                Next::Ask => {
                    match self.provider.complete(&transcript.request(), controls.preview).await {
                        Ok(answer) => Message::Assistant(answer),
                        Err(error) if may_be_about_images(&error) && transcript.hide_images() => {
                            Message::Context { source: Source::Unseen, text: UNSEEN.to_owned() }
                        }
                        Err(error) => return Ok(Ending::Failed(Failure::Model(error))),
                    }
                }
                Next::Calls { calls, whole } if !whole || (gives_way && !may_have_run) => {
                    let why = if whole { SUPERSEDED } else { CUT_OFF };
                    Message::Tool(ToolResult::of(&calls[0], Err(why.to_owned())))
                }
                Next::Calls { calls, .. } => {
                    self.call_batch(transcript, &calls, std::mem::take(&mut may_have_run)).await?;
                    continue;
                }
            };
            may_have_run = false;
            transcript.append(step).await?;
        }
    }

    /// Runs the first call, and with it those behind it if they all only read.
    async fn call_batch(
        &self,
        transcript: &mut Transcript,
        calls: &[ToolCall],
        may_have_run: bool,
    ) -> Result<(), StoreError> {
        let reading =
            calls.iter().take_while(|call| self.gate.toolbox.only_reads(&call.name)).count();
        let batch = calls.iter().take(reading.clamp(1, MAX_SIDE_BY_SIDE));
        let past =
            Past { may_have_run, is_behind_pending: transcript.has_pending(), approved: None };
        for result in join_all(batch.map(|call| self.call(call, past))).await {
            transcript.append(Message::Tool(result)).await?;
        }
        Ok(())
    }

    async fn call(&self, call: &ToolCall, past: Past<'_>) -> ToolResult {
        (self.gate.controls.preview)(Preview::Tool(&call.name));
        self.gate.call(call, past).await
    }
}

/// Some servers without vision answer an image with a 500.
fn may_be_about_images(error: &ModelError) -> bool {
    error.kind == ModelErrorKind::Rejected || error.detail.to_lowercase().contains("image")
}
