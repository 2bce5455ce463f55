-- Times are Unix milliseconds. A column marked JSON holds the Rust type named beside it.

-- One stretch of a conversation. `/new` ends one and starts another.
CREATE TABLE sessions (
    seq        INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    key        TEXT NOT NULL,
    audience   TEXT NOT NULL, -- JSON Audience; never changes
    started_by TEXT,          -- new or reset, if that command began it
    created_at INTEGER NOT NULL,
    ended_at   INTEGER,
    -- For a sub-agent, the keys of the sessions that spawned it, that it hangs under, and that get its
    -- outcome. They may be another agent's.
    spawned_by                   TEXT,
    parent_session_key           TEXT,
    completion_owner_session_key TEXT
) STRICT;

CREATE UNIQUE INDEX sessions_current ON sessions (key) WHERE ended_at IS NULL;

-- The work done for one row of the gateway's inbox, under that row's id.
CREATE TABLE turns (
    seq        INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    session    INTEGER NOT NULL REFERENCES sessions,
    -- The session's prompt generation when the turn began; 0 before its first.
    generation INTEGER NOT NULL,
    -- How often the turn was started since it last made progress.
    starts     INTEGER NOT NULL,
    -- If it has made a summary: the last turn that this covers. Later turns need none before that.
    cut        INTEGER REFERENCES turns
) STRICT;

CREATE INDEX turns_by_session ON turns (session, seq);
CREATE INDEX turns_by_cut ON turns (cut) WHERE cut IS NOT NULL;
CREATE INDEX turns_with_summary ON turns (session, seq) WHERE cut IS NOT NULL;

-- The transcript. Append-only, but for retention and the erasure of a person.
CREATE TABLE entries (
    -- Never reused, since the index asks for "the entries after this one".
    seq        INTEGER PRIMARY KEY AUTOINCREMENT,
    turn       INTEGER NOT NULL REFERENCES turns,
    created_at INTEGER NOT NULL,
    message    TEXT NOT NULL -- JSON Message
) STRICT;

CREATE INDEX entries_by_turn ON entries (turn, seq);

-- The images in entries, by the SHA-256 that those give. The agent may change its own copy.
CREATE TABLE images (
    hash  TEXT PRIMARY KEY,
    bytes BLOB NOT NULL
) STRICT;

-- Parts of prompts by their SHA-256, so that all sessions share one copy.
CREATE TABLE texts (
    hash BLOB PRIMARY KEY,
    body TEXT NOT NULL
) STRICT;

-- Each prompt prefix that a session has had.
CREATE TABLE generations (
    session INTEGER NOT NULL REFERENCES sessions,
    number  INTEGER NOT NULL,
    tools   BLOB NOT NULL REFERENCES texts, -- JSON [ToolSpec]
    shared  BLOB NOT NULL REFERENCES texts, -- JSON [Section]
    private BLOB NOT NULL REFERENCES texts, -- JSON [Section]
    -- `private` with the lines that notes have added since.
    noted   BLOB NOT NULL REFERENCES texts,
    -- The first part of the prefix that differed from the generation before.
    changed_by TEXT,
    PRIMARY KEY (session, number)
) STRICT, WITHOUT ROWID;

-- What the agent has changed in its memory, skills and prompt files.
CREATE TABLE changes (
    seq       INTEGER PRIMARY KEY AUTOINCREMENT,
    -- The folder of the audience whose files they are; empty for the owner.
    scope     TEXT NOT NULL,
    change    TEXT NOT NULL, -- JSON Change
    is_undone INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE INDEX changes_by_scope ON changes (scope, seq);

-- Skills that the agent would like to add or change.
CREATE TABLE proposals (
    seq      INTEGER PRIMARY KEY AUTOINCREMENT,
    -- The turn whose review made it.
    turn     TEXT NOT NULL UNIQUE,
    proposal TEXT NOT NULL, -- JSON Proposal
    -- NULL while it waits.
    is_approved INTEGER
) STRICT;

-- What consolidation has read of each audience's notes.
CREATE TABLE dreams (
    scope TEXT PRIMARY KEY,
    read  TEXT NOT NULL -- JSON map from each path to the hash of its text
) STRICT, WITHOUT ROWID;

-- The sessions that `yabby import` has made. A row outlives its session, so that an erased one stays so.
CREATE TABLE imports (
    session     TEXT PRIMARY KEY,
    was_current INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;
