-- History is split in two. Laboratory samples and operator events are never dropped.
DROP VIEW history;
CREATE TABLE samples (LIKE readings INCLUDING IDENTITY);
INSERT INTO samples OVERRIDING SYSTEM VALUE SELECT * FROM readings WHERE source <> 'monitor';
SELECT setval(pg_get_serial_sequence('samples', 'arrival'), max(arrival)) FROM samples;
ALTER TABLE samples
    DROP c2h2_c2h4, DROP ch4_h2, DROP c2h4_c2h6,
    ADD water float8, ADD oil_temperature float8, ADD load float8,
    ADD ieee_status smallint,
    ADD kinds text[],     -- What a close ends. NULL is every kind.
    ADD load_id integer;  -- The change that loaded it from a file.

-- Monitors' readings, which are nearly all of it, in as few bytes as loses nothing. A value is in
-- its small column if that holds it exactly, and else in its wide one. Rates and probabilities
-- are rounded to thousandths. The columns are in order of width, which leaves no padding.
-- The usual status and quality, normal and good, are left out: that keeps a row a word shorter.
CREATE TABLE monitored (
    time timestamptz NOT NULL,
    h2 float8, ch4 float8, c2h6 float8, c2h4 float8, c2h2 float8, co float8, co2 float8, o2 float8,
    n2 float8, water float8, oil_temperature float8, load float8,
    transformer_id integer NOT NULL, load_id integer, model_version integer,
    h2_small integer, ch4_small integer, c2h6_small integer, c2h4_small integer, c2h2_small integer,
    co_small integer, co2_small integer, o2_small integer, n2_small integer, water_small integer,
    oil_temperature_small integer, load_small integer,
    h2_rate real, ch4_rate real, c2h6_rate real, c2h4_rate real, c2h2_rate real, co_rate real,
    co2_rate real, p_pd real, p_d1 real, p_d2 real, p_t1 real, p_t2 real, p_t3 real,
    h2_rate_small smallint, ch4_rate_small smallint, c2h6_rate_small smallint,
    c2h4_rate_small smallint, c2h2_rate_small smallint, co_rate_small smallint,
    co2_rate_small smallint, model_version_small smallint,
    p_pd_small smallint, p_d1_small smallint, p_d2_small smallint,
    p_t1_small smallint, p_t2_small smallint, p_t3_small smallint,
    status "char", quality "char", fault "char", ieee_status "char",
    PRIMARY KEY (transformer_id, time) WITH (fillfactor = 100)
) PARTITION BY RANGE (time);

-- Make the partition for a time: its quarter, or one for all before 2000. Attaching a table does not
-- wait for a backup, as creating a partition would.
CREATE FUNCTION make_quarter(moment timestamptz) RETURNS void LANGUAGE plpgsql SET timezone = 'UTC' AS $$
DECLARE
    first timestamptz := date_trunc('quarter', greatest(moment, '1999-12-31'));
    name text := 'monitored_' || to_char(first, 'YYYY"q"Q');
BEGIN
    IF NOT EXISTS (SELECT FROM pg_class WHERE relname = name AND relnamespace = current_schema::regnamespace) THEN
        LOCK ONLY monitored IN SHARE UPDATE EXCLUSIVE MODE;
        EXECUTE format('CREATE TABLE %I (LIKE monitored)', name);
        EXECUTE format(
            'ALTER TABLE monitored ATTACH PARTITION %I FOR VALUES FROM (%s) TO (%L)', name,
            CASE WHEN first < '2000-01-01' THEN 'MINVALUE' ELSE quote_literal(first) END,
            first + interval '3 months'
        );
    END IF;
EXCEPTION WHEN duplicate_table THEN NULL;  -- Someone else was first.
END
$$;

CREATE FUNCTION exact_thousandths(value float8) RETURNS integer LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN abs(value) < 2e6 AND round(value * 1000) / 1000 = value
        THEN (value * 1000)::integer END
$$;
CREATE FUNCTION rounded_thousandths(value float8) RETURNS smallint LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN abs(value) < 32 THEN (value * 1000)::smallint END
$$;

