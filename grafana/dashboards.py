"""The fleet, model and pipeline dashboards, and the list of all four."""

from grafana.panels import (
    STATUS_COLOURS,
    STATUS_WORDS,
    Json,
    at_present,
    chart,
    columns,
    dashboard,
    fixed,
    named_values,
    over_time,
    override,
    selector,
    spelt_out,
    sql,
    stat,
    table,
)
from grafana.rules import JOB
from grafana.transformer_dashboard import NAMESPACE_LIST, transformer_dashboard
from models.gases import FAULT_GASES

UP_OR_DOWN = named_values({0: ("DOWN", "red"), 1: ("up", "green")})
EXPORTER = stat("Exporter", at_present(f'max(up{{job="{JOB}"}})'), mappings=UP_OR_DOWN)
IN_NAMESPACE = selector("namespace")
TRANSFORMER_LINK = {
    "title": "Open this transformer",
    "url": "/d/dgawatch-transformer?var-namespace=${namespace:percentencode}"
    "&var-transformer=${__value.raw:percentencode}",
}


def all_dashboards() -> list[Json]:
    return [fleet_dashboard(), transformer_dashboard(), model_dashboard(), pipeline_dashboard()]


def fleet_dashboard() -> Json:
    counts = [
        stat(
            status.name.capitalize(),
            at_present(f'max(dgawatch_transformers{{{IN_NAMESPACE}, status="{status.name}"}})'),
            color=fixed(colour),
        )
        for status, colour in reversed(STATUS_COLOURS.items())
    ]
    standing = f'dgawatch_alert{{{IN_NAMESPACE}, standing="true"}}'
    alerts = table(
        "Standing alerts",
        at_present(f"max by (transformer, kind, status, explanation) ({standing})", form="table"),
        transformations=[
            *columns({n: n.capitalize() for n in ("transformer", "status", "kind", "explanation")}),
            {"id": "sortBy", "options": {"sort": [{"field": "Status"}]}},
        ],
        overrides=[
            override("Transformer", {"links": [TRANSFORMER_LINK]}),
            override("Transformer|Status|Kind", {"custom.width": 160}, by="byRegexp"),
        ],
    )
    panels = [*counts, EXPORTER, _worst_first(), alerts]
    return dashboard("fleet", panels, "6h", [NAMESPACE_LIST, spelt_out("namespace")])


def _worst_first() -> Json:
    def per_transformer(metric: str, more: str = "", pick: str = "max") -> str:
        return f"{pick} by (transformer) (dgawatch_{metric}{{{IN_NAMESPACE}{more}}})"

    likeliest = f"topk by (transformer) (1, dgawatch_fault_probability{{{IN_NAMESPACE}}})"
    queries = {
        "Status": per_transformer("status"),
        "IEEE": per_transformer("ieee_status"),
        "Probability": f"max by (transformer, fault) ({likeliest})",
        "Next limit in": per_transformer("time_to_limit_seconds", pick="min"),
        "Last sample": "1000 * " + per_transformer("last_sample_timestamp_seconds"),
        "Sample due": "1000 * " + per_transformer("next_sample_due_timestamp_seconds"),
        **{gas.upper(): per_transformer("gas_ppm", f', gas="{gas}"') for gas in FAULT_GASES},
    }
    # With one answer empty, Grafana's merge has no column to join by, and takes seconds.
    blanks = f"or on (transformer) (NaN * {queries['Status']})"
    targets = [at_present(f"{query} {blanks}", form="table") for query in queries.values()]
    values = [(f"Value #{chr(ord('A') + n)}", heading) for n, heading in enumerate(queries)]
    headings = dict([("transformer", "Transformer"), *values[:2], ("fault", "Fault"), *values[2:]])
    status_cells = {"mappings": STATUS_WORDS, "custom.cellOptions": {"type": "color-background"}}
    no_value = [{"type": "special", "options": {"match": "nan", "result": {"text": "–"}}}]
    return table(
        "Transformers, worst first (gases in ppm)",
        *targets,
        size=(24, 14),
        mappings=no_value,
        transformations=[
            {"id": "merge", "options": {}},
            *columns(headings),
            {"id": "sortBy", "options": {"sort": [{"field": "Status", "desc": True}]}},
        ],
        overrides=[
            override("Transformer", {"links": [TRANSFORMER_LINK]}),
            override("Status", status_cells),
            override("Sample due", {"unit": "time:YYYY-MM-DD"}),
            override("Probability", {"unit": "percentunit", "decimals": 0}),
            override("Next limit in", {"unit": "s"}),
            override("Last sample", {"unit": "dateTimeFromNow"}),
        ],
    )


