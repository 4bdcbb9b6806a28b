-- How many migrations have run. `user_version` is the oldest schema version that may still use the database.
CREATE TABLE schema_version (version INTEGER NOT NULL) STRICT;
INSERT INTO schema_version VALUES (2);

-- The ties between sessions and their copies in agents. They outlive a purge, so that following the agents' folders
-- does not undo it.
CREATE TABLE links (
    session_id   TEXT NOT NULL,
    copy_id      TEXT NOT NULL,    -- the id that the copy would get as a session of its own
    kind         TEXT NOT NULL,    -- read, written, acp or purged
    start        INTEGER NOT NULL DEFAULT 0, -- how many of the session's conversation records we wrote into the copy
    agent        TEXT,
    native_id    TEXT,
    reached      INTEGER,          -- how many of them the copy has
    last_entry   TEXT,             -- the copy's own id for the last entry that it had
    written      TEXT,             -- kind written: what we wrote, as JSON
    acp_since    INTEGER,          -- kind acp: in milliseconds since the epoch
    purged_bytes INTEGER,          -- kind purged: how large the copy was
    UNIQUE (session_id, copy_id, kind, start)
) STRICT;
CREATE INDEX links_by_copy ON links (copy_id);
CREATE INDEX links_by_native_id ON links (native_id) WHERE native_id IS NOT NULL;

INSERT INTO links (session_id, copy_id, kind)
SELECT session_id, copy_id, 'purged' FROM purged_copies WHERE session_id NOT IN (SELECT id FROM catalog);
DROP TABLE purged_copies;

-- Where the reader of a kept file stopped. Page -1 is the bookmark itself, and the others are its tables.
CREATE TABLE bookmarks (
    log  INTEGER NOT NULL,
    name TEXT NOT NULL,
    page INTEGER NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (log, name, page)
) STRICT;

