-- The truth ----------------------------------------------------------------------------------

-- Bytes, zstd-compressed where that pays. A blob with a hash is stored once.
CREATE TABLE blobs (
    id         INTEGER PRIMARY KEY,
    hash       BLOB,
    size       INTEGER NOT NULL, -- of data, once decompressed
    compressed INTEGER NOT NULL,
    has_parts  INTEGER NOT NULL,
    data       BLOB NOT NULL
) STRICT;
CREATE UNIQUE INDEX blobs_by_hash ON blobs (hash) WHERE hash IS NOT NULL;

-- A long string that was cut out of a blob, so that all who hold it share one copy.
CREATE TABLE blob_parts (
    blob   INTEGER NOT NULL,
    offset INTEGER NOT NULL,
    part   INTEGER NOT NULL,
    PRIMARY KEY (blob, offset)
) STRICT, WITHOUT ROWID;
CREATE INDEX blob_parts_by_part ON blob_parts (part);

-- A log is staged until the catalog names it, and again once it has been replaced.
CREATE TABLE logs (
    key        INTEGER PRIMARY KEY AUTOINCREMENT,
    staged     INTEGER NOT NULL,
    indexed    INTEGER NOT NULL DEFAULT 0, -- the last record that the search index has
    is_behind  INTEGER NOT NULL DEFAULT 0, -- there may be later ones
    generation INTEGER NOT NULL DEFAULT 0, -- how often its entries have been derived anew
    state      TEXT NOT NULL               -- derived: the fold of its records, as JSON
) STRICT;
CREATE INDEX staged_logs ON logs (key) WHERE staged;
CREATE INDEX unindexed_logs ON logs (key) WHERE is_behind AND NOT staged;

CREATE TABLE records (
    log             INTEGER NOT NULL,
    seq             INTEGER NOT NULL,
    header          TEXT NOT NULL,
    is_conversation INTEGER NOT NULL,
    is_erased       INTEGER NOT NULL, -- the body is a stand-in, and `body_hash` is the lost one's
    body_hash       BLOB NOT NULL,
    hash            BLOB NOT NULL,
    blob            INTEGER NOT NULL, -- the body is `size` bytes at `offset` of this blob
    offset          INTEGER NOT NULL,
    size            INTEGER NOT NULL,
    PRIMARY KEY (log, seq)
) STRICT, WITHOUT ROWID;
CREATE INDEX records_by_blob ON records (blob);

CREATE TABLE attributes (
    session_id TEXT NOT NULL,
    key        TEXT NOT NULL,
    counter    INTEGER NOT NULL,
    hash       BLOB NOT NULL,
    is_current INTEGER NOT NULL, -- derived: the highest (counter, hash) of its key
    at         TEXT,
    value      TEXT NOT NULL,
    UNIQUE (session_id, key, counter, hash)
) STRICT;
CREATE INDEX current_attributes ON attributes (session_id, key) WHERE is_current;

CREATE TABLE sources (
    log  INTEGER NOT NULL,
    name TEXT NOT NULL,
    info TEXT NOT NULL,
    PRIMARY KEY (log, name)
) STRICT, WITHOUT ROWID;
-- With `->>` here, a user's SQLite 3.37 could not open the file.
CREATE INDEX sources_by_path ON sources (json_extract(info, '$.path'));

CREATE TABLE source_chunks (
    log    INTEGER NOT NULL,
    name   TEXT NOT NULL,
    offset INTEGER NOT NULL,
    blob   INTEGER NOT NULL,
    PRIMARY KEY (log, name, offset)
) STRICT, WITHOUT ROWID;
CREATE INDEX source_chunks_by_blob ON source_chunks (blob);

-- Bodies that were erased. They outlive their sessions, so that no import brings one back.
CREATE TABLE tombstones (
    entry_id  TEXT NOT NULL,
    body_hash BLOB NOT NULL,
    PRIMARY KEY (entry_id, body_hash)
) STRICT, WITHOUT ROWID;

-- The last purge of each id, so that a sync passes it on and does not undo it.
CREATE TABLE purges (
    session_id TEXT PRIMARY KEY,
    count      INTEGER NOT NULL,
    outline    BLOB NOT NULL
) STRICT;

-- Derived ------------------------------------------------------------------------------------

-- The tree of entries. Those on the active branch are found by position, whatever the history's size.
CREATE TABLE entries (
    key          INTEGER PRIMARY KEY,
    log          INTEGER NOT NULL,
    id           TEXT NOT NULL,
    parent       TEXT,
    position     INTEGER NOT NULL,
    is_active    INTEGER NOT NULL,
    excluded     INTEGER NOT NULL,
    visibility   INTEGER NOT NULL,
    at           TEXT,
    seq          INTEGER NOT NULL, -- the record that added it
    body_seq     INTEGER NOT NULL, -- the record that holds its latest body
    config_seq   INTEGER,          -- the config in force when it was added
    handoff      INTEGER,          -- the window's marks as of this entry
    pinned_start INTEGER,
    UNIQUE (log, id)
) STRICT;
CREATE UNIQUE INDEX active_entries ON entries (log, position) WHERE is_active;

