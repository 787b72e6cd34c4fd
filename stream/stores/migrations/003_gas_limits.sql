-- A copy of the limits in force, for Grafana to draw. `dgawatch provision` rewrites it.
CREATE TABLE gas_limits (
    transformer text,  -- NULL for the fleet's defaults.
    gas text NOT NULL,
    caution float8 NOT NULL,
    warning float8 NOT NULL,
    alarm float8 NOT NULL,
    UNIQUE (gas, transformer)
);
