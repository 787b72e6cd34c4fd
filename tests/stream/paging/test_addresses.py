"""Addresses as people write them, tried through `dgawatch notify --test`."""

from base64 import b64decode

import pytest

from dgawatch.stack.ports import free_port
from models.errors import DgawatchError
from stream.paging.notices import TRIAL, notice_of
from stream.paging.routing import read_routing
from stream.paging.sending import Failure, NotDelivered, fitted, send
from stream.settings import Settings
from tests.watching import HOSTILE_NAME, alert_report, endpoint, mail_server


@pytest.fixture
def mailbox():
    with mail_server() as box:
        yield box


def read_addresses(settings):
    return read_routing(settings).addresses


def test_a_trial_reaches_a_plain_webhook_and_a_plain_email_address(dgawatch, mailbox):
    with endpoint() as hook:
        settings = Settings(notify_url=f"{hook.url}, duty+dga@example.org", smtp_url=mailbox.url)
        result = dgawatch("notify", "--test", settings=settings)
    assert result.returncode == 0, result.stderr
    assert hook.titles() == ["dgawatch: trial message"]
    [(recipients, mail)] = mailbox
    assert (recipients, mail["Subject"]) == (["duty+dga@example.org"], "dgawatch: trial message")


def test_mail_is_plain_text_with_the_reasons(mailbox):
    [address] = read_addresses(Settings(notify_url="duty@example.org", smtp_url=mailbox.url))
    site = Settings(timezone="Europe/Berlin", public_url="https://dga.example.org/oil")
    send(address, notice_of("1", [alert_report("e1", HOSTILE_NAME, "Riverside")], "raised", site))
    [(_, mail)] = mailbox
    assert mail["Subject"] == f"{HOSTILE_NAME} (Riverside): acetylene alarm"
    assert mail.get_content_type() == "text/plain"
    assert mail.get_content().splitlines() == [
        "Take a sample today.",
        "C2H2 rose from 0 to 12 ppm.",
        "Sampled 2026-03-01 09:00 CET.",
        "https://dga.example.org/oil/alert?id=e1",
    ]


@pytest.mark.parametrize(
    ("answer", "failure"), [("552 Too big", Failure.refused), ("451 Later", Failure.failed)]
)
def test_a_mail_servers_refusal_is_told_from_its_outage(mailbox, answer, failure):
    mailbox.answer = answer
    [address] = read_addresses(Settings(notify_url="duty@example.org", smtp_url=mailbox.url))
    with pytest.raises(NotDelivered, match=answer[:3]) as raised:
        send(address, TRIAL)
    assert raised.value.failure is failure


def test_mail_on_port_465_starts_with_tls():
    modes = [
        read_addresses(Settings(notify_url="a@example.org", smtp_url=url))[0].service.secure_mode
        for url in ("mailtos://mail.example.org:465", "mailtos://mail.example.org:587")
    ]
    assert modes == ["ssl", "starttls"]


@pytest.mark.parametrize(
    ("url", "limit"),
    [
        ("https://example.org/hook", 2000),
        (f"https://discord.com/api/webhooks/{'1' * 24}/{'t' * 64}", 2000),
        ("https://a.logic.azure.com/workflows/a1/triggers/manual/paths/invoke?sig=s", 1000),
        (f"twilio://AC{'a' * 32}:{'b' * 32}@15550000000/15550000001", 160),
    ],
)
def test_a_page_fits_the_service_keeps_its_link_and_stays_text(url, limit):
    """Nothing is sent: these are only the services' shapes."""
    [address] = read_addresses(Settings(notify_url=url))
    names = [f"@everyone <!channel> [a](b)\n北{number}" for number in range(500)]
    notice = notice_of("1", [alert_report(name, name) for name in names], "raised", Settings())
    title, body = fitted(address, notice)
    assert len(f"{title}\r\n{body}".encode()) <= limit
    assert body.endswith("http://127.0.0.1:18080/alerts")
    assert not any(live in title + body for live in ("@everyone", "<!channel", "](", "\n北"))


def test_a_webhook_keeps_its_path_query_and_login():
    path = "/a%2Fb/?sig=x%2By&format=xml&to=1,2"
    with endpoint() as hook:
        [address] = read_addresses(Settings(notify_url=f"http://me:p%40ss@{hook.address}{path}"))
        send(address, TRIAL)
    [(found, headers)] = hook.attempts
    assert found == path
    assert b64decode(headers["Authorization"].split()[1]) == b"me:p@ss"


@pytest.mark.parametrize("status", [302, 404, 500])
def test_only_a_success_counts_as_delivered(status):
    with endpoint() as hook, pytest.raises(NotDelivered, match=str(status)):
        hook.status = lambda page: status
        send(read_addresses(Settings(notify_url=hook.url))[0], TRIAL)


def test_a_failed_trial_names_the_address_and_none_of_its_secrets(dgawatch):
    with endpoint() as good, endpoint() as bad:
        bad.status = lambda page: 500
        closed = f"127.0.0.1:{free_port()}"
        urls = [
            f"http://me:s3cret@{bad.address}/s3cret?key=s3cret",
            f"http://{closed}/s3cret",
            f"mailto://me:s3cret@{closed}?to=a@example.org&from=b@example.org",
            good.url,
        ]
        result = dgawatch("notify", "--test", settings=Settings(notify_url=" ".join(urls)))
    assert result.returncode == 1
    assert "Could not deliver to address 1" in result.stderr
    assert "3 of 4 addresses failed" in result.stderr
    assert "s3cret" not in result.stdout + result.stderr
    assert len(good.pages) == 1


@pytest.mark.parametrize(
    ("setting", "count"),
    [
        ("", 0),
        ("a@example.org,b@example.org", 2),
        ("mailto:a@example.org", 1),
        ("a@example.org a@example.org", 1),
        ("https://example.org/a,https://example.org/b?x=1,2 ,c@example.org", 3),
        ("https://example.org/a,c@example.org", 2),
        ("mailtos://me:pw@mail.example.org?to=a@example.org,b@example.org", 1),
    ],
)
def test_spaces_and_commas_separate_addresses(setting, count):
    assert len(read_addresses(Settings(notify_url=setting))) == count


@pytest.mark.parametrize(
    "bad", ["s3cret", "htp://example.org/s3cret", "http://example.org:s3cret/", "https:///s3cret"]
)
def test_a_bad_address_is_refused_without_being_quoted(bad):
    with pytest.raises(DgawatchError, match="Address 2 in notify_url") as refusal:
        read_addresses(Settings(notify_url=f"a@example.org {bad}"))
    assert "s3cret" not in str(refusal.value)


def test_apprise_does_not_log_a_mistyped_address(dgawatch):
    result = dgawatch("notify", settings=Settings(notify_url="htp://example.org/s3cret"))
    assert result.returncode == 1
    assert "Address 1" in result.stderr and "s3cret" not in result.stderr


def test_notify_refuses_to_run_with_nobody_to_tell(dgawatch):
    result = dgawatch("notify")
    assert result.returncode == 1
    assert "notify_url is not set" in result.stderr