SELECT make_quarter(quarter)
FROM (SELECT DISTINCT date_trunc('quarter', time, 'UTC') FROM readings WHERE source = 'monitor') AS q (quarter);
INSERT INTO monitored (
    time, transformer_id, model_version, model_version_small,
    h2_small, h2, ch4_small, ch4, c2h6_small, c2h6, c2h4_small, c2h4, c2h2_small, c2h2,
    co_small, co, co2_small, co2, o2_small, o2, n2_small, n2, h2_rate_small, h2_rate,
    ch4_rate_small, ch4_rate, c2h6_rate_small, c2h6_rate, c2h4_rate_small, c2h4_rate,
    c2h2_rate_small, c2h2_rate, co_rate_small, co_rate, co2_rate_small, co2_rate,
    p_pd_small, p_d1_small, p_d2_small, p_t1_small, p_t2_small, p_t3_small,
    status, quality, fault
)
SELECT
    time, transformer_id,
    CASE WHEN model_version >= 32000 THEN model_version END,
    CASE WHEN model_version < 32000 THEN model_version END,
    exact_thousandths(h2), CASE WHEN exact_thousandths(h2) IS NULL THEN h2 END,
    exact_thousandths(ch4), CASE WHEN exact_thousandths(ch4) IS NULL THEN ch4 END,
    exact_thousandths(c2h6), CASE WHEN exact_thousandths(c2h6) IS NULL THEN c2h6 END,
    exact_thousandths(c2h4), CASE WHEN exact_thousandths(c2h4) IS NULL THEN c2h4 END,
    exact_thousandths(c2h2), CASE WHEN exact_thousandths(c2h2) IS NULL THEN c2h2 END,
    exact_thousandths(co), CASE WHEN exact_thousandths(co) IS NULL THEN co END,
    exact_thousandths(co2), CASE WHEN exact_thousandths(co2) IS NULL THEN co2 END,
    exact_thousandths(o2), CASE WHEN exact_thousandths(o2) IS NULL THEN o2 END,
    exact_thousandths(n2), CASE WHEN exact_thousandths(n2) IS NULL THEN n2 END,
    rounded_thousandths(h2_rate), CASE WHEN rounded_thousandths(h2_rate) IS NULL THEN h2_rate END,
    rounded_thousandths(ch4_rate), CASE WHEN rounded_thousandths(ch4_rate) IS NULL THEN ch4_rate END,
    rounded_thousandths(c2h6_rate), CASE WHEN rounded_thousandths(c2h6_rate) IS NULL THEN c2h6_rate END,
    rounded_thousandths(c2h4_rate), CASE WHEN rounded_thousandths(c2h4_rate) IS NULL THEN c2h4_rate END,
    rounded_thousandths(c2h2_rate), CASE WHEN rounded_thousandths(c2h2_rate) IS NULL THEN c2h2_rate END,
    rounded_thousandths(co_rate), CASE WHEN rounded_thousandths(co_rate) IS NULL THEN co_rate END,
    rounded_thousandths(co2_rate), CASE WHEN rounded_thousandths(co2_rate) IS NULL THEN co2_rate END,
    rounded_thousandths(p_pd),
    rounded_thousandths(p_d1),
    rounded_thousandths(p_d2),
    rounded_thousandths(p_t1),
    rounded_thousandths(p_t2),
    rounded_thousandths(p_t3),
    nullif(array_position('{normal,caution,unknown,warning,alarm}'::text[], status), 1)::"char",
    nullif(array_position('{good,duplicate,late,missing,dropout,collapse,frozen,suspect}'::text[], quality), 1)::"char",
    array_position('{PD,D1,D2,T1,T2,T3}'::text[], fault)::"char"
FROM readings WHERE source = 'monitor' ORDER BY transformer_id, time;
DROP TABLE readings;

-- Laboratory samples of one time are told apart by their values.
CREATE UNIQUE INDEX one_sample ON samples (
    transformer_id, time, source,
    (CASE WHEN source = 'lab' THEN ARRAY[h2, ch4, c2h6, c2h4, c2h2, co, co2, o2, n2, water] ELSE '{}' END)
);

-- An undetected gas counts as its detection limit, or on top as 0 if it would suggest a fault.
CREATE FUNCTION gas_ratio(top float8, top_limit float8, bottom float8, bottom_limit float8, to_zero boolean)
RETURNS real LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE
        WHEN top IS NULL OR bottom IS NULL THEN NULL
        WHEN top < top_limit AND to_zero THEN 0
        WHEN top >= top_limit OR bottom >= bottom_limit
        THEN greatest(top, top_limit) / greatest(bottom, bottom_limit)
    END::real
$$;

CREATE VIEW readings AS
SELECT
    transformer_id, model_version, time, arrival, h2, ch4, c2h6, c2h4, c2h2, co, co2, o2, n2,
    gas_ratio(c2h2, 0.5, c2h4, 1, true) AS c2h2_c2h4,
    gas_ratio(ch4, 1, h2, 5, false) AS ch4_h2,
    gas_ratio(c2h4, 1, c2h6, 1, true) AS c2h4_c2h6,
    h2_rate, ch4_rate, c2h6_rate, c2h4_rate, c2h2_rate, co_rate, co2_rate, p_pd, p_d1, p_d2, p_t1,
    p_t2, p_t3,
    source, status, quality, fault, remark, water, oil_temperature, load, ieee_status, kinds, load_id
