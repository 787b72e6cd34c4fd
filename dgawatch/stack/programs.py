"""Fetch the servers' programs on first use, into a cache that all stacks of a user share."""

import asyncio
import fcntl
import hashlib
import os
import re
import shutil
import ssl
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import platformdirs

from dgawatch.output import say
from dgawatch.stack.child import run_to_end
from models.errors import DgawatchError

KAFKA_VERSION = "4.4.0"
SERVER_PACKAGES = ["redis-server==8.8.0", "postgresql==18.6", "prometheus==2.34.0"]
JAVA_PACKAGES = ["openjdk==25.0.2", "maven==3.9.16", "openssl>=3.2"]
OLDEST_JAVA = 25

COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>dgawatch</groupId><artifactId>kafka-jars</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{KAFKA_VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""


def server_program(name: str) -> Path:
    """Return the path of a program that comes with Redis, PostgreSQL or Prometheus."""
    return conda_packages("Redis, PostgreSQL and Prometheus", SERVER_PACKAGES) / "bin" / name


@cache
def java() -> Path:
    """Return the machine's Java if it is new enough, else a downloaded one."""
    if found := shutil.which("java"):
        banner = subprocess.run([found, "-version"], capture_output=True, text=True).stderr
        version = re.search(r'version "(\d+)', banner)
        if version and int(version[1]) >= OLDEST_JAVA:
            return Path(found).resolve()
    return (_java_tools() / "java").resolve()


def kafka_jars() -> Path:
    return _cached(f"Apache Kafka {KAFKA_VERSION}", POM, _resolve_kafka) / "jars"


def _resolve_kafka(folder: Path) -> None:
    (folder / "pom.xml").write_text(POM)
    maven, environment = shutil.which("mvn"), dict(os.environ)
    if not maven:
        tools = _java_tools()
        maven, environment["JAVA_HOME"] = str(tools / "mvn"), str(java().parent.parent)
        if certificates := ssl.get_default_verify_paths().cafile:
            # A downloaded Java would not trust a site's own proxy, as the rest of the machine does.
            export = ["pkcs12", "-export", "-nokeys", "-jdktrust", "anyExtendedKeyUsage"]
            files = ["-in", certificates, "-out", "trusted.p12", "-passout", "pass:public"]
            run_to_end([tools / "openssl", *export, *files], cwd=folder)
            environment["MAVEN_OPTS"] = (
                "-Djavax.net.ssl.trustStore=trusted.p12 -Djavax.net.ssl.trustStorePassword=public "
                + environment.get("MAVEN_OPTS", "")
            )
    copy = [COPY_JARS, "-DincludeScope=runtime", "-DoutputDirectory=jars"]
    # Maven's own repository is in the account's registered home, which a service account may lack.
    downloads = folder / "downloads"
    run_to_end(
        [maven, "-B", "-q", f"-Dmaven.repo.local={downloads}", *copy], cwd=folder, env=environment
    )
    shutil.rmtree(downloads)


def _java_tools() -> Path:
    return conda_packages("Java and Maven", JAVA_PACKAGES) / "bin"


def conda_packages(title: str, packages: list[str]) -> Path:
    return _cached(title, " ".join(packages), lambda to: asyncio.run(_install(packages, to)))


async def _install(packages: list[str], folder: Path) -> None:
    import rattler

    downloads = folder / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, folder, cache_dir=downloads / "packages")
    shutil.rmtree(downloads)


def _cached(title: str, recipe: str, fetch: Callable[[Path], None]) -> Path:
    """Return the folder that `fetch` fills, once for each recipe.

    Conda packages record their own path, so a finished folder is marked instead of renamed.
    """
    # Root's cache is outside its home, where PostgreSQL's unprivileged user can run it.
    root = platformdirs.user_cache_path("dgawatch", use_site_for_root=True)
    folder = root / hashlib.sha256(recipe.encode()).hexdigest()[:12]
    finished = folder / "finished"
    if finished.exists():
        return folder
    say(f"Downloading {title} into {root} (first use only)...")
    started = time.monotonic()
    try:
        with _sole_installer(folder):
            if not finished.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fetch(folder)
                finished.write_text(recipe)
    except Exception as error:  # Rattler's errors share no narrower base.
        raise DgawatchError(
            f"Could not download {title} into {root}: {error}\n"
            "Check the network, proxy and free disk space, then run the command again."
        ) from None
    say(f"Downloaded {title} in {time.monotonic() - started:.0f} s.")
    return folder


@contextmanager
def _sole_installer(folder: Path) -> Iterator[None]:
    """Wait for other processes that install here, and make new files readable by all."""
    umask = os.umask(0o022)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
    finally:
        os.umask(umask)
