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
    reply_to    TEXT, -- JSON Address
    trail       TEXT  -- JSON Trail
) STRICT;

CREATE UNIQUE INDEX inbox_events ON inbox (source, event_id) WHERE event_id IS NOT NULL;
CREATE INDEX inbox_open ON inbox (seq) WHERE closed_at IS NULL;
CREATE INDEX inbox_sequels ON inbox (trail ->> 'follows') WHERE trail ->> 'follows' NOT NULL;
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
    -- JSON Wake: the inbox row to add once it has, or may have, arrived.
    receipt     TEXT,
    -- pending or sending, then one of sent, unknown, failed and dropped.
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
CREATE INDEX outbox_receipts ON outbox (channel, account)
    WHERE receipt IS NOT NULL AND (state = 'sending' OR maybe_sent);
CREATE INDEX outbox_by_row ON outbox (inbox_id);
CREATE INDEX outbox_lost ON outbox (finished_at) WHERE state IN ('unknown', 'failed');

CREATE TABLE heartbeats (
    agent_id TEXT PRIMARY KEY,
    -- When the present interval began.
    since    INTEGER NOT NULL,
    memory   TEXT -- JSON BeatMemory
) STRICT, WITHOUT ROWID;

-- What waits for an agent's next heartbeat.
CREATE TABLE heartbeat_events (
    seq      INTEGER PRIMARY KEY AUTOINCREMENT,
    agent_id TEXT NOT NULL,
    -- The row that brought it.
    inbox_id TEXT NOT NULL UNIQUE,
    errand   TEXT NOT NULL -- JSON Errand
) STRICT;

CREATE TABLE jobs (
    id          TEXT NOT NULL UNIQUE,
    -- These three repeat parts of `job`, to find it by.
    creator     TEXT NOT NULL,
    audience    TEXT NOT NULL,
    is_declared INTEGER NOT NULL,
    job         TEXT NOT NULL, -- JSON Job
    revision    INTEGER NOT NULL,
    -- NULL while it is paused or finished.
    next_at     INTEGER,
    -- Why, if it is.
    paused      TEXT,
    -- In a row, and the end of the backoff after the last.
    failures    INTEGER NOT NULL,
    not_before  INTEGER
) STRICT;

CREATE INDEX jobs_due ON jobs (next_at) WHERE next_at IS NOT NULL;
CREATE INDEX jobs_by_creator ON jobs (creator);
CREATE INDEX jobs_by_audience ON jobs (audience);
CREATE INDEX jobs_declared ON jobs (is_declared) WHERE is_declared;

-- One row for each time that a job was due.
CREATE TABLE runs (
    seq             INTEGER PRIMARY KEY,
    job_id          TEXT NOT NULL,
    due_at          INTEGER NOT NULL,
    -- Above 1 only for the tail of a very long downtime.
    count           INTEGER NOT NULL,
    timing          TEXT NOT NULL, -- JSON Timing
    recorded_at     INTEGER NOT NULL,
    -- The rest is NULL or 0 for one that did not run.
    inbox_id        TEXT,
    starts          INTEGER NOT NULL DEFAULT 0,
    outcome         TEXT,
    detail          TEXT,
    -- pending, then one of delivered, failed and unknown.
    delivery        TEXT,
    delivery_detail TEXT,
    UNIQUE (job_id, due_at)
) STRICT;

CREATE UNIQUE INDEX runs_by_row ON runs (inbox_id) WHERE inbox_id IS NOT NULL;
CREATE INDEX runs_going ON runs (job_id) WHERE inbox_id IS NOT NULL AND outcome IS NULL;

-- The ledger of model calls.
CREATE TABLE calls (
    id            INTEGER PRIMARY KEY,
    at            INTEGER NOT NULL,
    agent_id      TEXT NOT NULL,
    session_key   TEXT,
    turn          TEXT,
    -- owner, webhook or <channel>:<id>.
    person        TEXT NOT NULL,
    -- A job's id, heartbeat, webhook, event or memory.
    job           TEXT,
    is_background INTEGER NOT NULL,
    purpose       TEXT NOT NULL,
    model         TEXT NOT NULL,
    -- Tokens. No kind includes another.
    input         INTEGER NOT NULL,
    output        INTEGER NOT NULL,
    cache_read    INTEGER NOT NULL,
    cache_write   INTEGER NOT NULL,
    -- NULL if the model had no price.
    usd           REAL,
    -- The provider did not report the tokens, or the call was cut off.
    is_estimated  INTEGER NOT NULL
) STRICT;

CREATE INDEX calls_by_time ON calls (at);

-- How often each thing has happened, on the latest day that it did.
CREATE TABLE daily_counts (
    name  TEXT PRIMARY KEY,
    day   TEXT NOT NULL,
    count INTEGER NOT NULL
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

-- Tool calls that wait for an answer.
CREATE TABLE approvals (
    code       TEXT PRIMARY KEY,
    request    TEXT NOT NULL, -- JSON Approval
    expires_at INTEGER NOT NULL,
    -- The inbox row of the /approve that settled it.
    decided_by TEXT
) STRICT;

CREATE INDEX approvals_waiting ON approvals (expires_at) WHERE decided_by IS NULL;

-- Every tool call, and every decision about one.
CREATE TABLE audit (
    seq         INTEGER PRIMARY KEY,
    at          INTEGER NOT NULL,
    turn        TEXT NOT NULL,
    session_key TEXT NOT NULL,
    person      TEXT NOT NULL,
    tool        TEXT NOT NULL,
    arguments   TEXT NOT NULL,
    verdict     TEXT NOT NULL, -- JSON Verdict
    why         TEXT NOT NULL,
    result      TEXT
) STRICT;

CREATE INDEX audit_by_turn ON audit (turn);

CREATE TABLE subagents (
    -- These three repeat parts of `spawn`, to find it by.
    session_key TEXT NOT NULL UNIQUE,
    parent_key  TEXT NOT NULL,
    requester   TEXT NOT NULL,
    spawn       TEXT NOT NULL, -- JSON Spawn
    -- The inbox rows that it has yet to take.
    owed        INTEGER NOT NULL DEFAULT 1,
    tokens      INTEGER NOT NULL DEFAULT 0,
    -- The latest that it has given.
    answer      TEXT NOT NULL DEFAULT '',
    created_at  INTEGER NOT NULL,
    ended_at    INTEGER,
    ending      TEXT -- JSON SubAgentEnding; written once
) STRICT;

CREATE INDEX subagents_by_parent ON subagents (parent_key);

-- For each piece of work in the background, the inbox row to add if the gateway ends before it does.
CREATE TABLE promises (
    id   TEXT PRIMARY KEY,
    wake TEXT NOT NULL -- JSON Wake
) STRICT;

-- The unused code that makes its sender the owner.
CREATE TABLE owner_code (
    only_row INTEGER PRIMARY KEY CHECK (only_row = 1),
    code     TEXT NOT NULL
) STRICT;

-- What `yabby import` has brought over, so that a repeat can tell what has changed on either side.
CREATE TABLE imports (
    -- A hash of its name, which may hold someone's id.
    item   TEXT PRIMARY KEY,
    digest TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- The control page's unused links and signed-in browsers, by the SHA-256 of their secrets.
CREATE TABLE sign_ins (
    hash       BLOB PRIMARY KEY,
    is_link    INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
