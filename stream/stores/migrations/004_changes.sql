ALTER TABLE readings
    ADD water float8, ADD oil_temperature float8, ADD load float8,
    ADD ieee_status smallint,
    ADD kinds text[],     -- What a close ends. NULL is every kind.
    ADD load_id integer,  -- The change that loaded it from a file.
    DROP CONSTRAINT readings_pkey;

-- Laboratory samples of one time are told apart by their values.
CREATE UNIQUE INDEX one_reading ON readings (
    transformer_id, time, source,
    (CASE WHEN source = 'lab' THEN ARRAY[
        h2, ch4, c2h6, c2h4, c2h2, co, co2, o2, n2,
        CASE WHEN coalesce(h2, ch4, c2h6, c2h4, c2h2, co, co2, o2, n2) IS NULL THEN water END
    ] ELSE '{}' END)
);

CREATE OR REPLACE VIEW history AS
SELECT namespace, transformer, readings.*
FROM readings JOIN transformers ON transformers.id = transformer_id;

ALTER TABLE alerts
    ADD episode text NOT NULL DEFAULT '',
    ADD revision integer NOT NULL DEFAULT 0,
    ADD since timestamptz,
    ADD ending text NOT NULL DEFAULT '',
    ADD "by" text NOT NULL DEFAULT '',
    ADD reason text NOT NULL DEFAULT '',
    ADD already_told boolean NOT NULL DEFAULT false;
UPDATE alerts SET episode = id;

ALTER TABLE rejects ADD namespace text, ADD transformer text, ADD cause text NOT NULL DEFAULT 'other';

-- An acknowledgement used to end some alerts. It is now a close of every gas kind that it left
-- with no alert standing.
CREATE FUNCTION kinds_acknowledged(unit integer, moment timestamptz) RETURNS text[] LANGUAGE sql AS $$
    SELECT coalesce(array_agg(gas.kind), '{}')
    FROM unnest('{level,gassing,acetylene}'::text[]) AS gas (kind)
    WHERE 'firing' IS DISTINCT FROM (
        SELECT state FROM alerts JOIN transformers USING (namespace, transformer)
        WHERE transformers.id = unit AND alerts.kind = gas.kind AND time <= moment
        ORDER BY sequence DESC LIMIT 1
    )
$$;
UPDATE readings SET source = 'close', kinds = kinds_acknowledged(transformer_id, time)
WHERE source = 'acknowledge';

-- What people did to history and settings. Taking one back is another.
CREATE TABLE changes (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    made timestamptz NOT NULL DEFAULT now(),
    made_by text NOT NULL,
    reason text NOT NULL,
    action text NOT NULL,  -- load, correct, retract, rename, settings, start or undo
    summary text NOT NULL,
    undoes integer REFERENCES changes,
    in_force boolean NOT NULL DEFAULT true
);

-- Each row that a change took out of history or put into it. A load's rows bear its id instead.
CREATE TABLE changed_readings (
    change integer NOT NULL, added boolean NOT NULL, LIKE readings
);
CREATE INDEX ON changed_readings (change);

CREATE TABLE renames (
    change integer PRIMARY KEY REFERENCES changes,
    old_name text NOT NULL,
    new_name text NOT NULL,
    findings bigint[] NOT NULL  -- The sequences of the cases that moved.
);

-- Values that were corrected or retracted, which must not come back when they are sent again.
CREATE TABLE wrong_values (
    transformer_id integer NOT NULL,
    time timestamptz NOT NULL,
    source text COLLATE "C" NOT NULL,
    gases float8[] NOT NULL,
    change integer NOT NULL REFERENCES changes,
    load_id integer
);
CREATE INDEX ON wrong_values (transformer_id, time);
CREATE VIEW set_aside AS
SELECT wrong_values.* FROM wrong_values
JOIN changes ON changes.id = change AND changes.in_force
WHERE NOT EXISTS (SELECT FROM changes AS loads WHERE loads.id = load_id AND NOT loads.in_force);

CREATE TABLE fleet_versions (
    change integer PRIMARY KEY REFERENCES changes,
    text text NOT NULL
);

-- The transformers whose history has changed, in order. Each worker keeps its place in Redis.
CREATE TABLE to_judge (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    transformer_id integer NOT NULL,
    change integer REFERENCES changes,
    handover jsonb  -- The alerts that go with a rename.
);
