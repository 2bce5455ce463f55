-- Times are Unix milliseconds. A column marked JSON holds the Rust type named beside it.

-- Whatever wakes an agent. A row stays open until its reply is in the outbox.
CREATE TABLE inbox (
    -- Never reused, so that a reader can ask for "the rows after this one".
    seq         INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT NOT NULL UNIQUE,
    source      TEXT NOT NULL,
    -- The source's own id, by which a second delivery is recognised.
    event_id    TEXT,
    -- JSON Wake. Cleared at closing, unless it is the only copy of what someone wrote.
    wake        TEXT,
    received_at INTEGER NOT NULL,
    closed_at   INTEGER,
    outcome     TEXT,
    detail      TEXT,
    session_key TEXT,
    requester   TEXT, -- JSON Requester
    reply_to    TEXT  -- JSON Address
) STRICT;

CREATE UNIQUE INDEX inbox_events ON inbox (source, event_id) WHERE event_id IS NOT NULL;
CREATE INDEX inbox_open ON inbox (seq) WHERE closed_at IS NULL;

-- Whatever must reach a person, one row per chat message.
CREATE TABLE outbox (
    seq         INTEGER PRIMARY KEY,
    id          TEXT NOT NULL,
    inbox_id    TEXT NOT NULL,
    channel     TEXT NOT NULL,
    account     TEXT NOT NULL,
    chat        TEXT NOT NULL,
    thread      TEXT,
    -- JSON Piece. Cleared once sent; the transcript has the text.
    piece       TEXT,
    -- pending or sending, then one of sent, unknown and failed.
    state       TEXT NOT NULL,
    -- An earlier attempt may have arrived, so the next is marked as a possible repeat.
    maybe_sent  INTEGER NOT NULL DEFAULT 0,
    -- Attempts that got no response.
    unanswered  INTEGER NOT NULL DEFAULT 0,
    not_before  INTEGER,
    error       TEXT,
    message_id  TEXT,
    created_at  INTEGER NOT NULL,
    finished_at INTEGER
) STRICT;

CREATE INDEX outbox_waiting ON outbox (channel, account, chat, seq) WHERE finished_at IS NULL;
CREATE INDEX outbox_lost ON outbox (finished_at) WHERE state IN ('unknown', 'failed');

-- When each agent's present heartbeat interval began.
CREATE TABLE heartbeats (
    agent_id TEXT PRIMARY KEY,
    since    INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- People admitted through a code, beside those that the config names.
CREATE TABLE pairings (
    person    TEXT PRIMARY KEY, -- <channel>:<id>
    role      TEXT NOT NULL,
    paired_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Tool calls that wait for the owner.
CREATE TABLE approvals (
    code       TEXT PRIMARY KEY,
    request    TEXT NOT NULL, -- JSON Approval
    expires_at INTEGER NOT NULL,
    -- The inbox row of the /approve that settled it.
    decided_by TEXT
) STRICT;

-- The unused code that makes its sender the owner.
CREATE TABLE owner_code (
    only_row INTEGER PRIMARY KEY CHECK (only_row = 1),
    code     TEXT NOT NULL
) STRICT;
