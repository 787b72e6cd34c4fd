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
