CREATE TABLE transformers (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    namespace text NOT NULL,
    transformer text NOT NULL,
    kafka_partition integer NOT NULL,
    UNIQUE (namespace, transformer)
);

-- Readings and operator events with their assessments. No foreign key: checking one would
-- double the cost of an insert.
CREATE TABLE readings (
    transformer_id integer NOT NULL,
    model_version integer NOT NULL,
    time timestamptz NOT NULL,
    -- Rebuilding a state must follow the order of arrival.
    arrival bigint GENERATED ALWAYS AS IDENTITY,
    h2 float8, ch4 float8, c2h6 float8, c2h4 float8, c2h2 float8,
    co float8, co2 float8, o2 float8, n2 float8,
    c2h2_c2h4 real, ch4_h2 real, c2h4_c2h6 real,
    -- Over 7 days, in ppm/day.
    h2_rate real, ch4_rate real, c2h6_rate real, c2h4_rate real, c2h2_rate real,
    co_rate real, co2_rate real,
    p_pd real, p_d1 real, p_d2 real, p_t1 real, p_t2 real, p_t3 real,
    source text COLLATE "C" NOT NULL,
    status text NOT NULL,
    quality text NOT NULL,
    fault text,
    remark text,
    PRIMARY KEY (transformer_id, time, source)
);

CREATE VIEW history AS
SELECT namespace, transformer, readings.*
FROM readings JOIN transformers ON transformers.id = transformer_id;

CREATE TABLE alerts (
    id text PRIMARY KEY,
    sequence bigint GENERATED ALWAYS AS IDENTITY,
    namespace text NOT NULL,
    transformer text NOT NULL,
    time timestamptz NOT NULL,
    kind text NOT NULL,
    state text NOT NULL,
    status text NOT NULL,
    fault text,
    reasons text[] NOT NULL,
    pages boolean NOT NULL
);
CREATE INDEX ON alerts (namespace, transformer, time);

CREATE TABLE rejects (
    id text PRIMARY KEY,
    received timestamptz NOT NULL,
    reason text NOT NULL,
    payload bytea NOT NULL
);
CREATE INDEX ON rejects (received);
