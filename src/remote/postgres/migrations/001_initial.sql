-- One row for each transaction that changed anything. Versions are given out in the order of the commits.
CREATE TABLE threadkeep.commits (
    version bigint PRIMARY KEY,
    nonce   bigint NOT NULL DEFAULT (random() * 4e18)::bigint,
    at      timestamptz NOT NULL DEFAULT now(),
    role    text NOT NULL DEFAULT current_user
);

CREATE TABLE threadkeep.sessions (
    key          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id           text COLLATE "C" NOT NULL UNIQUE,
    version      bigint NOT NULL DEFAULT 0, -- the commit that last changed it
    purges       integer NOT NULL DEFAULT 0,
    outline      bytea,                     -- of the log that was last purged
    records      bigint NOT NULL DEFAULT 0,
    head         bytea,                     -- this and digest are null while it is purged
    digest       bytea,
    -- Derived, to choose sessions and to list them.
    parent       text COLLATE "C",
    project      text,
    shelf        integer NOT NULL DEFAULT 0,
    cwd          text,
    title        text,
    first_prompt text,
    origin       text,                      -- as JSON
    prompt_count bigint NOT NULL DEFAULT 0,
    updated_at   bigint NOT NULL DEFAULT 0  -- in milliseconds since the epoch
);
CREATE INDEX sessions_by_version ON threadkeep.sessions (version);
CREATE INDEX sessions_by_parent ON threadkeep.sessions (parent) WHERE parent IS NOT NULL;
CREATE INDEX sessions_by_time ON threadkeep.sessions (updated_at, id) WHERE parent IS NULL;

-- Here and in chunks, data is compressed with zstd if it is shorter than size.
CREATE TABLE threadkeep.records (
    session   bigint NOT NULL,
    seq       bigint NOT NULL,
    hash      bytea NOT NULL,
    body_hash bytea NOT NULL,
    header    text NOT NULL,
    entry     text COLLATE "C", -- the entry whose body it holds
    is_erased boolean NOT NULL,
    size      integer NOT NULL,
    data      bytea NOT NULL,
    PRIMARY KEY (session, seq)
);
CREATE INDEX records_by_entry ON threadkeep.records (entry);
ALTER TABLE threadkeep.records ALTER data SET STORAGE EXTERNAL;

CREATE TABLE threadkeep.attributes (
    session   bigint NOT NULL,
    hash      bytea NOT NULL,
    attribute text NOT NULL, -- as JSON
    PRIMARY KEY (session, hash)
);

CREATE TABLE threadkeep.sources (
    session bigint NOT NULL,
    name    text COLLATE "C" NOT NULL,
    info    text NOT NULL, -- as JSON
    PRIMARY KEY (session, name)
);

CREATE TABLE threadkeep.chunks (
    session bigint NOT NULL,
    name    text COLLATE "C" NOT NULL,
    upto    bigint NOT NULL, -- the file's size with this chunk
    hash    bytea NOT NULL,  -- and its hash, by which a machine knows that it has the file so far
    size    integer NOT NULL,
    data    bytea NOT NULL,
    PRIMARY KEY (session, name, upto)
);
ALTER TABLE threadkeep.chunks ALTER data SET STORAGE EXTERNAL;

-- Bodies that were erased. Rows are only ever added.
CREATE TABLE threadkeep.erasures (
    entry     text COLLATE "C" NOT NULL,
    body_hash bytea NOT NULL,
    PRIMARY KEY (entry, body_hash)
);