def model_dashboard() -> Json:
    due = at_present("1000 * max(dgawatch_retraining_due_timestamp_seconds)")
    factors = over_time("max by (feature) (dgawatch_model_smoothing_factor)", "{{feature}}")
    versions = """
        SELECT version, created, live, site_cases AS "site cases",
               site_accuracy AS "accuracy on site cases",
               reference_accuracy AS "accuracy on reference prototypes"
        FROM models ORDER BY version DESC LIMIT 100"""
    runs = """
        SELECT started, finished, outcome, version, reason
        FROM retraining_runs ORDER BY id DESC LIMIT 100"""
    cases = "SELECT fault, count(*) AS cases FROM cases GROUP BY fault ORDER BY fault"
    panels = [
        stat("Live model version", at_present("max(dgawatch_model_version)"), 8),
        stat("Confirmed cases", sql("SELECT count(*) FROM cases"), 8),
        stat("Next retraining", due, 8, unit="dateTimeFromNow"),
        chart("Smoothing factors", factors),
        chart(
            "Model version of each worker",
            over_time("max by (worker) (dgawatch_worker_model_version)", "{{worker}}"),
            decimals=0,
        ),
        table(
            "Versions and their scores",
            sql(versions),
            size=(18, 9),
            overrides=[override("accuracy.*", {"unit": "percentunit"}, by="byRegexp")],
        ),
        table("Confirmed cases by fault", sql(cases), size=(6, 9)),
        table("Retraining runs", sql(runs)),
    ]
    return dashboard("model", panels, "7d")


def pipeline_dashboard() -> Json:
    def rate(counter: str) -> str:
        return f"rate(dgawatch_{counter}[$__rate_interval])"

    def store(name: str, title: str) -> Json:
        query = at_present(f'min(dgawatch_store_up{{store="{name}"}})')
        return stat(title, query, mappings=UP_OR_DOWN)

    buckets = f"max by (le) ({rate('latency_seconds_bucket')})"
    latencies = [
        over_time(f"histogram_quantile({share}, {buckets})", name)
        for share, name in ((0.5, "median"), (0.99, "99th percentile"))
    ]
    lag = "sum by (consumer) (max by (consumer, topic, partition) (dgawatch_lag_messages))"
    rejects = """
        SELECT received, reason, encode(substring(payload FOR 300), 'escape') AS payload
        FROM rejects WHERE $__timeFilter(received) ORDER BY received DESC LIMIT 200"""
    panels = [
        EXPORTER,
        store("kafka", "Kafka"),
        store("postgres", "PostgreSQL"),
        stat("Workers", at_present("max(dgawatch_workers)")),
        stat("Free disk", at_present("min(dgawatch_disk_free_bytes)"), unit="bytes"),
        stat("Redis memory", at_present("max(dgawatch_redis_used_bytes)"), unit="bytes"),
        chart("Lag (Kafka messages)", over_time(lag, "{{consumer}}"), min=0),
        chart(
            "Throughput (per second)",
            over_time(f"max({rate('assessed_readings_total')})", "readings assessed"),
            over_time(f"max({rate('published_alerts_total')})", "alerts"),
            min=0,
        ),
        chart("Latency, from Kafka to assessment", *latencies, unit="s", min=0),
        chart("Rejects (per second)", over_time(f"max({rate('rejects_total')})", "rejects"), min=0),
        table("Latest rejects", sql(rejects)),
    ]
    return dashboard("pipeline", panels, "6h")
