CREATE TABLE machine (
    writer          TEXT NOT NULL,              -- the id under which this machine writes to the folder
    was_encrypted   INTEGER NOT NULL DEFAULT 0, -- whether the folder has ever had an encrypted pack
    was_warned      INTEGER NOT NULL DEFAULT 0  -- that it is used without a key
);
INSERT INTO machine (writer) VALUES (lower(hex(randomblob(8))));

-- One row for each change to this index, so that a sync can ask what has changed since its last.
CREATE TABLE commits (version INTEGER PRIMARY KEY, nonce INTEGER NOT NULL DEFAULT (random()));
INSERT INTO commits DEFAULT VALUES;

CREATE TABLE packs (id TEXT PRIMARY KEY, pack TEXT NOT NULL);

CREATE TABLE items (
    session    TEXT NOT NULL,
    pack       TEXT NOT NULL,
    offset     INTEGER NOT NULL,
    length     INTEGER NOT NULL,
    generation INTEGER NOT NULL,
    need       INTEGER NOT NULL DEFAULT 0, -- see `Need`
    item       TEXT NOT NULL
);
CREATE INDEX items_by_session ON items (session);
CREATE INDEX items_by_pack ON items (pack);
CREATE INDEX unneeded_items ON items (pack, need, length) WHERE need >= 3;

-- What each session's items amount to. The row stays when they are all gone.
CREATE TABLE sessions (
    id         TEXT PRIMARY KEY,
    current    TEXT NOT NULL,    -- the ids of its current versions
    changed    INTEGER NOT NULL, -- the commit in which those last changed
    disturbed  INTEGER NOT NULL, -- the last such commit that was not this machine's own writing
    has_rivals INTEGER NOT NULL,
    is_waiting INTEGER NOT NULL,
    winner     TEXT,             -- the item of the version that stands for it; the rest is from that
    parent     TEXT,
    project    TEXT,
    folder     TEXT,
    shelf      INTEGER,          -- null if it is purged
    updated_at INTEGER
);
CREATE INDEX sessions_by_change ON sessions (changed);
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
CREATE INDEX sessions_by_folder ON sessions (folder, id) WHERE folder IS NOT NULL;
CREATE INDEX sessions_with_rivals ON sessions (id) WHERE has_rivals;
CREATE INDEX waiting_sessions ON sessions (id) WHERE is_waiting;
