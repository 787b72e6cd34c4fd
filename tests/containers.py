"""The test servers as containers, with the images and broker settings of docker-compose.yml."""

import re
import secrets
from contextlib import ExitStack, contextmanager
from pathlib import Path

import docker
import yaml
from msgspec.structs import replace

COMPOSE_FILE = Path(__file__).resolve().parents[1] / "docker-compose.yml"
KAFKA_LOGIN = "KAFKA_LISTENER_NAME_HOST_PLAIN_SASL_JAAS_CONFIG"


def docker_answers():
    try:
        return docker.from_env(timeout=5).ping()
    except docker.errors.DockerException:
        return False


@contextmanager
def container_servers(base):
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.wait_strategies import ExecWaitStrategy

    services = yaml.safe_load(COMPOSE_FILE.read_text())["services"]
    password = secrets.token_hex(24)
    kafka = f"127.0.0.1:{base.kafka_port}"
    overrides = {
        "kafka": {
            "KAFKA_ADVERTISED_LISTENERS": f"INSIDE://localhost:9092,HOST://{kafka}",
            KAFKA_LOGIN: re.sub(
                r"\$\{.*\}", password, services["kafka"]["environment"][KAFKA_LOGIN]
            ),
        },
        "redis": {"REDISCLI_AUTH": password},
        "postgres": {"POSTGRES_PASSWORD": password},
    }
    with ExitStack() as running:
        for name, port in {"kafka": 19092, "redis": 6379, "postgres": 5432}.items():
            service = services[name]
            container = DockerContainer(
                service["image"],
                command=[part.replace("$$", "$") for part in service.get("command", [])] or None,
                env={k: str(v) for k, v in (service["environment"] | overrides[name]).items()},
            )
            # with_bind_ports would publish on every interface.
            container.ports[str(port)] = ("127.0.0.1", getattr(base, f"{name}_port"))
            container.waiting_for(ExecWaitStrategy(["sh", "-c", service["healthcheck"]["test"]]))
            running.enter_context(container)
        yield replace(
            base,
            kafka_servers=kafka,
            kafka_security="SASL_PLAINTEXT",
            kafka_username="dgawatch",
            kafka_password=password,
            redis_url=f"redis://:{password}@127.0.0.1:{base.redis_port}/0",
            postgres_url=f"postgresql://dgawatch:{password}@127.0.0.1:{base.postgres_port}/dgawatch",
        )
