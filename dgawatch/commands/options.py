"""The options that several commands share."""

from typing import Annotated

import typer

Transformer = Annotated[str, typer.Argument(help="The transformer's name.", show_default=False)]
By = Annotated[str, typer.Option(help="Who is recording this.")]
Reason = Annotated[str, typer.Option(help="Why, or what was found or done.")]
Namespace = Annotated[str, typer.Option(help="The namespace of a replay, instead of live.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what it would do, and do nothing.")]