FROM (
    SELECT
        transformer_id, time, arrival, model_version,
        h2, ch4, c2h6, c2h4, c2h2, co, co2, o2, n2, water, oil_temperature, load, h2_rate, ch4_rate,
        c2h6_rate, c2h4_rate, c2h2_rate, co_rate, co2_rate, p_pd, p_d1, p_d2, p_t1, p_t2, p_t3,
        source, status, quality, fault, ieee_status, remark, kinds, load_id
    FROM samples
    UNION ALL
    SELECT
        transformer_id, time,
        (extract(epoch FROM time) * 1000000)::bigint,  -- A monitor has one reading of each time.
        coalesce(model_version_small, model_version),
        coalesce(h2_small / 1000::float8, h2), coalesce(ch4_small / 1000::float8, ch4),
        coalesce(c2h6_small / 1000::float8, c2h6), coalesce(c2h4_small / 1000::float8, c2h4),
        coalesce(c2h2_small / 1000::float8, c2h2), coalesce(co_small / 1000::float8, co),
        coalesce(co2_small / 1000::float8, co2), coalesce(o2_small / 1000::float8, o2),
        coalesce(n2_small / 1000::float8, n2), coalesce(water_small / 1000::float8, water),
        coalesce(oil_temperature_small / 1000::float8, oil_temperature),
        coalesce(load_small / 1000::float8, load),
        coalesce((h2_rate_small / 1000::float8)::real, h2_rate),
        coalesce((ch4_rate_small / 1000::float8)::real, ch4_rate),
        coalesce((c2h6_rate_small / 1000::float8)::real, c2h6_rate),
        coalesce((c2h4_rate_small / 1000::float8)::real, c2h4_rate),
        coalesce((c2h2_rate_small / 1000::float8)::real, c2h2_rate),
        coalesce((co_rate_small / 1000::float8)::real, co_rate),
        coalesce((co2_rate_small / 1000::float8)::real, co2_rate),
        coalesce((p_pd_small / 1000::float8)::real, p_pd),
        coalesce((p_d1_small / 1000::float8)::real, p_d1),
        coalesce((p_d2_small / 1000::float8)::real, p_d2),
        coalesce((p_t1_small / 1000::float8)::real, p_t1),
        coalesce((p_t2_small / 1000::float8)::real, p_t2),
        coalesce((p_t3_small / 1000::float8)::real, p_t3),
        'monitor'::text COLLATE "C",
        ('{normal,caution,unknown,warning,alarm}'::text[])[coalesce(status::integer, 1)],
        ('{good,duplicate,late,missing,dropout,collapse,frozen,suspect}'::text[])[coalesce(quality::integer, 1)],
        ('{PD,D1,D2,T1,T2,T3}'::text[])[fault::integer],
        ieee_status::integer::smallint, NULL::text, NULL::text[], load_id
    FROM monitored
) AS both_tables;

CREATE VIEW history AS
SELECT namespace, transformer, readings.*
FROM readings JOIN transformers ON transformers.id = transformer_id;

-- What retention keeps of a transformer's readings before a time: the engine's state after them.
CREATE TABLE starting_states (
    transformer_id integer PRIMARY KEY,
    before timestamptz NOT NULL,
    rows bigint NOT NULL,
    state_format integer NOT NULL,
    state bytea NOT NULL
);
-- The loads that have lost rows to retention, and so cannot be taken back.
CREATE TABLE dropped_loads (change integer PRIMARY KEY);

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
UPDATE samples SET source = 'close', kinds = kinds_acknowledged(transformer_id, time)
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
    findings bigint[] NOT NULL,  -- The sequences of the cases that moved.
    start_before timestamptz     -- Of the starting state that moved, if one did.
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

-- The site that a loaded file gave for a transformer whose name has none.
CREATE TABLE loaded_sites (
    transformer text NOT NULL,
    site text NOT NULL,
    change integer REFERENCES changes  -- Null if history already had all of the file.
);

-- Every change to an account or an API token. The newest row of a kind and name is in force.
CREATE TABLE logins (
    sequence bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind text NOT NULL,
    name text NOT NULL,
    -- Null once it is removed or revoked.
    role text,
    -- Empty for an account that uses single sign-on.
    secret_hash text NOT NULL,
    expires timestamptz,
    changed_by text NOT NULL,
    changed_at timestamptz NOT NULL DEFAULT now()
);

-- Each alert's timeline: what it said, who was told, and what they did. Rows are only added.
CREATE TABLE handling (
    sequence bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id text PRIMARY KEY,
    episode text NOT NULL,
    time timestamptz NOT NULL,
    what text NOT NULL,
    author text NOT NULL,
    remark text NOT NULL,
    target text NOT NULL,
    until timestamptz,
    -- The alert as it then stood.
    report jsonb
);
CREATE INDEX ON handling (episode);
CREATE INDEX ON handling ((report ->> 'transformer'));

-- For Grafana, whose percent-encoding is the only way to pass any name into a query unharmed.
CREATE FUNCTION percent_decoded(encoded text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT convert_from(
        string_agg(
            CASE WHEN length(part[1]) = 3 THEN decode(substr(part[1], 2), 'hex')
            ELSE convert_to(part[1], 'UTF8') END,
            '' ORDER BY place
        ),
        'UTF8'
    )
    FROM regexp_matches(encoded, '%..|.', 'g') WITH ORDINALITY AS parts (part, place)
$$;
