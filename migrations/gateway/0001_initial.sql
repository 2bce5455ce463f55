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
        -- The chat message that shows its turn's progress. Empty while it is being posted.
    preview     TEXT,
    closed_at   INTEGER,
    outcome     TEXT,
    detail      TEXT,
    session_key TEXT,
    requester   TEXT, -- JSON Requester
    reply_to    TEXT  -- JSON Address
) STRICT;

CREATE UNIQUE INDEX inbox_events ON inbox (source, event_id) WHERE event_id IS NOT NULL;
CREATE INDEX inbox_open ON inbox (seq) WHERE closed_at IS NULL;
CREATE INDEX inbox_turned_away ON inbox (seq) WHERE outcome = 'turned_away';

-- Whatever must reach a person, one row per chat message.
CREATE TABLE outbox (
    seq         INTEGER PRIMARY KEY,
    -- Random. By this a platform can recognise a second attempt.
    key         TEXT NOT NULL,
    inbox_id    TEXT NOT NULL,
    channel     TEXT NOT NULL,
    account     TEXT NOT NULL,
    chat        TEXT NOT NULL,
    thread      TEXT,
    -- JSON Outgoing, and the bytes of its file. Cleared once sent; the transcript has the text.
    outgoing    TEXT,
    bytes       BLOB,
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

-- People admitted through a code, beside those that the config names. A guest is admitted to
-- that account's direct chat; an owner is the owner on every account of the platform.
CREATE TABLE pairings (
    person    TEXT NOT NULL, -- <channel>:<id>
    account   TEXT NOT NULL,
    role      TEXT NOT NULL,
    paired_at INTEGER NOT NULL,
    PRIMARY KEY (person, account)
) STRICT, WITHOUT ROWID;

-- Strangers who have been given a code to pass on to the owner.
CREATE TABLE pairing_requests (
    code       TEXT PRIMARY KEY,
    account    TEXT NOT NULL, -- JSON Account
    person     TEXT NOT NULL,
    request    TEXT NOT NULL, -- JSON PairingRequest
    -- The inbox row whose reply gives the code.
    asked_by   TEXT NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;

-- What a channel keeps across restarts, such as its place in a stream of events.
CREATE TABLE marks (
    account TEXT NOT NULL,
    name    TEXT NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (account, name)
) STRICT, WITHOUT ROWID;

-- What has been chosen or learnt in chat, such as a room's /activation or a person's language.
CREATE TABLE preferences (
    name    TEXT NOT NULL,
    subject TEXT NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (name, subject)
) STRICT, WITHOUT ROWID;

-- The chats and threads in which the bot has been spoken to, on platforms that have a history.
CREATE TABLE haunts (
    address TEXT PRIMARY KEY, -- JSON Address
    account TEXT NOT NULL,
    last_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The latest talk in each room that was not addressed to the bot.
CREATE TABLE overheard (
    address   TEXT NOT NULL, -- JSON Address
    inbox_seq INTEGER NOT NULL,
    remark    TEXT NOT NULL, -- JSON Remark
    heard_at  INTEGER NOT NULL,
    PRIMARY KEY (address, inbox_seq)
) STRICT;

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
