-- Findings that people recorded.
CREATE TABLE cases (
    id text PRIMARY KEY,
    -- Order of recording, which decides the cases that are held out.
    sequence bigint GENERATED ALWAYS AS IDENTITY,
    recorded timestamptz NOT NULL DEFAULT now(),
    recorded_by text NOT NULL,
    transformer text,
    time timestamptz,
    fault text NOT NULL,
    h2 float8 NOT NULL, ch4 float8 NOT NULL, c2h6 float8 NOT NULL,
    c2h4 float8 NOT NULL, c2h2 float8 NOT NULL
);

CREATE TABLE models (
    version integer PRIMARY KEY,
    created timestamptz NOT NULL DEFAULT now(),
    live boolean NOT NULL,
    site_cases integer NOT NULL,
    site_accuracy real,
    reference_accuracy real,
    model jsonb NOT NULL
);
CREATE UNIQUE INDEX one_live_model ON models (live) WHERE live;

CREATE TABLE retraining_runs (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    started timestamptz NOT NULL DEFAULT now(),
    finished timestamptz,
    outcome text NOT NULL,  -- running, promoted, kept, skipped, failed or rolled back
    reason text NOT NULL,
    version integer REFERENCES models,  -- Live once the run had ended.
    cases_digest text
);
