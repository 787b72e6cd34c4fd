"""Every setting, with its default. docs/reference.md describes them for users."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

Port = Annotated[int, Meta(ge=1, le=65535)]
Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0)]


class Route(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Who is paged about what, and how long an alarm waits unacknowledged before they are."""

    url: str
    sites: tuple[str, ...] = ()
    """Empty for every site, and for the pipeline."""
    severity: Literal["alarm", "warning", "any"] = "any"
    after_minutes: Annotated[float, Meta(ge=0, le=10_000)] = 0

    def __post_init__(self) -> None:
        if self.after_minutes and self.severity == "warning":
            raise ValueError("only alarms escalate, so a route for warnings takes no after_minutes")

    def __repr__(self) -> str:
        return "Route(...)"  # An address is often a password too.


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    fleet_file: Path | None = None
    data_dir: Path | None = None
    """Where `up` keeps its servers' data and `poll` its unsent readings."""
    timezone: str = ""
    """The site's, such as Europe/London, for files whose times have none."""

    kafka_servers: str = "127.0.0.1:19092"
    kafka_security: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    kafka_username: str = ""
    kafka_password: str = ""
    kafka_ca_file: Path | None = None
    kafka_session_seconds: Positive = 15
    partitions: Count = 8
    replicas: Count = 1
    keep_archived_hours: Positive = 24
    keep_monitor_days: Annotated[int, Meta(ge=365, le=100_000)] | None = None

    redis_url: str = "redis://127.0.0.1:16379/0"
    postgres_url: str = "postgresql://dgawatch@127.0.0.1:15432/dgawatch"
    prometheus_url: str = "http://127.0.0.1:19090"

    kafka_port: Port = 19092
    redis_port: Port = 16379
    postgres_port: Port = 15432
    prometheus_port: Port = 19090
    """Where `up` starts its own servers. The addresses above then follow by themselves."""

    serve_host: str = "127.0.0.1"
    serve_port: Port = 18080
    public_url: Annotated[str, Meta(pattern=r"^(https?://[\w.:\[\]-]+(/[\w./~-]*)?)?$")] = ""
    """Where people's browsers reach the pages."""
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None
    session_hours: Positive = 12
    oidc_issuer: str = ""
    oidc_client_id: str = ""
    oidc_client_secret: str = ""
    oidc_name_claim: str = "email"
    grafana_url: str = "http://localhost:3000"

    notify_url: str = ""
    escalate_url: str = ""
    routes: tuple[Route, ...] = ()
    remind_minutes: Annotated[float, Meta(gt=0, le=7200)] = 15
    escalate_minutes: Annotated[float, Meta(gt=0, le=10_000)] = 30
    smtp_url: str = "mailto://localhost"
    retrain_every_hours: Positive = 24
    max_transformers: Count = 2_000_000
    stall_seconds: Positive = 45

    @property
    def serve_address(self) -> str:
        """HOST:PORT at which this machine reaches `serve`."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.serve_host, self.serve_host)
        return f"[{host}]:{self.serve_port}" if ":" in host else f"{host}:{self.serve_port}"

    @property
    def pages_url(self) -> str:
        """What links to the pages start with."""
        own = f"{'https' if self.tls_cert_file else 'http'}://{self.serve_address}"
        return (self.public_url or own).rstrip("/") + "/"

    def __repr__(self) -> str:
        return "Settings(...)"  # Several fields hold passwords.
