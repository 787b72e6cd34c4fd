PRAGMA user_version = 1;
CREATE TABLE unsent (id INTEGER PRIMARY KEY, transformer TEXT NOT NULL, message BLOB NOT NULL);
CREATE TABLE latest (transformer TEXT PRIMARY KEY, latest BLOB NOT NULL);
INSERT INTO unsent VALUES
    (7, 't1', CAST('{"transformer":"t1","time":"2026-03-01T08:00:00Z","h2":41.5}' AS BLOB)),
    (8, 't1', CAST('{"transformer":"t1","time":"2026-03-01T10:00:00Z"}' AS BLOB));
INSERT INTO latest VALUES
    ('t1', CAST('{"time":"2026-03-01T10:00:00Z","gases":{"h2":41.5}}' AS BLOB));
