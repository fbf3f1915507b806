CREATE TABLE hub (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    uid text NOT NULL,
    secret text NOT NULL  -- seals revisions
);
INSERT INTO hub VALUES (true, gen_random_uuid()::text, gen_random_uuid()::text || gen_random_uuid()::text);

-- Writers number their entries while holding the lock on this row, so entries become visible in their order.
CREATE TABLE logs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind text NOT NULL CHECK (kind IN ('project', 'person')),
    name text NOT NULL,
    last bigint NOT NULL DEFAULT 0,
    mark text NOT NULL DEFAULT '',
    UNIQUE (kind, name)
);

-- No row is ever deleted. Erasing empties `entry`, and the row keeps it from being taken again.
CREATE TABLE entries (
    log_id bigint NOT NULL REFERENCES logs,
    number bigint NOT NULL,
    stamp text NOT NULL,    -- random, so that a number given out again after a restore is told from the first
    kind text NOT NULL,
    uid text NOT NULL,
    subject text NOT NULL,  -- the observation or session record that it is about
    author text NOT NULL,   -- of the subject
    entry text,             -- as it is served
    PRIMARY KEY (log_id, number),
    UNIQUE (log_id, uid, kind)
);
CREATE INDEX entries_by_subject ON entries (log_id, subject, number);

CREATE TABLE tokens (
    id text PRIMARY KEY,
    hash bytea NOT NULL UNIQUE,
    person text NOT NULL,
    label text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz NOT NULL,
    revoked_at timestamptz
);

-- The one way from a token to a log, its person's own included.
CREATE TABLE grants (
    token_id text NOT NULL REFERENCES tokens,
    log_id bigint NOT NULL REFERENCES logs,
    "right" text NOT NULL CHECK ("right" IN ('reader', 'writer', 'admin')),
    PRIMARY KEY (token_id, log_id)
);

-- Shared by all replicas, and cheap to write. A crash of the database empties it.
CREATE UNLOGGED TABLE request_counts (
    token_id text PRIMARY KEY,
    minute timestamptz NOT NULL,
    requests integer NOT NULL
);

-- It names what was written, and never quotes it.
CREATE TABLE audit (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT now(),
    person text NOT NULL,
    token_id text NOT NULL,
    action text NOT NULL,
    log_id bigint REFERENCES logs,
    detail text NOT NULL
);
CREATE INDEX audit_by_log ON audit (log_id, number);
