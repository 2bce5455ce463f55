//! The agent loop: model, tools, results, model. What to do next is read off the transcript, so a
//! turn that is resumed after a crash takes the same path as one that never stopped.

use yabby_core::{
    Message, ModelError, ModelErrorKind, Preview, Provider, Source, ToolCall, ToolContext,
    ToolResult,
};
use yabby_store::StoreError;

use crate::hooks::TurnHooks;
use crate::toolbox::Toolbox;
use crate::transcript::{Next, Transcript};
use crate::{Controls, Ending, Failure, Stage};

const CUT_OFF: &str = "Not run: your answer was cut off before this call was complete. If it was \
                       too long, do the work in smaller calls.";
const OUTCOME_UNKNOWN: &str = "Yabby was interrupted during this call, so its outcome is unknown. \
                               Check whether it took effect before you repeat it.";

const SUPERSEDED: &str = "Not run: a new message has come. Read it, and call again if need be.";
const UNSEEN: &str = "Answer from the text alone.";

pub(crate) struct Driver<'a> {
    pub(crate) provider: &'a dyn Provider,
    pub(crate) toolbox: &'a Toolbox,
    pub(crate) reach: &'a ToolContext,
    pub(crate) hooks: &'a TurnHooks<'a>,
    pub(crate) controls: &'a Controls<'a>,
    pub(crate) max_steps: usize,
}

impl Driver<'_> {
    /// Each step is committed before the next begins. Dropping this future loses only the step
    /// in progress. An `approved` call is the turn's first step.
    pub(crate) async fn run(
        &self,
        transcript: &mut Transcript,
        approved: Option<&ToolCall>,
    ) -> Result<Ending, StoreError> {
        if transcript.has_context_from(Source::Stop) {
            return Ok(Ending::Stopped);
        }
        // Calls run one by one, so a crash can have cut off only the first that lacks a result.
        let mut may_have_run = transcript.is_resumed();
        if let Some(call) = approved.filter(|_| !transcript.has_context_from(Source::ApprovedCall))
        {
            transcript.settle().await?;
            let text = self.call(call, std::mem::take(&mut may_have_run), true).await.content;
            transcript.append(Message::Context { source: Source::ApprovedCall, text }).await?;
        }
        loop {
            let stage = transcript.answers().next().map_or(Stage::Fresh, |_| Stage::Midway);
            let gives_way = (self.controls.gives_way)(stage);
            let step = match transcript.next() {
                Next::Done { text, finish } => return Ok(Ending::Answered { text, finish }),
                Next::Asks(asks) => return Ok(Ending::Asks(asks)),
                Next::Ask if gives_way => return Ok(Ending::GaveWay),
                Next::Ask if transcript.answers().count() >= self.max_steps => {
                    return Ok(Ending::Failed(Failure::TooManySteps(self.max_steps)));
                }
                Next::Ask => {
                    match self.provider.complete(&transcript.request(), self.controls.preview).await
                    {
                        Ok(answer) => Message::Assistant(answer),
                        Err(error) if may_be_about_images(&error) && transcript.hide_images() => {
                            Message::Context { source: Source::Unseen, text: UNSEEN.to_owned() }
                        }
                        Err(error) => return Ok(Ending::Failed(Failure::Model(error))),
                    }
                }
                Next::Call { call, whole: false } => {
                    Message::Tool(ToolResult::of(&call, Err(CUT_OFF.to_owned())))
                }
                Next::Call { call, .. } if gives_way && !may_have_run => {
                    Message::Tool(ToolResult::of(&call, Err(SUPERSEDED.to_owned())))
                }
                Next::Call { call, whole: true } => {
                    Message::Tool(self.call(&call, may_have_run, false).await)
                }
            };
            may_have_run = false;
            transcript.append(step).await?;
        }
    }

    async fn call(&self, call: &ToolCall, may_have_run: bool, approved: bool) -> ToolResult {
        if may_have_run && self.toolbox.is_unsafe_to_repeat(call) {
            return ToolResult::of(call, Err(OUTCOME_UNKNOWN.to_owned()));
        }
        (self.controls.preview)(Preview::Tool(&call.name));
        self.toolbox.call(self.reach, self.hooks, call, approved, self.controls).await
    }
}

/// Some servers without vision answer an image with a 500.
fn may_be_about_images(error: &ModelError) -> bool {
    error.kind == ModelErrorKind::Rejected || error.detail.to_lowercase().contains("image")
}
