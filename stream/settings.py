"""Every setting, with its default. docs/reference.md describes them for users."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

Port = Annotated[int, Meta(ge=1, le=65535)]
Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0)]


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
    notify_url: str = ""
    smtp_url: str = "mailto://localhost"
    retrain_every_hours: Positive = 24
    max_transformers: Count = 2_000_000
    stall_seconds: Positive = 45

    def __repr__(self) -> str:
        return "Settings(...)"  # Several fields hold passwords.
