//! Consolidation. A model reads what is new in one audience's notes, and rewrites MEMORY.md and the
//! one-topic notes. The daily files are never changed, so whatever it leaves out is still there.

use std::collections::BTreeMap;
use std::time::Duration;

use yabby_core::{Audience, text};
use yabby_store::{Chunk, Purpose};
use yabby_tools::Edit;

use super::search::{Question, links_in};
use super::versions::hash;
use super::{INDEX_FILE, MemoryError, NOTES_FOLDER, blocks};
use crate::models::Line;

const INSTRUCTION: &str = include_str!("dreaming.md");
/// For one pass. What is left over is read the next night.
const MAX_READ_TOKENS: usize = 24_000;
const MAX_WRITTEN_TOKENS: usize = 8_000;
const MAX_LISTED: usize = 200;
const RELATED_PER_FILE: usize = 5;

type Files = BTreeMap<String, String>;

/// The edits, and the hashes to remember once they are made.
pub(super) type Dream = (Vec<Edit>, Files);

impl Line<'_> {
    /// Changes nothing. `None` if fewer than `least_chars` are new.
    pub(super) async fn dream(
        &self,
        audience: &Audience,
        least_chars: usize,
    ) -> Result<Option<Dream>, MemoryError> {
        let (agent, settings) = (self.agent, &self.agent.config.memory);
        let mut paths =
            Vec::from_iter(agent.notes_of(audience).await?.into_iter().map(|file| file.path));
        // The heartbeat's own scratch file is no memory.
        paths.retain(|path| !["USER.md", "memory/heartbeat.md"].contains(&path.as_str()));
        let mut read = agent.writer().await?.dreamt(audience.scope()).await?;
        read.retain(|path, _| paths.contains(path));
        let (known, all) = (read.clone(), paths.clone());
        let news = agent.with_notes(audience, move |view| {
            let size = |path: String| {
                let text = view.read_if_there(&path).ok()??;
                (known.get(&path) != Some(&hash(&text))).then(|| (path, text.chars().count()))
            };
            Ok(BTreeMap::from_iter(all.into_iter().filter_map(size)))
        });
        let news = news.await?;
        if news.values().sum::<usize>() < least_chars.max(1) {
            return Ok(None);
        }

        let room = (self.reading_window()? / 2).min(MAX_READ_TOKENS);
        let mut reading =
            Reading { line: self, audience, room, shown: Files::new(), cut: Files::new() };
        reading.add(INDEX_FILE, 0).await?;
        for path in news.keys() {
            // Half of the room is kept for the notes that the news may contradict.
            if !reading.add(path, room / 2).await? {
                break;
            }
        }
        let related = Box::pin(reading.related()).await?;
        for path in related.iter().chain(&paths) {
            if path.starts_with(NOTES_FOLDER) {
                reading.add(path, 0).await?;
            }
        }
        let Reading { shown, cut, .. } = reading;
        let listed = Vec::from_iter(
            paths
                .iter()
                .filter(|path| path.starts_with(NOTES_FOLDER) && !shown.contains_key(*path))
                .take(MAX_LISTED)
                .cloned(),
        );
        let mut material =
            String::from_iter(shown.iter().map(|(path, text)| blocks::show(path, text)));
        material.extend(cut.iter().map(|(path, text)| {
            blocks::show(&format!("{path} (abridged; do not write it)"), &text::fit(text, room / 2))
        }));
        material += &format!(
            "=== END\nOther notes, only listed: {}",
            text::fit(&listed.join(", "), room / 4)
        );

        let today = agent.date_of(agent.services.clock.now()).to_string();
        let instruction = INSTRUCTION
            .replace("{today}", &today)
            .replace("{budget}", &settings.max_index_chars.to_string());
        let check = |answer: &str| edits_of(answer, &shown, &paths, settings.max_index_chars);
        let edits = self
            .consult_checked(Purpose::Dream, &material, (&instruction, MAX_WRITTEN_TOKENS), &check)
            .await?;
        read.extend(shown.iter().chain(&cut).map(|(path, text)| (path.clone(), hash(text))));
        read.extend(
            edits.iter().filter_map(|edit| Some((edit.path.clone(), hash(edit.after.as_ref()?)))),
        );
        Ok(Some((edits, read)))
    }

    /// Returns the number of its change, if it made one.
    pub(super) async fn wake_from(
        &self,
        audience: &Audience,
        (edits, read): Dream,
    ) -> Result<Option<i64>, MemoryError> {
        let number = self.agent.make_edits(audience, ("dreaming".to_owned(), None), edits).await?;
        self.agent.writer().await?.set_dreamt(audience.scope(), read).await?;
        Ok(number)
    }
}

