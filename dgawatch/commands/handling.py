"""Commands that list alerts and say what is being done about them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from dgawatch.actions.time_option import parse_until
from dgawatch.commands.options import By, Namespace, Reason, Transformer
from dgawatch.output import Format, FormatOption, print_jsonl, printable, say
from dgawatch.settings import load_settings
from models.errors import DgawatchError

if TYPE_CHECKING:
    from dgawatch.actions.handling import Choice
    from stream.handling.alert_list import AlertList
    from stream.handling.life_cycle import Handled

app = typer.Typer()

Kind = Annotated[str, typer.Option(help="Only the alert of this kind, such as acetylene.")]
Id = Annotated[str, typer.Option("--id", help="One alert by its id, instead of a transformer's.")]
UNTIL_HELP = "Such as 2026-03-01T08:00Z. A date, or a time with no zone, is in `timezone`."


@app.command(epilog="Example: dgawatch alerts north-t1")
def alerts(
    transformer: Transformer = "", namespace: Namespace = "live", output: FormatOption = Format.text
) -> None:
    """List the alerts that stand, and the alarms that ended before anyone saw them."""
    from dgawatch.actions.handling import known_name

    listing = alert_list()
    if namespace != "live" and not transformer:
        raise DgawatchError(
            "Give a transformer too. `dgawatch status --namespace` lists a replay's."
        )
    key = (namespace, known_name(listing, namespace, transformer)) if transformer else None
    found = listing.open(key)
    _print(listing, found, output)
    if not found:
        say("No alert is open.")


@app.command(epilog="Example: dgawatch timeline north-t1 --kind acetylene")
def timeline(
    transformer: Transformer = "",
    kind: Kind = "",
    alert_id: Id = "",
    output: FormatOption = Format.text,
) -> None:
    """Show what alerts said, who was told, and what they did."""
    from models.names import clean_name
    from stream.handling.reports import local_time
    from stream.handling.wording import timeline_records

    listing = alert_list()
    if alert_id:
        found = [alert] if (alert := listing.one(alert_id)) else []
    else:
        key = ("live", clean_name(transformer)) if transformer else None
        found = [a for a in listing.open_and_recent(key)[0] if kind in ("", a.report.kind)]
    if not found:
        raise DgawatchError("No such alert is on record. `dgawatch alerts` lists the open ones.")
    for alert in found:
        entries, is_whole = listing.journal.timeline(alert.report.episode)
        if not is_whole:
            say("WARNING: PostgreSQL is not answering, so earlier deliveries are missing.")
        records = timeline_records(entries, listing.settings)
        if output is Format.jsonl:
            print_jsonl({"id": alert.report.episode} | record for record in records)
            continue
        _print(listing, [alert], output)
        for record in records:
            when = local_time(record["time"], listing.settings)
            print(f"  {when}  {record['what']:<12}  {printable(record['text'])}")


@app.command(epilog='Example: dgawatch acknowledge north-t1 --by Ana --reason "Outage requested"')
def acknowledge(
    by: By,
    transformer: Transformer = "",
    reason: Reason = "",
    kind: Kind = "",
    alert_id: Id = "",
    namespace: Namespace = "live",
    output: FormatOption = Format.text,
) -> None:
    """Say that you have seen an alert. That stops reminders and escalation; `close` ends it."""
    from dgawatch.actions import handling

    listing, choice = alert_list(), _choice(transformer, kind, alert_id, namespace)
    _print(listing, handling.acknowledge(listing, choice, by, reason), output)


@app.command(
    epilog='Example: dgawatch shelve north-t1 --until 2026-03-09 --by Ana --reason "Known"'
)
def shelve(
    by: By,
    reason: Reason,
    until: Annotated[str, typer.Option(help=UNTIL_HELP)],
    transformer: Transformer = "",
    kind: Kind = "",
    alert_id: Id = "",
    namespace: Namespace = "live",
    output: FormatOption = Format.text,
) -> None:
    """Stop an alert's pages for up to 30 days, unless it worsens."""
    from dgawatch.actions import handling

    listing, choice = alert_list(), _choice(transformer, kind, alert_id, namespace)
    end = parse_until(until)
    _print(listing, handling.shelve(listing, choice, by, reason, end), output)


