"""Where pages go: addresses as people write them, made into Apprise services."""

import logging
import re
from dataclasses import dataclass
from urllib.parse import parse_qs, quote, unquote, urlsplit

from apprise import Apprise, AppriseAsset, NotifyBase
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.email import NotifyEmail

from stream.messages import stable_id

SENDER = AppriseAsset(app_id="dgawatch", app_desc="dgawatch", async_mode=False)
EMAIL_ADDRESS = re.compile(r"(?:mailto:)?([^\s@:/,]+@[^\s@:/,]+)")
IMPLICIT_TLS_PORT = 465
ANSWER_SECONDS = 30

# Their messages can quote an address, and an address is often the password too.
logging.getLogger("apprise").propagate = logging.getLogger("urllib3").propagate = False
logging.getLogger("apprise").setLevel(logging.DEBUG)  # For the mail server's reply code.


@dataclass(frozen=True, repr=False)
class Address:
    url: str
    name: str
    """What logs and timelines call it. Any part of the URL may be a secret."""
    service: NotifyBase

    @property
    def key(self) -> str:
        return stable_id(self.url)

    @property
    def is_email(self) -> bool:
        return isinstance(self.service, NotifyEmail)

    @property
    def is_plain_webhook(self) -> bool:
        return isinstance(self.service, NotifyJSON) and self.url.startswith("http")


def address_of(url: str, number: int, smtp_url: str) -> Address | None:
    try:
        service = _service(url, smtp_url)
    except ValueError:
        return None
    if service is None:
        return None
    service.socket_read_timeout = ANSWER_SECONDS
    where = str(service.service_name)
    if isinstance(service, NotifyEmail):
        where = ", ".join(mailbox for _, mailbox in service.targets)
        service.socket_connect_timeout = ANSWER_SECONDS  # Its only timeout.
    elif isinstance(service, NotifyJSON):
        where = str(service.host)
    return Address(url, f"address {number} ({where})", service)


def split_addresses(setting: str) -> list[str]:
    """Commas separate addresses too, except among the recipients of a mailto:// URL."""
    urls: list[str] = []
    for word in re.sub(r",(?=\w+://)", " ", setting).split():
        is_mail_url = word.startswith(("mailto://", "mailtos://"))
        urls += [word] if is_mail_url else re.split(r",(?=[^,/&=]+@)", word)
    return [url for url in (url.strip(",") for url in urls) if url]


def _service(url: str, smtp_url: str) -> NotifyBase | None:
    if recipient := EMAIL_ADDRESS.fullmatch(url):
        url = _mail_url(recipient[1], smtp_url)
    parts = urlsplit(url)
    is_secure_mail = parts.scheme == "mailtos" and "mode" not in parse_qs(parts.query)
    if is_secure_mail and parts.port == IMPLICIT_TLS_PORT:  # Apprise would wait for STARTTLS.
        url = parts._replace(query="&".join(filter(None, [parts.query, "mode=ssl"]))).geturl()
    # Apprise knows the webhooks of Slack, Teams and the like by their host.
    service = Apprise.instantiate(url, SENDER)
    if service is None and parts.scheme in ("http", "https") and parts.port != 0:
        service = Apprise.instantiate(f"json://{parts.netloc}", SENDER)
    if isinstance(service, NotifyEmail) and not service.targets:
        return None
    return service


def _mail_url(recipient: str, smtp_url: str) -> str:
    server = urlsplit(smtp_url)
    if server.scheme not in ("mailto", "mailtos"):
        raise ValueError
    options = [server.query, f"to={quote(recipient)}"]
    if "from" not in parse_qs(server.query):
        login = unquote(server.username or "")
        sender = login if "@" in login else f"dgawatch@{recipient.partition('@')[2]}"
        options.append(f"from={quote(sender)}")
    return f"{server.scheme}://{server.netloc}?{'&'.join(filter(None, options))}"
