-- The site that a loaded file gave for a transformer whose name has none.
CREATE TABLE loaded_sites (
    transformer text NOT NULL,
    site text NOT NULL,
    change integer REFERENCES changes  -- Null if history already had all of the file.
);
