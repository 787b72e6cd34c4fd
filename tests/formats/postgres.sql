CREATE TABLE public.alerts (
    id text NOT NULL,
    sequence bigint NOT NULL,
    namespace text NOT NULL,
    transformer text NOT NULL,
    "time" timestamp with time zone NOT NULL,
    kind text NOT NULL,
    state text NOT NULL,
    status text NOT NULL,
    fault text,
    reasons text[] NOT NULL,
    pages boolean NOT NULL
);
ALTER TABLE public.alerts ALTER COLUMN sequence ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.alerts_sequence_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.cases (
    id text NOT NULL,
    sequence bigint NOT NULL,
    recorded timestamp with time zone DEFAULT now() NOT NULL,
    recorded_by text NOT NULL,
    transformer text,
    "time" timestamp with time zone,
    fault text NOT NULL,
    h2 double precision NOT NULL,
    ch4 double precision NOT NULL,
    c2h6 double precision NOT NULL,
    c2h4 double precision NOT NULL,
    c2h2 double precision NOT NULL
);
ALTER TABLE public.cases ALTER COLUMN sequence ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.cases_sequence_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.gas_limits (
    transformer text,
    gas text NOT NULL,
    caution double precision NOT NULL,
    warning double precision NOT NULL,
    alarm double precision NOT NULL
);
CREATE TABLE public.readings (
    transformer_id integer NOT NULL,
    model_version integer NOT NULL,
    "time" timestamp with time zone NOT NULL,
    arrival bigint NOT NULL,
    h2 double precision,
    ch4 double precision,
    c2h6 double precision,
    c2h4 double precision,
    c2h2 double precision,
    co double precision,
    co2 double precision,
    o2 double precision,
    n2 double precision,
    c2h2_c2h4 real,
    ch4_h2 real,
    c2h4_c2h6 real,
    h2_rate real,
    ch4_rate real,
    c2h6_rate real,
    c2h4_rate real,
    c2h2_rate real,
    co_rate real,
    co2_rate real,
    p_pd real,
    p_d1 real,
    p_d2 real,
    p_t1 real,
    p_t2 real,
    p_t3 real,
    source text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL,
    quality text NOT NULL,
    fault text,
    remark text
);
CREATE TABLE public.transformers (
    id integer NOT NULL,
    namespace text NOT NULL,
    transformer text NOT NULL,
    kafka_partition integer NOT NULL
);
CREATE VIEW public.history AS
 SELECT transformers.namespace,
    transformers.transformer,
    readings.transformer_id,
    readings.model_version,
    readings."time",
    readings.arrival,
    readings.h2,
    readings.ch4,
    readings.c2h6,
    readings.c2h4,
    readings.c2h2,
    readings.co,
    readings.co2,
    readings.o2,
    readings.n2,
    readings.c2h2_c2h4,
    readings.ch4_h2,
    readings.c2h4_c2h6,
    readings.h2_rate,
    readings.ch4_rate,
    readings.c2h6_rate,
    readings.c2h4_rate,
    readings.c2h2_rate,
    readings.co_rate,
    readings.co2_rate,
    readings.p_pd,
    readings.p_d1,
    readings.p_d2,
    readings.p_t1,
    readings.p_t2,
    readings.p_t3,
    readings.source,
    readings.status,
    readings.quality,
    readings.fault,
    readings.remark
   FROM (public.readings
     JOIN public.transformers ON ((transformers.id = readings.transformer_id)));
