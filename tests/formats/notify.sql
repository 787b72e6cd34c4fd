BEGIN TRANSACTION;
CREATE TABLE conditions (
    address, key, rule, summary, description, urgent, PRIMARY KEY (address, key)
);
CREATE TABLE seen (address, id, PRIMARY KEY (address, id)) WITHOUT ROWID;
INSERT INTO "seen" VALUES('address-1','n1');
CREATE TABLE waiting (
    sequence INTEGER PRIMARY KEY, address, id, subject, title, body, tone, attempts DEFAULT 0,
    UNIQUE (id, address)
);
INSERT INTO "waiting" VALUES(1,'address-1','n1','north-t1','ALARM north-t1','Acetylene rose.','failure',0);
CREATE INDEX queues ON waiting (address, subject, sequence);
COMMIT;
PRAGMA user_version = 1;
