-- An agent's search index. All of it is made from the Markdown files and the transcripts, so the file
-- may be deleted at any time.

-- One row for each audience. Its id is part of each of its terms, so no search can cross to another.
CREATE TABLE scopes (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    -- The audience's folder; empty for the owner.
    name   TEXT NOT NULL UNIQUE,
    chunks INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE sources (
    id    INTEGER PRIMARY KEY,
    scope INTEGER NOT NULL REFERENCES scopes,
    -- A file in the audience's folder, or sessions/<id>.
    path  TEXT NOT NULL,
    -- Changes whenever the file does. NULL for a conversation.
    stamp TEXT,
    UNIQUE (scope, path)
) STRICT;

CREATE TABLE chunks (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    source INTEGER NOT NULL REFERENCES sources,
    -- In a conversation, the entry's number.
    line   INTEGER NOT NULL,
    date   TEXT NOT NULL,
    turn   TEXT,
    text   TEXT NOT NULL
) STRICT;

CREATE INDEX chunks_by_source ON chunks (source, line);

-- Yabby splits the text into terms itself, since no tokenizer of SQLite's finds short Chinese words.
CREATE VIRTUAL TABLE terms USING fts5 (body, content = '', contentless_delete = 1, detail = none, tokenize = 'ascii');

CREATE TABLE vectors (
    chunk  INTEGER PRIMARY KEY,
    scope  INTEGER NOT NULL,
    -- 0 for a one-topic note, 1 for another file, 2 for a conversation.
    corpus INTEGER NOT NULL,
    -- A signed byte for each dimension. Empty if the model refused the text.
    vector BLOB NOT NULL
) STRICT;

CREATE INDEX vectors_by_scope ON vectors (scope, corpus);

CREATE TABLE progress (
    -- The last entry of the agent's database that has been read.
    entry INTEGER NOT NULL,
    -- The model that made the vectors.
    model TEXT NOT NULL
) STRICT;

INSERT INTO progress VALUES (0, '');