CREATE TABLE public.migrations (
    version integer NOT NULL
);
CREATE TABLE public.models (
    version integer NOT NULL,
    created timestamp with time zone DEFAULT now() NOT NULL,
    live boolean NOT NULL,
    site_cases integer NOT NULL,
    site_accuracy real,
    reference_accuracy real,
    model jsonb NOT NULL
);
ALTER TABLE public.readings ALTER COLUMN arrival ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.readings_arrival_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.rejects (
    id text NOT NULL,
    received timestamp with time zone NOT NULL,
    reason text NOT NULL,
    payload bytea NOT NULL
);
CREATE TABLE public.retraining_runs (
    id integer NOT NULL,
    started timestamp with time zone DEFAULT now() NOT NULL,
    finished timestamp with time zone,
    outcome text NOT NULL,
    reason text NOT NULL,
    version integer,
    cases_digest text
);
ALTER TABLE public.retraining_runs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.retraining_runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
ALTER TABLE public.transformers ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.transformers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
INSERT INTO public.alerts (id, sequence, namespace, transformer, "time", kind, state, status, fault, reasons, pages) OVERRIDING SYSTEM VALUE VALUES ('325553176b420908089b13268bb9eb1e', 1, 'live', 'north-t1', '2026-03-01 20:00:00+00', 'acetylene', 'firing', 'alarm', 'D1', '{"C2H2 rose from 0 to 240 ppm; the limit is a rise of 3.4 ppm (dgawatch''s limit for new acetylene).","C2H2 is 240 ppm, above the warning limit of 7 ppm (IEEE C57.104 Table 2, breathing).","Likely fault: D1, sparking (71%, from the gas that was added).","Take a laboratory sample today and check the protection and gas relay. This alarm stands until `dgawatch acknowledge`."}', true);
INSERT INTO public.cases (id, sequence, recorded, recorded_by, transformer, "time", fault, h2, ch4, c2h6, c2h4, c2h2) OVERRIDING SYSTEM VALUE VALUES ('73f183761961816f9b1d41ad69c12d70', 1, '2027-01-04 10:13:56.250948+00', 'Oil crew', 'north-t1', '2026-03-01 16:00:00+00', 'D2', 500, 150, 80, 260, 240);
INSERT INTO public.migrations (version) VALUES (1);
INSERT INTO public.migrations (version) VALUES (2);
INSERT INTO public.migrations (version) VALUES (3);
INSERT INTO public.models (version, created, live, site_cases, site_accuracy, reference_accuracy, model) VALUES (2, '2027-01-04 10:13:56.278545+00', true, 1, 0.9, 0.9, '{"votes": [[5.0564, 0.0, 0.0, 0.0, 0.0, 0.0], [4.9639, 0.0, 0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 5.2055, 0.0, 0.0, 0.0], [0.0, 0.0, 5.0158, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0, 0.0, 4.8928], [0.0, 0.0, 0.0, 0.0, 0.0, 4.873]], "format": 1, "widths": [0.3531, 0.347, 0.3621, 0.3503, 0.3417, 0.3404], "classes": ["PD", "D1", "D2", "T1", "T2", "T3"], "version": 2, "patterns": [[-1.8803, -1.0433, -0.9347, -1.0063, -1.0014, -1.0, -0.4199, -1.0005, -1.0069, -1.0038, 0.9493, 0.287, 0.123, 0.0407, 0.0036, 0.9806, 0.0201, -0.0006], [-1.8271, -1.2824, -0.817, -1.0042, -1.0009, -1.0, -0.9944, -1.0003, -1.0045, -1.0026, 0.9695, 0.2225, 0.0979, 0.0373, 0.0039, 0.9719, 0.0282, -0.0002], [-0.1445, -0.5155, 0.4729, 1.0105, -0.5869, -1.0, 1.0004, -1.0036, 1.0069, -0.3484, 0.6654, 0.3713, 0.2602, 0.4475, 0.3761, 0.2857, 0.4181, 0.2962], [0.1772, -0.5063, 0.2909, 1.0049, 0.9311, -1.0, 1.0002, -1.0014, 1.0035, -0.981, 0.6078, 0.3394, 0.2937, 0.4097, 0.5027, 0.2187, 0.3137, 0.4676], [-2.0029, 0.5761, 0.7677, -1.0116, -1.0023, -1.0, 1.0001, 1.0131, 1.0015, 0.9959, 0.2907, 0.5596, 0.2954, 0.7098, 0.0698, 0.3839, 0.6113, 0.0048], [-2.2491, 0.482, 0.9952, -1.0121, -1.002, -1.0, 1.0001, 1.0136, 1.0015, 1.0059, 0.2496, 0.4341, 0.2631, 0.8227, 0.0613, 0.2171, 0.7798, 0.0031]], "references": [["PD", [781.7, 69.3, 12.3, 1.2, 0.0]], ["PD", [858.8, 44.3, 8.4, 1.0, 0.0]], ["D2", [531.9, 164.0, 79.6, 232.3, 168.3]], ["D2", [480.1, 148.8, 112.4, 217.1, 327.6]], ["T3", [101.8, 380.1, 104.0, 617.8, 6.2]], ["T3", [86.5, 257.9, 94.5, 929.4, 5.4]]], "calibration": {"floor": 0.001, "power": 3.0, "plausible_from": 0.996, "familiar_within": 2.0}, "feature_set": "gas-ratios", "duval_weight": 0.15, "smoothing_factors": {"h2_share": 0.3551, "ch4_share": 0.1416, "c2h2_share": 0.2479, "c2h4_share": 0.3753, "c2h6_share": 0.1053, "log_ch4_h2": 0.8864, "ch4_h2_over_1": 1.1785, "log_c2h2_c2h4": 1.2068, "log_c2h4_c2h6": 0.9361, "ch4_h2_over_0.1": 1.118, "ch4_in_triangle": 0.841, "c2h2_c2h4_over_1": 1.9436, "c2h2_c2h4_over_3": 0.0625, "c2h2_in_triangle": 0.4751, "c2h4_c2h6_over_1": 1.1785, "c2h4_c2h6_over_3": 1.1831, "c2h4_in_triangle": 0.7088, "c2h2_c2h4_over_0.1": 1.1785}}');
INSERT INTO public.readings (transformer_id, model_version, "time", arrival, h2, ch4, c2h6, c2h4, c2h2, co, co2, o2, n2, c2h2_c2h4, ch4_h2, c2h4_c2h6, h2_rate, ch4_rate, c2h6_rate, c2h4_rate, c2h2_rate, co_rate, co2_rate, p_pd, p_d1, p_d2, p_t1, p_t2, p_t3, source, status, quality, fault, remark) OVERRIDING SYSTEM VALUE VALUES (1, 1, '2026-03-01 00:00:00+00', 1, 21, 10, 5, 5, 0, 300, 2500, 20000, 60000, 0, 0.47619048, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'lab', 'normal', 'good', NULL, NULL);
INSERT INTO public.readings (transformer_id, model_version, "time", arrival, h2, ch4, c2h6, c2h4, c2h2, co, co2, o2, n2, c2h2_c2h4, ch4_h2, c2h4_c2h6, h2_rate, ch4_rate, c2h6_rate, c2h4_rate, c2h2_rate, co_rate, co2_rate, p_pd, p_d1, p_d2, p_t1, p_t2, p_t3, source, status, quality, fault, remark) OVERRIDING SYSTEM VALUE VALUES (1, 1, '2026-03-01 04:00:00+00', 2, 20, 10.2, 5, 5.1, 0, NULL, NULL, NULL, NULL, 0, 0.51, 1.02, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'monitor', 'normal', 'good', NULL, NULL);
INSERT INTO public.readings (transformer_id, model_version, "time", arrival, h2, ch4, c2h6, c2h4, c2h2, co, co2, o2, n2, c2h2_c2h4, ch4_h2, c2h4_c2h6, h2_rate, ch4_rate, c2h6_rate, c2h4_rate, c2h2_rate, co_rate, co2_rate, p_pd, p_d1, p_d2, p_t1, p_t2, p_t3, source, status, quality, fault, remark) OVERRIDING SYSTEM VALUE VALUES (1, 1, '2026-03-01 08:00:00+00', 3, 20.5, 10, 5.2, 5, 0, NULL, NULL, NULL, NULL, 0, 0.4878049, 0.96153843, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'monitor', 'normal', 'good', NULL, NULL);
INSERT INTO public.readings (transformer_id, model_version, "time", arrival, h2, ch4, c2h6, c2h4, c2h2, co, co2, o2, n2, c2h2_c2h4, ch4_h2, c2h4_c2h6, h2_rate, ch4_rate, c2h6_rate, c2h4_rate, c2h2_rate, co_rate, co2_rate, p_pd, p_d1, p_d2, p_t1, p_t2, p_t3, source, status, quality, fault, remark) OVERRIDING SYSTEM VALUE VALUES (1, 1, '2026-03-01 12:00:00+00', 5, 20.2, 10.1, 5, 5, 0, NULL, NULL, NULL, NULL, 0, 0.5, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'monitor', 'normal', 'good', NULL, NULL);
INSERT INTO public.readings (transformer_id, model_version, "time", arrival, h2, ch4, c2h6, c2h4, c2h2, co, co2, o2, n2, c2h2_c2h4, ch4_h2, c2h4_c2h6, h2_rate, ch4_rate, c2h6_rate, c2h4_rate, c2h2_rate, co_rate, co2_rate, p_pd, p_d1, p_d2, p_t1, p_t2, p_t3, source, status, quality, fault, remark) OVERRIDING SYSTEM VALUE VALUES (1, 1, '2026-03-01 16:00:00+00', 6, 500, 150, 80, 260, 240, NULL, NULL, NULL, NULL, 0.9230769, 0.3, 3.25, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'monitor', 'caution', 'suspect', NULL, NULL);
INSERT INTO public.readings (transformer_id, model_version, "time", arrival, h2, ch4, c2h6, c2h4, c2h2, co, co2, o2, n2, c2h2_c2h4, ch4_h2, c2h4_c2h6, h2_rate, ch4_rate, c2h6_rate, c2h4_rate, c2h2_rate, co_rate, co2_rate, p_pd, p_d1, p_d2, p_t1, p_t2, p_t3, source, status, quality, fault, remark) OVERRIDING SYSTEM VALUE VALUES (1, 1, '2026-03-01 20:00:00+00', 7, 510, 152, 81, 262, 243, NULL, NULL, NULL, NULL, 0.92748094, 0.29803923, 3.2345679, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0.025511077, 0.70512366, 0.20806955, 0.020291934, 0.017536003, 0.023467775, 'monitor', 'alarm', 'good', 'D1', NULL);
INSERT INTO public.readings (transformer_id, model_version, "time", arrival, h2, ch4, c2h6, c2h4, c2h2, co, co2, o2, n2, c2h2_c2h4, ch4_h2, c2h4_c2h6, h2_rate, ch4_rate, c2h6_rate, c2h4_rate, c2h2_rate, co_rate, co2_rate, p_pd, p_d1, p_d2, p_t1, p_t2, p_t3, source, status, quality, fault, remark) OVERRIDING SYSTEM VALUE VALUES (1, 1, '2026-03-01 09:00:00+00', 4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'calibration', 'normal', 'good', NULL, 'Oil crew: yearly');
INSERT INTO public.rejects (id, received, reason, payload) VALUES ('4f1d1bc552d046a2b41040fb2e990949', '2027-01-04 10:13:48.366+00', 'Not a valid reading: Expected `float` >= 0.0 - at `$.h2`. Send JSON with lower-case names, a time with a zone, and gases from 0 to 1000000 ppm, or null for a gas that was not measured.', '\x7b227472616e73666f726d6572223a20226e6f7274682d7431222c20226832223a202d317d');
INSERT INTO public.retraining_runs (id, started, finished, outcome, reason, version, cases_digest) OVERRIDING SYSTEM VALUE VALUES (1, '2027-01-04 10:13:56.284861+00', '2027-01-04 10:13:56.284861+00', 'promoted', 'No worse.', 2, NULL);
INSERT INTO public.transformers (id, namespace, transformer, kafka_partition) OVERRIDING SYSTEM VALUE VALUES (1, 'live', 'north-t1', 7);
SELECT pg_catalog.setval('public.alerts_sequence_seq', 1, true);
SELECT pg_catalog.setval('public.cases_sequence_seq', 1, true);
SELECT pg_catalog.setval('public.readings_arrival_seq', 7, true);
SELECT pg_catalog.setval('public.retraining_runs_id_seq', 1, true);
SELECT pg_catalog.setval('public.transformers_id_seq', 1, true);
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.cases
    ADD CONSTRAINT cases_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.gas_limits
    ADD CONSTRAINT gas_limits_gas_transformer_key UNIQUE (gas, transformer);
ALTER TABLE ONLY public.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.models
    ADD CONSTRAINT models_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.readings
    ADD CONSTRAINT readings_pkey PRIMARY KEY (transformer_id, "time", source);
ALTER TABLE ONLY public.rejects
    ADD CONSTRAINT rejects_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.retraining_runs
    ADD CONSTRAINT retraining_runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.transformers
    ADD CONSTRAINT transformers_namespace_transformer_key UNIQUE (namespace, transformer);
ALTER TABLE ONLY public.transformers
    ADD CONSTRAINT transformers_pkey PRIMARY KEY (id);
CREATE INDEX alerts_namespace_transformer_time_idx ON public.alerts USING btree (namespace, transformer, "time");
CREATE UNIQUE INDEX one_live_model ON public.models USING btree (live) WHERE live;
CREATE INDEX rejects_received_idx ON public.rejects USING btree (received);
ALTER TABLE ONLY public.retraining_runs
    ADD CONSTRAINT retraining_runs_version_fkey FOREIGN KEY (version) REFERENCES public.models(version);
