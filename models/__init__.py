"""Pure computation: no I/O and no clock."""
