//! Line editing, on a thread of its own because it blocks.

use std::io::{IsTerminal, stdin};
use std::sync::mpsc;

use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use tokio::sync::oneshot;

const PROMPT: &str = "you> ";

type Typed = rustyline::Result<String>;

pub(super) struct Editor {
    requests: mpsc::Sender<oneshot::Sender<Typed>>,
    /// Put back on drop: a signal can end the chat while the editor has the terminal in raw mode.
    terminal: Option<Termios>,
}

impl Editor {
    pub(super) fn open() -> anyhow::Result<Self> {
        let terminal = tcgetattr(stdin()).ok();
        let mut editor = DefaultEditor::new()?;
        let prompt = if stdin().is_terminal() { PROMPT } else { "" };
        let (requests, waiting) = mpsc::channel::<oneshot::Sender<Typed>>();
        std::thread::Builder::new().name("editor".to_owned()).spawn(move || {
            for reply in waiting {
                let typed = editor.readline(prompt);
                if let Ok(line) = &typed {
                    editor.add_history_entry(line).ok();
                }
                reply.send(typed).ok();
            }
        })?;
        Ok(Self { requests, terminal })
    }

    /// `None` at the end of input, and at a second Ctrl-C in a row: the first only clears the line.
    pub(super) async fn line(&self) -> anyhow::Result<Option<String>> {
        for _ in 0..2 {
            let (reply, typed) = oneshot::channel();
            self.requests.send(reply).ok();
            match typed.await? {
                Ok(line) => return Ok(Some(line)),
                Err(ReadlineError::Interrupted) => {}
                Err(ReadlineError::Eof) => break,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(None)
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        if let Some(terminal) = &self.terminal {
            tcsetattr(stdin(), OptionalActions::Now, terminal).ok();
        }
    }
}