@app.command(epilog='Example: dgawatch close north-t1 --by Ana --reason "Tap changer repaired"')
def close(
    by: By,
    reason: Reason,
    transformer: Transformer = "",
    kind: Annotated[
        list[str] | None, typer.Option(help="Only the alert of this kind, such as acetylene.")
    ] = None,
    alert_id: Id = "",
    namespace: Namespace = "live",
    output: FormatOption = Format.text,
) -> None:
    """End alerts as dealt with, and accept the transformer's present gas levels."""
    from dgawatch.actions import handling

    listing = alert_list()
    for each in kind or [""]:
        choice = _choice(transformer, each, alert_id, namespace)
        _print(listing, handling.close(listing, choice, by, reason), output)


@app.command(epilog="Example: dgawatch unshelve north-t1 --by Ana")
def unshelve(
    by: By,
    transformer: Transformer = "",
    reason: Reason = "",
    kind: Kind = "",
    alert_id: Id = "",
    output: FormatOption = Format.text,
) -> None:
    """Let a shelved alert page again."""
    from dgawatch.actions import handling

    listing, choice = alert_list(), _choice(transformer, kind, alert_id)
    _print(listing, handling.unshelve(listing, choice, by, reason), output)


@app.command(epilog="Example: dgawatch assign north-t1 --to Ben --by Ana")
def assign(
    to: Annotated[str, typer.Option(help='Who is to deal with it, or "" for nobody.')],
    by: By,
    transformer: Transformer = "",
    reason: Reason = "",
    kind: Kind = "",
    alert_id: Id = "",
    output: FormatOption = Format.text,
) -> None:
    """Give an alert an owner."""
    from dgawatch.actions import handling

    listing, choice = alert_list(), _choice(transformer, kind, alert_id)
    _print(listing, handling.assign(listing, choice, by, to, reason), output)


@app.command(epilog='Example: dgawatch note north-t1 --by Ben --reason "Sample sent to the lab"')
def note(
    by: By,
    reason: Annotated[str, typer.Option(help="The note.")],
    transformer: Transformer = "",
    kind: Kind = "",
    alert_id: Id = "",
    output: FormatOption = Format.text,
) -> None:
    """Add a note to an alert's timeline."""
    from dgawatch.actions import handling

    listing, choice = alert_list(), _choice(transformer, kind, alert_id)
    _print(listing, handling.note(listing, choice, by, reason), output)


@app.command(
    epilog='Example: dgawatch outage --site North --until 2026-03-09 --by Ana --reason "Bus work"'
)
def outage(
    by: By,
    transformer: Transformer = "",
    site: Annotated[str, typer.Option(help="Every transformer of this site.")] = "",
    until: Annotated[str, typer.Option(help=UNTIL_HELP)] = "",
    end: Annotated[bool, typer.Option("--end", help="End the outage now.")] = False,
    reason: Reason = "",
    output: FormatOption = Format.text,
) -> None:
    """Declare a transformer or a site out of service, which holds back its silence pages only."""
    from dgawatch.actions.handling import declare_outage
    from stream.handling.reports import local_time

    if bool(until) == end:
        raise DgawatchError("Give --until to declare an outage, or --end to end one.")
    listing = alert_list()
    last = None if end else parse_until(until)
    entry = declare_outage(listing, by, reason, last, transformer, site)
    if output is Format.jsonl:
        print_jsonl([{"outage": entry.target, "until": last}])
    else:
        ends = f"ends {local_time(last, listing.settings)}" if last else "has ended"
        print(f"The outage of the {printable(entry.target)} {ends}.")


def alert_list() -> AlertList:
    from models.units import Fleet
    from stream.handling.alert_list import AlertList
    from stream.stores.fleet_store import LiveFleet
    from stream.stores.redis_client import connect_redis

    settings = load_settings()
    return AlertList(settings, LiveFleet(connect_redis(settings), Fleet()))


def _choice(transformer: str, kind: str, alert_id: str, namespace: str = "live") -> Choice:
    from dgawatch.actions.handling import Choice

    return Choice(id=alert_id, transformer=transformer, namespace=namespace, kind=kind)


def _print(listing: AlertList, found: Iterable[Handled], output: Format) -> None:
    from stream.handling.reports import local_time
    from stream.handling.wording import alert_line, handling_in_words

    if output is Format.jsonl:
        print_jsonl(alert_line(alert, listing.settings) for alert in found)
        return
    for alert in found:
        words = f"{alert.report.headline}. {handling_in_words(alert, listing.settings)}."
        if alert.since:
            words += f" Open since {local_time(alert.since, listing.settings)}."
        print(f"{printable(words)} (id {alert.report.episode})")
