"""The one engine that judges readings: trust first, then severity, then the fault."""
