//! The block for memory.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::Deserialize;

use super::blocks;

blocks! {
    Memory {
        search: MemorySearch,
        /// For notes before a reset, consolidation and reviews. Default: the agent's.
        model: Option<String>,
        /// Add what matters to the day's notes when a conversation starts afresh. Default true.
        save_on_reset: Option<bool>,
        dreaming: Dreaming,
        learning: Learning,
    }

    MemorySearch {
        /// An embedding model, such as "openai/text-embedding-3-small". Without one, only keywords count.
        model: Option<String>,
        /// The model's provider, if its name does not say.
        provider: Option<String>,
    }

    /// The nightly consolidation of notes.
    Dreaming {
        /// Default true.
        enabled: Option<bool>,
        /// In `userTimezone`. Default 3.
        hour: Option<u8>,
        /// It runs for an audience whose new and changed files hold this much. Default 2,000.
        min_new_chars: Option<usize>,
        /// The size that it keeps MEMORY.md within. Default 4,000.
        max_memory_chars: Option<NonZeroUsize>,
    }

    /// Proposes skills after the owner's corrections and long tasks.
    Learning {
        /// Default true.
        enabled: Option<bool>,
        /// How many tool calls make a task long. Default 8.
        min_tool_calls: Option<NonZeroUsize>,
    }
}