-- Usage by quarter of an hour. A period ends with each total cost that the agent reports.
CREATE TABLE charges (
    log         INTEGER NOT NULL,
    period      INTEGER NOT NULL,
    at          INTEGER NOT NULL,
    model       TEXT NOT NULL,
    input       REAL NOT NULL, -- a sum of callers' counts could overflow an integer
    output      REAL NOT NULL,
    cache_read  REAL NOT NULL,
    cache_write REAL NOT NULL,
    cost        REAL NOT NULL,
    estimated   INTEGER NOT NULL,
    incomplete  INTEGER NOT NULL,
    PRIMARY KEY (log, period, at, model)
) STRICT, WITHOUT ROWID;

-- It holds no text. Its terms come ready-made from model::search, and its rowids are entries' keys.
CREATE VIRTUAL TABLE search_index USING fts5 (
    terms, content = '', contentless_delete = 1, tokenize = "ascii tokenchars '+#'"
);

-- One batch of the indexer makes one segment, and segments are merged half as often as by default.
INSERT INTO search_index (search_index, rank) VALUES ('hashsize', 16777216), ('automerge', 8);

-- What a search filters by, for each entry in the index.
CREATE TABLE indexed (
    key     INTEGER PRIMARY KEY,
    log     INTEGER NOT NULL,
    speaker INTEGER NOT NULL,
    time    INTEGER NOT NULL
) STRICT;

-- One row for each session that callers can see. All but its first three columns are derived.
CREATE TABLE catalog (
    id             TEXT PRIMARY KEY,
    log            INTEGER NOT NULL,
    last_used      INTEGER NOT NULL, -- local state, in microseconds since the epoch
    shelf          INTEGER NOT NULL, -- 0 active, 1 archived, 2 in the trash
    parent_id      TEXT,
    listed_under   TEXT,             -- parent_id, once that session is here
    project_key    TEXT,
    project_path   TEXT,
    persona_name   TEXT,
    title          TEXT,
    first_prompt   TEXT,
    agent          TEXT,
    provider       TEXT,
    actor_identity TEXT,
    prompt_count   INTEGER NOT NULL DEFAULT 0,
    total_cost     REAL,
    created_at     TEXT,
    updated_at     INTEGER NOT NULL  -- in milliseconds since the epoch
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX catalog_by_log ON catalog (log);
CREATE INDEX catalog_by_use ON catalog (listed_under, last_used);
CREATE INDEX catalog_by_project ON catalog (project_key, listed_under, last_used) WHERE project_key IS NOT NULL;
CREATE INDEX catalog_by_parent ON catalog (parent_id) WHERE parent_id IS NOT NULL;

-- For users to query. Its columns are a promise; the tables above are not.
CREATE VIEW sessions AS
SELECT id,
       persona_name,
       actor_identity,
       coalesce(title, first_prompt) AS title,
       prompt_count,
       total_cost,
       created_at,
       strftime('%Y-%m-%dT%H:%M:%S', last_used / 1000000, 'unixepoch')
           || printf('.%03dZ', abs(last_used) / 1000 % 1000) AS last_used,
       project_path,
       coalesce((SELECT nullif(value, 'null') FROM attributes
                 WHERE session_id = catalog.id AND key = 'metadata' AND is_current), '{}') AS meta_json,
       parent_id
FROM catalog
WHERE shelf < 2;

-- Local state: never hashed, exported or synced ----------------------------------------------

CREATE TABLE changes (
    seq        INTEGER PRIMARY KEY,
    session_id TEXT NOT NULL,
    kind       TEXT NOT NULL,
    was_used   INTEGER -- the session's last_used before the change
) STRICT;

-- The batches of lines that `source/append` has added, so that a retry is known.
CREATE TABLE batches (
    session_id TEXT NOT NULL,
    id         TEXT NOT NULL,
    digest     BLOB NOT NULL,
    PRIMARY KEY (session_id, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE consents (
    session_id TEXT NOT NULL,
    consent    TEXT NOT NULL, -- a field and its value, as JSON
    PRIMARY KEY (session_id, consent)
) STRICT, WITHOUT ROWID;

CREATE TABLE last_sessions (
    client     TEXT NOT NULL,
    workspace  TEXT NOT NULL,
    session_id TEXT NOT NULL,
    PRIMARY KEY (client, workspace)
) STRICT, WITHOUT ROWID;

-- The ids under which agents' files would bring a purged session back.
CREATE TABLE purged_copies (
    copy_id    TEXT NOT NULL,
    session_id TEXT NOT NULL,
    PRIMARY KEY (copy_id, session_id)
) STRICT, WITHOUT ROWID;

-- Files that were exported for an agent, by the id that importing them would otherwise give.
CREATE TABLE handovers (
    copy_id    TEXT NOT NULL,
    session_id TEXT NOT NULL,
    records    INTEGER NOT NULL, -- the session's length and head at the time
    head       BLOB NOT NULL,
    handover   TEXT NOT NULL,
    UNIQUE (copy_id, session_id, records)
) STRICT;

-- Trees of files that were imported without problems, by the stamp of their main file.
CREATE TABLE seen_files (
    main  BLOB PRIMARY KEY,
    place BLOB NOT NULL UNIQUE, -- a later import from the same place replaces the row
    note  TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- How far pushes and pulls have got, so that the next one looks only at what has changed since.
CREATE TABLE sync_marks (
    route   TEXT PRIMARY KEY, -- the remote, the direction and the project
    change  INTEGER NOT NULL,
    version INTEGER NOT NULL,
    nonce   INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
