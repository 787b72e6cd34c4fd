"""Where pages go: the addresses in `notify_url`, as Apprise services."""

import logging
import re
from dataclasses import dataclass
from urllib.parse import parse_qs, quote, unquote, urlsplit

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.email import NotifyEmail

from models.errors import DgawatchError
from stream.messages import stable_id
from stream.paging.notices import Notice
from stream.settings import Settings

SENDER = AppriseAsset(app_id="dgawatch", app_desc="dgawatch", async_mode=False)
EMAIL_ADDRESS = re.compile(r"(?:mailto:)?([^\s@:/,]+@[^\s@:/,]+)")
SEND_TIMEOUT_SECONDS = 60

# Their messages can quote an address, and an address is often the password too.
logging.getLogger("apprise").propagate = logging.getLogger("urllib3").propagate = False


class NotDelivered(DgawatchError):
    """An address did not accept a notice."""


@dataclass(frozen=True, repr=False)
class Address:
    url: str
    name: str
    """What logs call it. Any part of the URL may be a secret."""
    service: NotifyBase

    @property
    def key(self) -> str:
        return stable_id(self.url)

    @property
    def is_email(self) -> bool:
        return isinstance(self.service, NotifyEmail)

    def send(self, notice: Notice) -> None:
        result = Apprise(self.service, asset=SENDER).notify(
            notice.body,
            notice.title,
            notice.tone,
            body_format=NotifyFormat.TEXT,
            timeout=SEND_TIMEOUT_SECONDS,
            log_level=logging.WARNING,
        )
        if not result:
            # These two say at most the host and the server's status code.
            is_discreet = isinstance(self.service, NotifyJSON | NotifyEmail)
            causes = [entry.message for entry in result.logs() if is_discreet]
            raise NotDelivered(" ".join([f"Could not deliver to {self.name}.", *causes]))


def read_addresses(settings: Settings) -> list[Address]:
    addresses = []
    for number, url in enumerate(dict.fromkeys(_split(settings.notify_url)), start=1):
        try:
            service = _service(url, settings.smtp_url)
        except ValueError:
            service = None
        if service is None:
            culprit = "smtp_url" if EMAIL_ADDRESS.fullmatch(url) else "it"
            raise DgawatchError(
                f"Address {number} in notify_url cannot be used: check {culprit}. Give webhooks "
                "(https://HOST/PATH), e-mail addresses or Apprise URLs, with spaces between them, "
                "and smtp_url as mailtos://USER:PASSWORD@HOST:PORT."
            )
        addresses.append(Address(url, f"address {number} ({service.service_name})", service))
    return addresses


def _split(setting: str) -> list[str]:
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
    # Apprise knows the webhooks of Slack, Teams and the like by their host.
    service = Apprise.instantiate(url, SENDER)
    if service is None and parts.scheme in ("http", "https") and parts.port != 0:
        scheme = parts.scheme.replace("http", "json")
        # A redirected POST becomes a GET, which would succeed and deliver nothing.
        service = Apprise.instantiate(f"{scheme}://{parts.netloc}?redirect=no", SENDER)
        if service is not None:  # Set afterwards, or Apprise would take the query for its own.
            service.fullpath = parts._replace(scheme="", netloc="", fragment="").geturl()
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