-- What an import found in an agent's copy, so that it need not be opened again until its files change.
DROP TABLE seen_files;
CREATE TABLE seen_copies (
    place      BLOB PRIMARY KEY, -- a hash of its path and id
    main       BLOB NOT NULL,    -- the stamp of its main file
    agent      TEXT NOT NULL,
    session_id TEXT NOT NULL,
    note       TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX seen_copies_by_main ON seen_copies (main);

-- The agents' folders and databases that the user has imported whole, and with which commands catch up.
CREATE TABLE followed_places (
    agent        TEXT NOT NULL,
    path         TEXT NOT NULL,
    fingerprints BLOB NOT NULL, -- eight bytes for each file that was there at the last look
    UNIQUE (agent, path)
) STRICT;

UPDATE logs SET state = json_set(state, '$.conversation_length',
    (SELECT count(*) FROM records WHERE log = logs.key AND is_conversation))
WHERE json_valid(state);

-- Derived: what a window has to find without reading the whole branch. 1 pinned, 2 instruction, 3 approval.
ALTER TABLE entries ADD COLUMN window_group INTEGER;
CREATE INDEX entries_by_group ON entries (log, window_group, position) WHERE window_group IS NOT NULL AND is_active;

-- Derived: its record holds a placeholder, and an attribute holds its state.
ALTER TABLE entries ADD COLUMN is_partial INTEGER NOT NULL DEFAULT 0;
CREATE INDEX partial_entries ON entries (key) WHERE is_partial;

-- Derived: one row for each request, so that one which several sessions hold can be counted once.
DROP TABLE charges;
CREATE TABLE charges (
    log            INTEGER NOT NULL,
    seq            INTEGER NOT NULL,
    at             INTEGER NOT NULL, -- in milliseconds since the epoch
    reply          INTEGER,          -- the two keys of model::ledger
    likeness       INTEGER,
    agent          TEXT,             -- null for the session's own
    model          TEXT,
    cost           REAL,             -- null if the model has no list price
    is_estimated   INTEGER NOT NULL,
    input          REAL NOT NULL,    -- a caller's count could overflow an integer
    output         REAL NOT NULL,
    reasoning      REAL NOT NULL,
    cache_read     REAL NOT NULL,
    cache_write    REAL NOT NULL,
    cache_write_1h REAL NOT NULL,
    PRIMARY KEY (log, seq)
) STRICT, WITHOUT ROWID;

ALTER TABLE changes ADD COLUMN client TEXT;
ALTER TABLE changes ADD COLUMN fields TEXT NOT NULL DEFAULT '[]';

-- A caller on this machine gave the value, where otherwise the user has only accepted it.
ALTER TABLE consents ADD COLUMN is_own INTEGER NOT NULL DEFAULT 0;

-- The config that each client last knew a session to have, so that a switch can tell it of another's changes.
-- The client '' stands for every client that used the session before this table was there.
CREATE TABLE known_configs (
    session_id TEXT NOT NULL,
    client     TEXT NOT NULL,
    config     TEXT NOT NULL,
    PRIMARY KEY (session_id, client)
) STRICT, WITHOUT ROWID;

-- What lets a read notice damage; see checksums.rs.
ALTER TABLE blobs ADD COLUMN checksum INTEGER;
ALTER TABLE logs ADD COLUMN checksum INTEGER;
ALTER TABLE records ADD COLUMN stand_in_checksum INTEGER;
ALTER TABLE sources ADD COLUMN checksum INTEGER;
ALTER TABLE source_chunks ADD COLUMN checksum INTEGER;
ALTER TABLE entries ADD COLUMN checksum INTEGER;
ALTER TABLE catalog ADD COLUMN checksum INTEGER;
ALTER TABLE catalog ADD COLUMN attribute_sum INTEGER;

-- Sessions of which damage has taken records, so that a good copy fills the gaps and makes no fork.
CREATE TABLE gaps (
    session_id TEXT PRIMARY KEY,
    gaps       TEXT NOT NULL -- what is known of the log as it was, as JSON
) STRICT;

-- Secrets that were erased, as model::masking knows them again. Each is masked in all that is written from then on.
CREATE TABLE erased_secrets (
    hash               BLOB PRIMARY KEY,
    length             INTEGER NOT NULL,
    hint               INTEGER NOT NULL,
    checksum           INTEGER NOT NULL,
    is_scrubbed        INTEGER NOT NULL, -- the file has been rewritten since
    owes_remote_search INTEGER NOT NULL  -- it was erased here, and no push has searched the remote since
) STRICT, WITHOUT ROWID;

-- Present if a secret in the body is masked: the hash of the body as it is now. `body_hash` stays the first one's.
ALTER TABLE records ADD COLUMN masked_hash BLOB;

-- A mark for each automatic backup of which this database has everything. It is made first, so a backup's last is its own.
CREATE TABLE backup_marks (mark TEXT NOT NULL) STRICT;

-- Derived: the entries that are in the search index.
DROP TABLE search_index;
DROP TABLE indexed;
CREATE TABLE indexed (key INTEGER PRIMARY KEY) STRICT;

-- Derived: the search index, whose bytes model::search::segment defines. A key is never used again; see stale_entries.
CREATE TABLE segments (
    key       INTEGER PRIMARY KEY AUTOINCREMENT,
    size      INTEGER NOT NULL, -- in bytes, with its pages
    pages     INTEGER NOT NULL,
    checksum  INTEGER NOT NULL,
    directory BLOB NOT NULL
) STRICT;

CREATE TABLE segment_pages (
    segment            INTEGER NOT NULL,
    first_word         TEXT NOT NULL,
    checksum           INTEGER NOT NULL, -- of `words`
    positions_checksum INTEGER NOT NULL,
    words_size         INTEGER,          -- present if `words` is compressed: its size before that
    words              BLOB NOT NULL,
    positions          BLOB NOT NULL,    -- it comes last, so that a search without a phrase does not read it
    UNIQUE (segment, first_word)
) STRICT;

-- Entries that have left the search index, and that segments up to `last_segment` may still hold.
CREATE TABLE stale_entries (
    key          INTEGER PRIMARY KEY,
    last_segment INTEGER NOT NULL
) STRICT;

-- A ranked search reads all titles and the whole trash, and scanning the catalog for them would double its time.
CREATE INDEX catalog_titles ON catalog (title, log) WHERE title IS NOT NULL;
CREATE INDEX catalog_trash ON catalog (shelf, log) WHERE shelf = 2;

-- Derived: the attribute of that name, which version 1 has kept if a bundle or a pull brought it.
ALTER TABLE catalog ADD COLUMN sightings TEXT NOT NULL DEFAULT 'null';
UPDATE catalog SET sightings = a.value FROM attributes a
WHERE a.session_id = catalog.id AND a.key = 'sightings' AND a.is_current;
CREATE INDEX catalog_folders ON catalog (project_path, sightings) WHERE project_path IS NOT NULL;

-- A fork's first `records` are those of the log `base`, and it has no rows of its own for them; see shares.rs.
CREATE TABLE shares (
    log      INTEGER PRIMARY KEY,
    base     INTEGER NOT NULL,
    records  INTEGER NOT NULL,
    checksum INTEGER NOT NULL
) STRICT;
CREATE INDEX shares_by_base ON shares (base, records);