struct Reading<'a> {
    line: &'a Line<'a>,
    audience: &'a Audience,
    room: usize,
    shown: Files,
    /// A file that is too large by itself, which is shown in part.
    cut: Files,
}

impl Reading<'_> {
    /// Returns false if it would leave less than `spare` tokens.
    async fn add(&mut self, path: &str, spare: usize) -> Result<bool, MemoryError> {
        if self.shown.contains_key(path) || self.cut.contains_key(path) {
            return Ok(true);
        }
        let own = path.to_owned();
        let Ok(Some(text)) =
            self.line.agent.with_notes(self.audience, move |view| view.read_if_there(&own)).await
        else {
            return Ok(true);
        };
        let is_first_news =
            spare > 0 && self.cut.is_empty() && self.shown.keys().all(|path| path == INDEX_FILE);
        if let Some(left) =
            self.room.checked_sub(text::estimate_tokens(&text)).filter(|left| *left >= spare)
        {
            self.room = left;
            self.shown.insert(path.to_owned(), text);
        } else if is_first_news {
            self.room = self.room.saturating_sub(spare);
            self.cut.insert(path.to_owned(), text);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// The notes that are like what has been read, or that it links to.
    async fn related(&self) -> Result<Vec<String>, MemoryError> {
        let (mut related, is_note) =
            (Vec::new(), |chunk: &Chunk| chunk.path.starts_with(NOTES_FOLDER));
        for (path, text) in
            self.shown.iter().chain(&self.cut).rev().filter(|(path, _)| *path != INDEX_FILE)
        {
            for (_, passage) in super::chunks::split(text).into_iter().take(MAX_LISTED) {
                let (audience, payer, patience) =
                    (self.audience, self.line.payer.clone(), Duration::MAX);
                let question = Question {
                    text: &passage,
                    audience,
                    payer,
                    limit: RELATED_PER_FILE,
                    admits: &is_note,
                    patience,
                };
                related.extend(
                    self.line
                        .agent
                        .search(&question)
                        .await?
                        .0
                        .into_iter()
                        .take(2)
                        .map(|hit| hit.chunk.path)
                        .filter(|own| own != path),
                );
            }
        }
        related.extend(self.shown.values().flat_map(|text| links_in(text)));
        Ok(related)
    }
}

/// All of the answer, or none of it. The error is for the model.
fn edits_of(
    answer: &str,
    shown: &Files,
    existing: &[String],
    budget: usize,
) -> Result<Vec<Edit>, String> {
    let mut edits = Vec::<Edit>::new();
    for (path, after) in blocks::read(answer)?.files {
        let before = shown.get(&path).cloned();
        let name = path
            .strip_prefix(NOTES_FOLDER)
            .filter(|name| name.ends_with(".md") && !name.starts_with('.') && !name.contains('/'));
        let is_known_note = before.is_some() && path.starts_with(NOTES_FOLDER);
        let size =
            |text: &Option<String>| text.as_deref().unwrap_or_default().trim().chars().count();
        if before.as_deref().map(str::trim) == after.as_deref().map(str::trim) {
            continue;
        } else if !(path == INDEX_FILE || is_known_note || name.is_some())
            || (before.is_none() && existing.contains(&path))
        {
            return Err(format!("you may not write {path}"));
        } else if size(&after) == 0 && (after.is_some() || path == INDEX_FILE) {
            return Err(format!("it leaves nothing of {path}"));
        } else if path == INDEX_FILE && size(&after) > budget {
            return Err(format!("{path} has {} characters, over its {budget}", size(&after)));
        }
        edits.retain(|edit| edit.path != path);
        edits.push(Edit { path, before, after });
    }
    Ok(edits)
}
