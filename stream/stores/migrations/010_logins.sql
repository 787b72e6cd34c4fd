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
