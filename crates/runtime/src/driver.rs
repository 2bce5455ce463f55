//! The agent loop: model, tools, results, model. What to do next is read off the transcript, so a
//! turn that is resumed after a crash takes the same path as one that never stopped.

use yabby_core::{Message, Preview, PreviewSink, Provider, ToolContext, ToolResult};
use yabby_store::StoreError;

use crate::toolbox::Toolbox;
use crate::transcript::{Next, Transcript};
use crate::{Ending, Failure};

const CUT_OFF: &str = "Not run: your answer was cut off before this call was complete. If it was \
                       too long, do the work in smaller calls.";
const OUTCOME_UNKNOWN: &str = "Yabby was interrupted during this call, so its outcome is unknown. \
                               Check whether it took effect before you repeat it.";

pub(crate) struct Driver<'a> {
    pub(crate) provider: &'a dyn Provider,
    pub(crate) toolbox: &'a Toolbox,
    pub(crate) context: &'a ToolContext,
    pub(crate) preview: &'a PreviewSink<'a>,
    pub(crate) max_steps: usize,
}

impl Driver<'_> {
    /// Each step is committed before the next begins. Dropping this future loses only the step
    /// in progress.
    pub(crate) async fn run(&self, transcript: &mut Transcript) -> Result<Ending, StoreError> {
        // Calls run one by one, so a crash can have cut off only the first that lacks a result.
        let mut may_have_run = transcript.is_resumed();
        loop {
            let step = match transcript.next() {
                Next::Done { text, finish } => return Ok(Ending::Answered { text, finish }),
                Next::Ask if transcript.answers().count() >= self.max_steps => {
                    return Ok(Ending::Failed(Failure::TooManySteps(self.max_steps)));
                }
                Next::Ask => {
                    match self.provider.complete(&transcript.request(), self.preview).await {
                        Ok(answer) => Message::Assistant(answer),
                        Err(error) => return Ok(Ending::Failed(Failure::Model(error))),
                    }
                }
                Next::Call { call, whole } => {
                    let outcome = if !whole {
                        Err(CUT_OFF.to_owned())
                    } else if may_have_run && self.toolbox.is_unsafe_to_repeat(&call) {
                        Err(OUTCOME_UNKNOWN.to_owned())
                    } else {
                        (self.preview)(Preview::Tool(&call.name));
                        self.toolbox.call(self.context, &call).await
                    };
                    Message::Tool(ToolResult::of(&call, outcome))
                }
            };
            may_have_run = false;
            transcript.append(step).await?;
        }
    }
}
